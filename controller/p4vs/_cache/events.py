"""The program's `events` counter, which says what became of packets (p4src/events.p4)."""

from collections import Counter
from enum import IntEnum

from p4vs._cache.datapath import Datapath, read_counters
from p4vs._p4runtime.schema import Item


class Event(IntEnum):
    MICROFLOW_HIT = 0
    MEGAFLOW_HIT = 1
    MISS = 2
    RUNT = 3
    RECIRCULATION = 4
    TOO_MANY_PASSES = 5
    METER = 6
    PUNT = 7  # for the OpenFlow controller, while nothing may go there
    NO_UNDERLAY = 8
    PUNT_RATE = 9
    CT_TABLE_FULL = 16
    CT_ZONE_FULL = 17
    CT_NAT_SPENT = 18
    CT_FRAGMENT_OVERLAP = 24
    CT_FRAGMENT_DUPLICATE = 25
    CT_FRAGMENT_MALFORMED = 26
    CT_FRAGMENT_TOO_BIG = 27
    CT_FRAGMENT_TIMEOUT = 28
    CT_FRAGMENT_EVICTED = 29
    UNDERLAY_NOT_FOR_US = 40
    TUNNEL_TRUNCATED = 41
    TUNNEL_BAD_HEADER = 42
    TUNNEL_BAD_CHECKSUM = 43
    TUNNEL_FRAGMENT = 44
    TUNNEL_NESTED = 45
    TUNNEL_NO_PORT = 46
    TUNNEL_NO_ROUTE = 47
    TUNNEL_TOO_LONG = 48
    GENEVE_BAD_OPTION_LENGTH = 49
    GENEVE_UNKNOWN_CRITICAL_OPTION = 50


_NOT_DROPS = (Event.MICROFLOW_HIT, Event.MEGAFLOW_HIT, Event.MISS, Event.RECIRCULATION)


def read_events(datapath: Datapath, counter: Item, *wanted: Event) -> Counter[Event]:
    """Those that are wanted, or else all."""
    cells = read_counters(datapath, counter, wanted or Event)
    return Counter({Event(index): data.packet_count for index, data in cells.items()})


def named_drops(events: Counter[Event]) -> dict[str, int]:
    return {event.name.lower(): events[event] for event in Event if event not in _NOT_DROPS}
