"""Meters: rate limits that a `meter` action applies."""

from dataclasses import dataclass, field

LAST_METER = 0xFFFF0000


@dataclass(frozen=True, slots=True)
class Band:
    type: str  # "drop" or "dscp_remark"
    rate: int
    burst_size: int = 0
    prec_level: int = 0


@dataclass(frozen=True, slots=True)
class Meter:
    meter_id: int
    flags: frozenset[str]  # "kbps" or "pktps", and any of "burst" and "stats"
    bands: tuple[Band, ...]
    file: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)
