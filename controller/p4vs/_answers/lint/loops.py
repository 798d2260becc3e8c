"""Finds packets that go round for ever.

Tables that jump in a circle are no fault in themselves: OVN's do. So this follows sets of packets from rule to rule,
and reports a loop only when one comes back to a rule in a state that it had there before.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from p4vs._answers.bits import members
from p4vs._answers.jumps import Holder, Node, jumps, leading_to_circles, table
from p4vs._answers.lint.cubes import Cube, among
from p4vs._answers.lint.effects import Call, State
from p4vs._answers.lint.examples import TTL, USUAL_TTL, find_example
from p4vs._answers.lint.findings import Finding, Kind, Severity
from p4vs._answers.lint.reach import ZERO_AT_FIRST
from p4vs._answers.lint.runaways import runaways
from p4vs._answers.lint.subject import Subject
from p4vs._answers.lint.tables import CONJ_ID, cube_of
from p4vs._answers.wording import listed
from p4vs._flow import slots as s
from p4vs._rules.actions import DecTtl
from p4vs._rules.rule import Rule

_LONGEST_WAY = 128
_STEPS_FROM_A_RULE = 200
_STEPS_FROM_RULES = 10_000  # from all of them together
_STEPS_FROM_THE_START = 2_000
_STEPS_TO_CONFIRM = 20_000  # that a packet from a port gets to a loop
_ANYWHERE = State(Cube(0, CONJ_ID.mask))
_ARRIVING = State(
    Cube(0, ZERO_AT_FIRST | s.CT_BITS | s.bits_of("conj_id", "recirc_id", "dp_hash")), s.bits_of("actset_output")
)


class _Step(NamedTuple):
    call: Call
    holder: Holder
    place: int  # of the rule in its table, or of the bucket in its group
    start: Cube  # what the flow was at first, to get this far

    def repeats(self, earlier: "_Step") -> bool:
        return self.holder is earlier.holder and self._situation() == earlier._situation()

    def _situation(self) -> tuple[object, ...]:
        """All but the TTL. Bits that no action changed need no comparing."""
        known, changed = self.call.state
        return self.place, self.call.port, changed, known.keeping(changed & ~TTL.mask)


def loops(subject: Subject) -> Iterator[Finding]:
    search = _Search(subject)
    starts = [rule for rule in subject.pipeline.rules if rule in subject.reach.rules and search.turns_back(rule)]
    for rule in starts:
        steps = max(min(_STEPS_FROM_A_RULE, _STEPS_FROM_RULES // len(starts)), 4)
        search.run(Call(table(rule.table), _ANYWHERE), steps, rule)
    if starts:
        search.run(Call(table(0), _ARRIVING), _STEPS_TO_CONFIRM if search.found else _STEPS_FROM_THE_START)
    yield from search.found.values()
    if starts:
        yield from runaways(subject, starts, search.found)


class _Search:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._promising = leading_to_circles(subject.successors)
        self.found: dict[frozenset[Holder], Finding] = {}
        self._steps_left = 0
        self._from_the_start = False

    def turns_back(self, rule: Rule) -> bool:
        """Every loop has such a rule, or lies in groups that such a rule leads to."""
        here = table(rule.table)
        return here in self._promising and any(
            kind != "learn" and target in self._promising and (target.kind == "group" or target.number <= rule.table)
            for kind, target in jumps(rule.actions, rule.table)
            if target
        )

    def run(self, call: Call, steps: int, only: Rule | None = None) -> None:
        self._steps_left, self._from_the_start = steps, only is None
        self._visit(call, call.state.known, [], only)

    def _visit(self, call: Call, start: Cube, way: list[_Step], only: Rule | None = None) -> None:
        if not call.sure or call.node not in self._promising or len(way) > _LONGEST_WAY:
            return
        choices = self._buckets(call, start) if call.node.kind == "group" else self._rules(call, start, only)
        for step, calls in choices:
            self._steps_left -= 1
            if self._steps_left < 0:
                return
            first = next((n for n, earlier in enumerate(way) if step.repeats(earlier)), None)
            if first is not None:
                self._report([*way, step], first)
                continue
            for onward in calls:
                self._visit(onward, step.start, [*way, step])

    def _buckets(self, call: Call, start: Cube) -> Iterator[tuple[_Step, Iterable[Call]]]:
        group = self._subject.pipeline.groups[call.node.number]
        for place, bucket in enumerate(group.buckets):
            if bucket.weight or group.type != "select":
                yield _Step(call, group, place, start), self._subject.effects.of_bucket(bucket, call.state)

    def _rules(self, call: Call, start: Cube, only: Rule | None) -> Iterator[tuple[_Step, Iterable[Call]]]:
        rules, (known, changed) = self._subject.tables[call.node.number], call.seen
        decidable = rules.index.reading_only(known.mask | ~changed)
        chosen = 1 << rules.places[only] if only else -1
        for place in members(rules.candidates(known) & decidable & rules.jumping & chosen):
            rule = rules.rules[place]
            if rule in self._subject.shadows:
                continue
            match = cube_of(rule)
            if DecTtl() in rule.actions and not (match.mask | known.mask | changed) & TTL.mask:
                match = match.within(USUAL_TTL)
            step = _Step(call, rule, place, start.within(match.keeping(~changed)))
            yield step, self._subject.effects.of_actions(rule.actions, call.matched(match), rule.table)

    def _report(self, way: list[_Step], first: int) -> None:
        circle = frozenset(step.holder for step in way[first:])
        old = self.found.get(circle)
        if old and (old.severity is Severity.ERROR or not self._from_the_start):
            return
        start, rivals, entered = way[-1].start, among(list(self._rivals(way))), way[0].call.node
        if self._from_the_start:
            example = find_example(start, rivals, self._subject.pipeline.ports)
        else:
            example = self._subject.example_at(entered.number, start, rivals)
        if example is not None:
            severity, message = self._verdict(way, first, entered)
            in_order = dict.fromkeys(step.holder for step in way if step.holder in circle)
            self.found[circle] = Finding(Kind.LOOP, severity, message, tuple(in_order), example)

    def _rivals(self, way: list[_Step]) -> Iterator[Cube]:
        """The flows at the start that another rule might take off this way."""
        for call, holder, place, _ in way:
            if isinstance(holder, Rule):
                rules, (known, changed) = self._subject.tables[holder.table], call.seen
                others = rules.index.meeting(known) & rules.at_least(holder.priority) & ~(1 << place)
                yield from (cube_of(rule).keeping(~changed) for rule in rules.each(others))

    def _verdict(self, way: list[_Step], first: int, entered: Node) -> tuple[Severity, str]:
        who = "a packet" if self._from_the_start else f"a packet that reaches {entered} like the example"
        message = f"{who} loops through {listed(dict.fromkeys(step.call.node for step in way[first:]))}"
        counts_down = TTL.get(way[first].call.state.known.value) != TTL.get(way[-1].call.state.known.value)
        message += ", and only its TTL changes" if counts_down else " until it is dropped"
        choosers = [s.call.node for s in way if not isinstance(s.holder, Rule) and s.holder.type in ("select", "ff")]
        if choosers:
            message += f", if {choosers[0]} picks that bucket"
        certain = self._from_the_start and not counts_down and not choosers
        return Severity.ERROR if certain else Severity.WARNING, message
