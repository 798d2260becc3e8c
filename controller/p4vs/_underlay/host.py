"""What any IP host says on its link: ARP (RFC 826), neighbour discovery (RFC 4861), and answers to pings."""

import struct
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from p4vs._flow import protocols as p
from p4vs._tunnels.slots import Address
from p4vs._tunnels.underlay import Underlay
from p4vs._underlay import frames
from p4vs._underlay.frames import BROADCAST, ETHERNET_BYTES, Datagram

_ARP = struct.Struct("!6sH6s4s6s4s")
_ARP_FOR_IPV4 = b"\0\x01\x08\0\x06\x04"
_ARP_REQUEST, _ARP_REPLY = 1, 2

_DISCOVERY = struct.Struct("!BB2xB3x16s")  # type, code, flags and target
_SOURCE_MAC, _TARGET_MAC = 1, 2  # its options
_SOLICITED, _OVERRIDE = 0x40, 0x20
_NEVER_ROUTED = 255
_ALL_NODES = IPv6Address("ff02::1")

_ECHO_REQUEST, _ECHO_REPLY = {p.ICMP: 8, p.ICMPV6: 128}, {p.ICMP: 0, p.ICMPV6: 129}
_ECHO_BYTES, _ECHO_TTL = 8, 64


class Claim(NamedTuple):
    """A neighbour says which MAC address it has."""

    address: Address
    mac: bytes
    to_us: bool  # otherwise it only corrects what we know already


class Heard(NamedTuple):
    claim: Claim | None = None
    reply: bytes | None = None


def _solicited_node(address: Address) -> IPv6Address:
    return IPv6Address("ff02::1:ff00:0") + (int(address) & 0xFFFFFF)


def _group_mac(group: Address) -> bytes:
    return b"\x33\x33" + group.packed[-4:]


def _icmp_sum(datagram: Datagram) -> int:
    return frames.checksum((datagram.pseudo_header() if datagram.protocol == p.ICMPV6 else b"") + datagram.payload)


def _mac_option(options: bytes, wanted: int) -> bytes | None:
    while len(options) >= 8 and options[1]:
        if options[:2] == bytes((wanted, 1)):
            return options[2:8]
        options = options[options[1] * 8 :]
    return None


class Host:
    def __init__(self, underlay: Underlay) -> None:
        self._underlay, self._mac = underlay, underlay.mac

    def destinations(self) -> set[tuple[bytes, Address | None]]:
        """The MAC and IP addresses that we listen to. ARP has no IP address."""
        found: set[tuple[bytes, Address | None]] = set()
        for interface in self._underlay.interfaces:
            found.add((self._mac, interface.ip))
            if interface.version == 4:
                found |= {(self._mac, None), (BROADCAST, None)}
            else:
                found |= {(_group_mac(group), group) for group in (_ALL_NODES, _solicited_node(interface.ip))}
        return found

    def question(self, neighbour: Address) -> bytes:
        """The frame that asks for a neighbour's MAC address."""
        interface = self._underlay.facing(neighbour)
        assert interface, "a next hop is on the link"
        if neighbour.version == 4:
            return self._arp(BROADCAST, _ARP_REQUEST, interface.ip, bytes(6), neighbour)
        group = _solicited_node(neighbour)
        message = _DISCOVERY.pack(p.ND_SOLICIT, 0, 0, neighbour.packed) + bytes((_SOURCE_MAC, 1)) + self._mac
        return self._icmp(_group_mac(group), Datagram(interface.ip, group, p.ICMPV6, _NEVER_ROUTED, message))

    def hear(self, frame: bytes) -> Heard:
        if frames.eth_type_of(frame) == p.ETH_ARP:
            return self._hear_arp(frame[ETHERNET_BYTES:])
        datagram, sender = frames.read_datagram(frame), frame[6:12]
        if not datagram or datagram.protocol != (p.ICMP if datagram.source.version == 4 else p.ICMPV6):
            return Heard()
        source, destination, protocol, _, message, tos = datagram
        if len(message) < _ECHO_BYTES or _icmp_sum(datagram) or source.is_multicast or not frames.is_unicast(sender):
            return Heard()
        if message[0] == _ECHO_REQUEST[protocol] and self._underlay.owns(destination):
            echo = bytes((_ECHO_REPLY[protocol], 0, 0, 0)) + message[4:]
            return Heard(reply=self._icmp(sender, Datagram(destination, source, protocol, _ECHO_TTL, echo, tos)))
        if protocol == p.ICMPV6 and datagram.ttl == _NEVER_ROUTED and len(message) >= _DISCOVERY.size:
            return self._hear_discovery(sender, datagram)
        return Heard()

    def _hear_arp(self, message: bytes) -> Heard:
        if len(message) < _ARP.size or not message.startswith(_ARP_FOR_IPV4):
            return Heard()
        _, operation, mac, sender, _, target = _ARP.unpack_from(message)
        sender, target = IPv4Address(sender), IPv4Address(target)
        claim = Claim(sender, mac, self._underlay.owns(target))
        if operation == _ARP_REQUEST and claim.to_us and frames.is_unicast(mac):
            return Heard(claim, self._arp(mac, _ARP_REPLY, target, mac, sender))
        return Heard(claim)

    def _hear_discovery(self, sender: bytes, datagram: Datagram) -> Heard:
        kind, code, flags, target = _DISCOVERY.unpack_from(datagram.payload)
        target, options = IPv6Address(target), datagram.payload[_DISCOVERY.size :]
        if (kind, code) == (p.ND_ADVERT, 0) and (mac := _mac_option(options, _TARGET_MAC)):
            return Heard(Claim(target, mac, bool(flags & _SOLICITED)))
        if (kind, code) != (p.ND_SOLICIT, 0) or not self._underlay.owns(target):
            return Heard()
        mac = _mac_option(options, _SOURCE_MAC)
        if datagram.source.is_unspecified:  # it wants our address for itself
            return Heard(reply=self._advert(target, _group_mac(_ALL_NODES), _ALL_NODES, _OVERRIDE))
        claim = Claim(datagram.source, mac, to_us=True) if mac else None
        return Heard(claim, self._advert(target, mac or sender, datagram.source, _SOLICITED | _OVERRIDE))

    def _advert(self, ours: Address, to_mac: bytes, to: Address, flags: int) -> bytes:
        message = _DISCOVERY.pack(p.ND_ADVERT, 0, flags, ours.packed) + bytes((_TARGET_MAC, 1)) + self._mac
        return self._icmp(to_mac, Datagram(ours, to, p.ICMPV6, _NEVER_ROUTED, message))

    def _arp(self, to_mac: bytes, operation: int, ours: Address, target_mac: bytes, target: Address) -> bytes:
        message = _ARP.pack(_ARP_FOR_IPV4, operation, self._mac, ours.packed, target_mac, target.packed)
        return frames.ethernet(to_mac, self._mac, p.ETH_ARP) + message

    def _icmp(self, to_mac: bytes, datagram: Datagram) -> bytes:
        """Fills in the checksum."""
        message = datagram.payload[:2] + _icmp_sum(datagram).to_bytes(2) + datagram.payload[4:]
        return frames.datagram_frame(to_mac, self._mac, datagram._replace(payload=message))
