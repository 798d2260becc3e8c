"""Records the story of a translation: each lookup and action, and why each bit is in the mask."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, NamedTuple

from p4vs._flow import slots as s
from p4vs._flow.match_text import format_match
from p4vs._flow.port_numbers import format_port
from p4vs._learning.lessons import LearnedRule, Lesson, SeenStation
from p4vs._rules.actions import Action
from p4vs._rules.printing import format_rule
from p4vs._rules.rule import Rule
from p4vs._translation.handlers import HANDLERS, run
from p4vs._translation.markers import Marker
from p4vs._translation.masks import with_prerequisites
from p4vs._translation.original_direction import exchanged
from p4vs._translation.passes import MAX_PASSES, MAX_PASSES_IN_ALL, Pass, next_passes
from p4vs._translation.translator import Translation, Translator, conclude
from p4vs._translation.traversal import Traversal

Cause = Literal["matched", "ruled out", "action", "prerequisite", "always"]


class Event(NamedTuple):
    kind: Literal["lookup", "action", "note"]
    depth: int
    table: int
    rule: Rule | None  # that the lookup found, or whose action this is
    text: str


class Reason(NamedTuple):
    """Why some bits are in the mask. The first that needed a bit gets it."""

    bits: int
    cause: Cause
    rule: Rule | None  # None only where every megaflow has the bits
    action: Action | None = None


@dataclass(frozen=True)
class TracedPass:
    flow: int
    events: tuple[Event, ...]
    final_flow: int | None  # as rules see it; None if it is unchanged
    translation: Translation
    reasons: tuple[Reason, ...]  # they share no bit, and together make the mask


class _NarratedTraversal(Traversal):
    """A subclass, so that ordinary translation pays nothing for tracing."""

    def __init__(self, translator: Translator, flow: int) -> None:
        super().__init__(translator, flow, translator.frozen_state(flow))
        self.events: list[Event] = []
        self.reasons = [Reason(self.pinned(), "always", None)]
        self.first_flow = self.flow
        self._place: tuple[int, int, Rule | None] = (0, 0, None)

    def enter(self, table: int, depth: int, in_port: int | None = None, exchange: int = 0) -> None:
        def witness(bits: int, rule: Rule, matched: bool) -> None:
            bits = exchanged(bits, exchange) if exchange else bits
            bits = bits & self.own | self.sources_of(bits)
            self.reasons.append(Reason(bits, "matched" if matched else "ruled out", rule))

        self.witness = witness
        super().enter(table, depth, in_port, exchange)
        rule = self.steps[-1].rule
        self.events.append(Event("lookup", depth, table, rule, format_match(rule.value, rule.mask) if rule else ""))

    def note(self, remark: str) -> None:
        self.events.append(Event("note", *self._place, remark))

    def teach(self, lesson: Lesson) -> None:
        super().teach(lesson)
        if isinstance(lesson, LearnedRule):
            self.note(f"learning {format_rule(lesson.rule)}")
        elif isinstance(lesson, SeenStation):
            self.note(f"learning that the source is on port {format_port(lesson.port)}, in VLAN {lesson.vlan}")

    def narrate(self, action: Action) -> bool | None:
        _, table, rule, depth = self.frames[-1]
        self._place, before = (depth, table, rule), self.unread
        if not isinstance(action, Marker):
            self.events.append(Event("action", *self._place, str(action)))
        changes_course = HANDLERS[type(action)](self, action)
        if before != self.unread:
            self.reasons.append(Reason(before ^ self.unread, "action", rule, action))
        return changes_course

    def reasons_for(self, mask: int) -> tuple[Reason, ...]:
        needing = [each._replace(bits=with_prerequisites(each.bits, self.view)) for each in self.reasons]
        claims = [
            *self.reasons,
            *(each._replace(cause="prerequisite") for each in needing),
            Reason(mask, "always", None),
        ]
        reasons = []
        for claim in claims:
            if bits := claim.bits & mask:
                mask ^= bits
                reasons.append(claim._replace(bits=bits))
        return tuple(reasons)


def trace_pass(translator: Translator, flow: int) -> TracedPass:
    """Nothing is learned."""
    frozen = translator.frozen_state(flow)
    if frozen is None and flow & s.SLOTS["recirc_id"].mask:
        return TracedPass(flow, (), None, translator.translate(flow), ())
    state = _NarratedTraversal(translator, flow)
    run(state, frozen, dict.fromkeys(HANDLERS, lambda _, action: state.narrate(action)))
    translation = conclude(state)
    shown = ~s.bits_of("actset_output", "ct_cleared", "pkt_len", "bridge") & ~s.INNER_VLAN_BITS
    final_flow = state.flow & shown if (state.flow ^ state.first_flow) & shown else None
    return TracedPass(flow, tuple(state.events), final_flow, translation, state.reasons_for(translation.mask))


def trace(
    translator: Translator, flow: int, frame: bytes | None = None, ct_next: Iterable[int] = ()
) -> list[TracedPass]:
    """Each pass of a packet and its copies. `ct_next` has the `ct_state` that each `ct` in turn gives."""
    waiting, states = deque([Pass(flow, frame)]), iter(ct_next)
    passes: list[TracedPass] = []
    while waiting and len(passes) < MAX_PASSES_IN_ALL:
        packet = waiting.popleft()
        traced = trace_pass(translator, packet.flow)
        replicas = traced.translation.replicas
        if packet.number == MAX_PASSES and any(next_passes(packet._replace(number=1), replicas, iter(()))):
            traced = _noted(
                traced, f"this is pass {MAX_PASSES}, so what goes round again is dropped as too_many_passes"
            )
        passes.append(traced)
        waiting += islice(next_passes(packet, replicas, states), MAX_PASSES_IN_ALL - len(waiting))
    if waiting:
        passes[-1] = _noted(passes[-1], f"there are more passes; a trace shows the first {MAX_PASSES_IN_ALL:,}")
    return passes


def _noted(traced: TracedPass, remark: str) -> TracedPass:
    return replace(traced, events=(*traced.events, Event("note", 0, 0, None, remark)))
