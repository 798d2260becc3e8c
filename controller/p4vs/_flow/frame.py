"""Reads a frame's flow, treating short and malformed frames as Open vSwitch does.

A header that fails its checks leaves its slots, and those of all that follows it, zero.
What lies behind a second tag is always read. The P4 parser must agree with this one bit for bit.
"""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from p4vs._flow import protocols as p
from p4vs._flow.slots import ADDED_FIELDS, FRAG_ANY, FRAG_LATER, MPLS_SLOTS, SLOTS

TOO_DEEP = 4 << SLOTS["nw_frag"].offset  # more IPv6 extension headers or ND options than the P4 parser walks
MAX_EXTENSION_HEADERS = 4
MAX_ND_OPTIONS = 2
ND_BYTES = 24  # before the options
ND_LINK_SLOTS = {1: SLOTS["arp_sha"], 2: SLOTS["arp_tha"]}  # by the type of the option that holds the address

_AT = {name: slot.offset for name, slot in SLOTS.items()}
_IN_PORT, _ETH_TYPE, _NW_DST = _AT["in_port"], _AT["eth_type"], _AT["nw_dst"]
_NW_PROTO, _NW_TOS, _TCP_FLAGS = _AT["nw_proto"], _AT["nw_tos"], _AT["tcp_flags"]
_PKT_LEN = _AT["pkt_len"]

_SNAP = b"\xaa\xaa\x03\0\0\0"
_ARP_FOR_IPV4 = b"\0\x01\x08\0\x06\x04"
_SMALLEST_ETH_TYPE = 0x600
_LONGEST = _MOST_PADDING = 0xFFFF
_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _DESTINATION = _EXTENSIONS = (0, 43, 44, 51, 60)
_HEADER_SIZES = {p.TCP: 20, p.UDP: 8, p.SCTP: 12, p.ICMP: 8, p.ICMPV6: 8}

# From the Ethernet type: it and the IP version, TOS, length, fragment word, TTL and protocol, TCP's flags word.
_plain_ipv4: Callable[[bytes], tuple[bytes, int, int, int, int, int]] = struct.Struct("!12x3sBH2xHH22xH").unpack_from
_number = int.from_bytes


@dataclass(slots=True)
class Dissection:
    """A frame's flow, and where its headers lie."""

    flow: int
    eth_type: int  # behind the tags
    link_end: int  # where the labels or the network header start
    labels: int = 0  # how many whole entries the MPLS stack has
    network: int = 0  # 0 unless there is a well-formed IP or ARP header
    transport: int = 0  # 0 unless the IP payload starts with the L4 header
    end: int = 0  # of the IP packet, before any padding
    transport_is_whole: bool = False
    source_routed: bool = False  # an IPv6 routing header holds the final destination


def extract(frame: bytes, in_port: int) -> int:
    """The flow of a frame of 14 bytes or more."""
    size = len(frame)
    if 48 <= size <= _MOST_PADDING and not ADDED_FIELDS:
        # Nearly every upcall is untagged, unfragmented TCP or UDP with no IP options.
        start, tos, length, fragment, ttl_protocol, control = _plain_ipv4(frame)
        if start == b"\x08\x00\x45" and not fragment & 0x3FFF and length <= size - 14:
            protocol = ttl_protocol & 0xFF
            if protocol == p.UDP and length >= 28:
                control = 0
            elif protocol != p.TCP or not 40 <= 20 + (control >> 12) * 4 <= length:
                return dissect(frame).flow | in_port << _IN_PORT
            return (
                _number(frame[26:38])
                | ttl_protocol << _NW_PROTO
                | tos << _NW_TOS
                | (control & 0xFFF) << _TCP_FLAGS
                | length + 14 << _PKT_LEN
                | in_port << _IN_PORT
                | _number(frame[:14]) << _ETH_TYPE
            )
    return dissect(frame).flow | in_port << _IN_PORT


def dissect(frame: bytes) -> Dissection:
    found = _link(frame)
    eth_type, at = found.eth_type, found.link_end
    if eth_type == p.ETH_IPV4:
        _ipv4(frame, at, found)
    elif eth_type == p.ETH_IPV6:
        _ipv6(frame, at, found)
    elif eth_type in (p.ETH_ARP, p.ETH_RARP):
        _arp(frame, at, found)
    elif eth_type in p.MPLS_TYPES:
        _mpls(frame, at, found)
    found.flow |= min(found.end or len(frame), _LONGEST) << _PKT_LEN
    for added in ADDED_FIELDS:
        if added.eth_type == eth_type and found.network:
            end = added.start + added.width
            bits = _number(frame[at : at + (end + 7) // 8]) >> -end % 8
            found.flow |= bits << _AT[added.name] & SLOTS[added.name].mask
    return found


def _link(frame: bytes) -> Dissection:
    flow, type_slot = _number(frame[:12]) << _AT["eth_src"], "eth_type"
    eth_type, at = _number(frame[12:14]), 14
    if eth_type in p.VLAN_TPIDS and len(frame) >= 18:
        flow |= (_number(frame[12:16]) | p.TCI_PRESENT) << _AT["vlan_tci"]
        eth_type, at = _number(frame[16:18]), 18
        if eth_type in p.VLAN_TPIDS and len(frame) >= 22:
            flow |= eth_type << _ETH_TYPE | (_number(frame[18:20]) | p.TCI_PRESENT) << _AT["inner_vlan_tci"]
            eth_type, at, type_slot = _number(frame[20:22]), 22, "inner_eth_type"
    if eth_type < _SMALLEST_ETH_TYPE and frame[at : at + 6] == _SNAP and len(frame) >= at + 8:
        eth_type, at = _number(frame[at + 6 : at + 8]), at + 8
    if eth_type < _SMALLEST_ETH_TYPE:
        eth_type = p.ETH_NONE
    return Dissection(flow | eth_type << _AT[type_slot], eth_type, at)


def _mpls(frame: bytes, start: int, found: Dissection) -> None:
    for at in range(start, len(frame) - 3, 4):
        entry = _number(frame[at : at + 4])
        if found.labels < len(MPLS_SLOTS):
            found.flow |= entry << MPLS_SLOTS[found.labels].offset
        found.labels += 1
        if entry & p.MPLS_BOS:
            return


def _arp(frame: bytes, at: int, found: Dissection) -> None:
    arp = frame[at : at + 28]
    if len(arp) < 28 or not arp.startswith(_ARP_FOR_IPV4):
        return
    found.network = at
    found.flow |= (
        (0 if arp[6] else arp[7]) << _NW_PROTO
        | _number(arp[8:14] + arp[18:24]) << _AT["arp_tha"]
        | _number(arp[14:18] + arp[24:28]) << _NW_DST
    )


def _ipv4(frame: bytes, at: int, found: Dissection) -> None:
    size = len(frame) - at
    if size < 20:
        return
    header_length, length = (frame[at] & 0xF) * 4, _number(frame[at + 2 : at + 4])
    if not 20 <= header_length <= length <= size <= length + _MOST_PADDING:
        return
    found.network, found.end = at, at + length
    found.flow |= (
        _number(frame[at + 12 : at + 20]) << _NW_DST
        | _number(frame[at + 8 : at + 10]) << _NW_PROTO
        | frame[at + 1] << _NW_TOS
    )
    fragment = _number(frame[at + 6 : at + 8])
    if fragment & 0x3FFF:
        found.flow |= FRAG_ANY
    if fragment & 0x1FFF:
        found.flow |= FRAG_LATER
    else:
        _transport(frame, at + header_length, frame[at + 9], found)


def _ipv6(frame: bytes, start: int, found: Dissection) -> None:
    at = start + 40
    end = at + _number(frame[start + 4 : start + 6])
    if not end <= len(frame) <= end + _MOST_PADDING:
        return
    found.end = end
    # The addresses stay even when an extension header turns out to be cut short.
    found.flow |= _number(frame[start + 8 : at]) << _AT["ipv6_dst"]
    protocol, fragment, walked = frame[start + 6], 0, 0
    while protocol in _EXTENSIONS and not fragment & FRAG_LATER:
        if walked == MAX_EXTENSION_HEADERS:
            found.flow |= TOO_DEEP
        if end - at < 8:
            return
        kind, protocol, length = protocol, frame[at], (frame[at + 1] + 1) * 8
        if kind == _AUTHENTICATION:
            length = (frame[at + 1] + 2) * 4
        elif kind == _ROUTING and frame[at + 3]:
            found.source_routed = True
        elif kind == _FRAGMENT:
            length, offset_and_flags = 8, _number(frame[at + 2 : at + 4])
            if offset_and_flags:
                fragment = FRAG_ANY
            if offset_and_flags & 0xFFF8:
                fragment, protocol = FRAG_ANY | FRAG_LATER, _FRAGMENT
        at, walked = at + length, walked + 1
        if at > end:
            return
    first_word = _number(frame[start : start + 4])
    found.network = start
    found.flow |= (
        (first_word & 0xFFFFF) << _AT["ipv6_label"]
        | (first_word >> 20 & 0xFF) << _NW_TOS
        | frame[start + 7] << _AT["nw_ttl"]
        | protocol << _NW_PROTO
        | fragment
    )
    if not fragment & FRAG_LATER:
        _transport(frame, at, protocol, found)


def _transport(frame: bytes, at: int, protocol: int, found: Dissection) -> None:
    found.transport = at
    size = found.end - at
    if protocol not in _HEADER_SIZES or size < _HEADER_SIZES[protocol]:
        return
    if protocol == p.TCP:
        control = _number(frame[at + 12 : at + 14])
        if not 20 <= (control >> 12) * 4 <= size:
            return
        found.flow |= (control & 0xFFF) << _TCP_FLAGS
    found.transport_is_whole = True
    if protocol in (p.ICMP, p.ICMPV6):
        found.flow |= frame[at] << _AT["tp_src"] | frame[at + 1] << _AT["tp_dst"]
        if is_neighbour_discovery(frame, found):
            found.flow |= _neighbour_discovery(frame[at : found.end])
    else:
        found.flow |= _number(frame[at : at + 4]) << _AT["tp_dst"]


def is_neighbour_discovery(frame: bytes, found: Dissection) -> bool:
    if found.eth_type != p.ETH_IPV6 or not found.transport_is_whole or SLOTS["nw_proto"].get(found.flow) != p.ICMPV6:
        return False
    return frame[found.transport] in (p.ND_SOLICIT, p.ND_ADVERT) and not frame[found.transport + 1]


def nd_options(message: bytes | bytearray) -> Iterator[tuple[int, int]]:
    """The start and the stated length of each option that has its first 8 bytes."""
    at = ND_BYTES
    while at + 8 <= len(message):
        length = message[at + 1] * 8
        yield at, length
        at += length or len(message)


def _neighbour_discovery(message: bytes) -> int:
    flow = _number(message[4:8]) << _AT["nd_reserved"]
    if len(message) < ND_BYTES:
        return flow
    addresses, first_type = _number(message[8:ND_BYTES]) << _AT["nd_target"], 0
    for index, (at, length) in enumerate(nd_options(message)):
        if index == MAX_ND_OPTIONS or at != ND_BYTES + 8 * index:
            flow |= TOO_DEEP
        if length == 8 and (slot := ND_LINK_SLOTS.get(message[at])):
            if addresses & slot.mask:  # the same address twice spoils them all
                addresses = 0
                break
            addresses |= _number(message[at + 2 : at + 8]) << slot.offset
            first_type = first_type or message[at]
    return flow | addresses | first_type << _AT["nd_options_type"]
