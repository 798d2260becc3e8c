"""A field's header and value, as NXM and OXM write them. The field table gives the names, and this the numbers."""

from typing import NamedTuple

from p4vs._flow.fields import FIELDS_BY_WIRE_NAME, Field
from p4vs._flow.forms import ones
from p4vs._wire.cursor import Cursor
from p4vs._wire.errors import Error, RefusedError, require
from p4vs._wire.versions import EXPERIMENTER, NICIRA, ONF, V10, V13, V15

_BASIC = """IN_PORT - METADATA ETH_DST ETH_SRC ETH_TYPE VLAN_VID VLAN_PCP IP_DSCP IP_ECN IP_PROTO IPV4_SRC IPV4_DST
    TCP_SRC TCP_DST UDP_SRC UDP_DST SCTP_SRC SCTP_DST ICMPV4_TYPE ICMPV4_CODE ARP_OP ARP_SPA ARP_TPA ARP_SHA ARP_THA
    IPV6_SRC IPV6_DST IPV6_FLABEL ICMPV6_TYPE ICMPV6_CODE IPV6_ND_TARGET IPV6_ND_SLL IPV6_ND_TLL MPLS_LABEL MPLS_TC
    MPLS_BOS - TUNNEL_ID"""
_LEGACY = """IN_PORT ETH_DST ETH_SRC ETH_TYPE VLAN_TCI IP_TOS IP_PROTO IP_SRC IP_DST TCP_SRC TCP_DST UDP_SRC UDP_DST
    ICMP_TYPE ICMP_CODE ARP_OP ARP_SPA ARP_TPA"""
_EXTENDED = """TUN_ID ARP_SHA ARP_THA IPV6_SRC IPV6_DST ICMPV6_TYPE ICMPV6_CODE ND_TARGET ND_SLL ND_TLL IP_FRAG
    IPV6_LABEL IP_ECN IP_TTL MPLS_TTL TUN_IPV4_SRC TUN_IPV4_DST PKT_MARK TCP_FLAGS DP_HASH RECIRC_ID CONJ_ID TUN_GBP_ID
    TUN_GBP_FLAGS"""
_CONNECTION = "CT_NW_PROTO CT_NW_SRC CT_NW_DST CT_IPV6_SRC CT_IPV6_DST CT_TP_SRC CT_TP_DST"


def _numbered(word: str, count: int) -> str:
    return " ".join(f"{word}{number}" for number in range(count))


# A prefix of the names, their class, its experimenter, the first version to prefer them, and a run of numbers.
_RUNS = (
    ("NXOXM_ET_", EXPERIMENTER, NICIRA, None, 0, "DP_HASH"),
    ("NXM_OF_", 0x0000, 0, V10, 0, _LEGACY),
    ("NXM_NX_", 0x0001, 0, V10, 0, f"{_numbered('REG', 16)} {_EXTENDED} {_numbered('TUN_METADATA', 64)}"),
    ("NXM_NX_", 0x0001, 0, V10, 104, "TUN_FLAGS CT_STATE CT_ZONE CT_MARK CT_LABEL TUN_IPV6_SRC TUN_IPV6_DST"),
    ("NXM_NX_", 0x0001, 0, V10, 111, f"{_numbered('XXREG', 8)} {_CONNECTION}"),
    ("ERICOXM_OF_", 0x1000, 0, V10, 1, "ICMPV6_ND_RESERVED ICMPV6_ND_OPTIONS_TYPE"),
    ("OXM_OF_", 0x8000, 0, V13, 0, _BASIC),
    ("OXM_OF_", 0x8001, 0, V13, 0, _numbered("PKT_REG", 8)),
    ("ONFOXM_ET_", EXPERIMENTER, ONF, V13, 42, "TCP_FLAGS ACTSET_OUTPUT"),
    ("OXM_OF_", 0x8000, 0, V15, 42, "TCP_FLAGS ACTSET_OUTPUT PACKET_TYPE"),
)


class _Code(NamedTuple):
    number: int  # the class and the field
    experimenter: int


_FIELDS: dict[tuple[int, int], Field] = {}
_CODES: dict[Field, list[tuple[int, _Code]]] = {}  # the oldest first
for _prefix, _class, _experimenter, _since, _first, _names in _RUNS:
    for _number, _name in enumerate(_names.split(), _first):
        if _field := FIELDS_BY_WIRE_NAME.get(_prefix + _name):
            _code = _Code(_class << 7 | _number, _experimenter)
            _FIELDS[_code] = _field
            if _since:
                _CODES.setdefault(_field, []).append((_since, _code))

WIRE_FIELDS = tuple(_CODES)


def _code_for(field: Field, version: int) -> _Code:
    codes = _CODES[field]
    return next((code for since, code in reversed(codes) if since <= version), codes[0][1])


def has_short_header(field: Field) -> bool:
    """Whether it fits the older Nicira actions, which have four bytes for it."""
    return not _code_for(field, V10).experimenter


def _header(field: Field, version: int, masked: bool, size: int) -> bytes:
    number, experimenter = _code_for(field, version)
    tail = experimenter.to_bytes(4) if experimenter else b""
    return (number << 9 | masked << 8 | (size << masked) + len(tail)).to_bytes(4) + tail


def header(field: Field, version: int = V10, masked: bool = False) -> bytes:
    return _header(field, version, masked, field.text_width // 8)


def entry(field: Field, value: int, mask: int, version: int) -> bytes:
    size, masked = field.text_width // 8, mask & field.stored != field.stored
    if field.option is not None:  # as long as it need be
        size = ((value | mask * masked).bit_length() + 7) // 8 or 1
    return _header(field, version, masked, size) + value.to_bytes(size) + (mask.to_bytes(size) if masked else b"")


def _read_header(cursor: Cursor, unknown: Error) -> tuple[Field, bool, int]:
    word = cursor.number(4)
    number, masked, length = word >> 9, bool(word & 0x100), word & 0xFF
    experimenter = cursor.number(4) if number >> 7 == EXPERIMENTER else 0
    field = _FIELDS.get((number, experimenter))
    if field is None:
        raise RefusedError(unknown)
    size, odd = divmod(length - 4 * bool(experimenter), 1 + masked)
    fits = size == field.text_width // 8 or (field.option is not None and size <= field.text_width // 8)
    require(fits and not odd, unknown)
    return field, masked, size


def read_field(cursor: Cursor, unknown: Error = Error.BAD_SET_TYPE) -> Field:
    field, masked, _ = _read_header(cursor, unknown)
    require(not masked, Error.BAD_MASK)
    return field


def read_entry(cursor: Cursor, unknown: Error = Error.BAD_FIELD) -> tuple[Field, int, int]:
    """A field, its value and its mask."""
    field, masked, size = _read_header(cursor, unknown)
    value, mask = cursor.number(size), cursor.number(size) if masked else ones(field.text_width)
    require(not value & ~mask, Error.BAD_WILDCARDS)
    return field, value, mask
