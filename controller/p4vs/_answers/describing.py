"""Turns rules, megaflows and traces into the plain values of `results`."""

import re
from collections.abc import Iterator
from functools import cached_property

from p4vs._answers import results
from p4vs._flow.fields import FIELDS
from p4vs._flow.forms import HEX, ones
from p4vs._flow.match_text import format_field_value, format_flow, format_match
from p4vs._flow.slots import MATCHED_SLOTS, Slot
from p4vs._rules.actions import format_actions as format_rule_actions
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.printing import format_rule
from p4vs._rules.rule import Rule
from p4vs._translation.masks import as_rules_see_it
from p4vs._translation.odp import format_actions, format_megaflow
from p4vs._translation.trace import Reason, TracedPass
from p4vs._translation.translator import Translation


class Describer:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._rules: dict[Rule, results.Rule] = {}
        self._slots: dict[int, list[Slot]] = {}

    def rule(self, rule: Rule) -> results.Rule:
        if rule not in self._rules:
            self._rules[rule] = results.Rule(
                table=rule.table,
                priority=rule.priority,
                match=format_match(rule.value, rule.mask),
                actions=format_rule_actions(rule.actions),
                text=format_rule(rule),
                file=rule.file,
                line=rule.line,
            )
        return self._rules[rule]

    def as_written(self, rule: Rule) -> Rule:
        """The rule of the file that a learned rule comes from, or that another stands in for after recirculation."""
        written = self._by_place.get((rule.file, rule.line), [rule])
        return rule if rule in written else written[0]

    def megaflow(self, flow: int, translation: Translation, packets: int = 1) -> results.Megaflow:
        mask, tlv_map = translation.mask, self._pipeline.tlv_map
        return results.Megaflow(
            match=format_megaflow(flow & mask, mask, tlv_map),
            actions=format_actions(flow, translation.replicas, tlv_map),
            packets=packets,
            fields={slot.name: (slot.get(flow & mask), slot.get(mask)) for slot in self._slots_of(mask)},
            rules=tuple(self.rule(step.rule) for step in translation.steps if step.rule),
            error=translation.error,
        )

    def one_pass(self, traced: TracedPass) -> results.Pass:
        view = as_rules_see_it(traced.flow, self._pipeline.vlan_limit)
        reasons = tuple(
            reason for slot in self._slots_of(traced.translation.mask) for reason in self._reasons(traced, view, slot)
        )
        megaflow = self.megaflow(traced.flow, traced.translation)
        return results.Pass(flow=format_flow(view), megaflow=megaflow, reasons=reasons)

    @cached_property
    def _by_place(self) -> dict[tuple[str, int], list[Rule]]:
        places: dict[tuple[str, int], list[Rule]] = {}
        for rule in self._pipeline.rules:
            places.setdefault((rule.file, rule.line), []).append(rule)
        return places

    def _slots_of(self, mask: int) -> list[Slot]:
        if mask not in self._slots:
            self._slots[mask] = [slot for slot in MATCHED_SLOTS if slot.mask & mask]
        return self._slots[mask]

    def _reasons(self, traced: TracedPass, view: int, slot: Slot) -> Iterator[results.Reason]:
        """The highest bits first, as an address is read."""
        joined: dict[Reason, int] = {}
        for reason in traced.reasons:
            why = reason._replace(bits=0)
            joined[why] = joined.get(why, 0) | slot.get(reason.bits)
        runs = [(run, why) for why, bits in joined.items() for run in _runs(bits)]
        for run, (_, cause, rule, action) in sorted(runs, key=lambda each: -each[0].start):
            name, bits, value = _named(slot, run, view, traced.flow)
            yield results.Reason(
                field=name,
                bits=bits,
                value=value,
                cause=cause,
                rule=self.rule(self.as_written(rule)) if rule else None,
                action=str(action) if action else None,
            )


def _runs(bits: int) -> Iterator[range]:
    return (range(*run.span()) for run in re.finditer("1+", f"{bits:b}"[::-1]))


def _named(slot: Slot, run: range, view: int, flow: int) -> tuple[str, range, str]:
    """The name that rules would use for these bits of this packet, their places under that name, and their value."""
    wanted = ones(len(run)) << slot.offset + run.start
    for field in FIELDS:
        mask = field.get(wanted)
        if mask << field.offset == wanted and field.prerequisite.holds(view):
            name = slot.name if slot.name in field.aliases else field.name
            return name, next(_runs(mask)), format_field_value(field, field.get(flow) & mask, mask)
    return slot.name, run, HEX.format(slot.get(flow & wanted), slot.get(wanted), slot.width)
