"""A translation that stopped so that the datapath can do something first, and the ids that lead back to it."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from p4vs._rules.actions import Action
from p4vs._translation.replicas import Punt

# An id outlives its last megaflow by this many collections, for the action lists and packets that still carry it.
_GRACE = 3
ALL_MIRRORS = -1


class Frozen(NamedTuple):
    table: int | None  # where to go on; None: with `actions`
    actions: tuple[Action, ...]
    constants: int  # the flow's metadata, but for
    own: int  # these bits, which the datapath carries with each packet
    stack: tuple[tuple[int, int], ...]
    action_set: tuple[Action, ...]
    punt: Punt | None = None  # the packet goes to a controller, which may resume it
    mirrored: int = 0  # a bit for each of the bridge's mirrors that has had its copy


class RecirculationIds:
    """Equal states share an id."""

    def __init__(self) -> None:
        self.states: dict[int, Frozen] = {}
        self._ids: dict[Frozen, int] = {}
        self._unused: dict[int, int] = {}  # for how many collections
        self._freed: deque[int] = deque()

    def id_of(self, state: Frozen) -> int:
        recirc_id = self._ids.get(state)
        if recirc_id is None:
            recirc_id = self._ids[state] = self._new_id(state)
            self.states[recirc_id] = state
        self._unused.pop(recirc_id, None)
        return recirc_id

    def _new_id(self, state: Frozen) -> int:
        return self._freed.popleft() if self._freed else len(self.states) + 1

    def _free(self, recirc_id: int) -> None:
        self._freed.append(recirc_id)

    def collect(self, is_used: Callable[[int], bool]) -> None:
        self._unused = {each: self._unused.get(each, 0) + 1 for each in self.states if not is_used(each)}
        for recirc_id in [each for each, collections in self._unused.items() if collections > _GRACE]:
            del self._ids[self.states.pop(recirc_id)], self._unused[recirc_id]
            self._free(recirc_id)
