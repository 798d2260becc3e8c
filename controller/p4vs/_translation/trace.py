"""Tells the story of one translation, as `ofproto/trace` does."""

from p4vs._flow.match_text import format_flow, format_match
from p4vs._rules.actions import Action
from p4vs._translation.handlers import HANDLERS, run
from p4vs._translation.odp import format_actions
from p4vs._translation.translator import Translator, conclude
from p4vs._translation.traversal import Traversal

_INDENT = "    "


class _NarratedTraversal(Traversal):
    """A subclass, so that ordinary translation pays nothing for tracing."""

    def __init__(self, translator: Translator, flow: int) -> None:
        super().__init__(translator.tables, translator.ports, flow)
        self.lines: list[str] = []
        self._margin = ""

    def enter(self, table: int, in_port: int | None, depth: int) -> None:
        super().enter(table, in_port, depth)
        rule, margin = self.steps[-1].rule, _INDENT * depth
        if rule is None:
            self.lines.append(f"{margin}{table:2}. No match.")
        else:
            terms = ", ".join(filter(None, (format_match(rule.value, rule.mask), f"priority {rule.priority}")))
            self.lines.append(f"{margin}{table:2}. {terms} ({rule.file}:{rule.line})")
        if rule is None or not rule.actions:
            self.lines.append(f"{margin}{_INDENT}drop")

    def note(self, remark: str) -> None:
        self.lines.append(f"{self._margin} >> {remark}")

    def announce(self, action: Action) -> None:
        self._margin = _INDENT * (self.stack[-1][2] + 1)
        self.lines.append(f"{self._margin}{action}")


def trace(translator: Translator, flow: int) -> str:
    state = _NarratedTraversal(translator, flow)

    def narrated(_: Traversal, action: Action) -> bool | None:
        state.announce(action)
        return HANDLERS[type(action)](state, action)

    run(state, dict.fromkeys(HANDLERS, narrated))
    translation = conclude(state)
    lines = [
        f"Flow: {format_flow(flow)}",
        "",
        *state.lines,
        "",
        f"Final flow: {'unchanged' if state.flow == flow else format_flow(state.flow)}",
        f"Megaflow: recirc_id=0,eth,{format_match(flow, translation.mask)}",
        f"Datapath actions: {format_actions(flow, translation.replicas)}",
    ]
    if translation.error:
        lines.append(f"Translation failed ({translation.error}), so the packet is dropped.")
    return "\n".join(lines)
