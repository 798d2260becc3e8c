"""The frames that reach the controller from the underlay, and those that it sends there."""

import struct
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from p4vs._flow import protocols as p
from p4vs._tunnels import wire
from p4vs._tunnels.arrivals import OuterHeader
from p4vs._tunnels.slots import Address

BROADCAST = b"\xff" * 6
ETHERNET_BYTES = 14
ETH_TYPES = {4: p.ETH_IPV4, 6: p.ETH_IPV6}

_IPV4 = struct.Struct("!BBHHHBBH4s4s")
_IPV6 = struct.Struct("!IHBB16s16s")
_UDP = struct.Struct("!2xH2xH")  # destination port and checksum
_DONT_FRAGMENT = 0x4000


class Datagram(NamedTuple):
    source: Address
    destination: Address
    protocol: int
    ttl: int
    payload: bytes
    tos: int = 0

    def pseudo_header(self) -> bytes:
        return self.source.packed + self.destination.packed + struct.pack("!HH", self.protocol, len(self.payload))


def checksum(data: bytes) -> int:
    """The Internet checksum. It is 0 over data that holds a right one."""
    return -int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF  # since 0x10000 is 1, modulo 0xffff


def is_unicast(mac: bytes) -> bool:
    return any(mac) and not mac[0] & 1


def eth_type_of(frame: bytes) -> int:
    return int.from_bytes(frame[12:ETHERNET_BYTES])


def ethernet(destination: bytes, source: bytes, eth_type: int) -> bytes:
    return destination + source + eth_type.to_bytes(2)


def read_datagram(frame: bytes) -> Datagram | None:
    """The datapath has dropped fragments, IP options and wrong lengths."""
    packet, eth_type = frame[ETHERNET_BYTES:], eth_type_of(frame)
    if eth_type == p.ETH_IPV4 and len(packet) >= _IPV4.size:
        _, tos, length, _, _, ttl, protocol, _, source, destination = _IPV4.unpack_from(packet)
        return Datagram(IPv4Address(source), IPv4Address(destination), protocol, ttl, packet[_IPV4.size : length], tos)
    if eth_type == p.ETH_IPV6 and len(packet) >= _IPV6.size:
        start, length, protocol, ttl, source, destination = _IPV6.unpack_from(packet)
        payload = packet[_IPV6.size :][:length]
        return Datagram(IPv6Address(source), IPv6Address(destination), protocol, ttl, payload, start >> 20 & 0xFF)
    return None


def datagram_frame(to_mac: bytes, from_mac: bytes, datagram: Datagram) -> bytes:
    source, destination, protocol, ttl, payload, tos = datagram
    addresses = source.packed, destination.packed
    if source.version == 6:
        header = _IPV6.pack(6 << 28 | tos << 20, len(payload), protocol, ttl, *addresses)
    else:
        fields = 0x45, tos, _IPV4.size + len(payload), 0, _DONT_FRAGMENT, ttl, protocol
        header = _IPV4.pack(*fields, checksum(_IPV4.pack(*fields, 0, *addresses)), *addresses)
    return ethernet(to_mac, from_mac, ETH_TYPES[source.version]) + header + payload


def read_tunnel(datagram: Datagram) -> tuple[OuterHeader, bytes] | None:
    """The outer header, as p4src/tunnels/parser.p4 reads it, and the inner frame."""
    data, at, udp_port, options = datagram.payload, 0, 0, b""
    if len(data) < ETHERNET_BYTES or datagram.protocol not in (p.UDP, wire.GRE):
        return None
    if datagram.protocol == p.UDP:
        (udp_port, checksummed), at = _UDP.unpack_from(data), _UDP.size
    flags, payload = struct.unpack_from("!HH", data, at)
    if datagram.protocol == p.UDP:
        key, at = data[at + 4 : at + 8], at + 8
        if payload == wire.ETHERNET_PAYLOAD and not flags & wire.GENEVE_VERSION:
            length = (flags >> wire.GENEVE_LENGTH_SHIFT) * 4
            options, at = data[at : at + length], at + length
    else:
        checksummed = flags & wire.GRE_HAS_CHECKSUM
        at += 8 if checksummed else 4
        key = data[at : at + 4] if flags & wire.GRE_HAS_KEY else b""
        at += len(key) + (4 if flags & wire.GRE_HAS_SEQUENCE else 0)
    if len(data) < at + ETHERNET_BYTES:
        return None
    outer = datagram.source, datagram.destination, datagram.tos, udp_port, bool(checksummed)
    return OuterHeader(*outer, flags, payload, int.from_bytes(key), options), data[at:]
