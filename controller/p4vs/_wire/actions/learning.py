"""`learn` and `fin_timeout`."""

import struct
from dataclasses import replace

from p4vs._flow.field_names import Subfield
from p4vs._rules import actions as a
from p4vs._rules.rule import LAST_TABLE
from p4vs._wire import oxm
from p4vs._wire.actions.registry import Code, Context, put, reads, subfield, writes
from p4vs._wire.cursor import Cursor
from p4vs._wire.errors import Error, require

_LEARN, _LEARN2, _FIN_TIMEOUT = (Code(subtype=n) for n in (16, 45, 19))
_HEAD = "!HHHQHBxHH"
_SEND_FLOW_REM, _DELETE_LEARNED, _WRITE_RESULT = 1, 2, 4
# A spec's first word has its width, what it makes, and whether its source is a constant.
_WIDTH, _KIND_SHIFT, _CONSTANT = 0x3FF, 11, 1 << 13
_KINDS = (a.LearnMatch, a.LearnLoad, a.LearnOutput)

reads(_FIN_TIMEOUT)(lambda cursor, _: a.FinTimeout(*cursor.read_all("!HH2x")))
writes(a.FinTimeout)(
    lambda each, context: put(_FIN_TIMEOUT, context, struct.pack("!HH", each.idle_timeout, each.hard_timeout))
)


def _constant_bytes(width: int) -> int:
    return (width + 15) // 16 * 2


def _read_part(cursor: Cursor, width: int, written: bool = False) -> Subfield:
    field = oxm.read_field(cursor)
    return subfield(field, cursor.number(2), width, written=written)


def _read_spec(cursor: Cursor, word: int) -> a.LearnSpec:
    width, kind = word & _WIDTH, word >> _KIND_SHIFT & 3
    require(kind < len(_KINDS) and word < _CONSTANT << 1, Error.BAD_ARGUMENT)
    source = cursor.number(_constant_bytes(width)) if word & _CONSTANT else _read_part(cursor, width)
    require(isinstance(source, Subfield) or not source >> width, Error.BAD_ARGUMENT)
    if _KINDS[kind] is a.LearnMatch:
        return a.LearnMatch(_read_part(cursor, width), source)
    if _KINDS[kind] is a.LearnLoad:
        return a.LearnLoad(_read_part(cursor, width, written=True), source)
    require(isinstance(source, Subfield), Error.BAD_ARGUMENT)
    return a.LearnOutput(source)  # type: ignore[arg-type]


def _read_head(cursor: Cursor) -> tuple[a.Learn, bool]:
    idle, hard, priority, cookie, flags, table, fin_idle, fin_hard = cursor.read(_HEAD)
    require(table <= LAST_TABLE and flags < _WRITE_RESULT << 1, Error.BAD_ARGUMENT)
    removal = bool(flags & _SEND_FLOW_REM), bool(flags & _DELETE_LEARNED)
    return a.Learn((), table, priority, cookie, idle, hard, fin_idle, fin_hard, *removal), bool(flags & _WRITE_RESULT)


def _with_specs(learn: a.Learn, cursor: Cursor) -> a.Learn:
    specs = []
    while cursor and (word := cursor.number(2)):
        specs.append(_read_spec(cursor, word))
    require(not any(cursor.rest()), Error.BAD_ARGUMENT)
    return replace(learn, specs=tuple(specs))


reads(_LEARN)(lambda cursor, _: _with_specs(_read_head(cursor)[0], cursor))


@reads(_LEARN2)
def _read_learn_with_limit(cursor: Cursor, context: Context) -> a.Action:
    learn, has_result = _read_head(cursor)
    limit, start = cursor.read("!IH2x")
    result = subfield(oxm.read_field(cursor), start, 1, written=True) if has_result else None
    return _with_specs(replace(learn, limit=limit, result_dst=result), cursor)


def _part(part: Subfield) -> bytes:
    return oxm.header(part.field) + part.start.to_bytes(2)


def _spec(spec: a.LearnSpec) -> bytes:
    word = _KINDS.index(type(spec)) << _KIND_SHIFT
    if isinstance(spec, a.LearnOutput):
        return (word | spec.source.width).to_bytes(2) + _part(spec.source)
    width, source = spec.destination.width, spec.source
    if isinstance(source, int):
        return (
            (word | width | _CONSTANT).to_bytes(2) + source.to_bytes(_constant_bytes(width)) + _part(spec.destination)
        )
    return (word | width).to_bytes(2) + _part(source) + _part(spec.destination)


@writes(a.Learn)
def _write_learn(learn: a.Learn, context: Context) -> bytes:
    result = learn.result_dst
    flags = _SEND_FLOW_REM * learn.send_flow_rem | _DELETE_LEARNED * learn.delete_learned | _WRITE_RESULT * bool(result)
    numbers = learn.idle_timeout, learn.hard_timeout, learn.priority, learn.cookie, flags, learn.table
    body = struct.pack(_HEAD, *numbers, learn.fin_idle_timeout, learn.fin_hard_timeout)
    if is_extended := learn.limit or result:
        body += struct.pack("!IH2x", learn.limit, result.start if result else 0) + (
            oxm.header(result.field) if result else b""
        )
    return put(_LEARN2 if is_extended else _LEARN, context, body + b"".join(map(_spec, learn.specs)))
