"""Keeps the compiled entries current: compiles again once the rules are quiet, and swaps the result in under traffic.

The swap never forwards wrongly. New entries go in highest first, so one that wins has all of its
betters in place. Old ones then go lowest first, so one that still wins would have won before.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import TypeVar

from p4vs._ahead.explorer import stand_in
from p4vs._ahead.search import Entry, Search
from p4vs._cache import datapath as writes
from p4vs._cache.action_lists import ActionList
from p4vs._cache.counters import Counters
from p4vs._cache.megaflows import Compiled, Place, place_of
from p4vs._cache.store import Store, counts_for_others
from p4vs._learning.change import Change
from p4vs._learning.lessons import Subject

_QUIET_SECONDS = 1.0
_REST_PER_SECOND_OF_WORK = 4
_ENTRIES_A_PIECE = 500
_LEARNED_ONLY = ("station", "room")  # subjects that no compiled entry has

T = TypeVar("T")


class _TableFullError(Exception):
    pass


def pieces(levels: Iterable[tuple[object, Iterator[T]]]) -> Iterator[list[T]]:
    """Each is of one priority, since a target may apply the writes of a request in any order."""
    for _, level in levels:
        while piece := list(islice(level, _ENTRIES_A_PIECE)):
            yield piece


class Ahead:
    def __init__(self, store: Store, counters: Counters) -> None:
        self._store, self._counters = store, counters
        self._search: Search | None = None
        self._job: Iterator[None] | None = None
        self._is_wanted = False
        self._quiet_at = self._rested_at = self._spent = 0.0

    def search(self) -> Search:
        store = self._store
        return Search(store.translator, store.messages.ports.numbers, store.compile_budget)

    def fill(self, search: Search | None = None) -> None:
        """Does it all at once."""
        for _ in self._compile(search or self.search()):
            pass

    def withdraw(self) -> None:
        """Takes every entry out. They are compiled again as after a change."""
        self._start_over()
        for _ in self._take_out(self._store.megaflows.compiled):
            pass

    def note(self, change: Change) -> None:
        moves_rules = change.events or change.reordered or change.everything
        if moves_rules or any(subject[0] not in _LEARNED_ONLY for subject in change.subjects):
            self._store.history.note(change)
            self._start_over()

    def _start_over(self) -> None:
        self._is_wanted, self._quiet_at = self._store.compile_budget > 0, self._store.now + _QUIET_SECONDS
        self._rest()

    def _rest(self) -> None:
        self._rested_at = max(self._rested_at, self._store.now + self._spent * _REST_PER_SECOND_OF_WORK)
        self._job, self._search, self._spent = None, None, 0

    def is_using(self, subject: Subject) -> bool:
        return self._search is not None and subject in self._search.subjects

    def next_due(self) -> float:
        return max(self._quiet_at, self._rested_at) if self._is_wanted and not self._store.is_waiting else float("inf")

    def work(self) -> None:
        """Does a bounded piece. No megaflow may be stale."""
        self._job = self._job or self._compile(self.search())
        try:
            next(self._job)
        except StopIteration:
            self._rest()

    def charge(self, seconds: float) -> None:
        """Takes how long the last piece took, so that compiling gets a fifth of the time at most."""
        self._spent += seconds

    def _compile(self, search: Search) -> Iterator[None]:
        store, self._search = self._store, search
        yield from search.run()
        outdated = set(store.megaflows.compiled)
        try:
            for piece in pieces(groupby(search.entries, lambda entry: entry.priority)):
                self._put_in(piece)
                outdated.difference_update(map(place_of, piece))
                yield
        except _TableFullError:
            self._quiet_at = store.now + _QUIET_SECONDS
        else:
            yield from self._take_out(outdated)
            store.history.forget()
            self._is_wanted = False
        self._search = None
        store.leave_room_for_compiled()

    def _action_lists(self, entries: Sequence[Entry]) -> list[ActionList | None]:
        """An entry that gets none becomes a hole."""
        store = self._store
        while store.megaflows.retired and store.megaflows.free_ids < len(entries):
            self._counters.read_retired()
        if store.megaflows.free_ids < len(entries):
            raise _TableFullError
        plans = [each.translation and store.plan(stand_in(each.cube), each.translation) for each in entries]
        lists = store.action_lists.provide([plan for plan in dict.fromkeys(plans) if plan])
        return [lists.get(plan) if plan else None for plan in plans]

    def _put_in(self, entries: Sequence[Entry]) -> None:
        store, held = self._store, self._store.megaflows.compiled
        new, filled, emptied, changed = list[Place](), list[Place](), list[Compiled](), []
        for entry, actions in zip(entries, self._action_lists(entries), strict=True):
            place, translation = place_of(entry), entry.translation
            if place not in held:
                new.append(place)
                held[place] = None
            elif held[place] is None and actions:
                filled.append(place)
            old = held[place]
            if not (translation and actions):
                emptied += filter(None, (old,))
            elif old is None:
                store.add_compiled(entry, translation, actions)
            else:
                old.grounds, old.since = entry.grounds, store.history.now
                if old.actions.key != actions.key or counts_for_others(old, translation):
                    changed.append((old, translation, actions))
                elif (old.steps, old.subjects) != (translation.steps, translation.subjects):
                    store.megaflows.move(old, translation)
        store.remove(emptied)
        store.rewire(changed)
        writes.modify(store.datapath, store.compiled_entities(filled))
        if full := writes.insert(store.datapath, store.compiled_entities(new)):
            store.forget_compiled(new[index] for index in full)
            raise _TableFullError

    def _take_out(self, places: Iterable[Place]) -> Iterator[None]:
        store, lowest_first = self._store, sorted(places, key=lambda place: place.priority)
        for piece in pieces(groupby(lowest_first, lambda place: place.priority)):
            store.microflows.retire(filter(None, map(store.megaflows.compiled.get, piece)))
            writes.delete(store.datapath, [store.messages.megaflow_key(*place) for place in piece])
            store.forget_compiled(piece)
            yield
