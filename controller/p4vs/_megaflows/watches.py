"""Finds the megaflows that a new rule overlaps, without going through them all.

A `learn` action, or a controller, adds many rules of one mask. So for each table and mask that
keeps getting rules, the megaflows are indexed by what they show of that mask's bits.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Generic

from p4vs._megaflows.rivals import D, as_seen
from p4vs._rules.rule import Rule

_ASKED_BEFORE_WATCHING = 3
_MOST_WATCHES = 16  # each slows the setup of a megaflow
_MOST_CANDIDATES = 4096


class _Watch(Generic[D]):
    def __init__(self, table: int, mask: int) -> None:
        self._table, self._mask = table, mask
        self._shown: dict[tuple[int, int], dict[int, set[D]]] = {}  # by the bits shown and the exchange, then by value

    def _places(self, megaflow: D) -> set[tuple[tuple[int, int], int]]:
        places = set()
        for table, _, own, constants, exchange, undecided in megaflow.steps:
            if table == self._table:
                shown = as_seen(self._mask, exchange) & (~own | megaflow.mask) & ~undecided
                places.add(((shown, exchange), (megaflow.flow & own | constants) & shown))
        return places

    def add(self, megaflow: D) -> None:
        for key, value in self._places(megaflow):
            self._shown.setdefault(key, {}).setdefault(value, set()).add(megaflow)

    def remove(self, megaflow: D) -> None:
        for key, value in self._places(megaflow):
            by_value = self._shown[key]
            by_value[value].remove(megaflow)
            if not by_value[value]:
                del by_value[value]
            if not by_value:
                del self._shown[key]

    def overlapping(self, value: int) -> Iterator[D]:
        for (shown, exchange), by_value in self._shown.items():
            yield from by_value.get(as_seen(value, exchange) & shown, ())


class Watches(Generic[D]):
    def __init__(self) -> None:
        self._watches: dict[tuple[int, int], _Watch[D]] = {}  # the one asked longest ago first
        self._asked: Counter[tuple[int, int]] = Counter()

    def is_worth_asking(self, rule: Rule) -> bool:
        key = rule.table, rule.mask
        if key in self._watches:
            return True
        if len(self._asked) >= _MOST_CANDIDATES:
            self._asked.clear()
        self._asked[key] += 1
        return self._asked[key] > _ASKED_BEFORE_WATCHING

    def __bool__(self) -> bool:
        return bool(self._watches)

    def add(self, megaflow: D) -> None:
        for watch in self._watches.values():
            watch.add(megaflow)

    def remove(self, megaflow: D) -> None:
        for watch in self._watches.values():
            watch.remove(megaflow)

    def overlapping(self, rule: Rule, every: Iterable[D]) -> Iterator[D]:
        key = rule.table, rule.mask
        watch = self._watches.pop(key, None)
        if watch is None:
            del self._asked[key]
            watch = _Watch(*key)
            for megaflow in every:
                watch.add(megaflow)
        if len(self._watches) == _MOST_WATCHES:
            del self._watches[next(iter(self._watches))]
        self._watches[key] = watch
        return watch.overlapping(rule.value)
