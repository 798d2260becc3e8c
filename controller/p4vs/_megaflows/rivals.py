"""Which megaflows some rules could take from the rules that they found."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

from p4vs._classifier.flow_table import CONJ_ID
from p4vs._rules.rule import Rule
from p4vs._translation.original_direction import exchanged
from p4vs._translation.translator import Step


class Dependent(Protocol):
    flow: int
    mask: int
    steps: tuple[Step, ...]


D = TypeVar("D", bound=Dependent)


def as_seen(bits: int, exchange: int) -> int:
    """A rule's value or mask, where a step has the bits that it is compared with."""
    bits ^= bits & CONJ_ID.mask  # it may take any value within one lookup
    return exchanged(bits, exchange) if exchange else bits


class Rivals:
    """Some rules of one table. Where there are conjunctions, a rule of any priority can change a lookup."""

    def __init__(self, table: int, rules: Sequence[Rule], any_priority: bool) -> None:
        self._table, self._rules, self._any_priority = table, rules, any_priority
        self._highest = max(rule.priority for rule in rules)
        self._by_lookup: dict[tuple[int, ...], list[tuple[int, int]]] = {}

    def could_beat(self, winner: Rule | None) -> bool:
        return self._any_priority or winner is None or winner.priority <= self._highest

    def _at(self, step: Step) -> list[tuple[int, int]]:
        """For each rule that could change this lookup, the value and mask that it asks of the packet's own bits."""
        _, winner, own, constants, exchange, undecided = step
        lookup = winner.priority if winner and not self._any_priority else 0, own, constants, exchange, undecided
        if lookup not in self._by_lookup:
            rules = (rule for rule in self._rules if rule.priority >= lookup[0])
            matches = ((as_seen(rule.value, exchange), as_seen(rule.mask, exchange)) for rule in rules)
            self._by_lookup[lookup] = [
                (value, mask & own) for value, mask in matches if not (value ^ constants) & mask & ~(own | undecided)
            ]
        return self._by_lookup[lookup]

    def overlapped(self, steps: tuple[Step, ...], megaflows: Iterable[D]) -> list[D]:
        """Of megaflows that all took these steps."""
        rivals = [rival for step in steps if step.table == self._table for rival in self._at(step)]
        return [each for each in megaflows for value, mask in rivals if not (value ^ each.flow) & mask & each.mask]
