"""What each action does to a traversal."""

from collections.abc import Mapping

from p4vs._flow.slots import IN_PORT
from p4vs._rules.actions import Action
from p4vs._translation.frozen import Frozen
from p4vs._translation.handlers import choices, control, edits, groups, labels, learning, outputs, tracking
from p4vs._translation.handlers.markers import RUN_ACTION_SET
from p4vs._translation.handlers.registry import HANDLERS, Handler
from p4vs._translation.traversal import Traversal

__all__ = ["HANDLERS", "choices", "control", "edits", "groups", "labels", "learning", "outputs", "run", "tracking"]


def _begin(state: Traversal, frozen: Frozen | None) -> None:
    state.frames.append((iter((RUN_ACTION_SET,)), 0, None, 0))
    if frozen is None:
        tunnel = state.bridge.tunnels and state.bridge.tunnels.get(IN_PORT.get(state.flow))
        if tunnel and (refusal := tunnel.receive(state.read, state.write)):
            state.note(refusal)
        else:
            state.enter(0, 0)
    elif frozen.table is None:
        state.run_next(frozen.actions)
    else:
        state.enter(frozen.table, 0)


def run(state: Traversal, frozen: Frozen | None, handlers: Mapping[type[Action], Handler] = HANDLERS) -> None:
    _begin(state, frozen)
    frames = state.frames
    while frames:
        for action in frames[-1][0]:
            if (state.needs_parsing and labels.waits_for_parsing(state, action)) or handlers[type(action)](
                state, action
            ):
                break
        else:
            frames.pop()
