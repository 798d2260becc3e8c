"""Makes one packet of a datagram's fragments, and the same fragments of that packet again."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from p4vs._underlay.frames import checksum
from p4vs_bmv2.conntrack.packets import IPV6_BYTES, Packet, ipv4_header_bytes

_FRAGMENT, _AUTHENTICATION, _FRAGMENT_HEADER_BYTES = 44, 51, 8
_IPV4_PLACE, _IPV4_MORE, _IPV6_MORE = slice(6, 8), 0x2000, 1


class Fragment(NamedTuple):
    packet: Packet
    datagram: bytes  # tells its datagram from others
    header_bytes: int  # before its data
    offset: int
    is_last: bool
    named_at: int = 0  # IPv6: where the header before the fragment header names it

    @property
    def header(self) -> bytes:
        return self.packet.ip[: self.header_bytes]

    @property
    def data(self) -> bytes:
        return self.packet.ip[self.header_bytes :]

    @property
    def end(self) -> int:
        return self.offset + len(self.packet.ip) - self.header_bytes


def read_fragment(packet: Packet) -> Fragment | None:
    """None if its headers are unsound."""
    ip, addresses = packet.ip, packet.ip[packet.addresses_at]
    if not packet.is_ipv6:
        size, place = ipv4_header_bytes(ip), int.from_bytes(ip[_IPV4_PLACE])
        fragment = Fragment(packet, addresses + ip[4:6] + ip[9:10], size, (place & 0x1FFF) * 8, not place & _IPV4_MORE)
        return None if checksum(ip[:size]) else fragment
    named_at, at = 6, IPV6_BYTES
    while (after := at + _FRAGMENT_HEADER_BYTES) <= len(ip):
        protocol, place = ip[named_at], int.from_bytes(ip[at + 2 : at + 4])
        if protocol == _FRAGMENT and place:  # with 0 it holds a whole packet
            return Fragment(packet, addresses + ip[at + 4 : after], after, place & ~7, not place & _IPV6_MORE, named_at)
        length = (ip[at + 1] + 2) * 4 if protocol == _AUTHENTICATION else (ip[at + 1] + 1) * 8
        named_at, at = at, after if protocol == _FRAGMENT else at + length
    return None


def whole_header(first: Fragment) -> bytes:
    header = bytearray(first.header)
    if first.packet.is_ipv6:
        header[first.named_at] = header[-_FRAGMENT_HEADER_BYTES]
        return bytes(header[:-_FRAGMENT_HEADER_BYTES])
    header[_IPV4_PLACE] = bytes(2)
    return bytes(header)


def joined(fragments: Sequence[Fragment], latest: Packet) -> bytes:
    return latest.replaced_by(whole_header(fragments[0]) + b"".join(each.data for each in fragments))


def split(whole: Packet, fragments: Sequence[Fragment]) -> Iterator[bytes]:
    """A helper may have changed the length of the whole, so the last fragment takes whatever is left."""
    data = whole.ip[len(whole_header(fragments[0])) :]
    for each in (each for each in fragments if each.offset < len(data)):
        header, is_last = bytearray(each.header), each.is_last or each.end >= len(data)
        header[whole.addresses_at] = whole.ip[whole.addresses_at]
        if is_last and whole.is_ipv6:
            header[-5] &= ~_IPV6_MORE
        elif is_last:
            header[_IPV4_PLACE.start] &= ~(_IPV4_MORE >> 8)
        yield whole.replaced_by(header + data[each.offset : None if is_last else each.end]) + each.packet.padding
