"""Which megaflows a change can touch.

A megaflow rests on its subjects, and on each of its lookups giving the same rule. That can end in
three ways: the rule goes or changes; a new rule of its priority or higher overlaps the megaflow as
that lookup saw it; or ties between equal priorities come to fall another way.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Generic, Self, TypeVar

from p4vs._classifier.flow_table import FlowTable
from p4vs._learning.change import Change
from p4vs._learning.lessons import Lesson, Subject
from p4vs._megaflows.rivals import Rivals
from p4vs._megaflows.watches import Watches
from p4vs._rules.rule import Rule
from p4vs._translation.translator import Step, Translation

_RULE = itemgetter(Step._fields.index("rule"))
_FEW_STEPS = 4


@dataclass(slots=True, eq=False)
class Record:
    flow: int  # the packet that it was made for
    mask: int
    steps: tuple[Step, ...] = field(init=False)
    subjects: tuple[Subject, ...] = field(init=False)
    lessons: tuple[Lesson, ...] = field(init=False)
    buckets: tuple[Subject, ...] = field(init=False)
    path: "Path[Self]" = field(init=False)


R = TypeVar("R", bound=Record)


@dataclass(slots=True, eq=False)
class Path(Generic[R]):
    """The lookups that some megaflows share."""

    steps: tuple[Step, ...]
    key: Hashable
    megaflows: set[R] = field(default_factory=set)


class Dependencies(Generic[R]):
    def __init__(self) -> None:
        self.by_subject: dict[Subject, set[R]] = {}
        self._paths: dict[Hashable, Path[R]] = {}
        self._by_winner: defaultdict[int, dict[Rule | None, set[Path[R]]]] = defaultdict(lambda: defaultdict(set))
        self._watches: Watches[R] = Watches()

    @staticmethod
    def is_live(megaflow: R) -> bool:
        return megaflow in megaflow.path.megaflows

    def _path_of(self, steps: tuple[Step, ...]) -> Path[R]:
        # Hashing every step's integers is slow, and the rules with the last step nearly always tell long paths apart.
        key = hash((*map(_RULE, steps), steps[-1])) if len(steps) > _FEW_STEPS else steps
        path = self._paths.get(key)
        if path and key is not steps and path.steps != steps:
            path = self._paths.get(key := steps)
        if path is None:
            path = self._paths[key] = Path(steps, key)
            by_winner = self._by_winner
            for step in steps:
                by_winner[step.table][step.rule].add(path)
        return path

    def depend(self, megaflow: R, translation: Translation) -> None:
        path = self._path_of(translation.steps)
        path.megaflows.add(megaflow)
        megaflow.path, megaflow.steps, megaflow.buckets = path, path.steps, translation.buckets
        megaflow.subjects, megaflow.lessons = translation.subjects, translation.lessons
        for subject in megaflow.subjects:
            self.by_subject.setdefault(subject, set()).add(megaflow)
        if self._watches:
            self._watches.add(megaflow)

    def release(self, megaflow: R) -> None:
        path = megaflow.path
        path.megaflows.remove(megaflow)
        if not path.megaflows:
            del self._paths[path.key]
            for table, rule in {step[:2] for step in path.steps}:
                _discard(self._by_winner[table], rule, path)
        for subject in megaflow.subjects:
            _discard(self.by_subject, subject, megaflow)
        if self._watches:
            self._watches.remove(megaflow)

    def touched_by(self, change: Change) -> set[R]:
        """Those that may be wrong after it."""
        if change.everything or not self._paths:
            return set(_on(self._paths.values()))
        touched = {each for subject in change.subjects for each in self.by_subject.get(subject, ())}
        rivals: defaultdict[int, list[Rule]] = defaultdict(list)
        for kind, rule, *_ in change.events:
            if not (paths_by_winner := self._by_winner[rule.table]):
                continue
            touched.update(_on(paths_by_winner.get(rule, ())))
            if kind == "added" or rule.table in change.conjunctive:
                rivals[rule.table].append(rule)
        for table, rules in rivals.items():
            touched.update(self._overlapped(table, rules, table in change.conjunctive))
        for number, flow_table in change.reordered.items():
            touched.update(self._tied(number, flow_table))
        return touched

    def _overlapped(self, table: int, rules: list[Rule], any_priority: bool) -> Iterator[R]:
        rivals = Rivals(table, rules, any_priority)
        if len(rules) == 1 and self._watches.is_worth_asking(rules[0]):
            for megaflow in self._watches.overlapping(rules[0], _on(self._paths.values())):
                if any(step.table == table and rivals.could_beat(step.rule) for step in megaflow.steps):
                    yield megaflow
            return
        for path in (
            path for rule, paths in self._by_winner[table].items() if rivals.could_beat(rule) for path in paths
        ):
            yield from rivals.overlapped(path.steps, path.megaflows)

    def _tied(self, number: int, table: FlowTable) -> Iterator[R]:
        """Those with a packet that another rule of the winner's priority matches too."""
        tied = table.tied_priorities()
        winners = {rule: paths for rule, paths in self._by_winner[number].items() if rule and rule.priority in tied}
        by_priority: defaultdict[int, list[Rule]] = defaultdict(list)
        for rule in table.ordinary.within(0, 0) if winners else ():
            by_priority[rule.priority].append(rule)
        rivals = {each: Rivals(number, by_priority[each]) for each in {rule.priority for rule in winners}}
        for rule, paths in winners.items():
            for path in paths:
                yield from rivals[rule.priority].tied_with(rule, path.steps, path.megaflows)


Key = TypeVar("Key")
Member = TypeVar("Member")


def _discard(index: dict[Key, set[Member]], key: Key, member: Member) -> None:
    index[key].remove(member)
    if not index[key]:
        del index[key]


def _on(paths: Iterable[Path[R]]) -> Iterator[R]:
    return (megaflow for path in paths for megaflow in path.megaflows)
