"""Why a translation sends a packet nowhere, and which of its lookups found the rule that is to blame."""

from dataclasses import dataclass
from enum import StrEnum, auto

NO_STEP = -1


class Why(StrEnum):
    """Under their names in the statistics."""

    RULE = auto()
    TABLE_MISS = auto()
    TTL_EXPIRED = auto()
    OUTPUT_TO_IN_PORT = auto()
    UNKNOWN_PORT = auto()
    PORT_NOT_FORWARDING = auto()
    PORT_NOT_RECEIVING = auto()
    PROTECTED_PORTS = auto()
    UNKNOWN_GROUP = auto()
    NO_LIVE_BUCKET = auto()
    NOWHERE_TO_FLOOD = auto()
    VLAN_NOT_ALLOWED = auto()
    VLAN_TRUNCATED = auto()
    RESERVED_DESTINATION = auto()
    DESTINATION_ON_IN_PORT = auto()
    FRAGMENTS_REFUSED = auto()
    TUNNEL_NO_DESTINATION = auto()
    TUNNEL_ECN = auto()
    TRANSLATION_LIMIT = auto()
    STALE_PASS = auto()
    SPENT_COPY = auto()  # no drop: a copy has been through its last stage, and others go on


@dataclass(frozen=True, slots=True)
class Dropped:
    """As the end of a replica, the datapath counts the copy under this reason."""

    why: Why
    step: int = NO_STEP  # an index, so that it holds for all the megaflows of a cohort
