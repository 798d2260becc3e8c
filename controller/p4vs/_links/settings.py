"""What OVSDB's columns say of a bond, of LACP and of BFD, with Open vSwitch's names and defaults."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Self, TypeVar

from p4vs._errors import P4vsError
from p4vs._flow.forms import IPV4, MAC
from p4vs._flow.words import one_of, quoted

T = TypeVar("T")

DEFAULT_BFD_SOURCE, DEFAULT_BFD_DESTINATION = 0xA9FE_0101, 0xA9FE_0100  # 169.254.1.1 and 169.254.1.0
_DEFAULT_BFD_MAC = 0x0023_2000_0001
_MOST_BFD_MILLISECONDS = 0xFFFF_FFFF // 1000
_LEAST_REBALANCE_SECONDS = 1.0
_WORD, _INT = 0xFFFF, 0x7FFF_FFFF


class Options:
    """A column of keys and values. A bad value is complained of, and the default stands."""

    def __init__(self, column: str, values: Mapping[str, str], complain: Callable[[str], None]) -> None:
        self._column, self._values, self._complain = column, values, complain

    def read(self, key: str, parse: Callable[[str], T], default: T) -> T:
        try:
            return parse(self._values[key]) if key in self._values else default
        except P4vsError as error:
            self._complain(f"{self._column}:{key}: {error}")
            return default

    def truth(self, key: str) -> bool:
        return self.read(key, lambda text: one_of("value", text, ("true", "false")) == "true", False)

    def number(self, key: str, least: int, most: int, default: int) -> int:
        def parse(text: str) -> int:
            if not (text.isascii() and text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
                raise P4vsError(f"{quoted(text)} is not a number from {least} to {most}")
            return int(text)

        return self.read(key, parse, default)

    def mac(self, key: str, default: int) -> int:
        return self.read(key, lambda text: MAC.parse_value(text, 48), 0) or default

    def address(self, key: str, default: int) -> int:
        return self.read(key, lambda text: IPV4.parse_value(text, 32), default)


class BondMode(StrEnum):
    ACTIVE_BACKUP = "active-backup"
    BALANCE_SLB = "balance-slb"
    BALANCE_TCP = "balance-tcp"


@dataclass(frozen=True)
class BondSettings:
    mode: BondMode = BondMode.ACTIVE_BACKUP
    updelay: float = 0
    downdelay: float = 0
    primary: str = ""
    basis: int = 0
    rebalance_interval: float = 10  # 0: never
    all_members_active: bool = False
    falls_back: bool = False  # to active-backup, while LACP finds no partner

    @classmethod
    def of(cls, mode: str | None, updelay_ms: int, downdelay_ms: int, other: Options) -> Self:
        interval = other.number("bond-rebalance-interval", 0, _INT, 10_000) / 1000
        return cls(
            BondMode(mode or BondMode.ACTIVE_BACKUP),
            max(updelay_ms, 0) / 1000,
            max(downdelay_ms, 0) / 1000,
            other.read("bond-primary", str, ""),
            other.number("bond-hash-basis", 0, 0xFFFF_FFFF, 0),
            interval and max(interval, _LEAST_REBALANCE_SECONDS),
            other.truth("all-members-active"),
            other.truth("lacp-fallback-ab"),
        )


@dataclass(frozen=True)
class LacpSettings:
    system: int
    system_priority: int = _WORD
    is_active: bool = True
    is_fast: bool = False
    falls_back: bool = False

    @classmethod
    def of(cls, mode: str, bridge_mac: int, is_bond: bool, other: Options) -> Self:
        return cls(
            other.mac("lacp-system-id", bridge_mac),
            other.number("lacp-system-priority", 1, _WORD, _WORD - is_bond),
            mode == "active",
            other.read("lacp-time", lambda text: one_of("value", text, ("fast", "slow")) == "fast", False),
            other.truth("lacp-fallback-ab"),
        )


@dataclass(frozen=True)
class LacpLinkSettings:
    port_id: int
    port_priority: int = _WORD
    key: int = 0  # 0: none was given

    @classmethod
    def of(cls, number: int, other: Options) -> Self:
        return cls(
            other.number("lacp-port-id", 1, _WORD, number),
            other.number("lacp-port-priority", 1, _WORD, _WORD),
            other.number("lacp-aggregation-key", 1, _WORD, 0),
        )


@dataclass(frozen=True)
class BfdSettings:
    """Intervals are in microseconds, as on the wire."""

    min_tx: int = 100_000
    min_rx: int = 1_000_000
    decay_min_rx: int = 0  # 0: the session does not slow down on an idle link
    multiplier: int = 3
    forwarding_if_rx: bool = False
    path_is_down: bool = False
    checks_key: bool = False
    oam: bool = False
    source_mac: int = 0  # 0: the interface's
    destination_mac: int = _DEFAULT_BFD_MAC
    expected_mac: int = 0  # 0: any
    source: int = DEFAULT_BFD_SOURCE
    destination: int = DEFAULT_BFD_DESTINATION

    @property
    def watches_traffic(self) -> bool:
        return self.forwarding_if_rx or bool(self.decay_min_rx)

    @classmethod
    def of(cls, bfd: Options) -> Self | None:
        if not bfd.truth("enable"):
            return None
        min_rx = bfd.number("min_rx", 1, _MOST_BFD_MILLISECONDS, 1000) * 1000
        decay_min_rx = bfd.number("decay_min_rx", 0, _MOST_BFD_MILLISECONDS, 0) * 1000
        return cls(
            bfd.number("min_tx", 1, _MOST_BFD_MILLISECONDS, 100) * 1000,
            min_rx,
            decay_min_rx if decay_min_rx >= min_rx else 0,
            bfd.number("mult", 1, 255, 3),
            forwarding_if_rx=bfd.truth("forwarding_if_rx"),
            path_is_down=bfd.truth("cpath_down"),
            checks_key=bfd.truth("check_tnl_key"),
            oam=bfd.truth("oam"),
            source_mac=bfd.mac("bfd_local_src_mac", 0),
            destination_mac=bfd.mac("bfd_local_dst_mac", _DEFAULT_BFD_MAC),
            expected_mac=bfd.mac("bfd_remote_dst_mac", 0),
            source=bfd.address("bfd_src_ip", DEFAULT_BFD_SOURCE),
            destination=bfd.address("bfd_dst_ip", DEFAULT_BFD_DESTINATION),
        )
