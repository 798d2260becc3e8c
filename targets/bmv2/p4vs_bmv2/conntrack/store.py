"""Reserves slots for connections, and frees them.

The program itself ignores a connection that is past its deadline. So a record is read only when its slot, its
tuple or a count is wanted, and only if it could have timed out since it was last read.
"""

import threading
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from heapq import heapify, heappop, heappush
from itertools import count

from p4vs._cache import datapath as writes
from p4vs._cache.events import Event
from p4vs._cache.messages import Messages
from p4vs._conntrack.table import Connection, ConnectionLimits, Selection, Tuple, Usage, check_table_limit
from p4vs._flow.protocols import TCP
from p4vs._p4runtime.client import Client
from p4vs_bmv2.conntrack.ends import Ends, Reservation
from p4vs_bmv2.conntrack.expectations import Expectations
from p4vs_bmv2.conntrack.nat_search import Binding, reverse, translated_replies
from p4vs_bmv2.conntrack.records import AT_ONCE, Record, RecordReader

_SECOND = 1_000_000
_SHORTEST_TIMEOUT = 30 * _SECOND  # of those in p4src/conntrack/connection.p4
_SWEEPS_TO_ADMIT = 8


def _selects(selection: Selection, each: Reservation) -> bool:
    return all(
        field & bits == wanted & bits
        for pattern, t in zip(selection, (each.original, each.reply), strict=True)
        for field, wanted, bits in zip(t, *pattern, strict=True)
    )


class Store:
    def __init__(self, client: Client, messages: Messages) -> None:
        self._client, self._schema = client, messages.schema
        self._ends, self._reader = Ends(client, messages.schema), RecordReader(client, messages)
        self.expectations = Expectations(client, messages.schema)  # for whoever is `holding` a connection
        self._lock = threading.Lock()
        self._by_slot: dict[int, Reservation] = {}
        self._checks: list[tuple[int, int]] = []  # a heap of `safe_until` and slot, some outdated
        self._free_slots = list(range(self._ends.slots - 1, 0, -1))  # slot 0 stands for none
        self._serials = count(1)
        self._table_limit, self._default_zone_limit = self._ends.slots - 1, 0
        self._zone_limits: dict[int, int] = {}
        self._zone_counts = Counter[int]()
        self._captures_time: int | None = None

    def set_time(self, microseconds: int) -> None:
        if microseconds != self._captures_time:
            self._captures_time = microseconds
            entry = self._schema.default_entry("ct_clock", "set_ct_time", microseconds=microseconds)
            writes.modify(self._client, [entry])

    def _now(self) -> int:
        return time.monotonic_ns() // 1000 if self._captures_time is None else self._captures_time

    def _time_left(self, each: Reservation, record: Record) -> int:
        if record.serial != each.serial:  # its first packet is on its way back, or was lost
            return each.made + _SHORTEST_TIMEOUT - self._now()
        return record.deadline - (record.timestamp if self._captures_time is None else self._captures_time)

    def _check_again(self, each: Reservation, after: int) -> None:
        each.safe_until = self._now() + min(after, _SHORTEST_TIMEOUT)
        heappush(self._checks, (each.safe_until, each.slot))
        if len(self._checks) > 2 * self._ends.slots:
            self._checks = [(other.safe_until, slot) for slot, other in self._by_slot.items()]
            heapify(self._checks)

    def _remove(self, gone: list[Reservation]) -> None:
        self._ends.remove(gone)
        for each in gone:
            self.expectations.forget(each)
            del self._by_slot[each.slot]
            self._free_slots.append(each.slot)
            self._zone_counts[each.original.zone] -= 1

    def _survivors(self, some: list[Reservation]) -> dict[Reservation, Record]:
        """Reads their records, and frees those that have timed out."""
        alive = {}
        for each, record in zip(some, self._reader.read([each.slot for each in some]), strict=True):
            if (left := self._time_left(each, record)) > 0:
                alive[each] = record
                self._check_again(each, left)
        self._remove([each for each in some if each not in alive])
        return alive

    def _sweep(self, now: int) -> bool:
        """Checks a few that could have timed out by `now`. Returns whether there were any."""
        due: list[Reservation] = []
        while self._checks and self._checks[0][0] <= now and len(due) < AT_ONCE:
            when, slot = heappop(self._checks)
            if (each := self._by_slot.get(slot)) and each.safe_until == when and each not in due:
                due.append(each)
        self._survivors(due)
        return bool(due)

    def _lack_of_room(self, zone: int) -> Event | None:
        if 0 < self._zone_limits.get(zone, self._default_zone_limit) <= self._zone_counts[zone]:
            return Event.CT_ZONE_FULL
        return Event.CT_TABLE_FULL if len(self._by_slot) >= self._table_limit else None

    def _is_free(self, t: Tuple) -> bool:
        while (held := self._ends.holder(t)) and held.safe_until <= self._now():
            self._survivors([held])
        return held is None

    def reserve(self, original: Tuple, binding: Binding, expected_at: int | None) -> Event | None:
        """Returns why not, if it cannot. `expected_at` is the target's time, if it found the connection expected."""
        with self._lock:
            while held := self._ends.holder(original):
                if self._survivors([held]):
                    return None  # an earlier packet has asked already
            for _ in range(_SWEEPS_TO_ADMIT):
                if not (self._lack_of_room(original.zone) and self._sweep(self._now())):
                    break
            if refusal := self._lack_of_room(original.zone):
                return refusal
            replies = filter(self._is_free, translated_replies(original, binding))
            if (reply := next(replies, None) if binding.nat else reverse(original)) is None:
                return Event.CT_NAT_SPENT
            new = Reservation(original, reply, binding.nat, self._free_slots.pop(), next(self._serials), self._now(), 0)
            self._by_slot[new.slot] = new
            self._zone_counts[original.zone] += 1
            self._check_again(new, _SHORTEST_TIMEOUT)
            if expected_at is not None:
                self.expectations.fulfil(new, expected_at)
            self._ends.add(new)
            return None

    @contextmanager
    def holding(self, slot: int) -> Iterator[Reservation | None]:
        """No other thread flushes it meanwhile."""
        with self._lock:
            yield self._by_slot.get(slot)

    def _described(self, each: Reservation, record: Record) -> Connection:
        progress = max(record.original_progress, record.reply_progress) if each.original.protocol == TCP else None
        label, seconds = record.label_high << 64 | record.label_low, self._time_left(each, record) // _SECOND
        return Connection(each.original, each.reply, record.mark, label, seconds, progress, each.helper)

    def _in_pieces(self, selection: Selection) -> Generator[list[Reservation], None, None]:
        """The lock is held while the caller has a piece, and new connections get their turn between two."""
        with self._lock:
            everything = list(self._by_slot.values())
        chosen = [each for each in everything if _selects(selection, each)]
        for start in range(0, len(chosen), AT_ONCE):
            with self._lock:
                yield [each for each in chosen[start : start + AT_ONCE] if self._by_slot.get(each.slot) is each]

    def connections(self, selection: Selection) -> Iterator[Connection]:
        found = []
        with closing(self._in_pieces(selection)) as pieces:
            for piece in pieces:
                alive = self._survivors(piece).items()
                found += [self._described(each, record) for each, record in alive if record.serial == each.serial]
        return iter(found)

    def flush(self, selection: Selection) -> int:
        flushed = 0
        with closing(self._in_pieces(selection)) as pieces:
            for piece in pieces:
                self._remove(piece)
                flushed += len(piece)
        return flushed

    def set_limits(self, limits: ConnectionLimits) -> None:
        check_table_limit(limits, self._ends.slots - 1)
        with self._lock:
            if limits.table is not None:
                self._table_limit = limits.table
            if limits.default_zone is not None:
                self._default_zone_limit = limits.default_zone
            merged = {**self._zone_limits, **limits.zones}
            self._zone_limits = {zone: limit for zone, limit in sorted(merged.items()) if limit is not None}

    def usage(self) -> Usage:
        now = self._now()
        while True:
            with self._lock:
                if not self._sweep(now):
                    return Usage(self._table_limit, self._default_zone_limit, self._zone_limits, +self._zone_counts)
