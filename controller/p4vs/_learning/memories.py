"""The memories of several bridges as one. Each lookup, lesson and tally says which bridge it belongs to."""

from collections.abc import Iterable

from p4vs._classifier.refinements import Refinements
from p4vs._flow.slots import BRIDGE
from p4vs._learning.change import Change
from p4vs._learning.lessons import Lesson, Subject
from p4vs._learning.memory import Lookup, Memory
from p4vs._rules.rule import Rule


class Memories(Memory):
    """Of its own it has only the ports' tallies, by their labels."""

    def __init__(self, refinements: Refinements) -> None:
        super().__init__((), refinements)
        self._members: dict[int, Memory] = {}

    def join(self, memory: Memory) -> None:
        self._members[memory.bridge] = memory
        memory.departed, memory.started = self.departed, self.started

    def leave(self, memory: Memory) -> None:
        del self._members[memory.bridge]

    def of(self, bridge: int) -> Memory:
        return self._members.get(bridge, self)

    @property
    def rule_count(self) -> int:
        return sum(each.rule_count for each in self._members.values())

    @property
    def has_idle_timeouts(self) -> bool:
        return any(each.has_idle_timeouts for each in self._members.values())

    def has(self, rule: Rule) -> bool:
        return any(each.has(rule) for each in self._members.values())

    def knows(self, lesson: Lesson) -> bool:
        return lesson.bridge in self._members and self._members[lesson.bridge].knows(lesson)

    def learn(self, taught: Iterable[Lesson], now: float, change: Change) -> None:
        for lesson in taught:
            if memory := self._members.get(lesson.bridge):
                memory.learn((lesson,), now, own := Change())
                change.absorb(own)

    def credit(self, steps: Iterable[Lookup], packets: int, size: int, now: float) -> None:
        by_bridge: dict[int, list[Lookup]] = {}
        for step in steps:
            by_bridge.setdefault(step[3] & BRIDGE.mask, []).append(step)
        for bits, some in by_bridge.items():
            if memory := self._members.get(bits >> BRIDGE.offset):
                memory.credit(some, packets, size, now)

    def credit_buckets(self, buckets: Iterable[Subject], packets: int, size: int) -> None:
        for bucket in buckets:
            if isinstance(bucket[0], str):
                super().credit_buckets((bucket,), packets, size)
            elif memory := self._members.get(bucket[0]):
                memory.credit_buckets((bucket[1:],), packets, size)

    def expire(self, now: float, counted_until: float | None = None) -> Change:
        change = Change()
        for memory in self._members.values():
            change.absorb(memory.expire(now, counted_until))
        return change
