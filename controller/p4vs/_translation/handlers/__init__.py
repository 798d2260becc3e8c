"""What each action does to a traversal."""

from collections.abc import Mapping

from p4vs._flow.port_numbers import NORMAL
from p4vs._flow.slots import FRAG_ANY, IN_PORT
from p4vs._learning import lessons
from p4vs._rules.actions import Action, Output
from p4vs._translation.drops import Why
from p4vs._translation.frozen import Frozen
from p4vs._translation.handlers import choices, control, edits, groups, labels, learning, outputs, tracking
from p4vs._translation.handlers.markers import RUN_ACTION_SET
from p4vs._translation.handlers.registry import HANDLERS, Handler
from p4vs._translation.traversal import MAX_ACTIONS, Traversal

__all__ = ["HANDLERS", "choices", "control", "edits", "groups", "labels", "learning", "outputs", "run", "tracking"]


def _refusal(state: Traversal) -> tuple[Why, str] | None:
    """Why a packet that has just arrived goes no further."""
    bridge, in_port = state.bridge, IN_PORT.get(state.flow)
    if in_port in bridge.not_receiving:
        return Why.PORT_NOT_RECEIVING, "the input port is set not to receive"
    if bridge.settings.fragments == "drop" and state.read(FRAG_ANY):
        return Why.FRAGMENTS_REFUSED, "the switch is set to drop fragments"
    if in_port not in bridge.tunnels:
        return None
    state.buckets.append(lessons.received(in_port))
    remark = bridge.tunnels[in_port].receive(state.read, state.write)
    return (Why.TUNNEL_ECN, remark) if remark else None


def _begin(state: Traversal, frozen: Frozen | None) -> None:
    state.frames.append((iter((RUN_ACTION_SET,)), 0, None, 0))
    if frozen and frozen.table is None:
        state.run_next(frozen.actions)
    elif not frozen and (refusal := _refusal(state)):
        state.skip(*refusal)
    elif not frozen and state.bridge.settings.standalone:
        state.run_next((Output(NORMAL),))
    else:
        state.enter(frozen.table or 0 if frozen else 0, 0)
        if state.steps[-1].rule is None:
            outputs.handle_miss(state)


def run(state: Traversal, frozen: Frozen | None, handlers: Mapping[type[Action], Handler] = HANDLERS) -> None:
    _begin(state, frozen)
    frames = state.frames
    while frames:
        for action in frames[-1][0]:
            state.actions_left -= 1
            if state.actions_left < 0:
                state.fail(f"more than {MAX_ACTIONS} actions")
                break
            if (state.needs_parsing and labels.waits_for_parsing(state, action)) or handlers[type(action)](
                state, action
            ):
                break
        else:
            frames.pop()
