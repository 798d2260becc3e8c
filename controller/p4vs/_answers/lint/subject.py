"""A pipeline, with what several checks need to know about it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from p4vs._answers.jumps import Holder, Node, actions_of, holders, links, table
from p4vs._answers.lint.cubes import Cube, Obstacles
from p4vs._answers.lint.effects import Effects
from p4vs._answers.lint.examples import find_example
from p4vs._answers.lint.reach import Reach
from p4vs._answers.lint.shadows import find_shadows
from p4vs._answers.lint.tables import Table
from p4vs._rules.actions import Action, Learn, walk
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.rule import Rule

_ARRIVALS_TRIED = 12


class Subject:
    def __init__(self, pipeline: Pipeline, entries: Iterable[int] = ()) -> None:
        self.pipeline, self._entries = pipeline, tuple(entries)
        self.links = links(pipeline)
        self.learned: dict[int, set[int]] = {}  # the priorities that are learned into each table
        for _, action in self.actions():
            if isinstance(action, Learn):
                self.learned.setdefault(action.table, set()).add(action.priority)
        by_table = defaultdict(list)
        for rule in pipeline.rules:
            by_table[rule.table].append(rule)
        self.tables = {n: Table(by_table[n], self.learned.get(n, ())) for n in sorted(by_table)}
        self._arrivals: dict[int, list[Cube]] = {}

    def actions(self) -> Iterator[tuple[Holder, Action]]:
        return ((holder, action) for holder in holders(self.pipeline) for action in walk(actions_of(holder)))

    @cached_property
    def successors(self) -> dict[Node, set[Node]]:
        """Where a packet can go next from each table and group."""
        found: dict[Node, set[Node]] = defaultdict(set)
        for source, (kind, target) in self.links:
            if kind != "learn":
                found[source].update([target] if target else map(table, self.tables))
        return dict(found)

    @property
    def missing_groups(self) -> set[Node]:
        targets = (jump.target for _, jump in self.links if jump.kind == "group")
        return {target for target in targets if target and target.number not in self.pipeline.groups}

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.pipeline, self.successors)

    @cached_property
    def shadows(self) -> dict[Rule, list[Rule]]:
        """Each rule that can never win, with the rules that hide it."""
        return {rule: hiders for rules in self.tables.values() for rule, hiders in find_shadows(rules)}

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.pipeline, self.tables, self.effects, self.shadows, self._entries)

    def arrivals(self, number: int) -> list[Cube]:
        if number not in self._arrivals:
            self._arrivals[number] = self.reach.arrivals(number)
        return self._arrivals[number]

    def example_at(self, number: int, cube: Cube, obstacles: Obstacles) -> int | None:
        """A flow of the cube that no obstacle holds, and that may come to this table."""
        for arrival in islice(filter(cube.meets, self.arrivals(number)), _ARRIVALS_TRIED):
            if (example := find_example(cube.within(arrival), obstacles, self.pipeline.ports)) is not None:
                return example
        return None
