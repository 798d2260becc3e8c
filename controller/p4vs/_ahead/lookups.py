"""The rules that could win a lookup of which only some bits are known."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, product
from math import prod

from p4vs._ahead.cubes import HOLE, Branch, Cube
from p4vs._classifier.classifier import Classifier
from p4vs._classifier.flow_table import CONJ_ID, FlowTable
from p4vs._classifier.subtable import Subtable
from p4vs._rules.actions import Conjunction
from p4vs._rules.rule import Rule

_MOST_COMBINATIONS = 4096  # of the clauses at one priority
_MOST_TO_COMPARE = 256  # pairwise, for conjunctions that tie

Filter = Callable[[Rule], bool]


class Lookups:
    """It indexes the tables as it goes, so it must not outlive a change to them."""

    def __init__(self) -> None:
        self._indexes: dict[tuple[Subtable, int], dict[int, list[Rule]]] = {}

    def branches(
        self, table: FlowTable, flow: int, unknown: int, is_possible: Filter | None = None
    ) -> Iterator[Branch]:
        """In order, down to one that takes all the rest. The flow's `unknown` bits must be zero."""
        rules = self._ordinary(table.ordinary, flow, unknown, is_possible)
        clauses: defaultdict[int, list[Rule]] = defaultdict(list)
        for subtable in table.clauses.order_for(flow) if table.is_conjunctive else ():
            for head in self._possible(subtable, flow, unknown):
                for clause in subtable.matching(head.value):
                    clauses[clause.priority].append(clause)
        priorities = sorted(clauses)
        for rule in rules:
            while priorities and (rule is None or priorities[-1] > rule.priority):
                yield from self._conjunctions(table, clauses[priorities.pop()], flow, unknown)
            yield Branch(rule.value & unknown, rule.mask & unknown, (rule,)) if rule else Branch(0, 0, (None,))

    def _possible(self, subtable: Subtable, flow: int, unknown: int) -> Iterable[Rule]:
        if not subtable.mask & unknown:
            rule = subtable.best.get(flow & subtable.mask)
            return (rule,) if rule else ()
        known = subtable.mask & ~unknown
        index = self._indexes.get((subtable, known))
        if index is None:
            index = self._indexes[subtable, known] = {}
            for value, rule in subtable.best.items():
                index.setdefault(value & known, []).append(rule)
        return index.get(flow & known, ())

    def _ordinary(
        self, classifier: Classifier, flow: int, unknown: int, is_possible: Filter | None
    ) -> list[Rule | None]:
        """By priority, and ties as the classifier breaks them. The last is sure to match, or None."""
        rules: list[Rule] = []
        sure: Rule | None = None
        for subtable in classifier.order_for(flow):
            if sure and subtable.max_priority <= sure.priority:
                break
            for rule in self._possible(subtable, flow, unknown):
                if (sure is None or rule.priority > sure.priority) and (is_possible is None or is_possible(rule)):
                    rules.append(rule)
                    sure = sure if rule.mask & unknown else rule
        rules.sort(key=lambda rule: -rule.priority)
        return [*rules[: rules.index(sure) + 1]] if sure else [*rules, None]

    def _conjunctions(self, table: FlowTable, clauses: list[Rule], flow: int, unknown: int) -> list[Branch]:
        """For clauses of one priority."""
        by_id: defaultdict[tuple[int, int], defaultdict[int, list[Rule]]] = defaultdict(lambda: defaultdict(list))
        for rule in clauses:
            for action in rule.actions:
                if isinstance(action, Conjunction):
                    by_id[action.conj_id, action.clauses][action.clause].append(rule)
        complete = [(conj_id, list(each.values())) for (conj_id, count), each in by_id.items() if len(each) >= count]
        is_regular = len({conj_id for conj_id, _ in by_id}) == len(by_id)
        if not is_regular or sum(prod(map(len, each)) for _, each in complete) > _MOST_COMBINATIONS:
            return [HOLE]
        groups = [list(self._met(table, conj_id, each, flow, unknown)) for conj_id, each in complete]
        return [*_ties(groups), *(branch for group in groups for branch in group)]

    def _met(
        self, table: FlowTable, conj_id: int, clauses: list[list[Rule]], flow: int, unknown: int
    ) -> Iterator[Branch]:
        for combination in product(*clauses):
            cube = Cube(0, 0)
            for rule in combination:
                if not cube.meets(rule.value, rule.mask):
                    break
                cube = Cube(cube.value | rule.value & unknown, cube.mask | rule.mask & unknown)
            else:
                left, marked = unknown ^ cube.mask, flow | cube.value | conj_id << CONJ_ID.offset
                for winner in filter(None, self._ordinary(table.ordinary, marked, left, None)):
                    yield Branch(cube.value | winner.value & left, cube.mask | winner.mask & left, (winner,))


def _ties(groups: list[list[Branch]]) -> Iterator[Branch]:
    """Holes where two conjunctions are met at once, since it is for the classifier to say which wins."""
    if sum(map(bool, groups)) > 1 and sum(map(len, groups)) > _MOST_TO_COMPARE:
        yield HOLE
        return
    for first, second in combinations(groups, 2):
        for one, other in product(first, second):
            if one.rules != other.rules and not (one.value ^ other.value) & one.mask & other.mask:
                yield Branch(one.value | other.value, one.mask | other.mask, is_hole=True)
