"""The outer headers of a copy that leaves by a tunnel port."""

from typing import NamedTuple

from p4vs._flow.forms import ones
from p4vs._tunnels import geneve, slots, wire
from p4vs._tunnels.geneve import TlvMap
from p4vs._tunnels.ports import TunnelPort
from p4vs._tunnels.slots import Address
from p4vs._tunnels.underlay import Underlay
from p4vs._tunnels.wire import Drop


class Encapsulation(NamedTuple):
    """All that is the same for each packet. The datapath adds lengths, checksums, a source port and MAC addresses."""

    source: Address
    destination: Address
    next_hop: Address
    tos: int
    ttl: int
    dont_fragment: bool
    udp_port: int  # 0 for GRE
    checksum: bool
    flags: int
    payload: int
    key: int
    options: bytes


def encapsulation(port: TunnelPort, tunnel: int, tlv_map: TlvMap, underlay: Underlay) -> Encapsulation | Drop:
    """`tunnel` is what `port.send` gave."""
    source, destination = slots.SOURCE.get(tunnel), slots.DESTINATION.get(tunnel)
    if not destination or not (path := underlay.path_to(destination)) or (source and not underlay.owns(source)):
        return Drop.NO_ROUTE
    payload, key, options = wire.ETHERNET_PAYLOAD, slots.KEY.get(tunnel), b""
    if port.kind == "gre":
        flags = wire.GRE_HAS_CHECKSUM * port.checksum | wire.GRE_HAS_KEY * (port.out_key is not None)
    elif port.kind == "geneve":
        options, critical = geneve.pack(tunnel, tlv_map)
        flags = len(options) // 4 << wire.GENEVE_LENGTH_SHIFT | wire.GENEVE_CRITICAL * critical
        flags |= wire.GENEVE_OAM * bool(slots.FLAGS.get(tunnel) & slots.OAM)
    else:
        payload, policy_flags = slots.GBP_ID.get(tunnel), slots.GBP_FLAGS.get(tunnel) & wire.VXLAN_POLICY_FLAGS
        flags = wire.VXLAN_HAS_VNI | wire.VXLAN_HAS_POLICY * bool(payload or policy_flags) | policy_flags
    return Encapsulation(
        source or path.source,
        destination,
        path.next_hop,
        slots.TOS.get(tunnel),
        slots.TTL.get(tunnel),
        port.dont_fragment,
        port.udp_port,
        port.checksum or (destination.version == 6 and port.kind != "gre"),  # IPv6 has no UDP without one
        flags,
        payload,
        (key if port.kind == "gre" else key << wire.VNI_SHIFT) & ones(32),
        options,
    )
