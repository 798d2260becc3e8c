"""OpenFlow 1.0's own match: twelve fields, and a word of wildcards."""

import struct

from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.forms import ones
from p4vs._flow.match import meaningful_bits
from p4vs._wire.cursor import Cursor
from p4vs._wire.matches import Match

_LAYOUT = struct.Struct("!IH6s6sHBxHBB2xIIHH")
# The wildcard bit of each field that is matched whole, with the bits of its slot that it covers.
_WHOLE = (
    ("in_port", 0, 0xFFFF),
    ("eth_src", 2, ones(48)),
    ("eth_dst", 3, ones(48)),
    ("eth_type", 4, 0xFFFF),
    ("nw_proto", 5, 0xFF),
    ("tp_src", 6, 0xFFFF),
    ("tp_dst", 7, 0xFFFF),
    ("nw_tos", 21, 0xFC),
)
_PREFIXES = (("nw_src", 8), ("nw_dst", 14))  # each has six bits that count its wildcarded ones
_ANY_VID, _ANY_PCP, ALL_WILDCARDS = 1 << 1, 1 << 20, ones(22)
_UNTAGGED = 0xFFFF
_IN_ORDER = "in_port eth_src eth_dst vid pcp eth_type nw_tos nw_proto nw_src nw_dst tp_src tp_dst"
_NAMES = _IN_ORDER.split()


def _tag(wildcards: int, vid: int, pcp: int) -> tuple[int, int]:
    if not wildcards & _ANY_VID and vid == _UNTAGGED:
        return 0, 0xFFFF
    mask = (0 if wildcards & _ANY_VID else p.TCI_VID) | (0 if wildcards & _ANY_PCP else p.TCI_PCP)
    return (vid & p.TCI_VID | pcp << p.TCI_PCP_SHIFT | p.TCI_PRESENT), mask and mask | p.TCI_PRESENT


def read_match10(cursor: Cursor) -> tuple[Match, bool]:
    """And whether it has no wildcard at all."""
    wildcards, *values = cursor.read(_LAYOUT.format)
    given = {
        name: each if isinstance(each, int) else int.from_bytes(each) for name, each in zip(_NAMES, values, strict=True)
    }
    masks = {name: bits for name, bit, bits in _WHOLE if not wildcards >> bit & 1}
    masks |= {name: ones(32) ^ ones(min(wildcards >> at & 63, 32)) for name, at in _PREFIXES}
    given["vlan_tci"], masks["vlan_tci"] = _tag(wildcards, given["vid"], given["pcp"])
    value = sum((given[name] & bits) << s.SLOTS[name].offset for name, bits in masks.items())
    mask = sum(bits << s.SLOTS[name].offset for name, bits in masks.items()) & meaningful_bits(value)
    return Match(value & mask, mask), not wildcards & ALL_WILDCARDS


def match10(value: int, mask: int) -> bytes:
    """What it cannot say is left out."""
    wildcards = sum(1 << bit for name, bit, _ in _WHOLE if not s.SLOTS[name].get(mask))
    wildcards |= sum(32 - s.SLOTS[name].get(mask).bit_count() << at for name, at in _PREFIXES)
    tci, tci_mask = s.VLAN_TCI.get(value), s.VLAN_TCI.get(mask)
    given: dict[str, object] = {name: s.SLOTS[name].get(value) for name in _NAMES if name in s.SLOTS}
    given |= {name: s.SLOTS[name].get(value).to_bytes(6) for name in ("eth_src", "eth_dst")}
    given |= {"vid": tci & p.TCI_VID, "pcp": tci >> p.TCI_PCP_SHIFT, "nw_tos": s.SLOTS["nw_tos"].get(value) & 0xFC}
    if tci_mask & ~tci & p.TCI_PRESENT:
        given["vid"] = _UNTAGGED
    else:
        wildcards |= (0 if tci_mask & p.TCI_VID else _ANY_VID) | (0 if tci_mask & p.TCI_PCP else _ANY_PCP)
    return _LAYOUT.pack(wildcards, *map(given.__getitem__, _NAMES))
