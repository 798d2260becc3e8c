"""A progress bar that shows only on a terminal, and only once the work has proved long."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

_QUIET_SECONDS = 0.5

T = TypeVar("T")


def with_progress(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    remaining = iter(items)
    if sys.stderr.isatty():
        deadline = time.monotonic() + _QUIET_SECONDS
        for done, item in enumerate(remaining, 1):
            yield item
            if time.monotonic() > deadline:
                yield from _with_bar(remaining, done, total, description)
    else:
        yield from remaining


def _with_bar(items: Iterator[T], done: int, total: int, description: str) -> Iterator[T]:
    from rich.console import Console  # rich takes a while to import
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, total, completed=done, description=description)
