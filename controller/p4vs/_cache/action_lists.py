"""The `action_list` entries that megaflows point to, and the shared parts that those point to.

One of the parts is a list's ends, which may point to further lists.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any

from finsy.proto import p4r

from p4vs._cache import datapath as writes
from p4vs._cache.datapath import Datapath, Limits
from p4vs._cache.differences import differences
from p4vs._cache.leftovers import GROUP, Leftovers, Links
from p4vs._cache.messages import Messages
from p4vs._cache.plan_entries import PartIds, PlanEntries
from p4vs._cache.plans import Ends, Plan, nested_plans
from p4vs._cache.shared_entries import Shared, SharedEntries
from p4vs._translation.replicas import Track

ActionList = Shared[Plan]
_LAST_ID = (1 << 32) - 1
_PART_ARGUMENTS = (*PartIds._fields[:-1], "stage_argument")


class ActionLists:
    def __init__(self, datapath: Datapath, messages: Messages, limits: Limits) -> None:
        self._datapath, self._schema, self._entries = datapath, messages.schema, PlanEntries(messages.schema)
        self._groups = SharedEntries(datapath, limits.multicast_groups, self._entries.group)
        self._rewrites = SharedEntries(datapath, _LAST_ID, self._entries.rewrites)
        self._relabels = SharedEntries(datapath, _LAST_ID, self._entries.relabels)
        self._tracks = SharedEntries(datapath, _LAST_ID, self._entries.track)
        self._ends = SharedEntries(datapath, _LAST_ID, self._end_entities)
        self._lists = SharedEntries(datapath, _LAST_ID, self._list_entities)
        self._nested: Counter[ActionList] = Counter()  # how many ends lead to each
        self.use, self.release = self._lists.use, self._lists.release

    def inherit(self, leftovers: Leftovers) -> None:
        self._groups.inherit(leftovers.by_id(GROUP))
        self._rewrites.inherit(leftovers.by_id("rewrite_id"))
        self._relabels.inherit(leftovers.by_id("relabel_id"))
        self._tracks.inherit(leftovers.by_id("track_id"))
        self._ends.inherit(leftovers.by_id("end_id"))
        self._lists.inherit(leftovers.by_id("action_id"))

    def recognise(self, plan: Plan, action_id: int, links: Links) -> None:
        """Says which leftover list may be this plan's, so that it and its parts get the ids that they had."""
        if plan not in self._lists.former_ids and (arguments := links.lists.get(action_id)) is not None:
            self._lists.former_ids[plan] = action_id
            for (pool, key), name in zip(self._places(plan), _PART_ARGUMENTS, strict=True):
                pool.former_ids.setdefault(key, arguments.get(name, 0))
            for variant, end in enumerate(plan.ends or ()):
                if isinstance(end, Plan):
                    self.recognise(end, links.nested.get((arguments.get("end_id", 0), variant), 0), links)

    def _end_entities(self, ends: Ends, number: int) -> list[p4r.Entity]:
        return self._entries.ends(ends, number, {plan: self._lists.by_key[plan].id for plan in nested_plans(ends)})

    def _list_entities(self, plan: Plan, number: int) -> list[p4r.Entity]:
        parts = PartIds(*(pool.by_key[key].id if key else 0 for pool, key in self._places(plan)))
        return [self._entries.action_list(plan, number, parts)]

    def _places(self, plan: Plan) -> tuple[tuple[SharedEntries[Any], Any], ...]:
        """In the order of PartIds."""
        return (
            (self._groups, plan.group),
            (self._rewrites, plan.rewrites),
            (self._relabels, plan.relabels),
            (self._ends, plan.ends),
            (self._tracks, plan.stage if isinstance(plan.stage, Track) else None),
        )

    def _for_each_part(self, plan: Plan, change: Callable[[SharedEntries[Any], Shared[Any]], None]) -> None:
        for pool, key in self._places(plan):
            if key:
                change(pool, pool.by_key[key])

    def _provide_ends(self, wanted: list[Ends]) -> None:
        lists = self.provide([plan for ends in wanted for plan in nested_plans(ends)])
        for added in self._ends.provide(ends for ends in wanted if all(plan in lists for plan in nested_plans(ends))):
            for plan in nested_plans(added.key):
                self.use(lists[plan])
                self._nested[lists[plan]] += 1

    def _provide_parts(self, plans: Collection[Plan]) -> set[Plan]:
        """Returns the plans whose parts all fit."""
        wanted: dict[SharedEntries[Any], list[Any]] = {}
        for plan in plans:
            for pool, key in self._places(plan):
                if key:
                    wanted.setdefault(pool, []).append(key)
        for pool, keys in wanted.items():
            (self._provide_ends if pool is self._ends else pool.provide)(keys)
        return {plan for plan in plans if all(key in pool.by_key for pool, key in self._places(plan) if key)}

    def provide(self, plans: Collection[Plan]) -> Mapping[Plan, ActionList]:
        """Action lists by plan, among them each of these that the target has room for."""
        known = self._lists.by_key
        ready = self._provide_parts([plan for plan in plans if plan not in known])
        for added in self._lists.provide(plan for plan in plans if plan in known or plan in ready):
            self._for_each_part(added.key, SharedEntries.use)
        return known

    def repoint(self, changes: Mapping[ActionList, Plan]) -> None:
        """Gives action lists new plans, and so repairs all their megaflows at once.

        Skips what does not fit, and a list that ends lead to, as those of a new plan may.
        """
        ready = self._provide_parts(list(changes.values()))
        possible = [(actions, plan) for actions, plan in changes.items() if plan in ready and not self._nested[actions]]
        writes.modify(self._datapath, [self._list_entities(plan, actions.id)[0] for actions, plan in possible])
        for actions, plan in possible:
            self._for_each_part(plan, SharedEntries.use)
            self._for_each_part(actions.key, SharedEntries.release)
            self._lists.rekey(actions, plan)

    def differences(self) -> list[str]:
        """Reads the lists and their parts back from the target, and describes each that is not as it was written."""
        pools = self._lists, self._groups, self._rewrites, self._relabels, self._ends, self._tracks
        written = [entity for pool in pools for entity in pool.written()]
        return differences(self._datapath, self._schema, written, self._entries.table_ids)

    def collect(self) -> None:
        for gone in self._lists.collect():
            self._for_each_part(gone.key, SharedEntries.release)
        for ends in self._ends.collect():
            for actions in (self._lists.by_key[plan] for plan in nested_plans(ends.key)):
                self.release(actions)
                self._nested[actions] -= 1
        self._nested = +self._nested
        for pool in (self._groups, self._rewrites, self._relabels, self._tracks):
            pool.collect()
