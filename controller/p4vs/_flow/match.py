"""Reads the terms of a match, such as `tcp` or `nw_dst=10.0.0.0/8`, into a value and a mask."""

from functools import lru_cache
from typing import NamedTuple

from p4vs._errors import P4vsError
from p4vs._flow import fields as f
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.field_names import find_field, parse_subfield
from p4vs._flow.forms import ones, parse_number
from p4vs._flow.port_numbers import PortNames
from p4vs._flow.words import quoted

# Shorthands: an Ethernet type and, unless it is 0, an IP protocol. The first spelling is the one printed.
SHORTHANDS = {
    "ip": (p.ETH_IPV4, 0),
    "icmp": (p.ETH_IPV4, p.ICMP),
    "tcp": (p.ETH_IPV4, p.TCP),
    "udp": (p.ETH_IPV4, p.UDP),
    "sctp": (p.ETH_IPV4, p.SCTP),
    "ipv6": (p.ETH_IPV6, 0),
    "icmp6": (p.ETH_IPV6, p.ICMPV6),
    "tcp6": (p.ETH_IPV6, p.TCP),
    "udp6": (p.ETH_IPV6, p.UDP),
    "sctp6": (p.ETH_IPV6, p.SCTP),
    "arp": (p.ETH_ARP, 0),
    "rarp": (p.ETH_RARP, 0),
    "mpls": (p.ETH_MPLS, 0),
    "mplsm": (p.ETH_MPLS_MULTICAST, 0),
    "ipv4": (p.ETH_IPV4, 0),
    "ip4": (p.ETH_IPV4, 0),
    "ip6": (p.ETH_IPV6, 0),
}
_READ_SHORTHANDS = SHORTHANDS | {"igmp": (p.ETH_IPV4, 2)}  # older versions print it, and none reads it
_NO_VLAN = 0xFFFF  # OpenFlow 1.0's dl_vlan for an untagged frame
# Open vSwitch refuses a value too wide for these, and cuts down others.
_STRICT_FIELDS = ("ipv6_label", "tcp_flags", "ct_state", "tun_flags")
PACKET_TYPE = s.SLOTS["packet_type"]
_ALWAYS_MEANINGFUL = s.PIPELINE_BITS | s.CT_BITS | s.TUNNEL_BITS | s.OPTION_BITS
_ND_ADDRESS = {p.ND_SOLICIT: "arp_sha", p.ND_ADVERT: "arp_tha"}
_ND_COMMON = s.ND_BITS & ~s.bits_of(*_ND_ADDRESS.values())
_KIND_BITS = s.ETH_TYPE.mask | s.NW_PROTO.mask
_ICMPV6 = p.ETH_IPV6 << s.ETH_TYPE.offset | p.ICMPV6 << s.NW_PROTO.offset


class Term(NamedTuple):
    """A term replaces the bits `covers` of the match so far."""

    covers: int
    value: int
    mask: int
    field: f.Field | None = None
    warning: str | None = None


def parse_term(name: str, text: str, ports: PortNames, other_words: tuple[str, ...] = ()) -> Term:
    word = name.lower()
    if word in _READ_SHORTHANDS or word == "eth":
        if text:
            raise P4vsError(f"{quoted(name)} takes no value; write it alone, and {quoted(text)} after a field's name")
        return Term(PACKET_TYPE.mask, 0, PACKET_TYPE.mask) if word == "eth" else _shorthand(*_READ_SHORTHANDS[word])
    if "[" in name:
        return _subfield_term(name, text)
    field = find_field(name, (*SHORTHANDS, *other_words))
    try:
        return _field_term(field, name, text, ports)
    except P4vsError as error:
        raise error.within(text, label=name) from None


def parse_field_value(field: f.Field, text: str, ports: PortNames) -> tuple[int, int]:
    """A value and a mask, both as the field counts its bits."""
    value, mask = field.form.parse(text, field.text_width, ports)
    if not field.maskable and mask not in (0, ones(field.text_width)):
        raise P4vsError(f"{quoted(text)} has a mask, which {field.name} cannot take; give an exact value")
    return value & mask, mask


def _shorthand(eth_type: int, protocol: int) -> Term:
    mask = s.ETH_TYPE.mask | (s.NW_PROTO.mask if protocol else 0)
    return Term(mask, eth_type << s.ETH_TYPE.offset | protocol << s.NW_PROTO.offset, mask)


def _field_term(field: f.Field, name: str, text: str, ports: PortNames) -> Term:
    value, mask = (0, 0) if text in ("", "*") else parse_field_value(field, text, ports)
    covers = field.stored << field.offset
    if field.option is not None and not mask and text != "*":
        return Term(covers | field.implied_mask, *field.place(0, 0), field)  # the option is there, with any value
    if not mask:
        return Term(covers, 0, 0, field, None if text else f"{name} has no value, so it matches anything")
    if field.name == "dl_vlan" and value == _NO_VLAN:
        return Term(s.VLAN_TCI.mask, 0, s.VLAN_TCI.mask, field)
    warning = None
    if value & ~field.stored:
        if field.name in _STRICT_FIELDS:
            raise P4vsError(f"{quoted(text)} does not fit in {field.width} bits; the most is {field.stored:#x}")
        warning = f"{name}={text} has bits that the field lacks, so it matches {name}={value & field.stored}"
    elif field.name == "vlan_vid" and value and mask & ~value & p.TCI_PRESENT:
        warning = f"{name}={text} lacks the bit 0x1000 that a tag sets, so nothing matches; write dl_vlan={value}"
    return Term(covers | field.implied_mask, *field.place(value, mask), field, warning)


def _subfield_term(name: str, text: str) -> Term:
    subfield = parse_subfield(name)
    field = subfield.field
    if not field.maskable and subfield.width != field.width:
        raise P4vsError(f"{quoted(name)} is part of a field that cannot be masked; match all of {field.name}")
    value, mask = field.place(parse_number(text, subfield.width) << subfield.start, subfield.mask)
    return Term(mask, value, mask, field)


def kind_of(value: int) -> int:
    """The bits of a value that decide which fields it has: its protocols, and ICMPv6's type and code."""
    kind = value & _KIND_BITS
    return kind | value & s.ICMP_BITS if kind == _ICMPV6 else kind


def meaningful_bits(value: int) -> int:
    """The bits that a match of this value has the prerequisites for. Open vSwitch ignores the rest."""
    return _meaningful_bits(kind_of(value))


@lru_cache(maxsize=1024)
def _meaningful_bits(kind: int) -> int:
    eth_type = s.ETH_TYPE.get(kind)
    transport = s.L4_BITS_BY_PROTOCOL.get((eth_type, s.NW_PROTO.get(kind)), 0)
    if transport & s.TP_BITS == s.ICMP_BITS:
        transport = s.TP_BITS
    network = s.BITS_BY_ETH_TYPE.get(eth_type, s.L2_BITS) & ~s.L4_BITS
    if eth_type == p.ETH_IPV6:
        network &= ~s.ND_BITS
    if f.IS_ND.holds(kind):
        transport |= _ND_COMMON | s.bits_of(_ND_ADDRESS[s.SLOTS["tp_src"].get(kind)])
    return network | transport | _ALWAYS_MEANINGFUL
