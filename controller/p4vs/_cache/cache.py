"""Keeps the target's megaflow table right for the rules. It has no clock: callers say what time it is."""

import logging
from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from finsy.proto import p4r

from p4vs._cache import datapath as writes
from p4vs._cache.action_lists import ActionList, ActionLists
from p4vs._cache.datapath import Datapath, Limits
from p4vs._cache.megaflows import Megaflow, Megaflows
from p4vs._cache.messages import Messages, Upcall
from p4vs._cache.meters import Meters
from p4vs._cache.microflows import Microflows
from p4vs._cache.plans import Plan, make_plan
from p4vs._cache.tunnels import UNDERLAY_REASONS, Tunnels
from p4vs._cache.upcalls import Upcalls
from p4vs._conntrack.table import ConnectionLimits
from p4vs._defaults import FLOW_LIMIT, MAX_IDLE_MS
from p4vs._flow.frame import TOO_DEEP
from p4vs._flow.match_text import format_flow
from p4vs._learning.change import Change
from p4vs._learning.lessons import recirculation
from p4vs._megaflows.dormant import Dormant
from p4vs._megaflows.reloading import take_over
from p4vs._translation.translator import Translation, Translator
from p4vs._tunnels.underlay import Underlay

log = logging.getLogger(__name__)

CHECK_SECONDS = 1.0
_CHECKS_A_SECOND = 40_000  # a larger cache is checked less often, so that upcalls keep most of the time
_CHECKS_A_SWEEP = 2000

Answer = tuple[Translation, ActionList | None]  # with no action list, the controller runs the actions


@dataclass(frozen=True)
class CacheSettings:
    flow_limit: int = FLOW_LIMIT
    idle_seconds: float = MAX_IDLE_MS / 1000
    connection_limits: ConnectionLimits = field(default_factory=ConnectionLimits)
    underlay: Underlay | None = None


@dataclass
class CacheCounts:
    upcalls: int = 0
    installed: int = 0
    evicted: int = 0
    revalidated: int = 0
    run_by_controller: int = 0
    over_flow_limit: int = 0
    table_full: int = 0
    translation_errors: Counter[str] = field(default_factory=Counter)


class Cache:
    def __init__(
        self,
        translator: Translator,
        datapath: Datapath,
        messages: Messages,
        limits: Limits,
        settings: CacheSettings,
        tunnels: Tunnels | None = None,
    ) -> None:
        self.tunnels = tunnels or Tunnels()
        self.translator, self.counts = translator, CacheCounts()
        self.megaflows = Megaflows(messages.flows.size)
        self.microflows = Microflows(datapath, messages, self.megaflows)
        self._datapath, self._messages, self._limits, self._settings = datapath, messages, limits, settings
        self._flow_limit = min(settings.flow_limit, limits.megaflows, messages.flows.size)
        self._action_lists = ActionLists(datapath, messages, limits)
        self._upcalls = Upcalls(messages, self._action_lists, self.tunnels)
        self.meters = Meters(datapath, messages.schema)
        self.meters.set(translator.pipeline.meters)
        self._dormant = Dormant(settings.idle_seconds)
        self._to_check: deque[Megaflow] = deque()
        self._packets_by_slot = array("Q", bytes(8 * messages.flows.size))  # counters run on when a slot changes hands
        self._now = self._next_collection = 0.0
        self._lent: set[ActionList] = set()  # lately used by packet-outs that have no megaflow

    def handle(self, upcalls: Sequence[Upcall], now: float) -> None:
        """Installs what these packets need, then sends each on its way, in order."""
        for packet_out in self.answer(upcalls, now):
            self._datapath.send(packet_out)

    def answer(self, upcalls: Sequence[Upcall], now: float) -> Iterator[p4r.StreamMessageRequest]:
        """As `handle`, for a caller that sends the packet-outs at its own pace."""
        known = []
        for upcall in upcalls:
            if upcall.reason in UNDERLAY_REASONS:
                yield from self.tunnels.answer(upcall, now)
            elif (flow := self._upcalls.flow_of(upcall)) is None:
                yield from self._upcalls.finish(upcall)
            else:
                known.append((upcall, flow))
        self.counts.upcalls += len(known)
        for (upcall, _), (translation, actions) in zip(
            known, self.learn([flow for _, flow in known], now), strict=True
        ):
            if actions is None:
                self.counts.run_by_controller += 1
                yield from self._upcalls.execute(upcall, translation.replicas)
            else:
                yield self._upcalls.resume(upcall, actions)

    def _plan(self, flow: int, translation: Translation) -> Plan | None:
        if flow & TOO_DEEP:
            return None
        plan = make_plan(flow, translation.replicas, self._messages.ports, self.tunnels, self._limits.replicas)
        return plan if plan and plan.fits(self._limits) else None

    def _translate(self, flow: int) -> Translation:
        translation = self.translator.translate(flow)
        if translation.error:
            if translation.error not in self.counts.translation_errors:
                log.warning("%s, so such packets are dropped; the first was %s", translation.error, format_flow(flow))
            self.counts.translation_errors[translation.error] += 1
        return translation

    def learn(self, flows: Sequence[int], now: float) -> list[Answer]:
        """Learns what the packets teach, in order, and installs their megaflows."""
        self._set_clock(now)
        translator = self.translator
        answers: list[Answer] = []
        batch: list[tuple[int, Translation]] = []
        answered = 0  # how many at the head of the batch
        for flow in flows:
            translation = self._translate(flow)
            batch.append((flow, translation))
            if translator.can_cache(translation):
                if translation.lessons or translator.memory.timeouts:
                    translator.note_packet(translation.steps, translation.lessons, now, Change())
            elif translation.lessons:
                # The packets so far keep their answers, while the megaflows change under those that follow.
                answers += self._install(batch, now)[answered:]
                self._lent.update(actions for _, actions in answers if actions)
                change = Change()
                translator.note_packet(translation.steps, translation.lessons, now, change)
                self._revalidate(change)
                batch = [(flow, translator.translate(flow)), *self._dormant.wake(change.subjects, translator, now)]
                answered = len(batch)
        return answers + self._install(batch, now)[answered:]

    def _install(self, translated: Sequence[tuple[int, Translation]], now: float) -> list[Answer]:
        plans = [self._plan(flow, translation) for flow, translation in translated]
        action_lists = self._action_lists.provide([plan for plan in dict.fromkeys(plans) if plan])
        results, added = [], []
        for (flow, translation), plan in zip(translated, plans, strict=True):
            actions = action_lists.get(plan) if plan else None
            results.append((translation, actions))
            if actions is None:
                self.counts.table_full += plan is not None
            elif not self.translator.can_cache(translation):
                self._lent.add(actions)
            elif self.megaflows.find(flow, translation.mask):
                pass  # the packet missed before its megaflow was in
            elif len(self.megaflows) >= self._flow_limit:
                self.counts.over_flow_limit += 1
                self._lent.add(actions)
            else:
                self._action_lists.use(actions)
                added.append(self.megaflows.add(flow, translation, actions, now))
        full = writes.insert(self._datapath, self._entities(added))
        self._lent.update(added[index].actions for index in full)
        self._forget(added[index] for index in full)
        self.counts.table_full += len(full)
        self.counts.installed += len(added) - len(full)
        self._schedule(added, now)
        return results

    def _entities(self, megaflows: Iterable[Megaflow]) -> list[p4r.Entity]:
        return [self._messages.megaflow(each.flow, each.mask, each.id, each.actions.id) for each in megaflows]

    def _forget(self, megaflows: Iterable[Megaflow]) -> None:
        for megaflow in megaflows:
            self.megaflows.remove(megaflow)
            self._action_lists.release(megaflow.actions)
            if megaflow.mask not in self.megaflows.by_mask:
                self._messages.forget_mask(megaflow.mask)

    def _remove(self, megaflows: Sequence[Megaflow]) -> None:
        self.microflows.retire(megaflows)
        writes.delete(self._datapath, [self._messages.megaflow_key(each.flow, each.mask) for each in megaflows])
        self._forget(megaflows)

    def _schedule(self, megaflows: Sequence[Megaflow], now: float) -> None:
        due = now + max(CHECK_SECONDS, len(self.megaflows) / _CHECKS_A_SECOND)
        for megaflow in megaflows:
            megaflow.last_check, megaflow.next_check = now, due
        self._to_check.extend(megaflows)

    def next_sweep(self) -> float:
        return min(self._to_check[0].next_check, self._next_collection) if self._to_check else self._next_collection

    def _set_clock(self, now: float) -> None:
        self._now = now
        self.translator.memory.start(now)

    def sweep(self, now: float) -> None:
        """Does a bounded piece of the work that is due: reads counters, and removes what has been idle."""
        self._set_clock(now)
        self._check_counters(now)
        checks_left = self._to_check and self._to_check[0].next_check <= now
        if now >= self._next_collection + (CHECK_SECONDS if checks_left else 0):
            self._action_lists.collect()
            self._lent.clear()
            self._next_collection = now + CHECK_SECONDS
            # Only up to the time for which every megaflow's packets are known, so that nothing expires early.
            self._revalidate(self.translator.memory.expire(self._to_check[0].last_check if self._to_check else now))
            self.translator.recirculation.collect(lambda each: recirculation(each) in self.megaflows.by_subject)

    def _check_counters(self, now: float) -> None:
        due: dict[int, Megaflow] = {}
        while self._to_check and self._to_check[0].next_check <= now and len(due) < _CHECKS_A_SWEEP:
            megaflow = self._to_check.popleft()
            if self.megaflows.is_live(megaflow):
                due[megaflow.id % self.megaflows.slots] = megaflow
        if not due:
            return
        unchanged = Change()  # an installed megaflow has nothing new to teach
        for entity in self._datapath.read_request(self._messages.flow_counters(due)):
            entry = entity.counter_entry
            slot, packets = entry.index.index, entry.data.packet_count
            if packets != self._packets_by_slot[slot]:
                self._packets_by_slot[slot] = packets
                due[slot].last_active = now
                self.translator.note_packet(due[slot].steps, due[slot].lessons, now, unchanged)
        # A full cache makes room sooner.
        patience = self._settings.idle_seconds
        if len(self.megaflows) >= self._flow_limit:
            patience = min(patience, CHECK_SECONDS)
        idle = [megaflow for megaflow in due.values() if now - megaflow.last_active >= patience]
        self._schedule([megaflow for megaflow in due.values() if now - megaflow.last_active < patience], now)
        self._remove(idle)
        self.counts.evicted += len(idle)

    def change_rules(self, translator: Translator) -> None:
        """When it returns, no megaflow is stale."""
        self.tunnels.change_rules(translator.pipeline)
        self.meters.set(translator.pipeline.meters)
        change = take_over(self.translator, translator, self._now)
        self.translator = translator
        self._revalidate(change)

    def _revalidate(self, change: Change) -> None:
        touched = self.megaflows.touched_by(change)
        if not touched:
            return
        self.counts.revalidated += len(touched)
        too_wide = []
        wrong: defaultdict[tuple[ActionList, Plan], list[Megaflow]] = defaultdict(list)
        for megaflow in touched:
            translation = self.translator.translate_again(megaflow.flow, megaflow.mask)
            if not translation or not (plan := self._plan(megaflow.flow, translation)):
                too_wide.append(megaflow)
                self._dormant.add(megaflow, self._now)
                continue
            self.megaflows.move(megaflow, translation)
            if plan != megaflow.actions.key:
                wrong[megaflow.actions, plan].append(megaflow)
        # A list changes in place only if every packet that may still carry its id is to get the new actions.
        whole = {old: plan for (old, plan), group in wrong.items() if len(group) == old.users and old not in self._lent}
        self._remove(too_wide)
        self._action_lists.repoint(whole)
        left = {(old, plan): group for (old, plan), group in wrong.items() if old.key != plan}
        action_lists = self._action_lists.provide([plan for _, plan in left])
        self._remove([megaflow for (_, plan), group in left.items() if plan not in action_lists for megaflow in group])
        moved = [
            (each, action_lists[plan]) for (_, plan), group in left.items() if plan in action_lists for each in group
        ]
        for megaflow, actions in moved:
            self._action_lists.use(actions)
            self._action_lists.release(megaflow.actions)
            megaflow.actions = actions
        writes.modify(self._datapath, self._entities(megaflow for megaflow, _ in moved))
        self.microflows.repoint(megaflow for megaflow, _ in moved)
