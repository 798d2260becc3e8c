"""Prints a match with Open vSwitch's names, in its order."""

import re
from collections.abc import Iterator

from p4vs._flow import fields as f
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.forms import IPV6, ones
from p4vs._flow.match import SHORTHANDS, meaningful_bits

_SHORTHAND_NAMES = {numbers: name for name, numbers in reversed(SHORTHANDS.items())}
_READ_AS_A_LENGTH = re.compile(r"/[0-9].*:")  # an IPv6 mask that ovs-ofctl cannot read
_METADATA = (*(f"reg{n}" for n in range(16)), "metadata", "in_port")
_ARP = ("arp_spa", "arp_tpa", "arp_op", "arp_sha", "arp_tha")
_IP = ("ipv6_src", "ipv6_dst", "ipv6_label", "nw_src", "nw_dst", "nw_proto", "nw_tos", "nw_ecn", "nw_ttl", "nw_frag")


def format_match(value: int, mask: int) -> str:
    """Empty for the match that takes everything."""
    return ",".join(_terms(value & mask, mask))


def format_flow(flow: int) -> str:
    """One packet's flow: every field that it has, but only the registers that are not zero."""
    unset = sum(slot.mask for slot in s.SLOTS.values() if slot.mask & s.PIPELINE_BITS and not flow & slot.mask)
    return format_match(flow, meaningful_bits(flow) & ~unset)


def _terms(value: int, mask: int) -> Iterator[str]:
    eth_type, protocol = s.ETH_TYPE.get(value), s.NW_PROTO.get(value)
    if protocol and (eth_type, protocol) in _SHORTHAND_NAMES:
        yield _SHORTHAND_NAMES[eth_type, protocol]
        mask &= ~(s.ETH_TYPE.mask | s.NW_PROTO.mask)
    elif (eth_type, 0) in _SHORTHAND_NAMES:
        yield _SHORTHAND_NAMES[eth_type, 0]
        mask &= ~s.ETH_TYPE.mask
    yield from _fields(_METADATA, value, mask)
    yield from _vlan(value, mask)
    yield from _fields(("dl_src", "dl_dst", "dl_type"), value, mask)
    yield from _fields(_ARP if f.IS_ARP.holds(value) else _IP, value, mask)
    yield from _fields(tuple(added.name for added in s.ADDED_FIELDS), value, mask)
    is_icmp = f.IS_ICMP.holds(value) or f.IS_ICMPV6.holds(value)
    yield from _fields(("icmp_type", "icmp_code") if is_icmp else ("tp_src", "tp_dst", "tcp_flags"), value, mask)


def _fields(names: tuple[str, ...], value: int, mask: int) -> Iterator[str]:
    for name in names:
        field = f.FIELDS_BY_NAME[name]
        if not (field_mask := field.get(mask)):
            continue
        text = format_field_value(field, field.get(value), field_mask)
        if field.form is IPV6 and _READ_AS_A_LENGTH.search(text):
            yield from _runs_of_bits(name, field.get(value), field_mask)
        else:
            yield f"{name}={text}"


def _runs_of_bits(name: str, value: int, mask: int) -> Iterator[str]:
    for run in re.finditer("1+", f"{mask:b}"[::-1]):
        yield f"{name}[{run.start()}..{run.end() - 1}]={value >> run.start() & ones(len(run[0])):#x}"


def format_field_value(field: f.Field, value: int, mask: int) -> str:
    whole = mask & field.stored == field.stored
    return field.form.format(value, ones(field.text_width) if whole else mask, field.text_width)


def _vlan(value: int, mask: int) -> Iterator[str]:
    parts = {
        p.TCI_PRESENT | p.TCI_VID: ("dl_vlan",),
        p.TCI_PRESENT | p.TCI_PCP: ("dl_vlan_pcp",),
        p.TCI_PRESENT | p.TCI_VID | p.TCI_PCP: ("dl_vlan", "dl_vlan_pcp"),
    }
    names = parts.get(s.VLAN_TCI.get(mask)) if value & s.VLAN_PRESENT else None
    return _fields(names or ("vlan_tci",), value, mask)
