"""Nicira's requests to flush tracked connections."""

import ipaddress

from p4vs._conntrack.table import Selection
from p4vs._conntrack.text import parse_pattern
from p4vs._errors import P4vsError
from p4vs._wire.cursor import properties, property_number
from p4vs._wire.errors import Error, RefusedError, require
from p4vs._wire.messages import Request

_ORIGINAL, _REPLY, _ZONE = range(3)
_ADDRESSES = {0: "src", 1: "dst"}
_NUMBERS = {2: "ct_tp_src", 3: "ct_tp_dst", 4: "icmp_id", 5: "icmp_type", 6: "icmp_code"}


def _term(kind: int, body: bytes) -> str:
    """As `dpctl/flush-conntrack` spells it."""
    if kind in _NUMBERS:
        return f"{_NUMBERS[kind]}={int.from_bytes(body[-2:])}"
    require(kind in _ADDRESSES and len(body) >= 16, Error.BAD_PROPERTY)
    address = ipaddress.IPv6Address(body[-16:])
    return (
        f"ct_nw_{_ADDRESSES[kind]}={address.ipv4_mapped}"
        if address.ipv4_mapped
        else f"ct_ipv6_{_ADDRESSES[kind]}={address}"
    )


def read_flush(request: Request) -> Selection:
    cursor, zone, tuples = request.cursor(), None, {_ORIGINAL: list[str](), _REPLY: list[str]()}
    if request.kind == "flush_zone":
        (zone,) = cursor.read_all("!6xH")
    elif protocol := cursor.read("!B7x")[0]:
        tuples = {direction: [f"ct_nw_proto={protocol}"] for direction in tuples}
    for kind, body in properties(cursor.rest()):
        if kind == _ZONE:
            zone = property_number(body, "!H")
        else:
            require(kind in tuples, Error.BAD_PROPERTY)
            tuples[kind] += (_term(*each) for each in properties(body[4:]))
    try:
        return Selection(
            *(parse_pattern(",".join(terms), zone, is_reply=kind == _REPLY) for kind, terms in tuples.items())
        )
    except P4vsError as error:
        raise RefusedError(Error.BAD_PROPERTY_VALUE, str(error)) from None
