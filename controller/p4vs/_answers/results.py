"""The values that the public API returns. They hold only plain data, and may gain attributes but never lose one."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Problem:
    """An error or a warning about one place in a file. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.message}"


@dataclass(frozen=True, kw_only=True)
class Rule:
    """One OpenFlow rule. `match`, `actions` and the whole `text` are in `ovs-ofctl` syntax."""

    table: int
    priority: int
    match: str
    actions: str
    text: str = field(repr=False)
    file: str
    line: int

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True)
class Megaflow:
    """A cache entry. `match` and `actions` are in the datapath syntax of `ovs-appctl dpctl/dump-flows`."""

    match: str
    actions: str
    packets: int
    fields: Mapping[str, tuple[int, int]] = field(repr=False, hash=False)  # a value and a mask, by name
    rules: tuple[Rule, ...] = field(repr=False)  # that its packets match, in order
    error: str | None  # why its packets are dropped, if translation had to give up

    def __str__(self) -> str:
        return f"{self.match}, packets:{self.packets}, actions:{self.actions}"


@dataclass(frozen=True, kw_only=True)
class Reason:
    """Why a megaflow matches a run of bits."""

    field: str
    bits: range  # bit 0 is the field's lowest
    value: str  # as a match would write it
    cause: str  # "matched", "ruled out", "action", "prerequisite" or "always"
    rule: Rule | None
    action: str | None


@dataclass(frozen=True, kw_only=True)
class Pass:
    """One trip through the cache. A packet makes another each time that it recirculates."""

    flow: str
    megaflow: Megaflow
    reasons: tuple[Reason, ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Trace:
    """A packet's way through the tables. `text` is what `p4vs trace` prints."""

    passes: tuple[Pass, ...]
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text
