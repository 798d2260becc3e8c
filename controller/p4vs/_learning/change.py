"""What changed in a switch, in the terms that megaflows depend on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from p4vs._learning.lessons import Subject
from p4vs._rules.rule import Rule


@dataclass
class Change:
    gone: list[Rule] = field(default_factory=list)  # removed or replaced
    added: list[Rule] = field(default_factory=list)
    learned: list[Rule] = field(default_factory=list)  # added or replaced by `learn`
    conjunctive: set[int] = field(default_factory=set)  # tables where a rule can matter whatever its priority
    reordered: set[int] = field(default_factory=set)  # tables where ties fall another way
    subjects: set[Subject] = field(default_factory=set)
    everything: bool = False

    def note_order(self, table: int, before: Sequence[int], after: Sequence[int]) -> None:
        """Takes a table's `tie_order` from before and after."""
        if before != after:
            common = set(before) & set(after)
            if [mask for mask in before if mask in common] != [mask for mask in after if mask in common]:
                self.reordered.add(table)
