"""What controllers and links can change about a switch, beside its rules, groups and meters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntFlag
from typing import Literal

Fragments = Literal["normal", "drop", "nx-match"]


class PortConfig(IntFlag):
    """With OpenFlow 1.0's values."""

    DOWN = 1
    NO_RECEIVE = 4
    NO_FLOOD = 16
    NO_FORWARD = 32
    NO_PACKET_IN = 64


@dataclass(frozen=True)
class Settings:
    ports: Mapping[int, PortConfig] = field(default_factory=dict)  # those that have any
    links_down: frozenset[int] = frozenset()
    fragments: Fragments = "normal"
    punts_misses: bool = False  # an OpenFlow 1.0 controller expects to be sent what no rule takes
    standalone: bool = False  # no controller answers, so every packet goes to NORMAL
    forwards_reserved: bool = False  # NORMAL takes the destinations that are reserved for bridges, too

    def ports_with(self, flags: PortConfig) -> frozenset[int]:
        return frozenset(port for port, config in self.ports.items() if config & flags)
