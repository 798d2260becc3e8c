"""Which message some bytes are, and the headers of those that we send."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from p4vs._wire.cursor import Cursor
from p4vs._wire.errors import Error, RefusedError, require
from p4vs._wire.versions import EXPERIMENTER, NICIRA, ONF, V10, V13, V14, V15, VERSIONS

HEADER = struct.Struct("!BBHI")
LONGEST_MESSAGE = 0xFFFF
HELLO, ERROR, ECHO_REQUEST, _EXTENSION = 0, 1, 2, 4
_MORE_PARTS, _VERSION_BITMAP, _QUOTED_BYTES = 1, 1, 64

_COMMON = (
    "hello error echo echo_reply - features - get_config - set_config packet_in flow_removed port_status packet_out"
)
_LATER = f"""{_COMMON} flow_mod group_mod port_mod table_mod multipart - barrier - queue_config - role - get_async -
    set_async meter_mod"""
_TYPES = {V10: f"{_COMMON} flow_mod port_mod multipart - barrier - queue_config", V13: _LATER}
_TYPES |= dict.fromkeys((V14, V15), f"{_LATER} role_status - request_forward bundle_control bundle_add")
_STATISTICS = """description flows aggregate table_statistics port_statistics queue_statistics group_statistics groups
    group_features meter_statistics meters meter_features table_features ports tables queues monitor flow_statistics -
    bundle_features"""
_LAST_STATISTIC = {V10: 5, V13: 13, V14: 16, V15: 19}
_EXTENSIONS = {
    NICIRA: {
        10: "role",
        12: "set_flow_format",
        13: "flow_mod",
        14: "flow_removed",
        15: "flow_mod_table_id",
        16: "set_packet_in_format",
        17: "packet_in",
        18: "flow_age",
        19: "set_async",
        20: "set_controller_id",
        21: "cancel_monitor",
        22: "monitor_paused",
        23: "monitor_resumed",
        24: "option_mod",
        25: "options",
        27: "set_async_properties",
        28: "resume",
        29: "flush_zone",
        30: "packet_in2",
        31: "group_mod",
        32: "flush_connections",
    },
    ONF: {
        1870: "cancel_monitor",
        1871: "monitor_paused",
        1872: "monitor_resumed",
        1911: "role_status",
        2300: "bundle_control",
        2301: "bundle_add",
        2350: "request_forward",
    },
}
_NICIRA_STATISTICS = "flows aggregate monitor ipfix ipfix - - group_statistics groups group_features"
_EXTENDED_STATISTICS = {
    NICIRA: dict(enumerate(_NICIRA_STATISTICS.split())),
    ONF: {1870: "monitor"},
}
_WITHOUT_BODY = """barrier features get_config get_async options description table_statistics tables group_features
    meter_features"""
_IN_WHOLE_WORDS = "flow_mod group_mod meter_mod bundle_control flows aggregate monitor flush_connections"
_EMPTY, _ALIGNED = (frozenset(kinds.split()) for kinds in (_WITHOUT_BODY, _IN_WHOLE_WORDS))


class Request(NamedTuple):
    version: int
    kind: str  # the same name in each version and extension
    vendor: int  # 0 for OpenFlow's own form of it
    xid: int
    head: bytes  # what lies between the header and the body
    body: bytes
    raw: bytes

    def cursor(self) -> Cursor:
        return Cursor(self.body)


_NAMES = {version: dict(enumerate(names.split())) for version, names in _TYPES.items()}
_STATISTIC_NAMES = {
    version: {number: name for number, name in enumerate(_STATISTICS.split()) if number <= last or name == "ports"}
    for version, last in _LAST_STATISTIC.items()
}


def _extension(cursor: Cursor, names: dict[int, dict[int, str]]) -> tuple[int, str]:
    vendor = cursor.number(4)
    require(vendor in names, Error.BAD_EXPERIMENTER)
    return vendor, names[vendor].get(cursor.number(4), "-")


def parse(raw: bytes, version: int) -> Request:
    its_version, number, _, xid = HEADER.unpack_from(raw)
    require(its_version == version or number in (HELLO, ERROR), Error.BAD_VERSION)
    cursor, vendor, kind = Cursor(raw[HEADER.size :]), 0, _NAMES[version].get(number, "-")
    unknown = Error.BAD_TYPE
    if number == _EXTENSION:
        vendor, kind = _extension(cursor, _EXTENSIONS)
    elif kind == "multipart":
        number, flags = cursor.read("!HH" if version == V10 else "!HH4x")
        kind, unknown = _STATISTIC_NAMES[version].get(number, "-"), Error.BAD_MULTIPART
        require(not flags & _MORE_PARTS, Error.MULTIPART_OVERFLOW)
        if number == EXPERIMENTER:
            vendor, kind = _extension(cursor, _EXTENDED_STATISTICS)
            cursor.take(4 * (version == V10))
    if kind == "-":
        raise RefusedError(Error.BAD_SUBTYPE if vendor else unknown)
    require(not (kind in _EMPTY and cursor) and not (kind in _ALIGNED and len(raw) % 8), Error.BAD_LENGTH)
    return Request(version, kind, vendor, xid, cursor.data[: cursor.at], cursor.rest(), raw)


def framed(version: int, number: int, xid: int, body: bytes = b"") -> bytes:
    body = body[: LONGEST_MESSAGE - HEADER.size]
    return HEADER.pack(version, number, HEADER.size + len(body), xid) + body


def message(version: int, kind: str, body: bytes = b"", vendor: int = 0, xid: int = 0) -> bytes:
    names = _EXTENSIONS[vendor] if vendor else _NAMES[version]
    number = next(number for number, name in names.items() if name == kind)
    if vendor:
        number, body = _EXTENSION, struct.pack("!II", vendor, number) + body
    return framed(version, number, xid, body)


def reply(request: Request, body: bytes = b"") -> bytes:
    """Its number is the one after the request's."""
    if request.vendor:
        head = request.head[:4] + (int.from_bytes(request.head[4:]) + 1).to_bytes(4)
        return framed(request.version, _EXTENSION, request.xid, head + body)
    return framed(request.version, request.raw[1] + 1, request.xid, body)


def parts(request: Request, items: Iterable[bytes]) -> Iterator[bytes]:
    """The reply to a request for statistics. An item that no message can hold is left out."""

    def part(flags: int, body: list[bytes]) -> bytes:
        head = request.head[:2] + flags.to_bytes(2) + request.head[4:]
        return framed(request.version, request.raw[1] + 1, request.xid, head + b"".join(body))

    room = most = LONGEST_MESSAGE - HEADER.size - len(request.head)
    body: list[bytes] = []
    for item in (item for item in items if len(item) <= most):
        if len(item) > room:
            yield part(_MORE_PARTS, body)
            body, room = [], most
        body.append(item)
        room -= len(item)
    yield part(0, body)


def error_reply(raw: bytes, error: Error, version: int) -> bytes:
    return framed(version, ERROR, HEADER.unpack_from(raw)[3], error.encoded(version) + raw[:_QUOTED_BYTES])


def hello(versions: Sequence[int] = VERSIONS) -> bytes:
    bitmap = sum(1 << version for version in versions)
    return framed(max(versions, default=V15), HELLO, 0, struct.pack("!HHI", _VERSION_BITMAP, 8, bitmap))


def agreed_version(greeting: bytes, versions: Sequence[int] = VERSIONS) -> int | None:
    highest, number, _, _ = HEADER.unpack_from(greeting)
    offered, at = (2 << highest) - 1, HEADER.size
    while at + 8 <= len(greeting):
        element, length, bitmap = struct.unpack_from("!HHI", greeting, at)
        if element == _VERSION_BITMAP:
            offered = bitmap
        at += max(length + -length % 8, 8)
    return max((version for version in versions if offered >> version & 1 and number == HELLO), default=None)


def refusal_of_hello(greeting: bytes) -> bytes:
    version, _, _, xid = HEADER.unpack_from(greeting)
    text = b"p4vs speaks OpenFlow 1.0, 1.3, 1.4 and 1.5"
    return framed(min(version, V15), ERROR, xid, Error.INCOMPATIBLE.encoded(V10) + text)
