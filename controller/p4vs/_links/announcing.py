"""After a failover, tells the far switch by which link each of our addresses is now reached."""

from collections.abc import Iterator, Set

from p4vs._flow import protocols as p
from p4vs._links.ports import Outgoing
from p4vs._translation.bridge import Bridge
from p4vs._translation.handlers.normal import carries
from p4vs._translation.links import BondView
from p4vs._underlay.frames import BROADCAST

_REVERSE_REQUEST = bytes.fromhex("0001 0800 06 04 0003")  # for Ethernet and IPv4
_TAGS_ITS_OWN_VLAN = ("trunk", "native-tagged")


def _rarp(mac: bytes, vid: int) -> bytes:
    tag = p.ETH_VLAN.to_bytes(2) + vid.to_bytes(2) if vid else b""
    return BROADCAST + mac + tag + p.ETH_RARP.to_bytes(2) + _REVERSE_REQUEST + (mac + bytes(4)) * 2


def announcements(bridge: Bridge, bond: BondView, shares: Set[int]) -> Iterator[Outgoing]:
    """For each address that was learned elsewhere, and whose frames are in one of these shares."""
    port = bridge.ports[bond.home]
    for learned_on, (_, vlan, mac), _ in bridge.memory.macs.stations():
        assert isinstance(vlan, int) and isinstance(mac, int)
        if learned_on != bond.home and carries(port, vlan, 0):
            share = bond.share_of(mac, vlan)
            if share in shares and (member := bond.shares[share]) is not None:
                is_tagged = vlan != port.tag or port.vlan_mode in _TAGS_ITS_OWN_VLAN
                yield Outgoing(member, _rarp(mac.to_bytes(6), vlan * is_tagged))
