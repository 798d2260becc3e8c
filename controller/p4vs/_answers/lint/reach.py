"""Finds every rule that a packet may get to, by following what its registers and metadata can hold.

It errs one way only: a rule that it does not reach, no packet does.
"""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import count

from p4vs._answers.jumps import Node, table
from p4vs._answers.lint.cubes import Cube
from p4vs._answers.lint.effects import UNKNOWN, Call, Effects, State
from p4vs._answers.lint.tables import Table, cube_of
from p4vs._flow import slots as s
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.rule import Rule

ZERO_AT_FIRST = s.bits_of("metadata", *(f"reg{n}" for n in range(16)), "ct_state")
FOLLOWED = ZERO_AT_FIRST | s.bits_of("in_port", "eth_type", "nw_proto")

_METADATA = s.SLOTS["metadata"].mask
_KEPT_APART = 64  # calls to one table; later ones are merged by their metadata
_MERGED_APART = 256  # and after so many kinds of metadata, into one
_RUNS_A_TABLE = 100_000  # calls times rules, so that a large table keeps fewer apart


class _Visits:
    """The calls to one table or group, merged so that there are few."""

    def __init__(self, jumping_rules: int) -> None:
        self._room = min(_KEPT_APART, _RUNS_A_TABLE // max(jumping_rules, 1))
        self._apart: set[Call] = set()
        self._merged: dict[object, Call] = {}

    def __iter__(self) -> Iterator[Call]:
        return iter([*self._apart, *self._merged.values()])

    def add(self, call: Call) -> Call | None:
        """The call that is yet to be followed, if this one brings anything new."""
        if call in self._apart:
            return None
        if len(self._apart) < self._room:
            self._apart.add(call)
            return call
        key: object = (call.port, call.ct, call.state.known.keeping(_METADATA))
        if key not in self._merged and len(self._merged) >= _MERGED_APART:
            key = (call.port, call.ct)
        if old := self._merged.get(key):
            known, changed = old.state
            call = call._replace(state=State(known.hull(call.state.known), changed | call.state.changed))
        self._merged[key] = call
        return None if call == old else call


class Reach:
    def __init__(
        self,
        pipeline: Pipeline,
        tables: Mapping[int, Table],
        effects: Effects,
        dead: Collection[Rule],
        entries: Iterable[int],
    ) -> None:
        """`dead` rules are known never to win. A packet may enter the tables of `entries` with any flow."""
        self._groups, self._tables, self._effects, self._dead = pipeline.groups, tables, effects, dead
        self._visits: dict[Node, _Visits] = {}
        self._reached: dict[int, int] = defaultdict(int)
        self._ran: set[object] = set()
        self._waiting: list[tuple[Node, int, Call]] = []
        self._order = count()
        self._queue([Call(table(0), State(Cube(0, ZERO_AT_FIRST))), *(Call(table(n), UNKNOWN) for n in entries)])
        while self._waiting:
            self._queue(self._follow(heapq.heappop(self._waiting)[-1]))
        self.rules = {rule for n, some in self._reached.items() for rule in tables[n].each(some) if rule not in dead}

    def visits(self, node: Node) -> bool:
        return node in self._visits

    def arrivals(self, number: int) -> list[Cube]:
        """Every flow that a table is asked about is in one of these."""
        return sorted({call.seen.known for call in self._visits.get(table(number), ())})

    def _queue(self, calls: Iterable[Call]) -> None:
        for node, (known, changed), _, port, ct in calls:
            state = State(known.keeping(FOLLOWED), changed & s.VLAN_BITS)
            if node not in self._visits:
                rules = self._tables.get(node.number) if node.kind == "table" else None
                self._visits[node] = _Visits(rules.jumping.bit_count() if rules else 0)
            if new := self._visits[node].add(Call(node, state, True, port, ct)):
                # Lower tables first, and the newest call first, so that merged calls settle early.
                heapq.heappush(self._waiting, (node, -next(self._order), new))

    def _follow(self, call: Call) -> Iterator[Call]:
        kind, number = call.node
        if kind == "group":
            for bucket in self._groups[number].buckets if number in self._groups else ():
                yield from self._effects.of_bucket(bucket, call.state)
        elif rules := self._tables.get(number):
            candidates = rules.candidates(call.seen.known)
            self._reached[number] |= candidates
            for rule in rules.each(candidates & rules.jumping):
                if rule not in self._dead:
                    yield from self._run(rule, call.matched(cube_of(rule).keeping(FOLLOWED)))

    def _run(self, rule: Rule, state: State) -> Iterable[Call]:
        key = (rule.table, id(rule.actions), state)  # the loader shares equal lists
        if key in self._ran:
            return ()
        self._ran.add(key)
        return self._effects.of_actions(rule.actions, state, rule.table)
