"""The OpenFlow 1.3 messages that p4vs answers: hello, echo, features, port descriptions and port statistics."""

import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from p4vs._flow.port_numbers import NONE, widen
from p4vs._p4runtime.runtime_statistics import PortStatistics
from p4vs._rules.rule import LAST_TABLE

VERSION = 4
HEADER = struct.Struct("!BBHI")
_LONGEST_MESSAGE = 0xFFFF
_BITMAP_ELEMENT = 1
_PORT_STATISTICS_CAPABILITY = 1 << 2
_PORT_STATISTICS, _PORT_DESCRIPTIONS = 4, 13
_MORE_PARTS = 1
_LINK_DOWN, _LIVE = 1, 4
_UNKNOWN_COUNT = (1 << 64) - 1
_MISS_SEND_LENGTH = 128
_MULTIPART = struct.Struct("!HH4x")


class Type(IntEnum):
    HELLO = 0
    ERROR = 1
    ECHO_REQUEST = 2
    ECHO_REPLY = 3
    EXPERIMENTER = 4
    FEATURES_REQUEST = 5
    FEATURES_REPLY = 6
    GET_CONFIG_REQUEST = 7
    GET_CONFIG_REPLY = 8
    MULTIPART_REQUEST = 18
    MULTIPART_REPLY = 19
    BARRIER_REQUEST = 20
    BARRIER_REPLY = 21


# An error's type and code.
_INCOMPATIBLE = (0, 0)
_BAD_VERSION, _BAD_TYPE, _BAD_MULTIPART, _BAD_EXPERIMENTER, _BAD_LENGTH = ((1, code) for code in (0, 1, 2, 3, 6))


@dataclass(frozen=True)
class PortState:
    name: str
    age: float
    statistics: PortStatistics


ReadPorts = Callable[[], Sequence[PortState]]


def _message(kind: Type, xid: int, body: bytes = b"", version: int = VERSION) -> bytes:
    return HEADER.pack(version, kind, HEADER.size + len(body), xid) + body


def _error(error: tuple[int, int], request: bytes) -> bytes:
    return _message(Type.ERROR, HEADER.unpack_from(request)[3], struct.pack("!HH", *error) + request[:64])


def bad_length(header: bytes) -> bytes:
    return _error(_BAD_LENGTH, header)


def hello() -> bytes:
    return _message(Type.HELLO, 0, struct.pack("!HHI", _BITMAP_ELEMENT, 8, 1 << VERSION))


def refusal_of_hello(message: bytes) -> bytes | None:
    """The error that ends the connection, unless this is a hello that allows our version."""
    version, kind, _, xid = HEADER.unpack_from(message)
    agreed, at = version >= VERSION, HEADER.size
    while at + 8 <= len(message):
        element, length, bitmap = struct.unpack_from("!HHI", message, at)
        if element == _BITMAP_ELEMENT:
            agreed = bool(bitmap & 1 << VERSION)
        at += max(-(-length // 8) * 8, 8)
    if agreed and kind == Type.HELLO:
        return None
    body = struct.pack("!HH", *_INCOMPATIBLE) + b"p4vs speaks only OpenFlow 1.3; use ovs-ofctl -O OpenFlow13"
    return _message(Type.ERROR, xid, body, min(version, VERSION))


def _description(port: PortState) -> bytes:
    state = _LIVE if port.statistics.link_up else _LINK_DOWN
    name = port.name.encode()[:15].decode(errors="ignore").encode()
    return struct.pack(
        "!I4x6s2x16sII24x", widen(port.statistics.label), port.statistics.mac.to_bytes(6), name, 0, state
    )


def _statistics(port: PortState) -> bytes:
    s = port.statistics
    counts = (s.rx_packets, s.tx_packets, s.rx_bytes, s.tx_bytes, s.rx_dropped, s.tx_dropped, s.rx_errors)
    return struct.pack(
        "!I4x12QII", widen(s.label), *counts, *[_UNKNOWN_COUNT] * 5, int(port.age), int(port.age % 1 * 1e9)
    )


def _multipart_reply(kind: int, xid: int, items: Iterable[bytes]) -> bytes:
    parts = [b""]
    for item in items:
        if HEADER.size + _MULTIPART.size + len(parts[-1]) + len(item) > _LONGEST_MESSAGE:
            parts.append(b"")
        parts[-1] += item
    return b"".join(
        _message(Type.MULTIPART_REPLY, xid, _MULTIPART.pack(kind, _MORE_PARTS * (index < len(parts))) + part)
        for index, part in enumerate(parts, 1)
    )


def _multipart(request: bytes, xid: int, read_ports: ReadPorts) -> bytes:
    if len(request) < HEADER.size + _MULTIPART.size:
        return _error(_BAD_LENGTH, request)
    kind, body = _MULTIPART.unpack_from(request, HEADER.size)[0], request[HEADER.size + _MULTIPART.size :]
    if kind not in (_PORT_DESCRIPTIONS, _PORT_STATISTICS):
        return _error(_BAD_MULTIPART, request)
    if len(body) != (8 if kind == _PORT_STATISTICS else 0):
        return _error(_BAD_LENGTH, request)
    if kind == _PORT_DESCRIPTIONS:
        return _multipart_reply(kind, xid, map(_description, read_ports()))
    wanted = int.from_bytes(body[:4])
    ports = [port for port in read_ports() if wanted in (widen(NONE), widen(port.statistics.label))]
    return _multipart_reply(kind, xid, map(_statistics, ports))


def answer(request: bytes, datapath_id: int, read_ports: ReadPorts) -> bytes:
    """What to send back for one whole message. Anything that is not built gets OpenFlow's error for that."""
    version, kind, _, xid = HEADER.unpack_from(request)
    if kind in (Type.HELLO, Type.ERROR, Type.ECHO_REPLY):
        return b""
    if version != VERSION:
        return _error(_BAD_VERSION, request)
    if kind == Type.ECHO_REQUEST:
        return _message(Type.ECHO_REPLY, xid, request[HEADER.size :])
    if kind == Type.MULTIPART_REQUEST:
        return _multipart(request, xid, read_ports)
    replies = {
        Type.FEATURES_REQUEST: struct.pack(
            "!QIBB2xI4x", datapath_id, 0, LAST_TABLE + 1, 0, _PORT_STATISTICS_CAPABILITY
        ),
        Type.GET_CONFIG_REQUEST: struct.pack("!HH", 0, _MISS_SEND_LENGTH),
        Type.BARRIER_REQUEST: b"",
    }
    if kind not in replies:
        return _error(_BAD_EXPERIMENTER if kind == Type.EXPERIMENTER else _BAD_TYPE, request)
    return _message(Type(kind + 1), xid, replies[kind]) if len(request) == HEADER.size else _error(_BAD_LENGTH, request)
