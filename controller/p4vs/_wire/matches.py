"""A match as a list of NXM or OXM entries."""

import struct
from functools import lru_cache
from typing import NamedTuple

from p4vs._flow import fields as f
from p4vs._flow import port_numbers as ports
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.forms import ones
from p4vs._recent import recently_cached
from p4vs._rules.consistency import promise_of
from p4vs._wire import oxm
from p4vs._wire.cursor import ALL_64, Cursor, narrow_port, padded
from p4vs._wire.errors import Error, require
from p4vs._wire.versions import V10

_OXM_MATCH = 1
_COOKIE, _MASKED_COOKIE = bytes.fromhex("00013c08"), bytes.fromhex("00013d10")
_NAMED = f.FIELDS_BY_NAME
_WIDE_PORTS = (_NAMED["in_port_oxm"], _NAMED["actset_output"])
_PACKET_TYPE = s.SLOTS["packet_type"].mask
_PCP = p.TCI_PCP << s.VLAN_TCI.offset
# What others need goes first. Of two fields over the same bits, the first that a version has takes them.
_FIRST = "packet_type in_port_oxm in_port eth_type vlan_vid vlan_pcp vlan_tci nw_proto ip_dscp icmpv6_type icmpv6_code"
_ORDER = (*map(_NAMED.__getitem__, _FIRST.split()), *(field for field in f.FIELDS if field in oxm.WIRE_FIELDS))
_ONLY_IN_OXM = frozenset(map(_NAMED.__getitem__, ("in_port_oxm", "vlan_vid", "vlan_pcp", "ip_dscp")))


class Match(NamedTuple):
    value: int = 0
    mask: int = 0
    cookie: int = 0
    cookie_mask: int = 0


@recently_cached
def _term(entry: bytes) -> tuple[int, int, f.Field]:
    field, value, mask = oxm.read_entry(Cursor(entry, Error.BAD_MATCH_LENGTH))
    require(field.maskable or mask in (0, ones(field.text_width)), Error.BAD_MASK)
    if field in _WIDE_PORTS:
        value = narrow_port(value, Error.BAD_VALUE)
    require(not value & ~field.stored, Error.BAD_VALUE)
    return *(field.place(value, mask) if mask or field.option is not None else (0, 0)), field


def read_entries(data: bytes, *, with_cookie: bool = False, strict: bool = True) -> Match:
    """Unless it is `strict`, a field needs no prerequisite: a packet's metadata comes that way."""
    value = mask = cookie = cookie_mask = at = 0
    prerequisites = set()
    last_start = len(data) - 4
    while at <= last_start:
        entry = data[at : at + 4 + data[at + 3]]
        at += len(entry)
        if with_cookie and entry[:4] in (_COOKIE, _MASKED_COOKIE):
            cursor = Cursor(entry[4:], Error.BAD_MATCH_LENGTH)
            cookie, cookie_mask = cursor.number(8), cursor.number(8) if cursor else ALL_64
            continue
        term_value, term_mask, field = _term(entry)
        require(not mask & term_mask & ~field.implied_mask, Error.REPEATED_FIELD)
        if field.prerequisite is f.IS_TAGGED:  # which the field itself would imply
            require(not strict or value & s.VLAN_PRESENT, Error.BAD_PREREQUISITE)
        value, mask = value | term_value, mask | term_mask
        prerequisites.add(field.prerequisite)
    require(at == len(data), Error.BAD_MATCH_LENGTH)
    promise = promise_of(value, mask)
    require(not strict or all(each.holds(promise) for each in prerequisites), Error.BAD_PREREQUISITE)
    if mask & _PACKET_TYPE and not value & _PACKET_TYPE and mask & s.PACKET_BITS & ~s.IN_PORT.mask:
        mask &= ~_PACKET_TYPE  # Ethernet, which any header implies
    return Match(value, mask, cookie, cookie_mask)


def read_oxm_match(cursor: Cursor, strict: bool = True) -> Match:
    before, cursor.error = cursor.error, Error.BAD_MATCH_LENGTH
    kind, length = cursor.read("!HH")
    require(kind == _OXM_MATCH, Error.BAD_MATCH_TYPE)
    entries = cursor.take_padded(length - 4, before=4)
    cursor.error = before
    return read_entries(entries, strict=strict)


@lru_cache(maxsize=4096)
def _fields_for(mask: int, promise: int, is_oxm: bool) -> list[tuple[f.Field, int]]:
    """Each with its own mask."""
    fields = []
    if is_oxm and mask & ~promise & s.VLAN_PRESENT:
        mask &= ~_PCP  # no tag, so no priority
    plain_tag = mask & _PCP in (0, _PCP if promise & s.VLAN_PRESENT else 0)
    for field in _ORDER:
        if field in _ONLY_IN_OXM and not (is_oxm and (plain_tag or not field.name.startswith("vlan"))):
            continue
        is_there = field.get(mask) or (field.option is not None and mask & field.implied_mask)
        if is_there and field.prerequisite.holds(promise):
            fields.append((field, field.get(mask)))
            mask &= ~(field.stored << field.offset | (0 if field.option is None else field.implied_mask))
    return fields


def entries(value: int, mask: int, version: int) -> bytes:
    """OpenFlow 1.0 means NXM."""
    parts = []
    for field, field_mask in _fields_for(mask, promise_of(value, mask), version != V10):
        number = field.get(value) & field_mask
        parts.append(oxm.entry(field, ports.widen(number) if field in _WIDE_PORTS else number, field_mask, version))
    return b"".join(parts)


def oxm_match(value: int, mask: int, version: int) -> bytes:
    body = entries(value, mask, version)
    return padded(struct.pack("!HH", _OXM_MATCH, 4 + len(body)) + body)
