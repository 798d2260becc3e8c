"""Reads the megaflows' counters, and credits each packet to the rules and buckets that it went through."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from p4vs._cache.datapath import Limits, read_cells
from p4vs._cache.megaflows import Megaflow, Retired
from p4vs._cache.store import Store
from p4vs._errors import DownError
from p4vs._learning.change import Change

COUNTERS_A_READ = 2000

Counted = TypeVar("Counted", Megaflow, Retired)


class Counters:
    def __init__(self, store: Store, limits: Limits) -> None:
        self._store, self._limits = store, limits
        self.start_afresh()

    def start_afresh(self) -> None:
        """For a target that has counted nothing yet."""
        self.on_read: Callable[[list[tuple[Megaflow, int, int]]], None] = lambda _: None
        # As last read. A counter runs on when its slot changes hands.
        self._packets, self._bytes = (array("Q", bytes(8 * self._store.megaflows.slots)) for _ in range(2))

    def _read(self, owners: Sequence[Counted]) -> list[tuple[Counted, int, int]]:
        """Returns those that had packets, with the packets and bytes."""
        store, active = self._store, []
        memory, slot_count = store.translator.memory, store.megaflows.slots
        slots = [each.id % slot_count for each in owners]
        try:
            cells = read_cells(store.datapath, self._limits, store.messages.flows, slots)
        except DownError:
            return []
        for owner, slot, (all_packets, all_bytes) in zip(owners, slots, cells, strict=True):
            if packets := all_packets - self._packets[slot]:
                size = all_bytes - self._bytes[slot]
                self._packets[slot] += packets
                self._bytes[slot] += size
                if owner.buckets:
                    memory.credit_buckets(owner.buckets, packets, size)
                if drop := owner.drop:
                    store.counts.drop_causes.credit(owner.flow, drop, owner.steps, packets)
                if owner.lessons:  # only their timers: what has stopped being true since is not learned again
                    memory.learn(filter(memory.knows, owner.lessons), store.now, Change())
                active.append((owner, packets, size))
        memory.credit_all([(owner.steps, packets, size) for owner, packets, size in active], store.now)
        return active

    def read(self, megaflows: Sequence[Megaflow]) -> None:
        active = self._read(megaflows)
        for megaflow, packets, size in active:
            megaflow.packets += packets
            megaflow.bytes += size
            megaflow.last_active = self._store.now
        self.on_read(active)

    def read_retired(self) -> None:
        """Some of them, whose ids are then free."""
        megaflows = self._store.megaflows
        some = megaflows.retired[-COUNTERS_A_READ:]
        self._read(some)
        del megaflows.retired[-COUNTERS_A_READ:]
        megaflows.free(some)

    def read_all(self) -> Iterator[None]:
        """It pauses between reads. At its end, every packet from before its start has been credited."""
        megaflows = self._store.megaflows
        waiting = list(megaflows.with_compiled())
        for start in range(0, len(waiting), COUNTERS_A_READ):
            self.read([each for each in waiting[start : start + COUNTERS_A_READ] if megaflows.is_live(each)])
            yield
        while megaflows.retired:
            self.read_retired()
            yield
