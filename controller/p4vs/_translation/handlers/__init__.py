"""What each action does to a traversal."""

from collections.abc import Mapping

from p4vs._rules.actions import Action
from p4vs._translation.frozen import Frozen
from p4vs._translation.handlers import choices, control, edits, groups, labels, learning, outputs, tracking, wiring
from p4vs._translation.handlers.registry import HANDLERS, Handler
from p4vs._translation.handlers.running import arrive, look_up_first, run_frames
from p4vs._translation.markers import RUN_ACTION_SET
from p4vs._translation.traversal import Traversal

__all__ = [
    "HANDLERS",
    "choices",
    "control",
    "edits",
    "groups",
    "labels",
    "learning",
    "outputs",
    "run",
    "tracking",
    "wiring",
]


def run(state: Traversal, frozen: Frozen | None, handlers: Mapping[type[Action], Handler] = HANDLERS) -> None:
    state.handlers = handlers
    state.frames.append((iter((RUN_ACTION_SET,)), 0, None, 0))
    if not frozen:
        arrive(state)
    elif frozen.table is None:
        state.run_next(frozen.actions)
    else:
        look_up_first(state, frozen.table)
    run_frames(state)
