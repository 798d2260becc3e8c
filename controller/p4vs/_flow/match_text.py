"""Prints a match with Open vSwitch's names, in its order."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

from p4vs._flow import fields as f
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.forms import HEX, IPV6, ones
from p4vs._flow.match import PACKET_TYPE, SHORTHANDS, kind_of, meaningful_bits
from p4vs._flow.port_numbers import UNSET

_SHORTHAND_NAMES = {numbers: name for name, numbers in reversed(SHORTHANDS.items())}
_READ_AS_A_LENGTH = re.compile(r"/[0-9].*:")  # an IPv6 mask that ovs-ofctl cannot read

_BEFORE_PROTOCOL = """pkt_mark recirc_id dp_hash conj_id skb_priority actset_output ct_state ct_zone ct_mark ct_label
    ct_nw_src ct_ipv6_src ct_nw_dst ct_ipv6_dst ct_nw_proto ct_tp_src ct_tp_dst packet_type"""
_REGISTERS = " ".join(f"reg{n}" for n in range(16))
_TUNNEL = "tun_id tun_src tun_dst tun_ipv6_src tun_ipv6_dst tun_gbp_id tun_gbp_flags tun_tos tun_ttl tun_flags"
_ARP = "arp_spa arp_tpa arp_op arp_sha arp_tha"
_IP = "ipv6_src ipv6_dst ipv6_label nw_src nw_dst nw_proto nw_tos nw_ecn nw_ttl nw_frag"
_MPLS = "mpls_label mpls_tc mpls_ttl mpls_bos"
_ICMP = "icmp_type icmp_code nd_target nd_sll nd_tll nd_reserved nd_options_type"
_VLAN_PARTS = {
    p.TCI_PRESENT | p.TCI_VID: "dl_vlan",
    p.TCI_PRESENT | p.TCI_PCP: "dl_vlan_pcp",
    p.TCI_PRESENT | p.TCI_VID | p.TCI_PCP: "dl_vlan dl_vlan_pcp",
}
_TAGS_PRESENT = s.VLAN_PRESENT | s.INNER_VLAN_PRESENT
TO_INNER_TAG = s.SLOTS["inner_vlan_tci"].offset - s.VLAN_TCI.offset
_OPTIONS_PRESENT = s.SLOTS["tun_options"]
_SHOWN_WHEN_SET = s.PIPELINE_BITS | s.CT_BITS | s.TUNNEL_BITS | s.OPTION_BITS | s.INNER_VLAN_BITS
_SHOWN_WHEN_SET |= s.bits_of("recirc_id", "dp_hash", "mpls_lse1", "mpls_lse2", "nd_reserved", "nd_options_type")


class _TermTexts(dict[int, str]):
    """The text of one term for each value of its bits. Rules repeat few values, so it remembers some."""

    def __init__(self, text_of: Callable[[int], str]) -> None:
        self._text_of = text_of

    def __missing__(self, bits: int) -> str:
        if len(self) >= 1024:
            self.clear()
        text = self[bits] = self._text_of(bits)
        return text


_Term = tuple[int, _TermTexts]  # the flow bits that it shows, and their text


def format_match(value: int, mask: int) -> str:
    """Empty for the match that takes everything."""
    value &= mask
    return ",".join([texts[value & bits] for bits, texts in _layout(mask, kind_of(value) | value & _TAGS_PRESENT)])


def format_flow(flow: int) -> str:
    """One packet's flow: every header field that it has, but only the metadata that is set."""
    unset = sum(slot.mask for slot in s.SLOTS.values() if slot.mask & _SHOWN_WHEN_SET and not flow & slot.mask)
    mask = meaningful_bits(flow) & ~unset
    if s.SLOTS["actset_output"].get(flow) == UNSET:
        mask &= ~s.SLOTS["actset_output"].mask
    return format_match(flow, mask & (flow | ~_OPTIONS_PRESENT.mask))


def format_field_value(field: f.Field, value: int, mask: int) -> str:
    whole = mask & field.stored == field.stored
    return field.form.format(value, ones(field.text_width) if whole else mask, field.text_width)


@lru_cache(maxsize=1024)
def _layout(mask: int, kind: int) -> tuple[_Term, ...]:
    return tuple(_terms(mask, kind))


def _terms(mask: int, kind: int) -> Iterator[_Term]:
    yield from _fields(_BEFORE_PROTOCOL, mask)
    eth_type, protocol = s.ETH_TYPE.get(kind), s.NW_PROTO.get(kind)
    if mask & PACKET_TYPE.mask and not mask & s.bits_of("recirc_id"):
        mask &= ~s.ETH_TYPE.mask  # a rule has both only when its packet type gives the Ethernet type
    elif protocol and (eth_type, protocol) in _SHORTHAND_NAMES:
        yield _word(_SHORTHAND_NAMES[eth_type, protocol])
        mask &= ~(s.ETH_TYPE.mask | s.NW_PROTO.mask)
    elif (eth_type, 0) in _SHORTHAND_NAMES:
        yield _word(_SHORTHAND_NAMES[eth_type, 0])
        mask &= ~s.ETH_TYPE.mask
    yield from _fields(f"{_REGISTERS} {_TUNNEL}", mask)
    yield from _options(mask)
    yield from _fields("metadata in_port", mask)
    yield from _fields(_vlan_names(mask, kind), mask)
    yield from _inner_vlan(mask >> TO_INNER_TAG, kind >> TO_INNER_TAG)
    yield from _fields(f"dl_src dl_dst dl_type {_ARP if f.IS_ARP.holds(kind) else _IP} {_MPLS}", mask)
    for slot in s.MPLS_SLOTS[1:]:
        if bits := slot.mask & mask:
            yield bits, _TermTexts(partial(_slot_text, slot, slot.get(mask)))
    yield from _fields(" ".join(added.name for added in s.ADDED_FIELDS), mask)
    is_icmp = f.IS_ICMP.holds(kind) or f.IS_ICMPV6.holds(kind)
    yield from _fields(_ICMP if is_icmp else "tp_src tp_dst tcp_flags", mask)


def _word(text: str) -> _Term:
    return 0, _TermTexts(lambda _: text)


def _fields(names: str, mask: int) -> Iterator[_Term]:
    for name in names.split():
        if field_mask := f.FIELDS_BY_NAME[name].get(mask):
            yield _field_term(name, field_mask)


@lru_cache(maxsize=256)
def _field_term(name: str, mask: int) -> _Term:
    field = f.FIELDS_BY_NAME[name]
    return mask << field.offset, _TermTexts(lambda bits: _field_text(name, field.get(bits), mask))


def _field_text(name: str, value: int, mask: int) -> str:
    field = f.FIELDS_BY_NAME[name]
    text = format_field_value(field, value, mask)
    if field.form is IPV6 and _READ_AS_A_LENGTH.search(text):
        runs = re.finditer("1+", f"{mask:b}"[::-1])
        return ",".join(f"{name}[{r.start()}..{r.end() - 1}]={value >> r.start() & ones(len(r[0])):#x}" for r in runs)
    return f"{name}={text}"


def _slot_text(slot: s.Slot, mask: int, bits: int) -> str:
    return f"{slot.name}={HEX.format(slot.get(bits), mask, slot.width)}"


def _options(mask: int) -> Iterator[_Term]:
    present = _OPTIONS_PRESENT.get(mask)
    for name in (f"tun_metadata{n}" for n in range(present.bit_length()) if present >> n & 1):
        yield next(_fields(name, mask), None) or _word(name)


def _vlan_names(mask: int, kind: int) -> str:
    return _VLAN_PARTS.get(s.VLAN_TCI.get(mask), "vlan_tci") if kind & s.VLAN_PRESENT else "vlan_tci"


def _inner_vlan(mask: int, kind: int) -> Iterator[_Term]:
    """The arguments are shifted to put the inner tag in the outer one's place. Its names end in 1."""
    for bits, outer in _fields(_vlan_names(mask, kind), mask):
        yield bits << TO_INNER_TAG, _TermTexts(partial(_inner_text, outer))


def _inner_text(outer: _TermTexts, bits: int) -> str:
    return outer[bits >> TO_INNER_TAG].replace("=", "1=")
