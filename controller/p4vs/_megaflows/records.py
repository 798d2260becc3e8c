"""Megaflows, found by a packet or by what they depend on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar

from p4vs._learning.change import Change
from p4vs._learning.lessons import Lesson, Subject
from p4vs._megaflows.rivals import Rivals
from p4vs._megaflows.watches import Watches
from p4vs._translation.translator import Step, Translation


@dataclass(slots=True, eq=False)
class Record:
    flow: int  # the packet that it was made for
    mask: int
    steps: tuple[Step, ...] = field(init=False)
    subjects: tuple[Subject, ...] = field(init=False)
    lessons: tuple[Lesson, ...] = field(init=False)
    path: "Path[Self]" = field(init=False)


R = TypeVar("R", bound=Record)


@dataclass(slots=True, eq=False)
class Path(Generic[R]):
    """The lookups that some megaflows share."""

    steps: tuple[Step, ...]
    megaflows: set[R] = field(default_factory=set)


class Records(Generic[R]):
    def __init__(self) -> None:
        self.by_mask: dict[int, dict[int, R]] = {}
        self.by_subject: dict[Subject, set[R]] = {}
        self._paths: dict[tuple[Step, ...], Path[R]] = {}
        self._masks: dict[int, int] = {}  # so that equal masks are one object
        self._watches: Watches[R] = Watches()
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[R]:
        return (megaflow for subtable in self.by_mask.values() for megaflow in subtable.values())

    def find(self, flow: int, mask: int) -> R | None:
        subtable = self.by_mask.get(mask)
        return subtable.get(flow & mask) if subtable else None

    def lookup(self, flow: int) -> R | None:
        for mask, subtable in self.by_mask.items():
            if megaflow := subtable.get(flow & mask):
                return megaflow
        return None

    @staticmethod
    def is_live(megaflow: R) -> bool:
        return megaflow in megaflow.path.megaflows

    def insert(self, megaflow: R, translation: Translation) -> R:
        megaflow.mask = mask = self._masks.setdefault(megaflow.mask, megaflow.mask)
        self.by_mask.setdefault(mask, {})[megaflow.flow & mask] = megaflow
        self._count += 1
        self._depend(megaflow, translation)
        return megaflow

    def move(self, megaflow: R, translation: Translation) -> None:
        """For a megaflow that has been translated again, and stays."""
        self._release(megaflow)
        self._depend(megaflow, translation)

    def remove(self, megaflow: R) -> None:
        self._release(megaflow)
        self._count -= 1
        subtable = self.by_mask[megaflow.mask]
        del subtable[megaflow.flow & megaflow.mask]
        if not subtable:
            del self.by_mask[megaflow.mask], self._masks[megaflow.mask]

    def touched_by(self, change: Change) -> list[R]:
        """Those that may be wrong after it."""
        if change.everything:
            return list(self)
        touched = {each for subject in change.subjects for each in self.by_subject.get(subject, ())}
        if change.gone or change.added or change.reordered:
            rivals = Rivals(change)
            for path in self._paths.values():
                touched.update(rivals.touched_among(path.steps, path.megaflows))
        for rule in change.learned:
            touched.update(self._watches.overlapping(rule, self))
        return list(touched)

    def _depend(self, megaflow: R, translation: Translation) -> None:
        path = self._paths.get(translation.steps)
        if path is None:
            path = self._paths[translation.steps] = Path(translation.steps)
        path.megaflows.add(megaflow)
        megaflow.path, megaflow.steps = path, path.steps
        megaflow.subjects, megaflow.lessons = translation.subjects, translation.lessons
        for subject in megaflow.subjects:
            self.by_subject.setdefault(subject, set()).add(megaflow)
        if self._watches:
            self._watches.add(megaflow)

    def _release(self, megaflow: R) -> None:
        megaflow.path.megaflows.remove(megaflow)
        if not megaflow.path.megaflows:
            del self._paths[megaflow.steps]
        for subject in megaflow.subjects:
            self.by_subject[subject].remove(megaflow)
            if not self.by_subject[subject]:
                del self.by_subject[subject]
        if self._watches:
            self._watches.remove(megaflow)
