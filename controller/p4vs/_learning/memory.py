"""A switch's tables, as packets and time change them. It has no clock: callers say what time it is."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from p4vs._classifier.flow_table import FlowTable
from p4vs._classifier.refinements import Refinements
from p4vs._learning import lessons
from p4vs._learning.change import Change
from p4vs._learning.lessons import LearnedRule, Lesson, SeenStation
from p4vs._learning.mac_table import MacTable
from p4vs._learning.timeouts import Timeouts
from p4vs._rules.actions import FinTimeout, Learn, walk
from p4vs._rules.rule import Identity, Rule

MAX_LEARNED_RULES = 200_000


def _kept_alive_by(rules: Iterable[Rule]) -> set[tuple[int, int]]:
    """The tables and cookies of learned rules that go when the last rule that learns them does."""
    actions = (action for rule in rules for action in walk(rule.actions))
    return {(action.table, action.cookie) for action in actions if isinstance(action, Learn) and action.delete_learned}


class Memory:
    def __init__(self, rules: Sequence[Rule], refinements: Refinements) -> None:
        self.tables: dict[int, FlowTable] = {}
        self.macs = MacTable()
        self.learned: dict[Identity, Rule] = {}
        self.cookies = Counter((rule.table, rule.cookie) for rule in rules)
        self.timeouts: dict[Identity, Timeouts] = {}
        self._loaded, self._refinements = rules, refinements
        self._started: float | None = None
        for rule in rules:
            self._table(rule.table).insert(rule)

    def _table(self, number: int) -> FlowTable:
        return self.tables.get(number) or self.tables.setdefault(number, FlowTable(self._refinements))

    def find(self, like: Rule) -> Rule | None:
        return self.tables[like.table].find(like) if like.table in self.tables else None

    def rules(self) -> Iterator[Rule]:
        """Those in force."""
        yield from (rule for rule in self._loaded if self.find(rule) is rule)
        yield from self.learned.values()

    def start(self, now: float) -> None:
        """The timeouts of the loaded rules run from the first call."""
        if self._started is None:
            self._started = now
            timed = (rule for rule in self._loaded if rule.idle_timeout or rule.hard_timeout)
            self.timeouts = {rule.identity: Timeouts.starting(rule, now) for rule in timed}

    def knows(self, lesson: Lesson) -> bool:
        """Whether learning it again would change nothing but a timer."""
        if isinstance(lesson, SeenStation):
            return self.macs.ports.get(lesson.subject) == lesson.port
        held = self.find(lesson.rule)
        if isinstance(lesson, LearnedRule):
            return held is not None and (held.actions, held.cookie) == (lesson.rule.actions, lesson.rule.cookie)
        timeouts = self.timeouts.get(lesson.rule.identity)
        return held is None or (timeouts is not None and timeouts.are_within(lesson.idle, lesson.hard))

    def learn(self, taught: Iterable[Lesson], now: float, change: Change) -> None:
        """Applies lessons, or restarts the timers of those that are known, and notes what changed."""
        for lesson in taught:
            if isinstance(lesson, SeenStation):
                change.subjects.update(self.macs.see(lesson, now))
            elif not isinstance(lesson, LearnedRule):
                if held := self.find(lesson.rule):
                    timeouts = self.timeouts.setdefault(held.identity, Timeouts.starting(held, self._started or 0))
                    timeouts.used = now
                    timeouts.shorten(lesson.idle, lesson.hard)
            elif not self.knows(lesson):
                self._add(lesson.rule, now, change)
            elif timers := self.timeouts.get(lesson.rule.identity):
                timers.modified = now

    def use(self, rules: Iterable[Rule | None], now: float) -> None:
        for rule in rules:
            if rule and (timeouts := self.timeouts.get(rule.identity)):
                timeouts.used = now

    def expire(self, now: float) -> Change:
        change = Change(subjects=set(self.macs.expire(now)))
        self._remove([each.rule for each in self.timeouts.values() if each.have_run_out(now)], change)
        return change

    def inherit(self, old: "Memory", now: float) -> None:
        """Takes over what was learned under the rules that these replace. A loaded rule outranks a learned one."""
        self.start(now)
        self.macs = old.macs
        orphans = _kept_alive_by(old.rules()) - _kept_alive_by(self._loaded) if old.learned else set()
        for identity, rule in old.learned.items():
            if not self.find(rule) and (rule.table, rule.cookie) not in orphans:
                self._add(rule, now, Change())
                if identity in old.timeouts:
                    self.timeouts[identity] = old.timeouts[identity]

    @contextmanager
    def _changing(self, rule: Rule, change: Change) -> Iterator[FlowTable]:
        table = self._table(rule.table)
        before = table.tie_order()
        if table.is_conjunctive:
            change.conjunctive.add(rule.table)
        yield table
        change.note_order(rule.table, before, table.tie_order())
        change.subjects.update((lessons.learned_rule(rule), lessons.rules_with_cookie(rule.table, rule.cookie)))

    def _add(self, rule: Rule, now: float, change: Change) -> None:
        if replaced := self.find(rule):
            self.cookies[replaced.table, replaced.cookie] -= 1
            change.subjects.add(lessons.rules_with_cookie(replaced.table, replaced.cookie))
            # As any modified rule does, it keeps the timeouts that it had.
            if timeouts := self.timeouts.get(rule.identity):
                timeouts.rule, timeouts.modified = rule, now
        elif rule.idle_timeout or rule.hard_timeout or FinTimeout in map(type, rule.actions):
            self.timeouts[rule.identity] = Timeouts.starting(rule, now)
        with self._changing(rule, change) as table:
            table.insert(rule)
        self.learned[rule.identity] = rule
        self.cookies[rule.table, rule.cookie] += 1
        change.learned.append(rule)

    def _remove(self, rules: Sequence[Rule], change: Change) -> None:
        for rule in rules:
            with self._changing(rule, change) as table:
                table.remove(rule)
            self.learned.pop(rule.identity, None)
            self.timeouts.pop(rule.identity, None)
            self.cookies[rule.table, rule.cookie] -= 1
            change.gone.append(rule)
            change.subjects.add(lessons.ROOM_FOR_RULES)
        if orphans := _kept_alive_by(rules):
            orphans -= _kept_alive_by(self.rules())
            self._remove([rule for rule in self.rules() if (rule.table, rule.cookie) in orphans], change)
