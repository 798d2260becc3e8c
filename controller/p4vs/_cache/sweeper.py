"""The cache's periodic work: reading counters, evicting what is idle, and timeouts."""

from p4vs._cache.ahead import Ahead
from p4vs._cache.counters import COUNTERS_A_READ, Counters
from p4vs._cache.megaflows import Megaflow
from p4vs._cache.store import CHECK_SECONDS, CHECKS_A_SECOND, Store
from p4vs._flow.slots import IN_PORT
from p4vs._learning.change import Change
from p4vs._learning.lessons import recirculation

LOWEST_FLOW_LIMIT = 1000
_AGES_A_SECOND = 4000  # compiled entries that are read only so that statistics can say when they were last used
_COMPILED_A_READ = 500
_ENOUGH_TO_TIME = 500  # megaflows in one piece; with fewer, the round trip is most of the time
_WEIGHT_IF_SLOWER, _WEIGHT_IF_FASTER = 0.05, 0.5  # a piece is often held up by other work, and never hurried


class Sweeper:
    def __init__(self, store: Store, counters: Counters, ahead: Ahead) -> None:
        self._store, self._counters, self._ahead = store, counters, ahead
        self.keeps_ages = False
        self._has_idle_timeouts = False
        self._next_collection = 0.0
        self.checked = 0  # by the last piece
        self.seconds_a_megaflow = 0.0

    def next_due(self) -> float:
        if self._store.is_waiting:
            return float("inf")
        to_check, due = self._store.to_check, min(self._next_collection, self._compiled_due())
        return min(to_check[0].next_check, due) if to_check else due

    def _compiled_due(self) -> float:
        """They are never evicted, so their counters matter only to idle timeouts and ages."""
        waiting = self._store.compiled_to_check
        if not (waiting and (self._has_idle_timeouts or self.keeps_ages)):
            return float("inf")
        rate = CHECKS_A_SECOND if self._has_idle_timeouts else _AGES_A_SECOND
        return waiting[0].last_check + max(CHECK_SECONDS, len(waiting) / rate)

    def sweep(self) -> Change:
        """Does a bounded piece of what is due. Returns what has timed out."""
        store, to_check = self._store, self._store.to_check
        self._check_some()
        self._check_compiled()
        checks_left = (to_check and to_check[0].next_check <= store.now) or self._compiled_due() <= store.now
        if store.now < self._next_collection + (CHECK_SECONDS if checks_left else 0):
            return Change()
        self._next_collection = store.now + CHECK_SECONDS
        while store.megaflows.retired:
            self._counters.read_retired()
        store.action_lists.collect()
        store.lent.clear()
        store.translator.recirculation.collect(self._is_used)
        memory = store.translator.memory
        self._has_idle_timeouts = memory.has_idle_timeouts
        queues = (to_check, store.compiled_to_check) if self._has_idle_timeouts else (to_check,)
        return memory.expire(store.now, min((each[0].last_check for each in queues if each), default=store.now))

    def _is_used(self, recirc_id: int) -> bool:
        subject = recirculation(recirc_id)
        return subject in self._store.megaflows.by_subject or self._ahead.is_using(subject)

    def _check_compiled(self) -> None:
        store, waiting = self._store, self._store.compiled_to_check
        if self._compiled_due() <= store.now:
            due = list(
                filter(store.megaflows.is_live, [waiting.popleft() for _ in range(min(len(waiting), _COMPILED_A_READ))])
            )
            self._counters.read(due)
            for megaflow in due:
                megaflow.last_check = store.now
            waiting.extend(due)

    def _check_some(self) -> None:
        store, due = self._store, list[Megaflow]()
        while store.to_check and store.to_check[0].next_check <= store.now and len(due) < COUNTERS_A_READ:
            megaflow = store.to_check.popleft()
            if store.megaflows.is_live(megaflow):
                due.append(megaflow)
        self._counters.read(due)
        patience, crowded = store.settings.idle_seconds, store.admission.crowded_ports(store.flow_limit)
        idle, staying = list[Megaflow](), list[Megaflow]()
        for megaflow in due:
            quiet = store.now - megaflow.last_active
            goes_early = crowded and quiet >= CHECK_SECONDS and IN_PORT.get(megaflow.flow) in crowded
            (idle if goes_early or quiet >= patience else staying).append(megaflow)
        store.schedule(staying)
        store.remove(idle)
        store.counts.evicted += len(idle)
        self.checked = 0 if idle else len(due)

    def adapt_flow_limit(self, seconds: float) -> None:
        """Takes how long the last piece took. The limit becomes what a whole sweep can read in a second."""
        if self.checked >= _ENOUGH_TO_TIME:
            excess = seconds / self.checked - self.seconds_a_megaflow
            self.seconds_a_megaflow += excess * (_WEIGHT_IF_SLOWER if excess > 0 else _WEIGHT_IF_FASTER)
            affordable = max(int(CHECK_SECONDS / self.seconds_a_megaflow), LOWEST_FLOW_LIMIT)
            self._store.flow_limit = min(affordable, self._store.highest_flow_limit)
