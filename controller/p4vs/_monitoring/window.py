"""Two snapshots of a running switch, and what happened between them."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from p4vs._control_socket import run_command
from p4vs._errors import P4vsError
from p4vs._monitoring.snapshot import COMMAND, FORMAT, WITH_FLOWS, Port, Snapshot

_PATIENCE_SECONDS = 10
_RETRY_SECONDS = 0.1


def ask(path: Path, with_flows: bool = False) -> Snapshot:
    answer = run_command(path, COMMAND, [WITH_FLOWS] * with_flows, _PATIENCE_SECONDS)
    try:
        snapshot: Snapshot = json.loads(answer)
        if snapshot["format"] == FORMAT:
            return snapshot
    except (ValueError, TypeError, KeyError):
        pass
    raise P4vsError(f"the switch at {path} is of another version; use its own p4vs")


def _grown(before: Mapping[str, float], after: Mapping[str, float]) -> Counter[str]:
    """A count that fell began again, with a new datapath."""
    old = Counter(before)
    return Counter({name: count - old[name] * (count >= old[name]) for name, count in after.items()})


@dataclass(frozen=True)
class PortChange:
    now: Port
    counts: Counter[str]
    drops: Counter[str]
    new_masks: int


@dataclass(frozen=True)
class Window:
    before: Snapshot
    now: Snapshot

    @property
    def seconds(self) -> float:
        return self.now["time"] - self.before["time"]

    @cached_property
    def counts(self) -> Counter[str]:
        return _grown(self.before["counts"], self.now["counts"])

    @cached_property
    def ports(self) -> list[PortChange]:
        earlier, changes = {port["number"]: port for port in self.before["ports"]}, []
        for port in self.now["ports"]:
            old = earlier.get(port["number"], port | {"drops": {}})
            new_masks = port["held"].get("masks", 0) - old["held"].get("masks", 0)
            counts, drops = _grown(old["counts"], port["counts"]), +_grown(old["drops"], port["drops"])
            changes.append(PortChange(port, counts, drops, new_masks))
        return changes

    def rate(self, name: str) -> float:
        return self.counts[name] / self.seconds

    @property
    def lookups(self) -> float:
        return self.counts["hits"] + self.counts["misses"]

    @property
    def slow_path_load(self) -> float:
        return min(self.rate("busy_seconds"), 1)

    @property
    def cores(self) -> list[tuple[dict[str, float], dict[str, float]]]:
        """Each forwarding thread as it is now, and how much its counts grew in a second."""
        return [
            (now, {name: count / self.seconds for name, count in _grown(before, now).items()})
            for before, now in zip(self.before.get("cores", []), self.now.get("cores", []), strict=False)
        ]

    def share_of_time(self, process: str, seconds: str) -> float:
        before, now = (each["processes"].get(process, {}) for each in (self.before, self.now))
        return _grown(before, now)[seconds] / self.seconds


def windows(path: Path, seconds: float, with_flows: bool = False) -> Iterator[Window]:
    """One after another, each of at least these seconds."""
    before = ask(path, with_flows)
    while True:
        time.sleep(seconds)
        while (now := ask(path, with_flows))["time"] == before["time"]:  # a large switch answers anew less often
            time.sleep(_RETRY_SECONDS)
        if now["started"] == before["started"]:
            yield Window(before, now)
        before = now
