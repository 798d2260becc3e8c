"""Keeps a program's registers as right on several cores as on one.

Registers that one pass of a control can use together form a *group*. From a packet's first use of a group to its
last, it holds a guard (targets/dpdk/tables/guard.h): that of its row if rows.py can name one, and else the group's.
A stop gives the guard up, since other packets come between there on one core too. A library's functions take the
guards for their own group, and generated code only gives those up.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from p4vs_compiler.expressions import Expressions
from p4vs_compiler.graph import ControlGraph, reachable
from p4vs_compiler.program import FieldName, Json, fields_named_in, walk
from p4vs_compiler.rows import row_field
from p4vs_compiler.storage import TIMESTAMPS, Storage

PARSER = "the parser"  # as a node before the first of ingress
_LIBRARY = "a library"  # as a register


@dataclass
class _Stretch:
    """The nodes of a control from a first use of some registers to a last."""

    control: str
    nodes: set[str]
    users: set[str]
    registers: set[str]
    timestamps: set[FieldName]
    takes: list[str] = field(default_factory=list)


def _used(externs: Collection[str], code: Json) -> set[str]:
    items = list(walk(code))
    registers = {item["value"] for item in items if item.get("type") == "register_array"}
    return registers | {_LIBRARY for item in items if item.get("op") in externs}


def _merged(sets: list[set[str]]) -> list[set[str]]:
    """Those that overlap become one."""
    merged: list[set[str]] = []
    for each in sets:
        merged = [*(other for other in merged if not other & each), each.union(*(o for o in merged if o & each))]
    return merged


class Guards:
    def __init__(self, storage: Storage, stops: Collection[str]) -> None:
        self._storage, self._program, self._stops = storage, storage.program, stops
        self._graphs = {name: ControlGraph(self._program, name) for name in ("ingress", "egress")}
        self._takes: dict[tuple[str, str], list[str]] = {}
        self._stretch_of: dict[tuple[str, str | None], _Stretch] = {}
        self.left_to_libraries: set[str] = set()
        stretches = [stretch for control in self._graphs for stretch in self._stretches(control)]
        for number, group in enumerate(_merged([stretch.registers for stretch in stretches])):
            if _LIBRARY in group:
                self.left_to_libraries |= group
            else:
                self._choose_guard(number, [stretch for stretch in stretches if stretch.registers & group])
        for stretch in stretches:
            self._place(stretch)

    def _successors(self, control: str) -> dict[str, list[str]]:
        """In an order in which a packet only moves on."""
        graph = self._graphs[control]
        first = {PARSER: graph.order[:1]} if control == "ingress" else {}
        return first | {name: graph.successors[name] for name in graph.order}

    def _stretches(self, control: str) -> list[_Stretch]:
        graph, successors = self._graphs[control], self._successors(control)
        code = {
            name: self._program.parser if name == PARSER else [graph.nodes[name], graph.actions(name)]
            for name in successors
        }
        used = {name: found for name in code if (found := _used(self._program.externs, code[name]))}
        ahead: dict[str, set[str]] = {}  # the nodes in `used` that each is or leads to
        for name in reversed(successors):
            ahead[name] = ({name} & used.keys()).union(*(ahead[following] for following in successors[name]))
        # A time that may be written to a register must be read under its guard.
        timed = {name: times for name in code if ahead[name] and (times := fields_named_in(code[name]) & TIMESTAMPS)}
        stretches = []
        for users in _merged([{name, *ahead[name]} for name in (*used, *timed)]):
            nodes = {name for name in reachable(successors, users) if ahead[name]}
            registers = set[str]().union(*(used.get(name, ()) for name in users))
            timestamps = set[FieldName]().union(*(timed.get(name, ()) for name in users))
            stretches.append(_Stretch(control, nodes, users, registers, timestamps))
        return stretches

    def _row(self, stretch: _Stretch, shifts: dict[str, int]) -> str | None:
        if PARSER in stretch.nodes:
            return None
        name = row_field(self._program, [self._graphs[stretch.control].nodes[node] for node in stretch.nodes], shifts)
        return name and Expressions(self._storage).value({"type": "field", "value": list(name)}).low_bits(64)

    def _choose_guard(self, group: int, stretches: list[_Stretch]) -> None:
        shifts: dict[str, int] = {}
        rows = [self._row(stretch, shifts) for stretch in stretches]
        for stretch, row in zip(stretches, rows, strict=True):
            times = [f"&{self._storage.lvalue(name)}" for name in sorted(stretch.timestamps)] or ["NULL"]
            stretch.takes = [f"packet_guard_row({group}, {row if all(rows) else 0}, {time});" for time in times]

    def _place(self, stretch: _Stretch) -> None:
        successors = self._successors(stretch.control)
        may_lack = set(self._stops) | {next(iter(successors))}
        for name, following in successors.items():
            if name in stretch.users and name in may_lack:
                self._takes[stretch.control, name] = stretch.takes
            elif name in may_lack or name not in stretch.nodes:
                may_lack.update(following)
        self._stretch_of |= {(stretch.control, name): stretch for name in stretch.nodes}

    def before(self, control: str, node: str) -> list[str]:
        """C for the start of a node, after its stop if it is one."""
        return self._takes.get((control, node), [])

    def on_the_way(self, control: str, node: str, following: str | None) -> str:
        """C for a step between nodes, or to None for a stop or the control's end. It is empty or ends in a space."""
        stretch = self._stretch_of.get((control, node))
        return "packet_guard_give(); " if stretch and following not in stretch.nodes else ""
