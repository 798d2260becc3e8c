"""What the controller can know and ask of a target's connections."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from p4vs._errors import P4vsError

# The bits of a tuple's kind, as in p4src/conntrack/tuple.p4.
IPV6, ASKS, ANSWERS = 1, 2, 4
# By their roles in p4src/conntrack/helpers_runtime.p4.
HELPERS = ("", "ftp", "tftp")


class Tuple(NamedTuple):
    """One direction of a connection. An ICMP query's ports are its id and type; its answer has them swapped."""

    src: int = 0
    dst: int = 0
    src_port: int = 0
    dst_port: int = 0
    zone: int = 0
    protocol: int = 0
    kind: int = 0


class Pattern(NamedTuple):
    value: Tuple = Tuple()
    mask: Tuple = Tuple()


class Selection(NamedTuple):
    """The connections whose directions both match. By default, all."""

    original: Pattern = Pattern()
    reply: Pattern = Pattern()


@dataclass(frozen=True, slots=True)
class Connection:
    original: Tuple
    reply: Tuple
    mark: int = 0
    label: int = 0
    seconds_left: int | None = None
    tcp_progress: int | None = None  # of the side that has come further, as in p4src/conntrack/tcp.p4
    helper: str = ""
    ports: tuple[int, ...] = ()  # the datapath's: where it was committed, and where replies come in (or that again)


@dataclass(frozen=True)
class ConnectionLimits:
    """A zone's limit of 0 means none, as in Open vSwitch. What is None or left out stays as it is."""

    table: int | None = None
    default_zone: int | None = None
    zones: Mapping[int, int | None] = field(default_factory=dict)  # None: the zone follows the default again


def check_table_limit(limits: ConnectionLimits, most: int) -> None:
    if limits.table is not None and limits.table > most:
        raise P4vsError(f"this target cannot hold {limits.table} connections; write at most {most}")


@dataclass(frozen=True)
class Usage:
    """The counts take in connections that have timed out, until the sweep reaches them."""

    table_limit: int
    default_zone_limit: int
    zone_limits: Mapping[int, int]
    zone_counts: Mapping[int, int]


class ConnectionTable(Protocol):
    """Any thread may use it."""

    def connections(self, selection: Selection) -> Iterator[Connection]: ...

    def flush(self, selection: Selection) -> int:
        """Returns how many went."""

    def set_limits(self, limits: ConnectionLimits) -> None: ...

    def usage(self) -> Usage: ...

    def set_time(self, microseconds: int) -> None:
        """From now on connections go by these calls, unless the target's frames bring the captures' clock."""
