"""Finds out whether a translation drops its packet, and gives the datapath a place to count that."""

from collections.abc import Iterator

from p4vs._flow.port_numbers import NONE
from p4vs._translation.drops import NO_STEP, Dropped, Why
from p4vs._translation.levels import Level
from p4vs._translation.replicas import NO_REWRITE, End, Punt, Replica, Through
from p4vs._translation.traversal import Traversal

Replicas = tuple[Replica, ...]


def _leaves(replicas: Replicas) -> Iterator[End | None]:
    for _, _, end in replicas:
        if isinstance(end, Through):
            yield from _leaves(end.then)
        else:
            yield end


def _is_report(end: End | None) -> bool:
    return isinstance(end, Punt) and end.is_report


def _unmirrored(state: Traversal, level: Level) -> Iterator[End | None]:
    """The leaves, but for those that are mirrors' copies."""
    copies = {index for each, indices in state.mirror_copies if each is level for index in indices}
    stages = {index: later for index, _, later in level.stages}
    for index, replica in enumerate(level.replicas):
        if index not in copies:
            yield from _unmirrored(state, stages[index]) if index in stages else _leaves((replica,))


def drop_of(state: Traversal, replicas: Replicas) -> Dropped | None:
    """The last output that was skipped is to blame, or else the last lookup."""
    leaves = _unmirrored(state, state.root) if replicas and state.mirror_copies else _leaves(replicas)
    if not all(map(_is_report, leaves)):
        return None
    steps = state.steps
    if state.skipped:
        why, rule = state.skipped
        found = (index for index in reversed(range(len(steps))) if rule and steps[index].rule is rule)
        return Dropped(why, next(found, NO_STEP))
    if not steps:
        return Dropped(Why.RULE)
    return Dropped(Why.RULE if steps[-1].rule else Why.TABLE_MISS, len(steps) - 1)


def ending_in(replicas: Replicas, drop: Dropped | None) -> Replicas:
    """With a replica for the drop, after the stages that the packet still goes through."""
    if drop is None:
        return replicas
    if replicas and isinstance(last := replicas[-1].end, Through) and not (last.then and _is_report(last.then[0].end)):
        return (*replicas[:-1], replicas[-1]._replace(end=Through(last.stage, ending_in(last.then, drop))))
    return (*replicas, Replica(NONE, NO_REWRITE, drop))
