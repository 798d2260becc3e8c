"""The captures' clock, which is the same on every target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import groupby

from p4vs._cache.cache import CHECK_SECONDS
from p4vs._captures.reading import SECOND, Arrival
from p4vs._switch.controller import Controller

_SECONDS_TO_COUNT = 4  # by then every compiled entry has been read

Sink = Callable[[int, int, bytes], object]  # nanoseconds, OpenFlow port, frame


class Playback(ABC):
    """Feeds a running switch a second of frames at a time, and sweeps the cache between the seconds."""

    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self._start: int | None = None
        self._now = 0.0

    @abstractmethod
    def _run(self, frames: Iterable[Arrival]) -> None:
        """Returns when they are all finished."""

    def _second_of(self, arrival: Arrival) -> int:
        if self._start is None:
            self._start = arrival[0]
        return (arrival[0] - self._start) // SECOND

    def _sweep_until(self, then: float) -> None:
        cache, start = self.controller.cache, self._now
        while self._now <= then:
            while cache.next_sweep() <= self._now:
                cache.sweep(self._now)
            # With nothing left to count, one sweep at the end of a gap does for all of it.
            is_counting = cache.megaflows or (cache.compiled_to_check and self._now < start + _SECONDS_TO_COUNT)
            self._now = max(self._now + CHECK_SECONDS, 0 if is_counting else then)

    def play(self, arrivals: Iterable[Arrival]) -> None:
        for second, frames in groupby(arrivals, self._second_of):
            self._sweep_until(second)
            # The whole second counts as its end, so that nothing is evicted early.
            self._now = second + 1
            self._run(frames)
