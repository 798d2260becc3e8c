"""The `action_list` entries that megaflows point to, and the groups and rewrites that those point to."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from finsy.proto import p4r

from p4vs._cache import datapath as writes
from p4vs._cache.datapath import Datapath, Limits
from p4vs._cache.messages import Messages
from p4vs._cache.plans import Group, Plan, Rewrites
from p4vs._cache.shared_entries import Shared, SharedEntries
from p4vs._translation.replicas import NO_REWRITE

ActionList = Shared[Plan]
_LAST_ID = (1 << 32) - 1


class ActionLists:
    def __init__(self, datapath: Datapath, messages: Messages, limits: Limits) -> None:
        self._datapath, self._messages = datapath, messages
        self._groups = SharedEntries(datapath, limits.multicast_groups, self._group_entities)
        self._rewrites = SharedEntries(datapath, _LAST_ID, self._rewrite_entities)
        self._lists = SharedEntries(datapath, _LAST_ID, self._list_entities)
        self.use, self.release = self._lists.use, self._lists.release

    def _group_entities(self, group: Group, number: int) -> list[p4r.Entity]:
        return [self._messages.group(number, group)]

    def _rewrite_entities(self, rewrites: Rewrites, number: int) -> list[p4r.Entity]:
        return [
            self._messages.rewrite(number, variant, rewrites.eth_type, rewrite)
            for variant, rewrite in enumerate(rewrites.variants)
            if rewrite != NO_REWRITE
        ]

    def _list_entities(self, plan: Plan, number: int) -> list[p4r.Entity]:
        rewrite_id = self._rewrites.by_key[plan.rewrites].id if plan.rewrites else 0
        if plan.group:
            group = self._groups.by_key[plan.group].id
            return [self._messages.action_list(number, "replicate", group=group, rewrite_id=rewrite_id)]
        if plan.outputs:
            return [self._messages.action_list(number, "output", port=plan.outputs[0][0], rewrite_id=rewrite_id)]
        return [self._messages.action_list(number, "drop")]

    def _parts(self, plan: Plan) -> list[tuple[SharedEntries[Any], Any]]:
        return [(pool, key) for pool, key in ((self._groups, plan.group), (self._rewrites, plan.rewrites)) if key]

    def _for_each_part(self, plan: Plan, change: Callable[[SharedEntries[Any], Shared[Any]], None]) -> None:
        for pool, key in self._parts(plan):
            change(pool, pool.by_key[key])

    def _provide_parts(self, plans: Collection[Plan]) -> set[Plan]:
        """Returns the plans whose parts all fit."""
        self._groups.provide(plan.group for plan in plans if plan.group)
        self._rewrites.provide(plan.rewrites for plan in plans if plan.rewrites)
        return {plan for plan in plans if all(key in pool.by_key for pool, key in self._parts(plan))}

    def provide(self, plans: Collection[Plan]) -> Mapping[Plan, ActionList]:
        """Action lists by plan, among them each of these that the target has room for."""
        known = self._lists.by_key
        ready = self._provide_parts([plan for plan in plans if plan not in known])
        for added in self._lists.provide(plan for plan in plans if plan in known or plan in ready):
            self._for_each_part(added.key, SharedEntries.use)
        return known

    def repoint(self, changes: Mapping[ActionList, Plan]) -> None:
        """Gives action lists new plans, and so repairs all their megaflows at once. Skips what does not fit."""
        ready = self._provide_parts(list(changes.values()))
        possible = [(actions, plan) for actions, plan in changes.items() if plan in ready]
        writes.modify(self._datapath, [self._list_entities(plan, actions.id)[0] for actions, plan in possible])
        for actions, plan in possible:
            self._for_each_part(plan, SharedEntries.use)
            self._for_each_part(actions.key, SharedEntries.release)
            self._lists.rekey(actions, plan)

    def collect(self) -> None:
        for gone in self._lists.collect():
            self._for_each_part(gone.key, SharedEntries.release)
        self._groups.collect()
        self._rewrites.collect()
