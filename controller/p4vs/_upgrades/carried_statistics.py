"""The runtime's statistics, summed over all the datapaths that have served."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from functools import reduce

from p4vs._errors import DownError
from p4vs._p4runtime.runtime_statistics import REMOVED_PORTS, PortStatistics, RuntimeStatistics, read_runtime_statistics
from p4vs._upgrades.lasting_client import LastingClient

_PORT_COUNTS = [each.name for each in fields(PortStatistics) if each.name.startswith(("rx_", "tx_"))]


def _added(one: Mapping[str, int], other: Mapping[str, int]) -> dict[str, int]:
    return {name: one.get(name, 0) + other.get(name, 0) for name in {**other, **one}}


def _port_sum(earlier: PortStatistics, now: PortStatistics) -> PortStatistics:
    return now.with_counts({name: getattr(earlier, name) + getattr(now, name) for name in _PORT_COUNTS})


def _without(statistics: RuntimeStatistics, number: int) -> RuntimeStatistics:
    """With the port's counts among those of the removed ports."""
    removed, drops = statistics.removed, dict(statistics.drops_by_port)
    for port in statistics.ports:
        removed = _port_sum(port, removed) if port.number == number else removed
    if number in drops:
        drops[REMOVED_PORTS] = _added(drops.pop(number), drops.get(REMOVED_PORTS, {}))
    ports = [port for port in statistics.ports if port.number != number]
    return replace(statistics, ports=ports, removed=removed, drops_by_port=drops)


def _sum(earlier: RuntimeStatistics, now: RuntimeStatistics) -> RuntimeStatistics:
    before = {port.number: port for port in earlier.ports}
    earlier = reduce(_without, before.keys() - {port.number for port in now.ports}, earlier)
    drops = earlier.drops_by_port, now.drops_by_port
    return replace(
        now,
        ports=[_port_sum(before[port.number], port) if port.number in before else port for port in now.ports],
        removed=_port_sum(earlier.removed, now.removed),
        drops=_added(earlier.drops, now.drops),
        hint_hits=earlier.hint_hits + now.hint_hits,
        megaflow_probes=earlier.megaflow_probes + now.megaflow_probes,
        drops_by_port={port: _added(*(each.get(port, {}) for each in drops)) for port in drops[0] | drops[1]},
        books=_added({**earlier.books, "held": 0}, now.books),
        unaccounted_in_latest=now.unaccounted,
    )


class CarriedStatistics:
    def __init__(self, client: LastingClient) -> None:
        self._client, self._in_order = client, threading.Lock()
        self._earlier: RuntimeStatistics | None = None
        self._latest = read_runtime_statistics(client)

    def __call__(self) -> RuntimeStatistics:
        """With no datapath, they are as they were last read."""
        with self._client.readers.one_more(), self._in_order, suppress(DownError):
            now = read_runtime_statistics(self._client)
            self._latest = _sum(self._earlier, now) if self._earlier else now
        return self._latest

    def note_removal(self, number: int) -> None:
        with self._in_order:
            self._earlier = self._earlier and _without(self._earlier, number)
            self._latest = _without(self._latest, number)

    def carry(self) -> None:
        """Just before the client goes to another datapath, with its readers excluded."""
        self._earlier = self()
