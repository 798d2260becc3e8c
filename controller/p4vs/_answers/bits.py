"""Integers as sets of bits."""

import re
from collections.abc import Iterator

_PEELED = 16


def members(bits: int) -> Iterator[int]:
    """The places of the bits that are set, lowest first."""
    for _ in range(_PEELED):
        if not bits:
            return
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest
    # Each bit that is peeled off copies the whole integer, so a large set is quicker to read as text.
    yield from (one.start() for one in re.finditer("1", f"{bits:b}"[::-1]))
