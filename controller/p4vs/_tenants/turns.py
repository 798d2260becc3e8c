"""A queue that serves ports in turn."""

from collections import deque
from itertools import count
from typing import Generic, TypeVar

IN_ORDER = 0  # in place of a port: the item waits for all that came before it

T = TypeVar("T")


class Turns(Generic[T]):
    """Each port's items keep their order."""

    def __init__(self) -> None:
        self._by_port: dict[int, deque[tuple[int, T]]] = {}  # the one whose turn it is first
        self._in_order: deque[tuple[int, T]] = deque()
        self._arrivals = count()
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, port: int, item: T) -> None:
        line = self._in_order if port == IN_ORDER else self._by_port.get(port)
        if line is None:
            line = self._by_port[port] = deque()
        line.append((next(self._arrivals), item))
        self._count += 1

    def take(self, room: int) -> tuple[int, list[T]]:
        """The next port's share of `room`, or one item that was `IN_ORDER`. There must be something."""
        if self._in_order and all(line[0][0] > self._in_order[0][0] for line in self._by_port.values()):
            self._count -= 1
            return IN_ORDER, [self._in_order.popleft()[1]]
        share, port = max(room // len(self._by_port), 1), next(iter(self._by_port))
        line = self._by_port.pop(port)
        items = [line.popleft()[1] for _ in range(min(share, len(line)))]
        if line:
            self._by_port[port] = line
        self._count -= len(items)
        return port, items
