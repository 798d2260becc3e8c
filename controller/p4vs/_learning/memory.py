"""A switch's tables, as packets and time change them. It has no clock: callers say what time it is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from p4vs import _kernel
from p4vs._classifier.refinements import Refinements
from p4vs._learning.change import Change
from p4vs._learning.lessons import Announcement, Heard, LearnedRule, Lesson, SeenStation, Subject, received, sent
from p4vs._learning.life import Life, Tally
from p4vs._learning.mac_table import MacTable
from p4vs._learning.tables import Tables
from p4vs._rules.rule import Rule

MAX_LEARNED_RULES = 200_000

Lookup = tuple[int, Rule | None, int, int, int, int]  # a traversal's step
Use = tuple[tuple[Lookup, ...], int, int]  # the packets and bytes that went one way


class Memory(Tables):
    def __init__(self, rules: Sequence[Rule], refinements: Refinements, bridge: int = 0) -> None:
        super().__init__(rules, refinements, bridge)
        self.macs = MacTable()
        self.matches, self.misses = Counter[int](), Counter[int]()  # packets, by table
        self.tallies: defaultdict[Subject, Tally] = defaultdict(Tally)  # of groups, buckets and tunnel ports
        self.started: float | None = None

    def of(self, bridge: int) -> "Memory":
        return self

    def start(self, now: float) -> None:
        """The loaded rules are as old as the first call."""
        if self.started is None:
            self.started = now
            for life in self.lives.values():
                life.created = life.used = life.modified = now

    def knows(self, lesson: Lesson) -> bool:
        """Whether learning it again would change nothing but a timer."""
        if isinstance(lesson, SeenStation):
            return self.macs.ports.get(lesson.subject) == lesson.port
        if isinstance(lesson, Announcement | Heard):
            return False
        held = self.find(lesson.rule)
        if isinstance(lesson, LearnedRule):
            return held is not None and (held.actions, held.cookie) == (lesson.rule.actions, lesson.rule.cookie)
        return held is None or self.lives[held].times_out_within(lesson.idle, lesson.hard)

    def learn(self, taught: Iterable[Lesson], now: float, change: Change) -> None:
        """Applies lessons, or restarts the timers of those that are known, and notes what changed."""
        for lesson in taught:
            if isinstance(lesson, SeenStation):
                change.subjects.update(self.macs.see(lesson, now))
            elif isinstance(lesson, LearnedRule):
                self._learn_rule(lesson, now, change)
            elif isinstance(lesson, Announcement):
                change.subjects.update(self.macs.lock(lesson, now))
            elif not isinstance(lesson, Heard) and (held := self.find(lesson.rule)):
                self.lives[held].shorten(lesson.idle, lesson.hard)
                self.timed[held] = self.lives[held]

    def _learn_rule(self, lesson: LearnedRule, now: float, change: Change) -> None:
        rule, held = lesson.rule, self.find(lesson.rule)
        if held is None:
            if self.make_room(rule.table, change):
                self.add(replace(rule), Life(0, 0, rule.idle_timeout, rule.hard_timeout, now, now, now, True), change)
            return
        life = self.lives[held]
        life.modified = now
        if self.knows(lesson):
            return
        if life.is_learned:  # as any modified rule does, it keeps the timeouts that it had
            self.modify(held, replace(held, actions=rule.actions, cookie=rule.cookie), life, change)
        else:  # the pipeline's own rule stays as it was loaded
            self.remove([held], "replaced", change)
            life.is_learned = True
            self.add(replace(held, actions=rule.actions, cookie=rule.cookie), life, change)

    def credit(self, steps: Iterable[Lookup], packets: int, size: int, now: float) -> None:
        for table, rule, _, _, _, _ in steps:
            if rule is None:
                self.misses[table] += packets
                continue
            self.matches[table] += packets
            if life := self.lives.get(rule) or self.departed.get(rule):
                life.packets += packets
                life.bytes += size
                life.used = now

    def credit_all(self, uses: list[Use], now: float) -> None:
        for steps, packets, size in _kernel.loaded.totals(uses) if _kernel.loaded else uses:
            self.credit(steps, packets, size, now)

    def credit_buckets(self, buckets: Iterable[Subject], packets: int, size: int) -> None:
        for tally in map(self.tallies.__getitem__, buckets):
            tally.packets += packets
            tally.bytes += size

    def forget_port(self, port: int) -> None:
        for subject in (received, sent):
            self.tallies.pop(subject(port), None)

    def expire(self, now: float, counted_until: float | None = None) -> Change:
        """Nothing goes for lack of packets after `counted_until`, since those are not known yet."""
        counted_until = now if counted_until is None else counted_until
        change = Change(subjects=set(self.macs.expire(counted_until)))
        for rule, life in list(self.timed.items()):
            if reason := life.why_over(now, counted_until):
                self.remove([rule], reason, change)
        self.remove_orphans(change)
        return change
