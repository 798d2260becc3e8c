"""Keeps the target's megaflow table right for the rules. It has no clock: callers say what time it is."""

import logging
from collections.abc import Callable, Iterator, Sequence

from p4vs._cache.action_lists import ActionList
from p4vs._cache.ahead import Ahead
from p4vs._cache.counters import Counters
from p4vs._cache.datapath import Datapath, Limits
from p4vs._cache.leftovers import Leftovers
from p4vs._cache.messages import Messages, Upcall
from p4vs._cache.meters import Meters
from p4vs._cache.repairs import Repairs
from p4vs._cache.settings import CacheSettings
from p4vs._cache.store import CHECK_SECONDS, Store
from p4vs._cache.sweeper import Sweeper
from p4vs._cache.tunnels import UNDERLAY_REASONS, Tunnels
from p4vs._cache.upcalls import Upcalls
from p4vs._flow.match_text import format_flow
from p4vs._learning.change import Change, RuleEvent
from p4vs._learning.lessons import Heard
from p4vs._megaflows.batch import Batch
from p4vs._megaflows.foresight import foresee
from p4vs._megaflows.reloading import take_over
from p4vs._p4runtime.encoding import PacketOut
from p4vs._translation.editing import Edit
from p4vs._translation.frozen import Frozen
from p4vs._translation.translator import Translation, Translator

__all__ = ["CHECK_SECONDS", "Cache", "CacheSettings"]

log = logging.getLogger(__name__)

Answer = tuple[Translation, ActionList | None]  # with no action list, the controller runs the actions


def _heard_in(translation: Translation) -> Heard | None:
    return first if translation.lessons and isinstance(first := translation.lessons[0], Heard) else None


class Cache(Store):
    def __init__(
        self,
        translator: Translator,
        datapath: Datapath,
        messages: Messages,
        limits: Limits,
        settings: CacheSettings,
        tunnels: Tunnels | None = None,
        leftovers: Leftovers | None = None,
    ) -> None:
        super().__init__(translator, datapath, messages, limits, settings, tunnels or Tunnels())
        self.upcalls = Upcalls(messages, self.action_lists, self.tunnels)
        self.meters = Meters(datapath, messages.schema)
        self.leftover_megaflows = len(leftovers.entities("megaflow")) if leftovers else 0
        self.end_wait: Callable[[], None] = lambda: None  # judges them by the rules as they are
        if leftovers:
            self.is_waiting = True
            self.action_lists.inherit(leftovers)
            self.meters.inherit(leftovers)
        self.meters.set(translator.pipeline.meters)
        if settings.collectors:
            translator.collector_sets = frozenset(each.collector_set for each in settings.collectors)
            self.meters.limit_samples(settings.sample_limit)
        self.counters = Counters(self, limits)
        self.repairs, self.ahead = Repairs(self, self.counters), Ahead(self, self.counters)
        self.sweeper = Sweeper(self, self.counters, self.ahead)
        # Is told of rules that came, changed or went, once the cache has followed and their counts are final.
        self.on_rule_events: Callable[[list[RuleEvent]], None] | None = None
        self._rule_events: list[RuleEvent] = []
        self.on_change: Callable[[Change], None] = lambda _: None  # is told at once
        self.on_heard: Callable[[Heard, bytes], None] = lambda _heard, _frame: None

    def handle(self, upcalls: Sequence[Upcall], now: float) -> None:
        """Installs what these packets need, then sends each on its way, in order."""
        for packet_out in self.answer(upcalls, now):
            self.datapath.send(packet_out)

    def answer(self, upcalls: Sequence[Upcall], now: float) -> Iterator[PacketOut]:
        """As `handle`, for a caller that sends the packet-outs at its own pace."""
        known = []
        for upcall in upcalls:
            if upcall.reason in UNDERLAY_REASONS:
                yield from self.tunnels.answer(upcall, now)
            elif (flow := self.upcalls.flow_of(upcall)) is None:
                yield from self.upcalls.finish(upcall)
            elif self.is_waiting and not _heard_in(self.translator.translate(flow)):
                self.upcalls.ledger.drop(upcall.datapath_port, "restoring")
                if any(upcall.ticket):
                    yield self.upcalls.resume(upcall, None)
            else:
                known.append((upcall, flow))
        self.counts.upcalls += len(known)
        self.megaflows.holdings.count_upcalls(flow for _, flow in known)
        answers = self.learn([flow for _, flow in known], now, looks_ahead=True)
        self._credit(
            [(flow, each, len(upcall.frame)) for (upcall, flow), (each, _) in zip(known, answers, strict=True)]
        )
        for (upcall, _), (translation, actions) in zip(known, answers, strict=True):
            if translation.lessons and (heard := _heard_in(translation)):
                self.on_heard(heard, upcall.frame)
                yield from self.upcalls.absorb(upcall, translation.replicas)
            elif actions is None:
                self.counts.run_by_controller += 1
                yield from self.upcalls.execute(upcall, translation.replicas, translation.drop)
            else:
                yield self.upcalls.resume(upcall, actions)

    def inject(self, frame: bytes, flow: int, frozen: Frozen) -> None:
        """Runs actions on a packet that an OpenFlow controller sends."""
        translation = self.translator.translate_from(flow, frozen)
        self.counts.injected += 1
        self._credit([(flow, translation, len(frame))])
        for packet_out in self.upcalls.inject(frame, translation.replicas, translation.drop):
            self.datapath.send(packet_out)
        if translation.lessons:
            self.install(self.take_lessons(translation))

    def _credit(self, packets: list[tuple[int, Translation, int]]) -> None:
        """For packets that no megaflow counts, each with its size."""
        memory = self.translator.memory
        memory.credit_all([(translation.steps, 1, size) for _, translation, size in packets], self.now)
        for flow, translation, size in packets:
            if translation.buckets:
                memory.credit_buckets(translation.buckets, 1, size)
            if translation.drop:
                self.counts.drop_causes.credit(flow, translation.drop, translation.steps, 1)

    def _translate(self, flow: int) -> Translation:
        translation = self.translator.translate(flow)
        if translation.error:
            if translation.error not in self.counts.translation_errors:
                log.warning("%s, so such packets are dropped; the first was %s", translation.error, format_flow(flow))
            self.counts.translation_errors[translation.error] += 1
        return translation

    def learn(self, flows: Sequence[int], now: float, looks_ahead: bool = False) -> list[Answer]:
        """Learns what the packets teach, in order, and installs their megaflows."""
        self.set_clock(now)
        translator, translations, lists = self.translator, [], list[ActionList | None]()
        batch: list[tuple[int, Translation]] = []
        unasked = 0  # how many at the head of the batch answer no packet
        known = Batch(self._translate)
        for flow in flows:
            translation = known.translate(flow)
            translations.append(translation)
            batch.append((flow, translation))
            if not translation.lessons or _heard_in(translation):
                continue
            if translator.can_cache(translation):
                translator.memory.learn(translation.lessons, now, Change())
                continue
            # The packets so far keep their answers, while the megaflows change under those that follow.
            lists += self.install(batch)[unasked:]
            self.lent.update(filter(None, lists))
            woken = self.take_lessons(translation)
            batch = [(flow, translator.translate(flow)), *woken]
            unasked, known = len(batch), Batch(self._translate)
        guesses = self._guesses(known, batch[unasked:]) if looks_ahead else []
        return list(zip(translations, lists + self.install(batch + guesses)[unasked : len(batch)], strict=True))

    def _guesses(self, known: Batch, translated: list[tuple[int, Translation]]) -> list[tuple[int, Translation]]:
        if len(self.megaflows) > self.flow_limit // 2:  # what is left is for packets that have come
            return []
        going_on = (pair for pair in translated if pair[1].subjects and self.admission.has_plenty(pair[0]))
        return [each for pair in going_on for each in foresee(self.translator, known, *pair, self.megaflows.covers)]

    def take_lessons(self, translation: Translation) -> list[tuple[int, Translation]]:
        """Repairs the cache for what a packet teaches. Returns megaflows that were waiting for that."""
        change = Change()
        self.translator.memory.learn(translation.lessons, self.now, change)
        self._follow(change)
        return self.repairs.dormant.wake(change.subjects, self.translator, self.now)

    def _follow(self, change: Change) -> None:
        self.on_change(change)
        self._rule_events += change.events
        self.ahead.note(change)
        self.repairs.repair_now(change)

    def next_sweep(self) -> float:
        return self.sweeper.next_due()

    def sweep(self, now: float) -> None:
        """Does a bounded piece of the work that is due."""
        self.set_clock(now)
        if change := self.sweeper.sweep():
            self._follow(change)
        self.repairs.dormant.expire(now)
        if self.repairs.are_done:
            self.work()

    def commit(self, edit: Edit, atomic: bool = False) -> None:
        """Starts to bring the target in line. `work` goes on with it until the cache `is_settled`."""
        if edit.changes_options or edit.changes_meters or edit.changes_ports:
            self.translator.gather()
        pipeline = self.translator.pipeline
        if edit.changes_options or edit.changes_ports:
            self.tunnels.change_rules(pipeline)
        if edit.changes_meters or edit.changes_ports:
            self.meters.set(pipeline.meters)
        self._start(edit.finish(), atomic)

    def abandon(self, edit: Edit) -> None:
        self._start(edit.undo(), atomic=False)

    def _start(self, change: Change, atomic: bool) -> None:
        self.on_change(change)
        self._rule_events += change.events
        self.ahead.note(change)
        self.repairs.start(change, atomic)

    @property
    def is_settled(self) -> bool:
        """No megaflow is stale, and every change of a rule has been told."""
        return self.repairs.are_done and not self._rule_events

    def work(self) -> None:
        """Does a bounded piece of what it takes to settle."""
        if not self.repairs.are_done:
            self.repairs.work()
        elif self._rule_events:
            if self.on_rule_events and self.megaflows.retired and self.translator.memory.departed:
                self.counters.read_retired()
                return
            events, self._rule_events = self._rule_events, []
            self.translator.memory.departed.clear()
            if self.on_rule_events:
                self.on_rule_events(events)

    def change_rules(self, translator: Translator) -> None:
        """When it returns, no megaflow is stale."""
        self.start_changing_rules(translator)
        while not self.is_settled:
            self.work()

    def start_changing_rules(self, translator: Translator) -> None:
        self.meters.check(translator.pipeline.meters)
        self.tunnels.change_rules(translator.pipeline)
        self.meters.set(translator.pipeline.meters)
        change = take_over(self.translator, translator, self.now)
        self.translator = translator
        self._start(change, atomic=True)
