"""Fragments that wait for the rest of their datagram, within the limits of targets/dpdk/conntrack/datagrams.c."""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import count

from p4vs._cache.events import Event
from p4vs_bmv2.conntrack.fragments import Fragment, whole_header

_MOST_DATAGRAMS, _MOST_FRAGMENTS, _MOST_BYTES = 4096, 256, 16 << 20
_LAST_OFFSET, _LONGEST_FRAME = 0xFFFF, 0xFFFF - 128
_TIMEOUT = 15_000_000  # microseconds

_Key = tuple[int, bytes] | int  # a zone and a fragment's `datagram`; once it is whole, its number


@dataclass
class _Datagram:
    deadline: int
    fragments: list[Fragment] = field(default_factory=list)  # by offset

    @property
    def is_whole(self) -> bool:
        last = self.fragments[-1]
        return last.is_last and last.end == sum(each.end - each.offset for each in self.fragments)

    def flaw_of(self, new: Fragment, place: int) -> Event | None:
        before, after = self.fragments[place - 1] if place else None, next(iter(self.fragments[place:]), None)
        if after and (after.offset, after.is_last, after.data) == (new.offset, new.is_last, new.data):
            return Event.CT_FRAGMENT_DUPLICATE
        if (before and before.end > new.offset) or (after and after.offset < new.end):
            return Event.CT_FRAGMENT_OVERLAP
        if (before and before.is_last) or (after and new.is_last):
            return Event.CT_FRAGMENT_MALFORMED
        return Event.CT_FRAGMENT_TOO_BIG if len(self.fragments) == _MOST_FRAGMENTS or new.end > _LAST_OFFSET else None


class Datagrams:
    def __init__(self) -> None:
        self.drops: list[Event] = []  # one for each fragment, for the caller to take
        self._held: dict[_Key, _Datagram] = {}  # the oldest first
        self._bytes = 0
        self._numbers = count()

    def _take(self, key: _Key) -> list[Fragment]:
        fragments = self._held.pop(key).fragments
        self._bytes -= sum(len(each.packet.frame) for each in fragments)
        return fragments

    def _drop(self, key: _Key, reason: Event) -> None:
        fragments = self._take(key)
        if not isinstance(key, int):  # the tracker has dropped a whole one that is still here, and counted that
            self.drops += [reason] * len(fragments)

    def _make_room(self, key: _Key, size: int, now: int) -> None:
        while self._held:
            oldest = next(iter(self._held))
            if self._held[oldest].deadline <= now:
                self._drop(oldest, Event.CT_FRAGMENT_TIMEOUT)
            elif self._bytes + size > _MOST_BYTES or (key not in self._held and len(self._held) == _MOST_DATAGRAMS):
                self._drop(oldest, Event.CT_FRAGMENT_EVICTED)
            else:
                return

    def add(self, new: Fragment, zone: int, now: int) -> tuple[int, list[Fragment]] | None:
        """If that makes its datagram whole: a number to `release` it by, and its fragments."""
        if not new.data or (not new.is_last and new.end % 8):
            self.drops.append(Event.CT_FRAGMENT_MALFORMED)
            return None
        key = zone, new.datagram
        self._make_room(key, len(new.packet.frame), now)
        datagram = self._held.setdefault(key, _Datagram(now + _TIMEOUT))
        place = bisect_left(datagram.fragments, new.offset, key=lambda each: each.offset)
        if flaw := datagram.flaw_of(new, place):
            self.drops.append(flaw)
            if flaw != Event.CT_FRAGMENT_DUPLICATE:
                self._drop(key, flaw)
            return None
        datagram.fragments.insert(place, new)
        self._bytes += len(new.packet.frame)
        if not datagram.is_whole:
            return None
        if new.packet.start + len(whole_header(datagram.fragments[0])) + datagram.fragments[-1].end > _LONGEST_FRAME:
            self._drop(key, Event.CT_FRAGMENT_TOO_BIG)
            return None
        number = 1 + next(self._numbers) % 0xFFFF_FFFF
        self._held[number] = self._held.pop(key)
        return number, datagram.fragments

    def release(self, number: int) -> list[Fragment]:
        """None at all, if it has gone meanwhile."""
        if number in self._held:
            return self._take(number)
        self.drops.append(Event.CT_FRAGMENT_EVICTED)
        return []
