"""Sets of flows, and the search for a flow that lies in one set but in none of some others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from p4vs._answers.bits import members

_SEARCH_STEPS = 1000
_AS_DIGIT = [bytes(b"01"[byte >> bit & 1] for byte in range(256)) for bit in range(8)]


class Cube(NamedTuple):
    """The flows that have `value` in the bits of `mask`."""

    value: int = 0
    mask: int = 0

    def holds(self, flow: int) -> bool:
        return flow & self.mask == self.value

    def meets(self, other: "Cube") -> bool:
        return not (self.value ^ other.value) & self.mask & other.mask

    def contains(self, other: "Cube") -> bool:
        return self.mask & other.mask == self.mask and self.holds(other.value)

    def within(self, other: "Cube") -> "Cube":
        """The flows of both, which must meet."""
        return Cube(self.value | other.value, self.mask | other.mask)

    def hull(self, other: "Cube") -> "Cube":
        """The smallest cube that contains both."""
        return self.keeping(other.mask & ~(self.value ^ other.value))

    def keeping(self, bits: int) -> "Cube":
        return Cube(self.value & bits, self.mask & bits)


class CubeIndex:
    """Compares one cube with many at once. An answer is an integer with bit N set for cube N."""

    def __init__(self, cubes: Sequence[Cube]) -> None:
        self._everyone = (1 << len(cubes)) - 1
        self.used = reduce(or_, (cube.mask for cube in cubes), 0)
        self._length = self.used.bit_length() // 8 + 1
        self._used_bytes = [place for place, byte in enumerate(self._bytes(self.used)) if byte]
        self._want_one = self._columns([cube.value for cube in cubes])
        self._want_zero = self._columns([cube.mask ^ cube.value for cube in cubes])
        self._agreeing: dict[tuple[int, int, int], int] = {}
        self._no_narrower: dict[int, int] = {}

    def meeting(self, cube: Cube) -> int:
        values, masks, found = self._bytes(cube.value), self._bytes(cube.mask), self._everyone
        for place in self._used_bytes:
            if masks[place]:
                key = (place, values[place], masks[place])
                if key not in self._agreeing:
                    self._agreeing[key] = self._agreeing_with_byte(*key)
                found &= self._agreeing[key]
        return found

    def reading_only(self, mask: int) -> int:
        """Of the cubes that meet a cube of this mask, these contain it."""
        unread = self.used & ~mask
        if unread not in self._no_narrower:
            readers = reduce(or_, (self._want_one[bit] | self._want_zero[bit] for bit in members(unread)), 0)
            self._no_narrower[unread] = self._everyone ^ readers
        return self._no_narrower[unread]

    def _bytes(self, bits: int) -> bytes:
        return (bits & self.used).to_bytes(self._length, "little")

    def _columns(self, rows: list[int]) -> dict[int, int]:
        """For each bit, the rows that have it. Slicing bytes does this far faster than a loop would."""
        matrix = b"".join(map(self._bytes, reversed(rows)))
        columns = {place: matrix[place :: self._length] for place in self._used_bytes}
        return {bit: int(columns[bit // 8].translate(_AS_DIGIT[bit % 8]), 2) for bit in members(self.used)}

    def _agreeing_with_byte(self, place: int, value: int, mask: int) -> int:
        opposed = ((self._want_zero if value >> bit & 1 else self._want_one)[place * 8 + bit] for bit in members(mask))
        return self._everyone ^ reduce(or_, opposed, 0)


Obstacles = Callable[[int], Iterable[Cube]]  # for a flow, some that hold it, or nothing if none does


class Outcome(NamedTuple):
    """A search that gave up has neither."""

    flow: int | None = None
    cover: tuple[Cube, ...] = ()  # obstacles that together hold the whole cube


def among(cubes: Sequence[Cube]) -> Obstacles:
    return lambda flow: [cube for cube in cubes if flow & cube.mask == cube.value]


def search(cube: Cube, *obstacles: Obstacles, usual: int = 0) -> Outcome:
    """Looks for a flow of `cube` that no obstacle holds. Bits that are free keep their value in `usual`."""
    cover: dict[Cube, None] = {}
    waiting = [iter([cube])]
    for _ in range(_SEARCH_STEPS):
        while (part := next(waiting[-1], None)) is None:
            waiting.pop()
            if not waiting:
                return Outcome(cover=tuple(cover))
        flow = part.value | usual & ~part.mask
        if not (holding := [each for some in obstacles for each in some(flow)]):
            return Outcome(flow)
        widest = min(holding, key=lambda each: (each.mask & ~part.mask).bit_count())
        cover[widest] = None
        waiting.append(_outside(part, widest))
    return Outcome()


def _outside(cube: Cube, obstacle: Cube) -> Iterator[Cube]:
    """What is left of a cube without an obstacle that meets it, in parts that do not meet."""
    value, mask = cube
    for place in members(obstacle.mask & ~mask):
        bit = 1 << place
        mask |= bit
        yield Cube(value | bit & ~obstacle.value, mask)
        value |= bit & obstacle.value
