"""What the OpenFlow side needs of the running switch."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from p4vs._cache.cache import Cache
from p4vs._conntrack.table import ConnectionTable
from p4vs._translation.bridge import Bridge
from p4vs._wire.ports import PortCounts, PortState

# Work that may take long is a generator. It yields bytes to send, None to let others run, or something to wait for.
Work = Iterator[bytes | Callable[[], bool] | None]


class Ports(Protocol):
    def states(self) -> Mapping[int, PortState]: ...

    def counts(self) -> Mapping[int, PortCounts]: ...

    def queues(self) -> Mapping[tuple[int, int], PortCounts]:
        """By port and queue."""


@dataclass(frozen=True)
class Switch:
    cache: Cache
    ports: Ports
    connections: ConnectionTable
    clock: Callable[[], float]
    barrier: Callable[[], Work]  # at its end, no packet goes by anything but the rules as they were at its start
    datapath_id: int
    packet_in_limit: int  # a second
    statistics: Callable[[], Mapping[str, Any]] = dict
    member: Bridge | None = None  # of a fabric
    serial_number: str = "None"
    description: str = "None"

    @property
    def bridge(self) -> Bridge:
        return self.member or self.cache.translator

    def settled(self) -> Work:
        while not self.cache.is_settled:
            self.cache.work()
            if not self.cache.is_settled:
                yield None

    def counted(self) -> Work:
        """At its end, the rules and groups have been credited with every packet so far."""
        self.cache.set_clock(self.clock())
        yield from self.cache.counters.read_all()
