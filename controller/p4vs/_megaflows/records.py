"""Megaflows, found by a packet or by what they depend on."""

from collections.abc import Iterator

from p4vs._megaflows.dependencies import Dependencies, R, Record
from p4vs._translation.translator import Translation

__all__ = ["Record", "Records"]


class Records(Dependencies[R]):
    def __init__(self) -> None:
        super().__init__()
        self.by_mask: dict[int, dict[int, R]] = {}
        self._masks: dict[int, int] = {}  # so that equal masks are one object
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

    def insert(self, megaflow: R, translation: Translation) -> R:
        megaflow.mask = mask = self._masks.setdefault(megaflow.mask, megaflow.mask)
        self.by_mask.setdefault(mask, {})[megaflow.flow & mask] = megaflow
        self._count += 1
        self.depend(megaflow, translation)
        return megaflow

    def move(self, megaflow: R, translation: Translation) -> None:
        """For a megaflow that has been translated again, and stays."""
        self.release(megaflow)
        self.depend(megaflow, translation)

    def remove(self, megaflow: R) -> None:
        self.release(megaflow)
        self._count -= 1
        subtable = self.by_mask[megaflow.mask]
        del subtable[megaflow.flow & megaflow.mask]
        if not subtable:
            del self.by_mask[megaflow.mask], self._masks[megaflow.mask]
