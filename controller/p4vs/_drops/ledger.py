"""The controller's part of the books. A packet that it is sent, and sends back once, needs no entry."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Ledger:
    made: Counter[str] = field(default_factory=Counter)  # by the name of the term
    taken: Counter[str] = field(default_factory=Counter)
    drops: Counter[tuple[int, str]] = field(default_factory=Counter)  # by the ingress port in the P4 program, and name
    held: int = 0

    def drop(self, datapath_port: int, name: str) -> None:
        self.drops[datapath_port, str(name)] += 1

    def total(self, name: str) -> int:
        return sum(count for (_, each), count in self.drops.copy().items() if each == name)
