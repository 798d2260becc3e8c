"""Whether a controller that was started for one P4 program can go on with another."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from finsy.proto import p4i
from google.protobuf import text_format

from p4vs._cache.messages import Messages
from p4vs._errors import P4vsError
from p4vs._p4runtime.program import builtin_source
from p4vs._p4runtime.schema import Schema, misfit
from p4vs_compiler.p4c import P4Program

_KINDS = {  # in P4Info: what one is called, and where its members are
    "tables": ("table", "match_fields"),
    "actions": ("action", "params"),
    "counters": ("counter", ""),
    "controller_packet_metadata": ("controller header", "metadata"),
}
_NEVER_WRITTEN = "microflow"  # our runtime keeps hints itself
_CONTEXT = "context_t"
_MOST_NAMED = 5


def _by_name(items: Iterable[Any]) -> dict[str, Any]:
    return {getattr(item, "preamble", item).name: item for item in items}


def _member_faults(what: str, old: dict[str, Any], new: dict[str, Any], needed: Collection[str]) -> Iterator[str]:
    for name, member in old.items():
        if name not in new:
            if name in needed:
                yield f"{what} has no '{name}'"
            continue
        for aspect in ("id", "bitwidth", "match_type"):
            if (before := getattr(member, aspect, 0)) != (after := getattr(new[name], aspect, 0)):
                shown: Callable[[Any], str] = p4i.MatchField.MatchType.Name if aspect == "match_type" else str
                yield f"the {aspect.replace('_', ' ')} of '{name}' in {what} is {shown(after)}, not {shown(before)}"


def _needs_a_value(member: Any) -> bool:
    return getattr(member, "match_type", p4i.MatchField.EXACT) == p4i.MatchField.EXACT


def _item_faults(kind: str, old: Any, new: Any, own: Any) -> Iterator[str]:
    noun, members = _KINDS[kind]
    name, what = old.preamble.name, f"{noun} {old.preamble.name}"
    if old.preamble.id != new.preamble.id:
        yield f"the id of {what} is {new.preamble.id:#x}, not {old.preamble.id:#x}"
    if (kind == "counters" or name == "meters") and old.size != new.size:
        yield f"the size of {what} is {new.size}, not {old.size}"
    before, after, needed = (_by_name(getattr(item, members, ())) for item in (old, new, own))
    if kind == "actions" or name == "packet_out":  # the controller gives each that it knows of
        needed = before
    yield from _member_faults(what, before, after, needed)
    for added in after.keys() - before.keys() if name not in (_NEVER_WRITTEN, "packet_in") else ():
        if _needs_a_value(after[added]):
            yield f"the controller has no value for '{added}' of {what}"


def _action_faults(old: p4i.P4Info, new: p4i.P4Info, own: p4i.P4Info) -> Iterator[str]:
    names, tables = {each.preamble.id: each.preamble.name for each in old.actions}, _by_name(new.tables)
    for table in own.tables:
        if (now := tables.get(table.preamble.name)) is not None:
            allowed = {each.id for each in now.action_refs if each.scope != p4i.ActionRef.DEFAULT_ONLY}
            for each in table.action_refs:
                if each.scope != p4i.ActionRef.DEFAULT_ONLY and each.id in names and each.id not in allowed:
                    yield f"table {table.preamble.name} does not take action {names[each.id]}"


def _context_layout(program: P4Program) -> object:
    """P4Info does not have it, since it travels in the payload."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        types = json.loads(program.device_config)["header_types"]
        return [[field[1] for field in each["fields"]] for each in types if each["name"] == _CONTEXT]
    return None


class Fit:
    def __init__(self, program: P4Program, messages: Messages) -> None:
        self._program, self._ports = program, messages.ports
        # Read now, since a new p4vs may be installed over this one. What it lacks is the user's own.
        self._own_p4info = (builtin_source().parent / "generated" / "p4info.txtpb").read_text()

    def _faults(self, program: P4Program) -> Iterator[str]:
        own = text_format.Parse(self._own_p4info, p4i.P4Info(), allow_unknown_field=True)
        for kind, (noun, _) in _KINDS.items():
            old, new = (_by_name(getattr(each.p4info, kind)) for each in (self._program, program))
            for name, item in _by_name(getattr(own, kind)).items():
                if name in old and name not in new:
                    yield f"it has no {noun} '{name}'"
                elif name in old:
                    yield from _item_faults(kind, old[name], new[name], item)
        yield from _action_faults(self._program.p4info, program.p4info, own)
        if _context_layout(program) != _context_layout(self._program):
            yield f"its header {_CONTEXT} has other fields"

    def check(self, program: P4Program) -> None:
        if faults := list(self._faults(program)):
            more = f", and {len(faults) - _MOST_NAMED} more" if len(faults) > _MOST_NAMED else ""
            raise misfit(", ".join(faults[:_MOST_NAMED]) + more)
        Messages(Schema(program.p4info), self._ports)


def check_room(p4info: p4i.P4Info, entries: Counter[int]) -> None:
    """`entries` are counted by table id."""
    for table in p4info.tables:
        if (count := entries[table.preamble.id]) > table.size:
            raise P4vsError(f"table {table.preamble.name} has {count} entries, and its new size is {table.size}")
