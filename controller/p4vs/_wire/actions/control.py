"""Actions that decide which actions run. Instructions are here only as OpenFlow 1.0 spells them."""

import struct

from p4vs._flow import port_numbers as ports
from p4vs._rules import actions as a
from p4vs._rules.rule import ALL_TABLES
from p4vs._wire.actions.registry import (
    Code,
    Context,
    number_in,
    put,
    read_actions,
    reads,
    simple,
    write_actions,
    writes,
)
from p4vs._wire.cursor import Cursor
from p4vs._wire.errors import Error, require
from p4vs._wire.versions import V15

_RESUBMIT, _RESUBMIT_TABLE, _RESUBMIT_CT = (Code(subtype=n) for n in (1, 14, 44))
_NOTE, _METADATA, _CONJUNCTION, _CLONE = (Code(subtype=n) for n in (8, 22, 34, 42))
_METER = Code(later=29)
_MOST_CLAUSES = 64

simple(a.Exit, Code(subtype=17))
simple(a.DebugSlow, Code(subtype=254))
simple(a.DebugRecirc, Code(subtype=255))


def _resubmit(port: int, table: int, ct: bool) -> a.Action:
    return a.Resubmit(None if port == ports.IN_PORT else port, None if table == ALL_TABLES else table, ct)


reads(_RESUBMIT)(lambda cursor, _: _resubmit(number_in(cursor, 2), ALL_TABLES, ct=False))
reads(_RESUBMIT_TABLE)(lambda cursor, _: _resubmit(cursor.number(2), cursor.read_all("!B3x")[0], ct=False))
reads(_RESUBMIT_CT)(lambda cursor, _: _resubmit(cursor.number(2), cursor.read_all("!B3x")[0], ct=True))


@writes(a.Resubmit)
def _write_resubmit(action: a.Resubmit, context: Context) -> bytes:
    port = ports.IN_PORT if action.port is None else action.port
    body = struct.pack("!HB", port, ALL_TABLES if action.table is None else action.table)
    return put(_RESUBMIT_CT if action.ct else _RESUBMIT_TABLE, context, body)


writes(a.GotoTable)(lambda action, context: _write_resubmit(a.Resubmit(None, action.table), context))
writes(a.ClearActions, a.WriteActions)(lambda *_: b"")
reads(_METADATA)(lambda cursor, _: a.WriteMetadata(*cursor.read_all("!6xQQ")))
writes(a.WriteMetadata)(
    lambda action, context: put(_METADATA, context, struct.pack("!6xQQ", action.value, action.mask))
)
reads(_NOTE)(lambda cursor, _: a.Note(cursor.rest()))
writes(a.Note)(lambda action, context: put(_NOTE, context, action.data))


@reads(_METER)
def _read_meter(cursor: Cursor, context: Context) -> a.Action:
    require(context.version >= V15, Error.BAD_ACTION)
    return a.Meter(number_in(cursor, 4))


@writes(a.Meter)
def _write_meter(action: a.Meter, context: Context) -> bytes:
    return put(_METER, context, action.meter_id.to_bytes(4)) if context.version >= V15 else b""


@reads(_CONJUNCTION)
def _read_conjunction(cursor: Cursor, context: Context) -> a.Action:
    clause, clauses, conj_id = cursor.read_all("!BBI")
    require(clause < clauses and 2 <= clauses <= _MOST_CLAUSES, Error.BAD_CONJUNCTION)
    return a.Conjunction(conj_id, clause + 1, clauses)


@writes(a.Conjunction)
def _write_conjunction(action: a.Conjunction, context: Context) -> bytes:
    return put(_CONJUNCTION, context, struct.pack("!BBI", action.clause - 1, action.clauses, action.conj_id))


@reads(_CLONE)
def _read_clone(cursor: Cursor, context: Context) -> a.Action:
    cursor.take(6)
    return a.Clone(read_actions(cursor.rest(), context))


@writes(a.Clone)
def _write_clone(action: a.Clone, context: Context) -> bytes:
    return put(_CLONE, context, bytes(6) + write_actions(action.actions, Context(context.version, context.promise)))
