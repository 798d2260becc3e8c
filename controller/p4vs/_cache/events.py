"""The program's `events` counter, which says what became of packets (p4src/events.p4)."""

from collections import Counter
from enum import IntEnum

from p4vs._cache.datapath import Datapath, read_counters
from p4vs._p4runtime.schema import Item
from p4vs._translation.drops import Why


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
    RULE = 10
    TABLE_MISS = 11
    TTL_EXPIRED = 12
    TRANSLATION_LIMIT = 13
    STALE_PASS = 14
    SPENT_COPY = 15
    CT_TABLE_FULL = 16
    CT_ZONE_FULL = 17
    CT_NAT_SPENT = 18
    SAMPLE_RATE = 19
    STALE_ACTIONS = 20
    CT_FRAGMENT_OVERLAP = 24
    CT_FRAGMENT_DUPLICATE = 25
    CT_FRAGMENT_MALFORMED = 26
    CT_FRAGMENT_TOO_BIG = 27
    CT_FRAGMENT_TIMEOUT = 28
    CT_FRAGMENT_EVICTED = 29
    OUTPUT_TO_IN_PORT = 30
    UNKNOWN_PORT = 31
    PORT_NOT_FORWARDING = 32
    PORT_NOT_RECEIVING = 33
    PROTECTED_PORTS = 34
    UNKNOWN_GROUP = 35
    NO_LIVE_BUCKET = 36
    NOWHERE_TO_FLOOD = 37
    FRAGMENTS_REFUSED = 38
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
    TUNNEL_NO_DESTINATION = 51
    TUNNEL_ECN = 52
    VLAN_NOT_ALLOWED = 56
    VLAN_TRUNCATED = 57
    RESERVED_DESTINATION = 58
    DESTINATION_ON_IN_PORT = 59


_NOT_DROPS = (Event.MICROFLOW_HIT, Event.MEGAFLOW_HIT, Event.MISS, Event.RECIRCULATION, Event.SPENT_COPY)
DROP_EVENTS = {event.name.lower(): event for event in Event if event not in _NOT_DROPS}


def read_events(datapath: Datapath, counter: Item, *wanted: Event) -> Counter[Event]:
    """Those that are wanted, or else all."""
    cells = read_counters(datapath, counter, wanted or Event)
    return Counter({Event(index): data.packet_count for index, data in cells.items()})


def named_drops(events: Counter[Event]) -> dict[str, int]:
    """But for those that a translation chose."""
    return {name: events[event] for name, event in DROP_EVENTS.items() if event.name not in Why.__members__}
