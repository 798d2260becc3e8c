"""Turns the order of entries into as few priorities as will do."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_, or_

from p4vs._ahead.cubes import Cube

_CHUNK_BITS = 8
_CHUNK = (1 << _CHUNK_BITS) - 1


def _as_set(indexes: list[int]) -> int:
    bits = bytearray(indexes[-1] // 8 + 1 if indexes else 0)
    for index in indexes:
        bits[index >> 3] |= 1 << (index & 7)
    return int.from_bytes(bits, "little")


def _overlaps(cubes: Sequence[Cube]) -> Iterator[int]:
    """For each cube, the set of those that share a packet with it, as the bits of an integer."""
    ones = reduce(or_, (cube.value for cube in cubes))
    zeros = reduce(or_, (cube.mask ^ cube.value for cube in cubes))
    telling, columns = ones & zeros, list[list[int]]()
    for shift in range(0, telling.bit_length(), _CHUNK_BITS):
        if bits := telling >> shift & _CHUNK:
            patterns = [(value >> shift & bits, mask >> shift & bits) for value, mask in cubes]
            holders: dict[tuple[int, int], list[int]] = {}
            for index, pattern in enumerate(patterns):
                holders.setdefault(pattern, []).append(index)
            sets = {pattern: _as_set(indexes) for pattern, indexes in holders.items()}
            agreeing = {
                (value, mask): reduce(or_, (each for (v, m), each in sets.items() if not (v ^ value) & m & mask))
                for value, mask in sets
            }
            columns.append([agreeing[pattern] for pattern in patterns])
            yield -1
    everything = (1 << len(cubes)) - 1
    for index in range(len(cubes)):
        yield reduce(and_, (column[index] for column in columns), everything)


def depths(cubes: Sequence[Cube], are_holes: Sequence[bool]) -> Iterator[tuple[int, int] | None]:
    """Indexes, each with a depth greater than that of every earlier entry that it overlaps. None is a pause.

    A hole that keeps no packet from a later entry is left out, since what matches nothing misses too.
    """
    real = _as_set([index for index, is_hole in enumerate(are_holes) if not is_hole])
    levels: list[int] = []
    index = 0
    for overlapping in _overlaps(cubes) if real else ():
        if overlapping < 0:
            yield None
            continue
        if not are_holes[index] or (overlapping & real).bit_length() > index:
            depth = len(levels)
            while depth and not overlapping & levels[depth - 1]:
                depth -= 1
            if depth == len(levels):
                levels.append(0)
            levels[depth] |= 1 << index
            yield index, depth
        index += 1
