"""Which megaflows a change of rules can touch.

A megaflow rests on each of its lookups giving the same rule. That can end in three ways: the rule
goes or changes; a new rule of its priority or higher overlaps the megaflow as that lookup saw it;
or ties between equal priorities come to fall another way. A new set of ports can touch any.
"""

from collections import defaultdict
from collections.abc import Iterator

from p4vs._cache.megaflows import Megaflow, Megaflows, Path
from p4vs._rules.rule import Rule
from p4vs._translation.translator import Step, Translator

# Past this many new rules in one lookup, translating again is cheaper than testing them all.
_MOST_RIVALS_TO_TEST = 64


def _ties_changed(old: Translator, new: Translator, table: int) -> bool:
    before, after = old.tables[table].tie_order(), new.tables[table].tie_order()
    common = set(before) & set(after)
    return [mask for mask in before if mask in common] != [mask for mask in after if mask in common]


class RuleChange:
    def __init__(self, old: Translator, new: Translator) -> None:
        before, after = ({rule.identity: rule for rule in each.pipeline.rules} for each in (old, new))
        self._ports_changed = old.pipeline.ports != new.pipeline.ports
        self._gone = {key for key, rule in before.items() if key not in after or after[key].actions != rule.actions}
        self._reordered = {table for table in old.tables.keys() & new.tables.keys() if _ties_changed(old, new, table)}
        self._added: defaultdict[int, list[Rule]] = defaultdict(list)
        for key, rule in after.items():
            if key not in before:
                self._added[rule.table].append(rule)
        self._rivals_by_lookup: dict[tuple[int, int, int, int], list[tuple[int, int]]] = {}

    def _rivals(self, step: Step) -> list[tuple[int, int]]:
        """For each new rule that could win this lookup, the value and mask that it asks of the packet's own bits."""
        priority = step.rule.priority if step.rule else 0
        lookup = (step.table, priority, step.fixed_mask, step.fixed_value)
        if lookup not in self._rivals_by_lookup:
            added = self._added[step.table]
            self._rivals_by_lookup[lookup] = [
                (rule.value, rule.mask & ~step.fixed_mask)
                for rule in added
                if rule.priority >= priority and not (rule.value ^ step.fixed_value) & rule.mask & step.fixed_mask
            ]
        return self._rivals_by_lookup[lookup]

    def _touches_all_of(self, step: Step) -> bool:
        if step.rule and (step.rule.identity in self._gone or step.table in self._reordered):
            return True
        return len(self._added[step.table]) > _MOST_RIVALS_TO_TEST

    def _touched_on(self, path: Path) -> Iterator[Megaflow]:
        if self._ports_changed or any(map(self._touches_all_of, path.steps)):
            yield from path.megaflows
        elif rivals := [rival for step in path.steps for rival in self._rivals(step)]:
            for megaflow in path.megaflows:
                if any(not (value ^ megaflow.flow) & mask & megaflow.mask for value, mask in rivals):
                    yield megaflow

    def touched(self, megaflows: Megaflows) -> list[Megaflow]:
        return [megaflow for path in megaflows.paths.values() for megaflow in self._touched_on(path)]
