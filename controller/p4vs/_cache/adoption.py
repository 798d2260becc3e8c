"""Takes on the megaflows that an earlier controller left, under traffic. Those that are right are not written to.

The others are repaired in the order of a swap (see ahead.py), with two more steps at its ends: a pass that nothing
leads to yet goes in first, and one that nothing leads to any more goes last.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from p4vs._ahead.explorer import stand_in
from p4vs._ahead.search import Entry
from p4vs._cache import datapath as writes
from p4vs._cache.action_lists import ActionList
from p4vs._cache.ahead import pieces
from p4vs._cache.cache import Cache
from p4vs._cache.judging import Found, Learned, found_in, judge
from p4vs._cache.leftovers import Leftovers, Links
from p4vs._cache.megaflows import Megaflow, Place, Retired, place_of
from p4vs._cache.plans import Plan
from p4vs._flow.slots import SLOTS
from p4vs._learning.change import Change

_RECIRC_ID = SLOTS["recirc_id"]


@dataclass
class Outcome:
    found: int
    kept: int = 0
    repaired: int = 0

    def __str__(self) -> str:
        removed = self.found - self.kept - self.repaired
        return f"found {self.found} megaflows: kept {self.kept}, repaired {self.repaired}, removed {removed}"


def adopt(cache: Cache, leftovers: Leftovers, before_writing: Callable[[], object] = lambda: None) -> Outcome:
    """The cache must have been made with these leftovers, and must have no megaflow yet."""
    cache.tunnels.adopt(cache.now)
    entries = [found_in(cache, entity) for entity in leftovers.entities("megaflow")]
    compiled, learned = judge(cache, entries)
    before_writing()
    for table in ("live_flow", "microflow"):  # their packets fall to the megaflows
        writes.delete(cache.datapath, leftovers.entities(table))
    if entries:  # bmv2, which starts empty, cannot write all of a counter at once
        writes.zero_counters(cache.datapath, [cache.messages.flows.id])
    adoption = _Adoption(cache, entries, leftovers.links())
    adoption.put_in_compiled(compiled)
    adoption.keep_learned(learned)
    adoption.remove_the_rest()
    cache.remove(cache.admission.excess())
    cache.meters.remove_leftovers()
    cache.leave_room_for_compiled()
    cache.is_waiting = False
    return adoption.outcome


class _Adoption:
    def __init__(self, cache: Cache, entries: list[Found], links: Links) -> None:
        self._cache, self._links, self.outcome = cache, links, Outcome(len(entries))
        self._unclaimed = {id(each): each for each in entries}
        slots = cache.megaflows.slots
        self._spare_ids = {number % slots: number for each in entries if (number := each.stored.flow_id) is not None}
        cache.megaflows.reserve(self._spare_ids.keys())

    def _action_lists(self, plans: Sequence[Plan | None], holders: Sequence[Found | None]) -> list[ActionList | None]:
        for plan, found in zip(plans, holders, strict=True):
            if plan and found and found.stored.action_id:
                self._cache.action_lists.recognise(plan, found.stored.action_id, self._links)
        lists = self._cache.action_lists.provide([plan for plan in dict.fromkeys(plans) if plan])
        return [lists.get(plan) if plan else None for plan in plans]

    def _flow_id(self, found: Found | None) -> int | None:
        """Its own, unless another has that counter."""
        if found is None or found.stored.flow_id is None:
            return None
        return self._spare_ids.pop(found.stored.flow_id % self._cache.megaflows.slots, None)

    def _is_right(self, found: Found, megaflow: Megaflow | None) -> bool:
        """Claims it for the megaflow, or for a hole."""
        del self._unclaimed[id(found)]
        wanted = (megaflow.id, megaflow.actions.id) if megaflow else (None, None)
        is_right = (found.stored.flow_id, found.stored.action_id) == wanted
        self.outcome.kept += is_right
        self.outcome.repaired += not is_right
        return is_right

    def put_in_compiled(self, entries: list[Entry]) -> None:
        cache, by_place = self._cache, {Place(*each.stored[:3]): each for each in self._unclaimed.values()}
        in_use = {0} | {each.recirc_id for each in self._unclaimed.values()}

        def turn(entry: Entry) -> tuple[bool, int]:
            return _RECIRC_ID.get(entry.cube.value) in in_use, -entry.priority

        for piece in pieces(groupby(sorted(entries, key=turn), turn)):
            if cache.megaflows.free_ids < len(piece) or not self._put_in(piece, by_place):
                cache.ahead.note(Change(everything=True))  # there will be room once the rest is removed
                return

    def _put_in(self, entries: list[Entry], by_place: dict[Place, Found]) -> bool:
        """Returns whether all fitted."""
        cache, new, wrong = self._cache, list[Place](), list[Place]()
        plans = [each.translation and cache.plan(stand_in(each.cube), each.translation) for each in entries]
        holders = [by_place.get(place_of(entry)) for entry in entries]
        for entry, found, actions in zip(entries, holders, self._action_lists(plans, holders), strict=True):
            cache.megaflows.compiled[place := place_of(entry)] = None
            if entry.translation and actions:
                cache.add_compiled(entry, entry.translation, actions, self._flow_id(found))
            if found is None:
                new.append(place)
            elif not self._is_right(found, cache.megaflows.compiled[place]):
                wrong.append(place)
        writes.modify(cache.datapath, cache.compiled_entities(wrong))
        if full := writes.insert(cache.datapath, cache.compiled_entities(new)):
            cache.forget_compiled(new[index] for index in full)
        return not full

    def keep_learned(self, learned: list[Learned]) -> None:
        cache, kept, wrong = self._cache, list[Megaflow](), list[Megaflow]()
        plans = [cache.plan(each.flow, each.translation) for each in learned]
        lists = self._action_lists(plans, [each.found for each in learned])
        for (found, flow, translation), actions in zip(learned, lists, strict=True):
            if actions and len(cache.megaflows) < cache.flow_limit and (number := self._flow_id(found)) is not None:
                cache.action_lists.use(actions)
                kept.append(cache.megaflows.adopt(flow, translation, actions, number, cache.now))
                if not self._is_right(found, kept[-1]):
                    wrong.append(kept[-1])
        writes.modify(cache.datapath, cache.entities(wrong))
        cache.schedule(kept)
        cache.counts.most_megaflows = len(kept)

    def remove_the_rest(self) -> None:
        cache, states = self._cache, self._cache.translator.recirculation.states

        def turn(found: Found) -> tuple[bool, int]:
            return found.recirc_id != 0 and found.recirc_id not in states, found.stored.priority

        for piece in pieces(groupby(sorted(self._unclaimed.values(), key=turn), turn)):
            writes.delete(cache.datapath, [each.entity for each in piece])
        cache.megaflows.retired += (Retired(number, (), (), ()) for number in self._spare_ids.values())
