"""The controller's record of the megaflows that are installed."""

from collections import deque
from dataclasses import dataclass

from p4vs._cache.action_lists import ActionList
from p4vs._megaflows.records import Record, Records
from p4vs._translation.translator import Translation

_ID_BITS = 32


@dataclass(slots=True, eq=False)
class Megaflow(Record):
    actions: ActionList
    id: int
    last_active: float
    last_check: float = 0
    next_check: float = 0


class Megaflows(Records[Megaflow]):
    def __init__(self, slots: int) -> None:
        super().__init__()
        self.slots = slots
        self.by_id: dict[int, Megaflow] = {}
        self._next_slot = 0
        self._freed_ids: deque[int] = deque()

    def covers(self, flow: int) -> bool:
        return self.lookup(flow) is not None

    def _new_id(self) -> int:
        """A generation above a slot. The slot that has been free longest goes first."""
        if self._next_slot < self.slots:
            self._next_slot += 1
            return self._next_slot - 1
        return (self._freed_ids.popleft() + self.slots) % (1 << _ID_BITS)

    def add(self, flow: int, translation: Translation, actions: ActionList, now: float) -> Megaflow:
        megaflow = self.insert(Megaflow(flow, translation.mask, actions, self._new_id(), now), translation)
        self.by_id[megaflow.id] = megaflow
        return megaflow

    def remove(self, megaflow: Megaflow) -> None:
        super().remove(megaflow)
        self._freed_ids.append(megaflow.id)
        del self.by_id[megaflow.id]
