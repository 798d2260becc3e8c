"""What changed in a switch, in the terms that megaflows depend on."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from p4vs._classifier.flow_table import FlowTable
from p4vs._learning.lessons import Subject
from p4vs._learning.life import Life
from p4vs._rules.rule import Rule


class RuleEvent(NamedTuple):
    kind: Literal["added", "modified", "removed"]
    rule: Rule
    life: Life
    reason: str = ""  # of a removal. "replaced" is followed by the addition that replaced it.
    before: tuple[Rule, Life] | None = None  # copies from before a modification


@dataclass(slots=True)
class Change:
    events: list[RuleEvent] = field(default_factory=list)
    conjunctive: set[int] = field(default_factory=set)  # tables where a rule can matter whatever its priority
    reordered: dict[int, FlowTable] = field(default_factory=dict)  # tables where ties may fall another way
    subjects: set[Subject] = field(default_factory=set)
    everything: bool = False

    def __bool__(self) -> bool:
        return bool(self.events or self.reordered or self.subjects or self.everything)

    @property
    def keeps_lookups(self) -> bool:
        """Whether each lookup still finds the rule that it found."""
        moves_rules = any(kind != "modified" or rule.table in self.conjunctive for kind, rule, *_ in self.events)
        return not (moves_rules or self.reordered or self.everything)

    def absorb(self, other: "Change") -> None:
        """One of another bridge, perhaps, whose tables have the same numbers."""
        clashes = any(self.reordered.get(number, table) is not table for number, table in other.reordered.items())
        self.everything |= other.everything or clashes
        self.events += other.events
        self.conjunctive |= other.conjunctive
        self.reordered |= other.reordered
        self.subjects |= other.subjects

    def note_order(self, number: int, before: list[int], table: FlowTable) -> None:
        """Takes a table's `tie_order` from before."""
        after = table.tie_order()
        common = set(before) & set(after)
        if [mask for mask in before if mask in common] != [mask for mask in after if mask in common]:
            self.reordered[number] = table
