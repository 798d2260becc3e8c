"""A trace as `ofproto/trace` prints it."""

from collections.abc import Iterable, Iterator

from p4vs._flow.match_text import format_flow, format_match
from p4vs._flow.slots import SLOTS
from p4vs._flow.words import printable
from p4vs._rules.pipeline import Pipeline
from p4vs._translation.masks import as_rules_see_it
from p4vs._translation.odp import format_actions
from p4vs._translation.trace import Event, TracedPass

_INDENT = "    "
_RECIRC_ID = SLOTS["recirc_id"]


def _event_lines(event: Event) -> Iterator[str]:
    margin, rule = _INDENT * event.depth, event.rule
    if event.kind != "lookup":
        yield f"{margin}{_INDENT}{' >> ' * (event.kind == 'note')}{event.text}"
        return
    if rule is None:
        yield f"{margin}{event.table:2}. No match."
    else:
        terms = ", ".join(filter(None, (event.text, f"priority {rule.priority}")))
        yield f"{margin}{event.table:2}. {terms}" + f" ({rule.file}:{rule.line})" * bool(rule.file)
    if rule is None or not rule.actions:
        yield f"{margin}{_INDENT}drop"


def pass_lines(traced: TracedPass, pipeline: Pipeline) -> Iterator[str]:
    translation, recirc_id = traced.translation, _RECIRC_ID.get(traced.flow)
    view = as_rules_see_it(traced.flow, pipeline.vlan_limit)
    if recirc_id:
        yield from ("", "=" * 79, f"recirc({recirc_id:#x})", "=" * 79, "")
    yield from (f"Flow: {format_flow(view)}", "")
    yield from (printable(line) for event in traced.events for line in _event_lines(event))
    yield from ("", f"Final flow: {'unchanged' if traced.final_flow is None else format_flow(traced.final_flow)}")
    match = format_match(view, translation.mask & ~_RECIRC_ID.mask)
    yield f"Megaflow: recirc_id={hex(recirc_id) if recirc_id else 0},eth,{match}"
    yield f"Datapath actions: {format_actions(traced.flow, translation.replicas, pipeline.tlv_map)}"
    if translation.error:
        yield f"Translation failed ({translation.error}), so the packet is dropped."


def format_trace(passes: Iterable[TracedPass], pipeline: Pipeline) -> str:
    return "\n".join(line for traced in passes for line in pass_lines(traced, pipeline))
