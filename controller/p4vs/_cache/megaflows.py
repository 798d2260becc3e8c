"""The controller's record of the megaflows that are installed."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from p4vs._cache.action_lists import ActionList
from p4vs._translation.translator import Step

_ID_BITS = 32


@dataclass(slots=True, eq=False)
class Path:
    """The lookups that some megaflows depend on."""

    steps: tuple[Step, ...]
    megaflows: set["Megaflow"] = field(default_factory=set)


@dataclass(slots=True, eq=False)
class Megaflow:
    flow: int  # the packet that it was made for
    mask: int
    path: Path
    actions: ActionList
    id: int
    last_active: float
    next_check: float = 0


class Megaflows:
    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.by_mask: dict[int, dict[int, Megaflow]] = {}
        self.by_id: dict[int, Megaflow] = {}
        self.paths: dict[tuple[Step, ...], Path] = {}
        self._masks: dict[int, int] = {}  # so that equal masks are one object
        self._next_slot = 0
        self._freed_ids: deque[int] = deque()

    def __len__(self) -> int:
        return len(self.by_id)

    def __iter__(self) -> Iterator[Megaflow]:
        return (megaflow for subtable in self.by_mask.values() for megaflow in subtable.values())

    def find(self, flow: int, mask: int) -> Megaflow | None:
        subtable = self.by_mask.get(mask)
        return subtable.get(flow & mask) if subtable else None

    def lookup(self, flow: int) -> Megaflow | None:
        for mask, subtable in self.by_mask.items():
            if megaflow := subtable.get(flow & mask):
                return megaflow
        return None

    def covers(self, flow: int) -> bool:
        return self.lookup(flow) is not None

    def _new_id(self) -> int:
        """A generation above a slot. The slot that has been free longest goes first."""
        if self._next_slot < self.slots:
            self._next_slot += 1
            return self._next_slot - 1
        return (self._freed_ids.popleft() + self.slots) % (1 << _ID_BITS)

    def _path(self, steps: tuple[Step, ...]) -> Path:
        return self.paths.get(steps) or self.paths.setdefault(steps, Path(steps))

    def add(self, flow: int, mask: int, steps: tuple[Step, ...], actions: ActionList, now: float) -> Megaflow:
        mask = self._masks.setdefault(mask, mask)
        megaflow = Megaflow(flow, mask, self._path(steps), actions, self._new_id(), now)
        megaflow.path.megaflows.add(megaflow)
        self.by_mask.setdefault(mask, {})[flow & mask] = megaflow
        self.by_id[megaflow.id] = megaflow
        return megaflow

    def _leave_path(self, megaflow: Megaflow) -> None:
        megaflow.path.megaflows.remove(megaflow)
        if not megaflow.path.megaflows:
            del self.paths[megaflow.path.steps]

    def move(self, megaflow: Megaflow, steps: tuple[Step, ...]) -> None:
        self._leave_path(megaflow)
        megaflow.path = self._path(steps)
        megaflow.path.megaflows.add(megaflow)

    def remove(self, megaflow: Megaflow) -> None:
        self._leave_path(megaflow)
        subtable = self.by_mask[megaflow.mask]
        del subtable[megaflow.flow & megaflow.mask]
        if not subtable:
            del self.by_mask[megaflow.mask], self._masks[megaflow.mask]
        self._freed_ids.append(megaflow.id)
        del self.by_id[megaflow.id]

    @staticmethod
    def is_live(megaflow: Megaflow) -> bool:
        return megaflow in megaflow.path.megaflows
