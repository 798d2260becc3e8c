"""A progress bar that shows only on a terminal, and only once the work has proved long."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

_QUIET_SECONDS = 0.7
_SECONDS_A_FRAME = 0.1

T = TypeVar("T")


@dataclass
class Work:
    description: str
    total: int | None  # None: there is no telling how much
    done: int = 0

    def update(self, done: int, total: int) -> None:
        self.done, self.total = done, total


@contextmanager
def working(description: str, total: int | None = None, hidden: bool = False) -> Iterator[Work]:
    work, over = Work(description, total), threading.Event()
    if hidden or not sys.stderr.isatty():
        yield work
        return
    painter = threading.Thread(target=_paint, args=(work, over), daemon=True)
    painter.start()
    try:
        yield work
    finally:
        over.set()
        painter.join()


def with_progress(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    with working(description, total) as work:
        for item in items:
            yield item
            work.done += 1


def _paint(work: Work, over: threading.Event) -> None:
    if over.wait(_QUIET_SECONDS):
        return
    from rich.console import Console  # rich takes a while to import
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(work.description, total=work.total)
        while not over.wait(_SECONDS_A_FRAME):
            progress.update(task, completed=work.done, total=work.total)
