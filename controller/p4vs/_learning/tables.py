"""The rules in force. Each change is noted in a `Change`, by which it can also be undone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import fields

from p4vs._classifier.flow_table import FlowTable
from p4vs._classifier.refinements import Refinements
from p4vs._learning import lessons
from p4vs._learning.change import Change, RuleEvent
from p4vs._learning.life import Life
from p4vs._learning.table_limits import TableLimit, one_to_evict
from p4vs._rules.actions import Learn, walk
from p4vs._rules.rule import Rule

_RULE_FIELDS = tuple(each.name for each in fields(Rule))
_TIMERS = ("idle", "hard", "created", "used", "modified", "is_learned")


def kept_alive_by(rules: Iterable[Rule]) -> set[tuple[int, int]]:
    """The tables and cookies of learned rules that go when the last rule that learns them does."""
    actions = (action for rule in rules for action in walk(rule.actions))
    return {(action.table, action.cookie) for action in actions if isinstance(action, Learn) and action.delete_learned}


def assign(target: object, source: object, names: Iterable[str] = _RULE_FIELDS) -> None:
    for name in names:
        setattr(target, name, getattr(source, name))


class Tables:
    def __init__(self, rules: Sequence[Rule], refinements: Refinements, bridge: int = 0) -> None:
        self.bridge = bridge
        self.tables: dict[int, FlowTable] = {}
        self.lives = {rule: Life(0, 0, rule.idle_timeout, rule.hard_timeout) for rule in rules}
        self.timed = {rule: life for rule, life in self.lives.items() if life.idle or life.hard}
        self.departed: dict[Rule, Life] = {}  # removed, while megaflows may still have packets to credit them with
        self.cookies = Counter((rule.table, rule.cookie) for rule in rules)
        self.sizes = Counter(rule.table for rule in rules)
        self.limits: dict[int, TableLimit] = {}
        self.learned_count = 0
        self._refinements = refinements
        for rule in rules:
            self.table(rule.table).insert(rule)

    @property
    def rule_count(self) -> int:
        return len(self.lives)

    @property
    def has_idle_timeouts(self) -> bool:
        return any(life.idle for life in self.timed.values())

    def has(self, rule: Rule) -> bool:
        return rule in self.lives

    def table(self, number: int) -> FlowTable:
        return self.tables.get(number) or self.tables.setdefault(number, FlowTable(self._refinements))

    def find(self, like: Rule) -> Rule | None:
        return self.tables[like.table].find(like) if like.table in self.tables else None

    def within(self, table: int | None, value: int, mask: int) -> Iterator[Rule]:
        """The rules that match no packet outside this match. None means every table."""
        for number in sorted(self.tables.keys() if table is None else self.tables.keys() & {table}):
            yield from self.tables[number].within(value, mask)

    def _is_full(self, table: int) -> bool:
        return table in self.limits and self.sizes[table] >= self.limits[table].most

    def refuses(self, table: int) -> bool:
        """Whether a new rule would find it at its limit, with nothing to evict."""
        if not self._is_full(table):
            return False
        return not (self.limits[table].evicts and any(rule.table == table for rule in self.timed))

    def make_room(self, table: int, change: Change) -> bool:
        """For a new rule. False if it is refused."""
        if self.refuses(table):
            return False
        if self._is_full(table):
            self.remove([one_to_evict(self.timed, table, self.limits[table])], "eviction", change)
        return True

    def add(self, rule: Rule, life: Life, change: Change) -> None:
        """There must be none of its match and priority."""
        self._place(rule, change, comes=True)
        self.lives[rule], life.bridge = life, self.bridge
        self.departed.pop(rule, None)
        self._count(rule, life, 1, change)
        change.events.append(RuleEvent("added", rule, life))

    def modify(self, rule: Rule, to: Rule, timers: Life, change: Change) -> None:
        """In place, so that the megaflows that went through it still name it, and its counters run on."""
        life, table = self.lives[rule], self.tables[rule.table]
        change.events.append(RuleEvent("modified", rule, life, before=(copy(rule), copy(life))))
        self._count(rule, life, -1, change)
        if moves := table.is_clause(rule) or table.is_clause(to):
            self._place(rule, change, comes=False)
        assign(rule, to)
        assign(life, timers, _TIMERS)
        if moves:
            self._place(rule, change, comes=True)
        self._count(rule, life, 1, change)

    def remove(self, rules: Sequence[Rule], reason: str, change: Change) -> None:
        for rule in rules:
            self._place(rule, change, comes=False)
            life = self.departed[rule] = self.lives.pop(rule)
            self._count(rule, life, -1, change)
            change.events.append(RuleEvent("removed", rule, life, reason))

    def remove_orphans(self, change: Change) -> None:
        """Removes what was learned with `delete_learned` by rules that the change has taken away."""
        former = (event.before[0] if event.before else event.rule for event in change.events if event.kind != "added")
        orphans = kept_alive_by(former)
        while orphans := orphans and orphans - kept_alive_by(self.lives):
            rules = [rule for rule in self.lives if (rule.table, rule.cookie) in orphans]
            self.remove(rules, "delete", change)
            orphans = kept_alive_by(rules)

    def undo(self, change: Change) -> None:
        """Leaves in `change` only what cannot be undone: the order of ties."""
        for kind, rule, life, _, before in change.events[::-1]:
            if before:
                self.modify(rule, *before, change)
            elif kind == "added":
                self.remove([rule], "", change)
            else:
                self.add(rule, life, change)
        change.events.clear()

    def _place(self, rule: Rule, change: Change, comes: bool) -> None:
        table = self.table(rule.table)
        was_conjunctive, order = table.is_conjunctive, table.tie_order() if table.decides_order(rule, comes) else None
        (table.insert if comes else table.remove)(rule)
        if order:
            change.note_order(rule.table, order, table)
        if was_conjunctive or table.is_conjunctive:
            change.conjunctive.add(rule.table)

    def _count(self, rule: Rule, life: Life, step: int, change: Change) -> None:
        cookie = rule.table, rule.cookie
        self.sizes[rule.table] += step
        self.cookies[cookie] += step
        if not self.cookies[cookie]:
            del self.cookies[cookie]
        self.learned_count += step * life.is_learned
        if step > 0 and (life.idle or life.hard):
            self.timed[rule] = life
        else:
            self.timed.pop(rule, None)
        change.subjects.update((lessons.learned_rule(rule), lessons.rules_with_cookie(*cookie)))
        if (step < 0 and life.is_learned) or rule.table in self.limits:
            change.subjects.add(lessons.ROOM_FOR_RULES)
