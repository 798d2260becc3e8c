"""Remembers stretches of a pipeline that do nothing but set registers and go on, so that each is walked once.

A *stretch* is a chain of lookups, each to a later table. All its rules but the last only write constants and jump.
Every flow that has its `value` in its `mask` goes through it the same way.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from p4vs._classifier.flow_table import FlowTable
from p4vs._flow import fields as f
from p4vs._flow import port_numbers as ports
from p4vs._flow import slots as s
from p4vs._rules import actions as a
from p4vs._rules.rule import Rule

_MOST_STRETCHES = 50_000
_METADATA = s.SLOTS["metadata"]
_REGISTERS = s.bits_of("metadata", *(f"reg{number}" for number in range(16)))
REGISTER_FIELDS = frozenset(each for each in f.FIELDS_BY_NAME.values() if _REGISTERS >> each.offset & 1)
_ADDRESSES = ("nw_src", "nw_dst", "ipv6_src", "ipv6_dst", "tp_src", "tp_dst")
_VARIED = s.bits_of("eth_src", "eth_dst", *_ADDRESSES, *(f"ct_{name}" for name in _ADDRESSES)) | s.ND_BITS
_MOST_VARIED_BITS = 8  # a lookup that rests on more is seldom repeated

Lookup = tuple[int, Rule | None, int]  # the table, its winner, and the bits that its rules match


class Leg(NamedTuple):
    """Some lookups that see the same flow, and what is written after them."""

    lookups: list[Lookup]
    value: int = 0
    bits: int = 0


class Stretch(NamedTuple):
    legs: list[Leg]
    actions: int  # how many it stands for


@dataclass(slots=True, eq=False)
class _Start:
    """The stretches from one table, for one value of `metadata`."""

    by_mask: dict[int, dict[int, Stretch]] = field(default_factory=dict)
    is_worth_it: bool = True

    def forget(self) -> None:
        self.by_mask, self.is_worth_it = {}, True


def _register_write(action: a.Action) -> tuple[int, int] | None:
    if isinstance(action, a.WriteMetadata):
        return (action.value & action.mask) << _METADATA.offset, action.mask << _METADATA.offset
    if isinstance(action, a.SetField):
        return _placed(action.field, action.value, action.mask)
    if isinstance(action, a.Load):
        return _placed(action.destination.field, action.value << action.destination.start, action.destination.mask)
    return None


def _placed(target: f.Field, value: int, mask: int) -> tuple[int, int] | None:
    return target.place(value, mask) if target in REGISTER_FIELDS else None


def _passage(rule: Rule) -> tuple[int, int, int] | None:
    """For a rule that only sets registers and goes on: the next table, and the value and bits that it writes."""
    jump = rule.actions[-1] if rule.actions else None
    if not isinstance(jump, a.GotoTable | a.Resubmit) or jump.table is None or jump.table <= rule.table:
        return None
    if isinstance(jump, a.Resubmit) and (jump.ct or jump.port not in (None, ports.IN_PORT)):
        return None
    value = bits = 0
    for write in map(_register_write, rule.actions[:-1]):
        if write is None:
            return None
        value, bits = value & ~write[1] | write[0], bits | write[1]
    return jump.table, value, bits


def _look_up(table: FlowTable, flow: int) -> tuple[Rule | None, int, bool]:
    """The winner, the bits that this rests on, and whether other flows are likely to share them."""
    rule, left = table.lookup(flow, table.bits)
    read = table.bits ^ left
    return rule, read, (read & _VARIED).bit_count() <= _MOST_VARIED_BITS


class Stretches:
    def __init__(self, tables: dict[int, FlowTable]) -> None:
        self._tables = tables
        self._starts: dict[tuple[int, int], _Start] = {}
        self._made = 0

    def find(self, table: int, flow: int, unknown: int) -> Stretch | None:
        """One that rests on none of the `unknown` bits, and so adds nothing to the megaflow's mask."""
        place = table, (flow & _METADATA.mask) >> _METADATA.offset
        start = self._starts.get(place)
        if start is None:
            if table not in self._tables:
                return None
            self._count_one()
            start = self._starts[place] = _Start()
        is_new = start.is_worth_it
        for mask, stretches in start.by_mask.items():
            if stretch := stretches.get(flow & mask):
                if not mask & unknown:
                    return stretch
                is_new = False
        return self._walk(start, table, flow, unknown) if is_new else None

    def _count_one(self) -> None:
        self._made += 1
        if self._made > _MOST_STRETCHES:
            self._starts, self._made = {}, 0
            for table in self._tables.values():
                table.notify()

    def _walk(self, start: _Start, number: int, first_flow: int, unknown: int) -> Stretch | None:
        table, flow, written, actions = self._tables[number], first_flow, 0, 0
        rule, mask, start.is_worth_it = _look_up(table, flow)
        table.on_change.add(start.forget)
        if not start.is_worth_it:
            return None
        legs = [Leg([(number, rule, table.bits)])]
        while rule and not mask & unknown and (passage := _passage(rule)) and passage[0] in self._tables:
            number, value, bits = passage
            table, flow, written = self._tables[number], flow & ~bits | value, written | bits
            following, read, is_shared = _look_up(table, flow)
            if not (following and is_shared) or read & ~written & unknown:
                break
            if bits:
                legs[-1:] = Leg(legs[-1].lookups, value, bits), Leg([])
            legs[-1].lookups.append((number, following, table.bits))
            table.on_change.add(start.forget)
            rule, mask, actions = following, mask | read & ~written, actions + len(rule.actions)
        stretch = start.by_mask.setdefault(mask, {})[first_flow & mask] = Stretch(legs, actions)
        self._count_one()
        return None if mask & unknown else stretch
