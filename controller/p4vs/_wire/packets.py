"""Packet-in, packet-out, and the continuation with which a paused packet is resumed."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from p4vs._flow import port_numbers as ports
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.fields import FIELDS
from p4vs._rules import actions as a
from p4vs._wire.actions import Context, read_actions, write_actions
from p4vs._wire.actions.outputs import REASONS
from p4vs._wire.cursor import ALL_32, ALL_64, as_property, narrow_port, padded, properties, property_number
from p4vs._wire.errors import Error, require
from p4vs._wire.instructions import instructions, read_instructions
from p4vs._wire.matches import entries, oxm_match, read_entries, read_oxm_match
from p4vs._wire.messages import Request, message
from p4vs._wire.versions import NICIRA, V10, V13, V14, V15

STANDARD, NICIRA_FORMAT, WITH_PROPERTIES = FORMATS = range(3)
_PACKET, _FULL_LENGTH, _, _TABLE, _COOKIE, _REASON, _METADATA, _USERDATA, _CONTINUATION = range(9)
_BRIDGE, _STACK, _, _TRACKED, _NEXT_TABLE, _NEXT_COOKIE, _ACTIONS, _ACTION_SET = range(0x8000, 0x8008)
_WHOLE_ACTIONS = 0x80FF  # ours: the actions before it again, as OpenFlow 1.5's instructions
_LOST_IN_A_LIST = (a.ClearActions, a.WriteActions, a.Meter, a.PushVlan)
_BRIDGE_ID = b"p4vs".ljust(16, b"\0")
_SHORTEST_FRAME, _LONGEST_VALUE = 14, 128
_NOT_METADATA = s.PACKET_BITS & ~s.IN_PORT.mask
_NOT_METADATA |= s.bits_of("actset_output", "conj_id", "packet_type", "skb_priority", "bridge")
_METADATA_FIELDS = [
    field
    for field in FIELDS
    if field.wire_names and not 1 << field.offset & _NOT_METADATA and not field.name.startswith("x")
]
_CONNECTION = s.bits_of("ct_state", "ct_nw_src", "ct_nw_dst", "ct_ipv6_src", "ct_ipv6_dst")


class Remainder(NamedTuple):
    """What a rule has left to run."""

    table: int
    cookie: int
    actions: tuple[a.Action, ...]


class Continuation(NamedTuple):
    remainders: tuple[Remainder, ...] = ()
    stack: tuple[int, ...] = ()
    action_set: tuple[a.Action, ...] = ()


class PacketIn(NamedTuple):
    frame: bytes
    flow: int
    reason: str
    table: int
    cookie: int
    userdata: bytes
    continuation: Continuation | None


class PacketOut(NamedTuple):
    frame: bytes
    metadata: int
    continuation: Continuation


def _metadata_mask(flow: int) -> int:
    """The input port, and the other metadata that is not zero."""
    mask = s.IN_PORT.mask
    for field in _METADATA_FIELDS:
        if flow & field.implied_mask if field.option is not None else field.get(flow):
            mask |= field.place(0, field.stored)[1]
    return mask | (s.ETH_TYPE.mask if mask & _CONNECTION else 0)


def reason_number(reason: str, version: int) -> int:
    number = REASONS.index(reason)
    return number if version >= V14 or number <= REASONS.index("invalid_ttl") else REASONS.index("action")


def _nested(kind: int, body: bytes) -> bytes:
    return as_property(kind, bytes(4) + body)


def _continuation(continuation: Continuation, flow: int, version: int) -> Iterator[bytes]:
    """As Open vSwitch lays it out, since `ovs-ofctl monitor` prints it."""
    yield as_property(_BRIDGE, _BRIDGE_ID)
    yield from (as_property(_STACK, value.to_bytes(value.bit_length() // 8 + 1)) for value in continuation.stack)
    if s.SLOTS["ct_state"].get(flow) & p.CT_TRK:
        yield as_property(_TRACKED, b"")
    for table, cookie, actions in continuation.remainders:
        yield as_property(_NEXT_TABLE, bytes([table])) + _nested(_NEXT_COOKIE, cookie.to_bytes(8))
        yield _nested(_ACTIONS, write_actions(actions, Context(version, flow)))
        if any(isinstance(action, _LOST_IN_A_LIST) for action in a.walk(actions)):
            yield _nested(_WHOLE_ACTIONS, instructions(actions, flow, V15))
    if continuation.action_set:
        yield _nested(_ACTION_SET, write_actions(continuation.action_set, Context(version, flow)))


def _with_properties(packet: PacketIn, metadata: bytes, version: int) -> bytes:
    parts = [
        as_property(_PACKET, packet.frame),
        as_property(_TABLE, bytes([packet.table])),
        _nested(_COOKIE, packet.cookie.to_bytes(8)) if packet.cookie != ALL_64 else b"",
        as_property(_REASON, bytes([reason_number(packet.reason, version)])),
        as_property(_METADATA, metadata),
        as_property(_USERDATA, packet.userdata) if packet.userdata else b"",
    ]
    if packet.continuation:
        parts.append(_nested(_CONTINUATION, b"".join(_continuation(packet.continuation, packet.flow, version))))
    return message(version, "packet_in2", b"".join(parts), NICIRA)


def packet_in(packet: PacketIn, form: int, version: int) -> bytes:
    frame, reason, mask = packet.frame, reason_number(packet.reason, version), _metadata_mask(packet.flow)
    if form == WITH_PROPERTIES:
        return _with_properties(packet, entries(packet.flow & mask, mask, max(version, V13)), version)
    if form == STANDARD and version == V10:
        return message(
            version, "packet_in", struct.pack("!IHHBx", ALL_32, len(frame), s.IN_PORT.get(packet.flow), reason) + frame
        )
    head = struct.pack("!IHBBQ", ALL_32, len(frame), reason, packet.table, packet.cookie)
    if form == STANDARD:
        return message(version, "packet_in", head + oxm_match(packet.flow & mask, mask, version) + bytes(2) + frame)
    match = entries(packet.flow & mask, mask, V10)
    return message(
        version, "packet_in", head + struct.pack("!H6x", len(match)) + padded(match) + bytes(2) + frame, NICIRA
    )


def _checked(frame: bytes, metadata: int, continuation: Continuation) -> PacketOut:
    port = s.IN_PORT.get(metadata)
    require(port < ports.FIRST_RESERVED or port in (ports.CONTROLLER, ports.LOCAL, ports.NONE), Error.BAD_PORT)
    require(len(frame) >= _SHORTEST_FRAME, Error.BAD_PACKET)
    return PacketOut(frame, metadata & ~_NOT_METADATA, continuation)


def read_packet_out(request: Request) -> PacketOut:
    cursor = request.cursor()
    if request.version >= V15:
        buffer, length = cursor.read("!IH2x")
        match = read_oxm_match(cursor, strict=False)
        require(not match.mask & s.PACKET_BITS & ~s.IN_PORT.mask, Error.PIPELINE_FIELDS_ONLY)
        require(match.mask & s.IN_PORT.mask, Error.BAD_PORT)
        metadata = match.value
    else:
        buffer, port, length = cursor.read("!IHH" if request.version == V10 else "!IIH6x")
        metadata = (port if request.version == V10 else narrow_port(port, Error.BAD_PORT)) << s.IN_PORT.offset
    require(buffer == ALL_32, Error.BUFFER_UNKNOWN)
    actions = read_actions(cursor.take(length), Context(request.version))
    return _checked(cursor.rest(), metadata, Continuation((Remainder(0, ALL_64, actions),)))


def _read_continuation(data: bytes, version: int) -> Continuation:
    remainders, stack, action_set = [], [], tuple[a.Action, ...]()
    table = cookie = 0
    for kind, body in properties(data):
        if kind == _STACK:
            require(len(body) <= _LONGEST_VALUE, Error.BAD_PROPERTY_LENGTH)
            stack.append(int.from_bytes(body))
        elif kind == _NEXT_TABLE:
            table = property_number(body, "!B")
        elif kind == _NEXT_COOKIE:
            cookie = property_number(body, "!4xQ")
        elif kind == _ACTIONS:
            remainders.append(Remainder(table, cookie, read_actions(body[4:], Context(version))))
        elif kind == _WHOLE_ACTIONS:
            remainders[-1:] = [Remainder(table, cookie, read_instructions(body[4:], V15))]
        elif kind == _ACTION_SET:
            action_set = read_actions(body[4:], Context(version))
    return Continuation(tuple(remainders), tuple(stack), action_set)


def read_resume(request: Request) -> PacketOut:
    given = dict(properties(request.body))
    metadata = read_entries(given.get(_METADATA, b""), strict=False).value
    return _checked(
        given.get(_PACKET, b""), metadata, _read_continuation(given.get(_CONTINUATION, b"")[4:], request.version)
    )
