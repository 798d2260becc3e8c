"""Which megaflows a change of rules can touch.

A megaflow rests on each of its lookups giving the same rule. That can end in three ways: the rule
goes or changes; a new rule of its priority or higher overlaps the megaflow as that lookup saw it;
or ties between equal priorities come to fall another way. Where there are conjunctions, any
overlapping rule that comes or goes can matter.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Protocol, TypeVar

from p4vs._classifier.flow_table import CONJ_ID
from p4vs._learning.change import Change
from p4vs._rules.rule import Rule
from p4vs._translation.original_direction import exchanged
from p4vs._translation.translator import Step

# Past this many new rules in one lookup, translating again is cheaper than testing them all.
_MOST_RIVALS_TO_TEST = 64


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
    def __init__(self, change: Change) -> None:
        self._change = change
        self._gone = {rule.identity for rule in change.gone}
        self._candidates: defaultdict[int, list[Rule]] = defaultdict(list)
        for rule in (*change.added, *(each for each in change.gone if each.table in change.conjunctive)):
            self._candidates[rule.table].append(rule)
        self._by_step: dict[Step, list[tuple[int, int]]] = {}

    def _rivals(self, step: Step) -> list[tuple[int, int]]:
        """For each rule that could change this lookup, the value and mask that it asks of the packet's own bits."""
        if step not in self._by_step:
            lowest = step.rule.priority if step.rule and step.table not in self._change.conjunctive else 0
            rules = (rule for rule in self._candidates[step.table] if rule.priority >= lowest)
            matches = ((as_seen(rule.value, step.exchanged), as_seen(rule.mask, step.exchanged)) for rule in rules)
            self._by_step[step] = [
                (value, mask & step.own) for value, mask in matches if not (value ^ step.constants) & mask & ~step.own
            ]
        return self._by_step[step]

    def _touches_all_of(self, step: Step) -> bool:
        if step.rule and (step.rule.identity in self._gone or step.table in self._change.reordered):
            return True
        return len(self._candidates[step.table]) > _MOST_RIVALS_TO_TEST

    def touched_among(self, steps: tuple[Step, ...], megaflows: Iterable[D]) -> Iterable[D]:
        """Of megaflows that all took these steps."""
        if any(map(self._touches_all_of, steps)):
            return megaflows
        rivals = [rival for step in steps if self._candidates[step.table] for rival in self._rivals(step)]
        if not rivals:
            return ()
        return [each for each in megaflows if any(not (value ^ each.flow) & mask & each.mask for value, mask in rivals)]
