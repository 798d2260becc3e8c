"""Sets of packets that agree in some bits, and the forks that divide them."""

from collections.abc import Iterable
from typing import NamedTuple

from p4vs._rules.rule import Rule

_MOST_MASKS_TO_COMPARE = 32  # in one fork; past this, finding its shadowed branches costs more than keeping them


class Cube(NamedTuple):
    value: int
    mask: int

    def meets(self, value: int, mask: int) -> bool:
        return not (self.value ^ value) & self.mask & mask

    def is_within(self, value: int, mask: int) -> bool:
        return self.mask & mask == mask and self.value & mask == value


class Branch(NamedTuple):
    """Packets that have these bits, beyond those that were known at the fork."""

    value: int
    mask: int
    rules: tuple[Rule | None, ...] = ()  # what the lookup finds, if the fork is one
    is_hole: bool = False


REST = Branch(0, 0)
HOLE = Branch(0, 0, is_hole=True)


class Fork:
    """Branches in order. It leaves out those that no packet can reach, and all that follow one that takes the rest."""

    def __init__(self, cube: Cube, before: "Passed | None", branches: Iterable[Branch]) -> None:
        self.branches: list[Branch] = []
        self._places: dict[int, dict[int, int]] = {}
        ruled_value = ruled_mask = 0  # a packet that a branch of one bit did not take has the other value there
        for branch in branches:
            if (branch.value ^ ruled_value) & branch.mask & ruled_mask:
                continue
            value, mask = cube.value | ruled_value | branch.value, cube.mask | ruled_mask | branch.mask
            is_worth_comparing = len(self._places) <= _MOST_MASKS_TO_COMPARE
            if branch.mask and is_worth_comparing and self.takes(value, mask, len(self.branches)):
                continue
            if (branch.mask or ruled_mask) and before and before.takes(value, mask):
                continue
            self._places.setdefault(branch.mask, {}).setdefault(branch.value, len(self.branches))
            self.branches.append(branch._replace(value=value ^ cube.value, mask=mask ^ cube.mask))
            new = branch.mask & ~ruled_mask
            if not new:
                break
            if new.bit_count() == 1:
                ruled_value, ruled_mask = ruled_value | new & ~branch.value, ruled_mask | new

    def takes(self, value: int, mask: int, count: int) -> bool:
        """Whether one of the first `count` branches takes all of these packets."""
        return any(
            bits & mask == bits and places.get(value & bits, count) < count for bits, places in self._places.items()
        )


class Passed(NamedTuple):
    """The branches that a packet has gone past on its way here, and so is in none of."""

    fork: Fork
    taken: int
    earlier: "Passed | None"

    def takes(self, value: int, mask: int) -> bool:
        passed: Passed | None = self
        while passed:
            if passed.fork.takes(value, mask, passed.taken):
                return True
            passed = passed.earlier
        return False
