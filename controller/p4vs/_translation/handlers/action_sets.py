"""The order in which an action set, or a bucket, runs."""

from collections.abc import Iterable

from p4vs._rules import actions as a

_ONCE_EACH = (a.PopVlan, a.PopMpls, a.PushMpls, a.PushVlan, a.DecTtl, a.DecMplsTtl)
_CUMULATIVE = (a.SetField, a.Load, a.Move, a.Modify, a.SetQueue, a.SetTunnel)
# Only one of these runs, and it runs last: the latest of the highest rank.
_RANKS: dict[type[a.Action], int] = {a.Ct: 0, a.CtClear: 1, a.Resubmit: 2, a.Output: 3, a.Controller: 3, a.Group: 4}


def in_running_order(written: Iterable[a.Action]) -> tuple[a.Action, ...]:
    """Empty if nothing would take the packet anywhere."""
    once: dict[type[a.Action], a.Action] = {}
    edits, last, rank = [], None, 0
    for action in written:
        kind = type(action)
        if kind in _ONCE_EACH:
            once[kind] = action
        elif isinstance(action, _CUMULATIVE):
            edits.append(action)
        elif _RANKS.get(kind, -1) >= rank and not (isinstance(action, a.Controller) and not action.is_output):
            last, rank = action, _RANKS[kind]
    return (*(once[kind] for kind in _ONCE_EACH if kind in once), *edits, last) if last else ()
