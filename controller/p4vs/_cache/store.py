"""The target's megaflow table. Each method keeps it, the shared entries and our record of them in step."""

from collections import deque
from collections.abc import Iterable, Sequence

from p4vs._ahead.cubes import Cube
from p4vs._ahead.explorer import stand_in
from p4vs._ahead.rechecking import History, recheck
from p4vs._ahead.search import LEARNED_PRIORITY, Entry
from p4vs._cache import datapath as writes
from p4vs._cache.action_lists import ActionList, ActionLists
from p4vs._cache.admission import Admission
from p4vs._cache.datapath import Datapath, Limits
from p4vs._cache.megaflows import Adopted, Compiled, Megaflow, Megaflows, Place, place_of
from p4vs._cache.messages import Messages
from p4vs._cache.microflows import Microflows
from p4vs._cache.plans import Plan, make_plan
from p4vs._cache.settings import CacheCounts, CacheSettings
from p4vs._cache.tunnels import Tunnels
from p4vs._flow.frame import TOO_DEEP
from p4vs._p4runtime.encoding import MegaflowEntity
from p4vs._tenants.budgets import Budgets
from p4vs._translation.translator import Translation, Translator
from p4vs._translation.within import translate_within

CHECK_SECONDS = 1.0
CHECKS_A_SECOND = 40_000  # a larger cache is checked less often, so that upcalls keep most of the time


class Store:
    def __init__(
        self,
        translator: Translator,
        datapath: Datapath,
        messages: Messages,
        limits: Limits,
        settings: CacheSettings,
        tunnels: Tunnels,
    ) -> None:
        self.translator, self.datapath, self.messages, self.tunnels = translator, datapath, messages, tunnels
        self.settings, self.counts, self.now = settings, CacheCounts(), 0.0
        self.megaflows = Megaflows(messages.flows.size)
        self.admission = Admission(self.megaflows, Budgets().changed(settings.budgets, translator.pipeline))
        self.microflows = Microflows(datapath, messages, self.megaflows)
        self.action_lists = ActionLists(datapath, messages, limits)
        self.lent: set[ActionList] = set()  # lately used by packet-outs that have no megaflow
        self.to_check: deque[Megaflow] = deque()
        self.compiled_to_check: deque[Compiled] = deque()  # the one read longest ago first
        self.history = History()
        self.is_waiting = False  # an earlier controller's megaflows are in the target, and not in our record
        self._limits, self._capacity = limits, min(limits.megaflows, messages.flows.size)
        self.flow_limit = self.highest_flow_limit = min(settings.flow_limit, self._capacity)
        self.compile_budget = min(settings.compile_budget, limits.compiled, self.flow_limit // 2)

    def leave_room_for_compiled(self) -> None:
        self.highest_flow_limit = min(self.settings.flow_limit, self._capacity - len(self.megaflows.compiled))
        self.flow_limit = min(self.flow_limit, self.highest_flow_limit)

    def set_clock(self, now: float) -> None:
        self.now = now
        self.translator.memory.start(now)

    def translate_again(self, megaflow: Megaflow) -> Translation:
        if isinstance(megaflow, Adopted):
            return translate_within(self.translator, megaflow.flow, megaflow.mask)
        if not isinstance(megaflow, Compiled):
            return self.translator.translate(megaflow.flow)
        cube = Cube(megaflow.place.value, megaflow.mask)
        return recheck(self.translator, cube, megaflow.steps, megaflow.grounds, self.history, megaflow.since)

    def plan(self, flow: int, translation: Translation) -> Plan | None:
        if flow & TOO_DEEP:
            return None
        ports, most = self.messages.ports, self._limits.replicas
        plan = make_plan(flow, translation.replicas, ports, self.tunnels, most, translation.drop)
        return plan if plan and plan.fits(self._limits) else None

    def install(self, translated: Sequence[tuple[int, Translation]]) -> list[ActionList | None]:
        """Installs those that can be. Gives each its action list, or None if the controller must run the actions."""
        plans = [self.plan(flow, translation) for flow, translation in translated]
        action_lists = self.action_lists.provide([plan for plan in dict.fromkeys(plans) if plan])
        results, added, displaced = [], [], list[Megaflow]()
        for (flow, translation), plan in zip(translated, plans, strict=True):
            actions = action_lists.get(plan) if plan else None
            results.append(actions)
            if actions is None:
                self.counts.table_full += plan is not None
            elif not self.translator.can_cache(translation):
                self.lent.add(actions)
            elif megaflow := self._admit(flow, translation, actions, displaced):
                added.append(megaflow)
        if displaced:
            self.microflows.retire(displaced)
            self._delete(displaced)
            self._forget_masks(displaced)
            self.counts.evicted += len(displaced)
            added = list(filter(self.megaflows.is_live, added))
        full = writes.insert(self.datapath, self.entities(added))
        self.lent.update(added[index].actions for index in full)
        self._forget(added[index] for index in full)
        self.counts.table_full += len(full)
        self.counts.installed += len(added) - len(full)
        self.counts.most_megaflows = max(self.counts.most_megaflows, len(self.megaflows))
        self.schedule(added)
        return results

    def _admit(
        self, flow: int, translation: Translation, actions: ActionList, displaced: list[Megaflow]
    ) -> Megaflow | None:
        """To our record alone, and so is the removal of one that it adds to `displaced`."""
        megaflows, mask = self.megaflows, self.admission.mask_for(flow, translation.mask)
        if known := megaflows.find(flow, mask):  # the packet missed before its megaflow was in
            if known.actions is not actions:
                self.lent.add(actions)
            return None
        if not self._make_room(flow, displaced):
            self.lent.add(actions)
            return None
        if mask != translation.mask:
            megaflows.holdings.of(flow).narrowed += 1
            translation = translation._replace(mask=mask)
        self.action_lists.use(actions)
        return megaflows.add(flow, translation, actions, self.now)

    def _make_room(self, flow: int, displaced: list[Megaflow]) -> bool:
        if self.admission.is_at_budget(flow):
            self.megaflows.holdings.of(flow).over_budget += 1
            return False
        has_id = self.megaflows.free_ids > 0
        if has_id and len(self.megaflows) < self.flow_limit:
            return True
        if has_id and (other := self.admission.one_to_displace(flow)):
            displaced.append(other)
            self.lent.add(other.actions)  # a packet of this batch may be answered with them
            self._forget([other])
            return True
        self.counts.over_flow_limit += 1
        return False

    def entities(self, megaflows: Iterable[Megaflow]) -> list[MegaflowEntity]:
        write = self.messages.megaflow
        return [write(each.flow, each.mask, _priority(each), each.id, each.actions.id) for each in megaflows]

    def compiled_entities(self, places: Iterable[Place]) -> list[MegaflowEntity]:
        held, messages = self.megaflows.compiled, self.messages
        return [
            messages.megaflow(*place, each.id, each.actions.id) if (each := held[place]) else messages.hole(*place)
            for place in places
        ]

    def add_compiled(
        self, entry: Entry, translation: Translation, actions: ActionList, flow_id: int | None = None
    ) -> None:
        """To our record alone."""
        flow, place, now = stand_in(entry.cube), place_of(entry), self.now
        megaflow = Compiled(
            flow, place.mask, actions, 0, now, now, place=place, grounds=entry.grounds, since=self.history.now
        )
        self.megaflows.add_compiled(megaflow, translation, flow_id)
        self.action_lists.use(actions)
        self.compiled_to_check.append(megaflow)

    def forget_compiled(self, places: Iterable[Place]) -> None:
        for place in places:
            self._forget(filter(None, (self.megaflows.compiled[place],)))
            del self.megaflows.compiled[place]
        self.messages.forget_masks()

    def rewire(self, changes: Sequence[tuple[Megaflow, Translation, ActionList]]) -> None:
        """Gives megaflows other translations. There must be a free id for each."""
        renumbered = [megaflow for megaflow, translation, _ in changes if counts_for_others(megaflow, translation)]
        self.microflows.retire(renumbered)
        for megaflow in renumbered:
            self.megaflows.renumber(megaflow)
        for megaflow, translation, actions in changes:
            self.megaflows.move(megaflow, translation)
            self.action_lists.use(actions)
            self.action_lists.release(megaflow.actions)
            megaflow.actions = actions
        writes.modify(self.datapath, self.entities(megaflow for megaflow, _, _ in changes))
        self.microflows.repoint(megaflow for megaflow, _, _ in changes)

    def remove(self, megaflows: Sequence[Megaflow]) -> None:
        """A compiled one becomes a hole, since its packets must not fall to the entries below it."""
        self.microflows.retire(megaflows)
        self._delete(each for each in megaflows if not isinstance(each, Compiled))
        writes.modify(
            self.datapath, [self.messages.hole(*each.place) for each in megaflows if isinstance(each, Compiled)]
        )
        self._forget(megaflows)

    def _delete(self, learned: Iterable[Megaflow]) -> None:
        writes.delete(self.datapath, [self.messages.megaflow_key(each.flow, each.mask) for each in learned])

    def _forget(self, megaflows: Iterable[Megaflow]) -> None:
        for megaflow in megaflows:
            self.megaflows.remove(megaflow)
            self.action_lists.release(megaflow.actions)
            self._forget_masks((megaflow,))

    def _forget_masks(self, gone: Iterable[Megaflow]) -> None:
        for megaflow in gone:
            if megaflow.mask not in self.megaflows.by_mask and not isinstance(megaflow, Compiled):
                self.messages.forget_mask(megaflow.mask)

    def schedule(self, megaflows: Sequence[Megaflow]) -> None:
        """For the next look at their counters."""
        due = self.now + max(CHECK_SECONDS, len(self.megaflows) / CHECKS_A_SECOND)
        for megaflow in megaflows:
            megaflow.last_check, megaflow.next_check = self.now, due
        self.to_check.extend(megaflows)


def _priority(megaflow: Megaflow) -> int:
    return megaflow.place.priority if isinstance(megaflow, Compiled) else LEARNED_PRIORITY


def counts_for_others(megaflow: Megaflow, translation: Translation) -> bool:
    """Whether the translation goes through other rules or buckets than the megaflow did."""
    if megaflow.steps == translation.steps:
        return megaflow.buckets != translation.buckets
    before, after = ([step[:2] for step in steps] for steps in (megaflow.steps, translation.steps))
    return (before, megaflow.buckets) != (after, translation.buckets)
