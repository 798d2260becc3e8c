"""One table's rules, arranged to answer which of them match a set of flows."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby, islice

from p4vs._answers.bits import members
from p4vs._answers.jumps import jumps
from p4vs._answers.lint.cubes import Cube, CubeIndex, Obstacles
from p4vs._flow.slots import SLOTS
from p4vs._rules.actions import Conjunction, FinTimeout, walk
from p4vs._rules.rule import Rule

CONJ_ID = SLOTS["conj_id"]
_OBSTACLES_OFFERED = 16


def cube_of(rule: Rule) -> Cube:
    return Cube(rule.value, rule.mask)


def is_clause(rule: Rule) -> bool:
    """A clause of a conjunction never wins a lookup itself."""
    return any(isinstance(action, Conjunction) for action in rule.actions)


def is_default(rule: Rule) -> bool:
    """A table's last resort is worth having even if nothing needs it now. OVN has one for each value of metadata."""
    return rule.priority == 0 and not rule.mask & ~SLOTS["metadata"].mask


def _bits(flags: Iterable[object]) -> int:
    return int("".join("1" if flag else "0" for flag in flags)[::-1] or "0", 2)


class Table:
    """A set of its rules is an integer, with bit N for `rules[N]`."""

    def __init__(self, rules: Iterable[Rule], learned_priorities: Collection[int] = ()) -> None:
        """A learned rule may replace one of its own priority, and then expire."""
        self.rules = sorted(rules, key=lambda rule: -rule.priority)
        self.places = {rule: place for place, rule in enumerate(self.rules)}
        self.index = CubeIndex([cube_of(rule) for rule in self.rules])
        self.clauses = _bits(map(is_clause, self.rules))
        self.jumping = _bits(any(jumps(rule.actions, rule.table)) for rule in self.rules)
        passing = _bits(_may_expire(rule) or rule.priority in learned_priorities for rule in self.rules)
        self.lasting = (1 << len(self.rules)) - 1 & ~self.clauses & ~passing  # these always hide what lies below
        self._spans: dict[int, tuple[int, int]] = {}
        start = 0
        for priority, equals in groupby(rule.priority for rule in self.rules):
            self._spans[priority] = start, (start := start + len(list(equals)))

    def above(self, priority: int) -> int:
        return (1 << self._spans[priority][0]) - 1

    def at_least(self, priority: int) -> int:
        return (1 << self._spans[priority][1]) - 1

    def each(self, chosen: int) -> Iterator[Rule]:
        return (self.rules[place] for place in members(chosen))

    def candidates(self, cube: Cube) -> int:
        """The rules that meet the cube, but for those below one that takes all of it."""
        meeting = self.index.meeting(cube)
        for taker in self.each(meeting & self.lasting & self.index.reading_only(cube.mask)):
            return meeting & self.at_least(taker.priority)
        return meeting

    def obstacles(self, chosen: int) -> Obstacles:
        def holding(flow: int) -> Iterable[Cube]:
            return map(cube_of, islice(self.each(self.index.meeting(Cube(flow, -1)) & chosen), _OBSTACLES_OFFERED))

        return holding


def _may_expire(rule: Rule) -> bool:
    return bool(rule.idle_timeout or rule.hard_timeout) or any(isinstance(a, FinTimeout) for a in walk(rule.actions))
