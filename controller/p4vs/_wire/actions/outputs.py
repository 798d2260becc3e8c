"""Actions that send a packet somewhere, or choose where."""

import struct

from p4vs._flow import port_numbers as ports
from p4vs._flow.fields import FIELDS_BY_NAME
from p4vs._rules import actions as a
from p4vs._rules.actions.outputs import WHOLE_PACKET
from p4vs._wire import oxm
from p4vs._wire.actions.registry import (
    Code,
    Context,
    place_of,
    put,
    read_subfield,
    reads,
    simple,
    write_actions,
    writes,
)
from p4vs._wire.cursor import Cursor, as_property, chosen, narrow_port, properties, property_number
from p4vs._wire.errors import Error, RefusedError, require
from p4vs._wire.versions import V10

_OUTPUT, _ENQUEUE = Code(0, 0), Code(v10=11)
_MULTIPATH, _BUNDLE, _BUNDLE_LOAD, _OUTPUT_FIELD, _OUTPUT_FIELD2 = (Code(subtype=n) for n in (10, 12, 13, 15, 32))
_CONTROLLER, _CONTROLLER2, _TRUNCATED, _SAMPLE, _SAMPLE2, _SAMPLE3 = (Code(subtype=n) for n in (20, 37, 39, 29, 38, 41))

REASONS = ("no_match", "action", "invalid_ttl", "action_set", "group", "packet_out")
_HASHES = ("eth_src", "symmetric_l4", "symmetric_l3l4", "symmetric_l3l4+udp", "nw_src", "nw_dst", "symmetric_l3")
_LINK_ALGORITHMS, _MEMBER_ALGORITHMS = ("modulo_n", "hash_threshold", "hrw", "iter_hash"), ("active_backup", "hrw")
_DIRECTIONS = ("", "ingress", "egress")
_CONTROLLER_NUMBERS = {0: ("max_len", "!H"), 1: ("controller_id", "!H"), 5: ("meter_id", "!I")}
_REASON, _USERDATA, _PAUSE = 2, 3, 4
_PORT_HEADER = oxm.header(FIELDS_BY_NAME["in_port"])
_SHORTEST_FRAME, _MOST_MEMBERS = 14, 2048

simple(a.Group, Code(None, 22, 40), "group_id", 4)
simple(a.SetQueue, Code(None, 21, 4), "queue", 4)
simple(a.PopQueue, Code(subtype=5))


def _checked(port: int) -> int:
    require(port < ports.FIRST_RESERVED or ports.IN_PORT <= port <= ports.LOCAL, Error.BAD_OUT_PORT)
    return port


@reads(_OUTPUT)
def _read_output(cursor: Cursor, context: Context) -> a.Action:
    port, max_len = cursor.read_all("!HH" if context.version == V10 else "!IH6x")
    port = _checked(port if context.version == V10 else narrow_port(port, Error.BAD_OUT_PORT))
    return a.Controller(max_len) if port == ports.CONTROLLER else a.Output(port, max_len)


def _output(port: int, max_len: int, context: Context) -> bytes:
    number = port.to_bytes(2) if context.version == V10 else ports.widen(port).to_bytes(4)
    return put(_OUTPUT, context, number + max_len.to_bytes(2))


@writes(a.Output)
def _write_output(action: a.Output, context: Context) -> bytes:
    return _output(action.port, action.max_len, context)


@reads(_ENQUEUE)
def _read_enqueue(cursor: Cursor, context: Context) -> a.Action:
    port, queue = cursor.read_all("!H6xI")
    require(port < ports.FIRST_RESERVED or port in (ports.IN_PORT, ports.LOCAL), Error.BAD_OUT_PORT)
    return a.Enqueue(port, queue)


@writes(a.Enqueue)
def _write_enqueue(action: a.Enqueue, context: Context) -> bytes:
    if context.version == V10:
        return put(_ENQUEUE, context, struct.pack("!H6xI", action.port, action.queue))
    return write_actions((a.SetQueue(action.queue), a.Output(action.port), a.PopQueue()), context)


@reads(_TRUNCATED)
def _read_truncated(cursor: Cursor, context: Context) -> a.Action:
    port, max_len = cursor.read_all("!HI")
    require(max_len >= _SHORTEST_FRAME, Error.BAD_ARGUMENT)
    return a.OutputTruncated(_checked(port), max_len)


@writes(a.OutputTruncated)
def _write_truncated(action: a.OutputTruncated, context: Context) -> bytes:
    return put(_TRUNCATED, context, struct.pack("!HI", action.port, action.max_len))


@reads(_OUTPUT_FIELD)
def _read_output_to_field(cursor: Cursor, context: Context) -> a.Action:
    return a.OutputToField(read_subfield(cursor, cursor.number(2)))


@reads(_OUTPUT_FIELD2)
def _read_output_to_any_field(cursor: Cursor, context: Context) -> a.Action:
    return a.OutputToField(read_subfield(cursor, *cursor.read("!H2x")))


@writes(a.OutputToField)
def _write_output_to_field(action: a.OutputToField, context: Context) -> bytes:
    place, header = place_of(action.source), oxm.header(action.source.field)
    if oxm.has_short_header(action.source.field):
        return put(_OUTPUT_FIELD, context, struct.pack("!H4sH6x", place, header, WHOLE_PACKET))
    return put(_OUTPUT_FIELD2, context, struct.pack("!HH10s", place, WHOLE_PACKET, header))


@reads(_CONTROLLER)
def _read_controller(cursor: Cursor, context: Context) -> a.Action:
    max_len, controller_id, reason = cursor.read_all("!HHBx")
    return a.Controller(max_len, chosen(REASONS, reason, Error.BAD_ARGUMENT), controller_id)


@reads(_CONTROLLER2)
def _read_controller_with_properties(cursor: Cursor, context: Context) -> a.Action:
    cursor.take(6)
    numbers, reason, userdata, pause = {}, "action", b"", False
    for kind, body in properties(cursor.rest()):
        if kind in _CONTROLLER_NUMBERS:
            name, layout = _CONTROLLER_NUMBERS[kind]
            numbers[name] = property_number(body, layout)
        elif kind == _REASON:
            reason = chosen(REASONS, property_number(body, "!B"), Error.BAD_ARGUMENT)
        elif kind == _USERDATA:
            userdata = body
        elif kind == _PAUSE:
            pause = True
        else:
            raise RefusedError(Error.BAD_PROPERTY)
    return a.Controller(reason=reason, userdata=userdata, pause=pause, **numbers)


@writes(a.Controller)
def _write_controller(action: a.Controller, context: Context) -> bytes:
    if action.is_output:
        return _output(ports.CONTROLLER, action.max_len, context)
    reason = REASONS.index(action.reason)
    if not (action.userdata or action.pause or action.meter_id):
        return put(_CONTROLLER, context, struct.pack("!HHB", action.max_len, action.controller_id, reason))
    parts = [(kind, struct.pack(layout, getattr(action, name))) for kind, (name, layout) in _CONTROLLER_NUMBERS.items()]
    parts += [(_REASON, bytes([reason])), (_USERDATA, action.userdata), *[(_PAUSE, b"")] * action.pause]
    return put(_CONTROLLER2, context, bytes(6) + b"".join(as_property(*part) for part in parts))


@reads(_MULTIPATH)
def _read_multipath(cursor: Cursor, context: Context) -> a.Action:
    fields, basis, algorithm, last_link, argument, place = cursor.read("!HH2xHHI2xH")
    destination = read_subfield(cursor, place, written=True)
    require(not last_link >> destination.width, Error.BAD_ARGUMENT)
    names = chosen(_HASHES, fields, Error.BAD_ARGUMENT), chosen(_LINK_ALGORITHMS, algorithm, Error.BAD_ARGUMENT)
    return a.Multipath(names[0], basis, names[1], last_link + 1, argument, destination)


@writes(a.Multipath)
def _write_multipath(action: a.Multipath, context: Context) -> bytes:
    numbers = _HASHES.index(action.fields), action.basis, _LINK_ALGORITHMS.index(action.algorithm), action.links - 1
    body = struct.pack("!HH2xHHI2xH", *numbers, action.argument, place_of(action.destination))
    return put(_MULTIPATH, context, body + oxm.header(action.destination.field))


@reads(_BUNDLE, _BUNDLE_LOAD)
def _read_bundle(cursor: Cursor, context: Context) -> a.Action:
    algorithm, fields, basis, member_type, count, place, header = cursor.read("!HHH4sHH4s4x")
    require(member_type == _PORT_HEADER and count <= _MOST_MEMBERS, Error.BAD_ARGUMENT)
    destination = read_subfield(Cursor(header, cursor.error), place, written=True) if any(header) else None
    require(not destination or destination.width >= 16, Error.BAD_ARGUMENT)
    members = tuple(map(_checked, cursor.read(f"!{count}H")))
    names = chosen(_HASHES, fields, Error.BAD_ARGUMENT), chosen(_MEMBER_ALGORITHMS, algorithm, Error.BAD_ARGUMENT)
    return a.Bundle(names[0], basis, names[1], members, destination)


@writes(a.Bundle)
def _write_bundle(action: a.Bundle, context: Context) -> bytes:
    target, count = action.destination, len(action.members)
    where = (place_of(target), oxm.header(target.field)) if target else (0, b"")
    numbers = _MEMBER_ALGORITHMS.index(action.algorithm), _HASHES.index(action.fields), action.basis
    body = struct.pack(f"!HHH4sHH4s4x{count}H", *numbers, _PORT_HEADER, count, *where, *action.members)
    return put(_BUNDLE_LOAD if target else _BUNDLE, context, body)


@reads(_SAMPLE, _SAMPLE2, _SAMPLE3)
def _read_sample(cursor: Cursor, context: Context) -> a.Action:
    probability, collector_set, domain, point = cursor.read("!HIII")
    port, direction = cursor.read_all("!HB5x") if cursor else (ports.NONE, 0)
    require(probability, Error.BAD_ARGUMENT)
    way = chosen(_DIRECTIONS, direction, Error.BAD_ARGUMENT)
    return a.Sample(probability, collector_set, domain, point, None if port == ports.NONE else port, way)


@writes(a.Sample)
def _write_sample(action: a.Sample, context: Context) -> bytes:
    body = struct.pack("!HIII", action.probability, action.collector_set_id, action.obs_domain_id, action.obs_point_id)
    if action.sampling_port is None and not action.direction:
        return put(_SAMPLE, context, body)
    port = ports.NONE if action.sampling_port is None else action.sampling_port
    body += struct.pack("!HB", port, _DIRECTIONS.index(action.direction))
    return put(_SAMPLE3 if action.direction else _SAMPLE2, context, body)
