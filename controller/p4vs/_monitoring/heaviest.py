"""The megaflows with the most packets lately. The sweep finds them, so that a look reads only these few counters."""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from operator import itemgetter
from typing import NamedTuple

from p4vs._cache.cache import Cache
from p4vs._cache.megaflows import Megaflow
from p4vs._monitoring.snapshot import Flow
from p4vs._translation.odp import format_actions, format_megaflow

SHOWN = 20
_KEPT = 2 * SHOWN
_SHORTEST_SPAN = 0.2  # seconds, over which a rate is taken


class _Mark(NamedTuple):
    time: float
    packets: int
    bytes: int
    packet_rate: float
    byte_rate: float


class Heaviest:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._marks: dict[Megaflow, _Mark] = {}

    def note(self, active: Sequence[tuple[Megaflow, int, int]]) -> None:
        """Takes megaflows whose counters were just read, with their new packets and bytes."""
        now = self._cache.now
        for megaflow, packets, size in nlargest(SHOWN, active, key=itemgetter(1)):
            if megaflow in self._marks:
                self._advance(megaflow, now)
            else:
                span = max(now - megaflow.last_check, _SHORTEST_SPAN)
                self._marks[megaflow] = _Mark(now, megaflow.packets, megaflow.bytes, packets / span, size / span)
        if len(self._marks) > 2 * _KEPT:
            for megaflow in self._marks:
                self._advance(megaflow, megaflow.last_check)
            self._marks = dict(self._top(_KEPT))

    def _advance(self, megaflow: Megaflow, read_at: float) -> None:
        mark, packets, size = self._marks[megaflow], megaflow.packets, megaflow.bytes
        if (span := read_at - mark.time) >= _SHORTEST_SPAN:
            rates = (packets - mark.packets) / span, (size - mark.bytes) / span
            self._marks[megaflow] = _Mark(read_at, packets, size, *rates)

    def _top(self, count: int) -> list[tuple[Megaflow, _Mark]]:
        live = (each for each in self._marks.items() if self._cache.megaflows.is_live(each[0]))
        return nlargest(count, live, key=lambda each: each[1].packet_rate)

    def flows(self, now: float) -> Iterator[Flow]:
        cache = self._cache
        cache.set_clock(now)
        candidates = list(filter(cache.megaflows.is_live, self._marks))
        cache.counters.read(candidates)
        for megaflow in filter(self._marks.__contains__, candidates):
            self._advance(megaflow, now)
        options = cache.translator.pipeline.tlv_map
        for megaflow, mark in self._top(SHOWN):
            if mark.packet_rate:
                match, actions = format_megaflow(megaflow.flow, megaflow.mask, options), "(being revalidated)"
                if cache.is_settled:
                    actions = format_actions(megaflow.flow, cache.translate_again(megaflow).replicas, options)
                yield Flow(match=match, actions=actions, packets=mark.packet_rate, bytes=mark.byte_rate)
