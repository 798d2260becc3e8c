"""What module.c offers."""

from collections.abc import Callable
from typing import Any, Protocol


class Twin(Protocol):
    """A map from a flow's bits in one mask, which can also show why a flow is not in it."""

    max_priority: int
    ceiling: int
    count: int

    def put(self, value: int, payload: object, priority: int, /) -> None: ...

    def remove(self, value: int, /) -> None: ...


class Kernel(Protocol):
    def Twin(self, mask: int, stages: tuple[int, ...], prefix_fields: tuple[int, ...], /) -> Twin: ...

    def look_up(self, table: object, flow: int, unread: int, /) -> tuple[Any, int]: ...

    def forget_steps(self) -> None:
        """It keeps up to 4,096 recent ones for walks to share, and so their rules."""

    def totals(self, uses: list[Any], /) -> list[Any]:
        """Takes steps with their packets and bytes, and gives the same with each rule once."""

    def walk(
        self, state: object, shortcut_of: Callable[[Any], object], step: type, max_depth: int, max_resubmits: int, /
    ) -> None:
        """Runs the frames. It leaves them to its caller once the packet needs parsing or no actions are left."""
