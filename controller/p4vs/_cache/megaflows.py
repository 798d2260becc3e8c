"""The controller's record of the megaflows that are installed."""

from collections import deque
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from typing import NamedTuple

from p4vs._ahead.explorer import Grounds
from p4vs._ahead.search import Entry
from p4vs._cache.action_lists import ActionList
from p4vs._learning.lessons import Lesson, Subject
from p4vs._megaflows.records import Record, Records
from p4vs._tenants.holdings import Holdings
from p4vs._translation.drops import Dropped
from p4vs._translation.translator import Step, Translation

_ID_BITS = 32
RESTING_IDS = 4096  # with more than these free, one is used again, so that churn touches no more memory


@dataclass(slots=True, eq=False)
class Megaflow(Record):
    actions: ActionList
    id: int
    last_active: float
    last_check: float = 0
    next_check: float = 0
    packets: int = 0
    bytes: int = 0

    @property
    def drop(self) -> Dropped | None:
        return self.actions.key.drop


class Adopted(Megaflow):
    """From an earlier controller. Its `flow` is only its match, with zeros elsewhere."""

    __slots__ = ()


class Place(NamedTuple):
    """The key of a compiled entry in the target."""

    value: int
    mask: int
    priority: int


def place_of(entry: Entry) -> Place:
    return Place(*entry.cube, entry.priority)


@dataclass(slots=True, eq=False, kw_only=True)
class Compiled(Megaflow):
    """It is right only for the packets on which it wins, and its `flow` need not be one of them."""

    place: Place
    grounds: Grounds
    since: int  # the change after which it was compiled


class Retired(NamedTuple):
    """A flow id that is no longer in the target, and whom its last packets are to be credited to."""

    id: int
    steps: tuple[Step, ...]
    buckets: tuple[Subject, ...]
    lessons: tuple[Lesson, ...]
    flow: int = 0
    drop: Dropped | None = None


class Megaflows(Records[Megaflow]):
    """As a collection, it has the learned ones alone."""

    def __init__(self, slots: int) -> None:
        super().__init__()
        self.slots = slots
        self.by_id: dict[int, Megaflow] = {}
        self.compiled: dict[Place, Compiled | None] = {}  # None: a hole
        self.retired: list[Retired] = []
        self.holdings: Holdings[Megaflow] = Holdings()
        self._next_slot = 0
        self._freed_ids: deque[int] = deque()

    def lookup(self, flow: int) -> Megaflow | None:
        """Among the masks of its own port."""
        for mask in self.holdings.of(flow).masks:
            if megaflow := self.by_mask[mask].get(flow & mask):
                return megaflow
        return None

    def covers(self, flow: int) -> bool:
        return self.lookup(flow) is not None

    def with_compiled(self) -> Iterator[Megaflow]:
        return iter(self.by_id.values())

    @property
    def entry_count(self) -> int:
        return len(self) + len(self.compiled)

    @property
    def mask_count(self) -> int:
        return len(self.by_mask.keys() | {place.mask for place in self.compiled})

    @property
    def free_ids(self) -> int:
        return self.slots - self._next_slot + len(self._freed_ids)

    def reserve(self, slots: Set[int]) -> None:
        """Before any id is given out: these have entries already."""
        self._next_slot = max(slots, default=-1) + 1
        self._freed_ids.extend(slot for slot in range(self._next_slot) if slot not in slots)

    def _new_id(self) -> int:
        """A generation above a slot. The slot that has been free longest goes first."""
        if self._next_slot < self.slots and len(self._freed_ids) <= RESTING_IDS:
            self._next_slot += 1
            return self._next_slot - 1
        return (self._freed_ids.popleft() + self.slots) % (1 << _ID_BITS)

    def insert(self, megaflow: Megaflow, translation: Translation) -> Megaflow:
        super().insert(megaflow, translation)
        self.holdings.of(megaflow.flow).add(megaflow)
        return megaflow

    def add(self, flow: int, translation: Translation, actions: ActionList, now: float) -> Megaflow:
        megaflow = self.insert(Megaflow(flow, translation.mask, actions, self._new_id(), now), translation)
        self.by_id[megaflow.id] = megaflow
        return megaflow

    def adopt(self, flow: int, translation: Translation, actions: ActionList, flow_id: int, now: float) -> Megaflow:
        self.by_id[flow_id] = self.insert(Adopted(flow, translation.mask, actions, flow_id, now), translation)
        return self.by_id[flow_id]

    def add_compiled(self, megaflow: Compiled, translation: Translation, flow_id: int | None = None) -> None:
        megaflow.id = self._new_id() if flow_id is None else flow_id
        self.by_id[megaflow.id] = self.compiled[megaflow.place] = megaflow
        self.depend(megaflow, translation)

    def _retire_id(self, megaflow: Megaflow) -> None:
        credited = megaflow.steps, megaflow.buckets, megaflow.lessons, megaflow.flow, megaflow.drop
        self.retired.append(Retired(megaflow.id, *credited))
        del self.by_id[megaflow.id]

    def renumber(self, megaflow: Megaflow) -> None:
        """For one that is about to go through other rules: each packet then counts for the rules that it took."""
        self._retire_id(megaflow)
        megaflow.id = self._new_id()
        self.by_id[megaflow.id] = megaflow

    def remove(self, megaflow: Megaflow) -> None:
        """A compiled one leaves a hole."""
        if isinstance(megaflow, Compiled):
            self.compiled[megaflow.place] = None
            self.release(megaflow)
        else:
            super().remove(megaflow)
            self.holdings.of(megaflow.flow).remove(megaflow)
        self._retire_id(megaflow)

    def free(self, counted: Iterable[Retired]) -> None:
        self._freed_ids.extend(each.id for each in counted)
