"""A rule's actions: a plain list in OpenFlow 1.0, and instructions later."""

import struct

from p4vs._recent import recently_cached
from p4vs._rules import actions as a
from p4vs._wire.actions import Context, read_actions, write_actions
from p4vs._wire.cursor import Cursor, as_typed
from p4vs._wire.errors import Error, RefusedError, require
from p4vs._wire.versions import EXPERIMENTER, V10, V15

GOTO_TABLE, WRITE_METADATA, WRITE_ACTIONS, APPLY_ACTIONS, CLEAR_ACTIONS, METER = range(1, 7)
RUNNING_ORDER = (METER, APPLY_ACTIONS, CLEAR_ACTIONS, WRITE_ACTIONS, WRITE_METADATA, GOTO_TABLE)


def _read_instruction(kind: int, cursor: Cursor, version: int) -> tuple[a.Action, ...]:
    if kind == GOTO_TABLE:
        return (a.GotoTable(*cursor.read_all("!B3x")),)
    if kind == WRITE_METADATA:
        return (a.WriteMetadata(*cursor.read_all("!4xQQ")),)
    if kind == METER:
        return (a.Meter(*cursor.read_all("!I")),)
    if kind == CLEAR_ACTIONS:
        return (a.ClearActions(*cursor.read_all("!4x")),)
    cursor.take(4)
    actions = read_actions(cursor.rest(), Context(version))
    return actions if kind == APPLY_ACTIONS else (a.WriteActions(actions),)


@recently_cached
def read_instructions(data: bytes, version: int) -> tuple[a.Action, ...]:
    """Equal bytes give the very same tuple, by which revalidation tells that rules act alike."""
    if version == V10:
        return read_actions(data, Context(version))
    found: dict[int, tuple[a.Action, ...]] = {}
    for kind, body in Cursor(data, Error.BAD_INSTRUCTION_LENGTH).typed():
        if kind not in RUNNING_ORDER:
            raise RefusedError(
                Error.BAD_INSTRUCTION_EXPERIMENTER if kind == EXPERIMENTER else Error.UNKNOWN_INSTRUCTION
            )
        require(kind not in found, Error.REPEATED_INSTRUCTION)
        found[kind] = _read_instruction(kind, Cursor(body, Error.BAD_INSTRUCTION_LENGTH), version)
    return tuple(action for kind in RUNNING_ORDER for action in found.get(kind, ()))


def instructions(actions: tuple[a.Action, ...], promise: int, version: int) -> bytes:
    context = Context(version, promise)
    if version == V10:
        return write_actions(actions, context)
    bodies, applied = {}, []
    for action in actions:
        if isinstance(action, a.GotoTable):
            bodies[GOTO_TABLE] = bytes([action.table])
        elif isinstance(action, a.WriteMetadata):
            bodies[WRITE_METADATA] = struct.pack("!4xQQ", action.value, action.mask)
        elif isinstance(action, a.Meter) and version < V15:
            bodies.setdefault(METER, action.meter_id.to_bytes(4))
        elif isinstance(action, a.ClearActions):
            bodies[CLEAR_ACTIONS] = b""
        elif isinstance(action, a.WriteActions):
            bodies[WRITE_ACTIONS] = bytes(4) + write_actions(action.actions, context)
        else:
            applied.append(write_actions((action,), context))
    if applied:
        bodies[APPLY_ACTIONS] = bytes(4) + b"".join(applied)
    return b"".join(as_typed(kind, bodies[kind]) for kind in RUNNING_ORDER if kind in bodies)
