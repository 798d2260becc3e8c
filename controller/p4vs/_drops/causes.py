"""The rules and tables that drop the most, as the megaflows' counters show them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from p4vs._flow.slots import IN_PORT
from p4vs._rules.rule import Rule
from p4vs._translation.drops import NO_STEP, Dropped, Why
from p4vs._translation.traversal import Step

MOST_CAUSES = 16384
MOST_DEPARTED = 64


class Cause(NamedTuple):
    port: int
    why: Why
    table: int
    rule: Rule | None  # None: the table had none for the packet


class Causes:
    def __init__(self) -> None:
        self.packets = Counter[Cause]()

    def forget_departed(self, is_in_force: Callable[[Rule], bool]) -> None:
        """But for the heaviest. A cause keeps its rule in memory."""
        departed = [cause for cause in self.packets if cause.rule and not is_in_force(cause.rule)]
        for cause in sorted(departed, key=self.packets.__getitem__)[:-MOST_DEPARTED]:
            del self.packets[cause]

    def credit(self, flow: int, drop: Dropped, steps: Sequence[Step], packets: int) -> None:
        if not NO_STEP < drop.step < len(steps):
            return
        if len(self.packets) >= MOST_CAUSES:  # the lighter half is forgotten
            self.packets = Counter(dict(self.packets.most_common(MOST_CAUSES // 2)))
        self.packets[Cause(IN_PORT.get(flow), drop.why, *steps[drop.step][:2])] += packets
