"""The cache's periodic work: reading counters, evicting what is idle, and timeouts."""

from p4vs._cache.counters import COUNTERS_A_READ, Counters
from p4vs._cache.megaflows import Megaflow
from p4vs._cache.store import CHECK_SECONDS, Store
from p4vs._learning.change import Change
from p4vs._learning.lessons import recirculation

LOWEST_FLOW_LIMIT = 1000
_ENOUGH_TO_TIME = 500  # megaflows in one piece; with fewer, the round trip is most of the time
_WEIGHT_IF_SLOWER, _WEIGHT_IF_FASTER = 0.05, 0.5  # a piece is often held up by other work, and never hurried


class Sweeper:
    def __init__(self, store: Store, counters: Counters) -> None:
        self._store, self._counters = store, counters
        self._next_collection = 0.0
        self.checked = 0  # by the last piece
        self.seconds_a_megaflow = 0.0

    def next_due(self) -> float:
        to_check = self._store.to_check
        return min(to_check[0].next_check, self._next_collection) if to_check else self._next_collection

    def sweep(self) -> Change:
        """Does a bounded piece of what is due. Returns what has timed out."""
        store, to_check = self._store, self._store.to_check
        self._check_some()
        checks_left = to_check and to_check[0].next_check <= store.now
        if store.now < self._next_collection + (CHECK_SECONDS if checks_left else 0):
            return Change()
        self._next_collection = store.now + CHECK_SECONDS
        while store.megaflows.retired:
            self._counters.read_retired()
        store.action_lists.collect()
        store.lent.clear()
        store.translator.recirculation.collect(lambda each: recirculation(each) in store.megaflows.by_subject)
        return store.translator.memory.expire(store.now, to_check[0].last_check if to_check else store.now)

    def _check_some(self) -> None:
        store, due = self._store, list[Megaflow]()
        while store.to_check and store.to_check[0].next_check <= store.now and len(due) < COUNTERS_A_READ:
            megaflow = store.to_check.popleft()
            if store.megaflows.is_live(megaflow):
                due.append(megaflow)
        self._counters.read(due)
        patience = store.settings.idle_seconds
        if len(store.megaflows) >= store.flow_limit:  # a full cache makes room sooner
            patience = min(patience, CHECK_SECONDS)
        idle = [megaflow for megaflow in due if store.now - megaflow.last_active >= patience]
        store.schedule([megaflow for megaflow in due if store.now - megaflow.last_active < patience])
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
