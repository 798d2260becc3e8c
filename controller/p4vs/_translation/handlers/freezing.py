"""Ends a pass in mid-list. What is left to run is kept under a recirculation id, for the next pass."""

from collections.abc import Iterator

from p4vs._flow.port_numbers import NONE
from p4vs._flow.slots import SLOTS
from p4vs._rules.actions import Action, DebugRecirc
from p4vs._rules.rule import Rule
from p4vs._translation.handlers.registry import handles
from p4vs._translation.markers import Marker, ResumeRule
from p4vs._translation.replicas import NO_REWRITE, Hash, Recirculate, Replica, Through, Track
from p4vs._translation.traversal import Traversal


def left_to_run(state: Traversal, first: tuple[Action, ...]) -> Iterator[Action]:
    """Up to the end of the clone or bucket that we are in, since what lies outside gets another packet."""
    height = state.scopes[-1].height if state.scopes else 0
    for rest, table, rule, _ in reversed(state.frames[height:]):
        actions = [each for each in (*first, *rest) if isinstance(each, ResumeRule) or not isinstance(each, Marker)]
        if actions:
            yield ResumeRule(table, rule.cookie, rule.file, rule.line) if rule else ResumeRule(table, 0, "", 0)
            yield from actions
        first = ()


def then_look_up(stage: Track | Hash, recirc_id: int) -> Through:
    return Through(stage, (Replica(NONE, NO_REWRITE, Recirculate(recirc_id)),))


def freeze(state: Traversal, *first: Action, stage: Hash | None = None) -> bool:
    """The next pass runs `first`, and then the rest."""
    recirc_id = state.frozen_id(None, tuple(left_to_run(state, first)), SLOTS["dp_hash"].mask if stage else 0)
    state.note(f"the packet goes round again, as recirc_id={recirc_id:#x}")
    state.emit(NONE, then_look_up(stage, recirc_id) if stage else Recirculate(recirc_id))
    state.exit()
    return True


@handles(DebugRecirc)
def _debug_recirc(state: Traversal, action: DebugRecirc) -> bool:
    return freeze(state)


@handles(ResumeRule)
def _resume_rule(state: Traversal, action: ResumeRule) -> None:
    actions, _, _, depth = state.frames[-1]
    stand_in = Rule(action.table, -1, 0, 0, (), action.file, action.line, action.cookie)
    state.frames[-1] = (actions, action.table, stand_in, depth)
