"""A trie that says how many leading bits tell a flow's field from every value in a set."""

from functools import lru_cache


@lru_cache(maxsize=1024)
def _steps(mask: int) -> tuple[tuple[int, tuple[int, ...]], ...]:
    """From the top: where each byte of the mask lies, and the mask down to each of that byte's bits."""
    top = (mask.bit_length() - 1) // 8 * 8
    shifts = (shift for shift in range(top, -1, -8) if mask >> shift & 0xFF)
    return tuple((shift, tuple(mask >> at << at for at in range(shift, shift + 8))) for shift in shifts)


class PrefixTrie:
    """Holds the bits `mask` of some flows. It takes a byte at a step, so an IPv4 address costs four.

    A node is a bitmap of the bytes that can come next. It is found by the bits above that byte,
    in one dict for each depth, so there are no pointers to follow or to repair.
    """

    __slots__ = ("_counts", "_levels", "mask")

    def __init__(self, mask: int) -> None:
        self.mask = mask
        self._counts: dict[int, int] = {}
        self._levels: list[tuple[int, dict[int, int], tuple[int, ...]]] = [
            (shift, {}, prefixes) for shift, prefixes in _steps(mask)
        ]

    def insert(self, flow: int) -> None:
        value = flow & self.mask
        self._counts[value] = self._counts.get(value, 0) + 1
        for shift, nodes, _ in reversed(self._levels):
            path = value >> shift
            children = nodes.get(path >> 8, 0)
            nodes[path >> 8] = children | 1 << (path & 0xFF)
            if children:
                return

    def remove(self, flow: int) -> None:
        value = flow & self.mask
        self._counts[value] -= 1
        if self._counts[value]:
            return
        del self._counts[value]
        for shift, nodes, _ in reversed(self._levels):
            path = value >> shift
            nodes[path >> 8] ^= 1 << (path & 0xFF)
            if nodes[path >> 8]:
                return
            del nodes[path >> 8]

    def tell_apart(self, flow: int) -> int:
        """The shortest prefix of the mask in which the flow differs from every value, or 0 if it equals one.

        The trie must not be empty.
        """
        value = flow & self.mask
        if value in self._counts:
            return 0
        for shift, nodes, prefixes in self._levels:
            path = value >> shift
            children, byte = nodes[path >> 8], path & 0xFF
            above = children >> byte
            if above & 1:
                continue
            # The children that share the most leading bits with the byte are its neighbours in order.
            below = children ^ above << byte
            difference = byte ^ below.bit_length() - 1 if below else 0xFF
            if above:
                difference = min(difference, byte ^ byte + (above & -above).bit_length() - 1)
            return prefixes[difference.bit_length() - 1]
        raise AssertionError("a value that is not in the trie leaves it at some level")
