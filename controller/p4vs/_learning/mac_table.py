"""Where NORMAL last saw each address."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator

from p4vs._learning import lessons
from p4vs._learning.lessons import Announcement, SeenStation, Subject

MAC_TABLE_SIZE = 8192
MAC_AGEING_SECONDS = 300
LOCK_SECONDS = 5


class MacTable:
    def __init__(self) -> None:
        self.size, self.ageing_seconds = MAC_TABLE_SIZE, MAC_AGEING_SECONDS
        self.ports: dict[Subject, int] = {}
        self._last_seen: defaultdict[int, OrderedDict[Subject, float]] = defaultdict(OrderedDict)  # by port
        self.locked: dict[Subject, float] = {}  # until when each may not move to a bond, the soonest first

    def see(self, seen: SeenStation, now: float) -> list[Subject]:
        """Returns the stations that came, moved or were pushed out."""
        station, changed = seen.subject, []
        if self.ports.get(station) != seen.port:
            changed.append(station)
            if station in self.ports:
                self._forget(station)
            elif len(self.ports) >= self.size:
                # The port with the most addresses makes room, so that one port's flood evicts only its own.
                fullest = max(self._last_seen.values(), key=len)
                changed.append(next(iter(fullest)))
                self._forget(changed[-1])
            self.ports[station] = seen.port
        on_port = self._last_seen[seen.port]
        on_port[station] = now
        on_port.move_to_end(station)
        return changed

    def lock(self, announced: Announcement, now: float) -> list[Subject]:
        """Returns the stations whose locks came or went."""
        station = lessons.station(announced.vlan, announced.mac)
        changed = [] if self.locked.pop(station, None) else [station]
        self.locked[station] = now + LOCK_SECONDS
        return [*changed, *self._unlock(now)]

    def _unlock(self, now: float) -> Iterator[Subject]:
        while self.locked and self.locked[oldest := next(iter(self.locked))] <= now:
            del self.locked[oldest]
            yield oldest

    def expire(self, now: float) -> Iterator[Subject]:
        yield from self._unlock(now)
        for on_port in self._last_seen.values():
            while on_port and on_port[oldest := next(iter(on_port))] + self.ageing_seconds <= now:
                self._forget(oldest)
                yield oldest

    def forget_port(self, port: int) -> list[Subject]:
        stations = list(self._last_seen.pop(port, ()))
        for station in stations:
            del self.ports[station]
        return stations

    def stations(self) -> Iterator[tuple[int, Subject, float]]:
        """Each with its port, and when it was last seen."""
        return ((port, *entry) for port, on_port in self._last_seen.items() for entry in on_port.items())

    def _forget(self, station: Subject) -> None:
        del self._last_seen[self.ports.pop(station)][station]
