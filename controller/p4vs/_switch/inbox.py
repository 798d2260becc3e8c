"""The controller's queue, which any thread or signal handler may add to."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from finsy.proto import p4r

from p4vs._errors import P4vsError

_UPCALLS_A_BATCH = 256
_MOST_QUEUED_UPCALLS = 8192

Task = Callable[[], object]


class Inbox:
    def __init__(self) -> None:
        self._queue: SimpleQueue[p4r.PacketIn | BaseException | Task] = SimpleQueue()
        self._put_back: deque[p4r.PacketIn | Task] = deque()
        self._bell: int | None = None
        self.overflows = 0

    def put(self, item: p4r.PacketIn | BaseException | Task) -> None:
        """A task is run, and an error raised, on the controller's thread."""
        if isinstance(item, p4r.PacketIn) and self._queue.qsize() >= _MOST_QUEUED_UPCALLS:
            self.overflows += 1
            return
        self._queue.put(item)
        if (bell := self._bell) is not None:
            self._bell = None
            os.eventfd_write(bell, 1)

    def offer(self, task: Task) -> None:
        """For work that may be left undone, and must not crowd out upcalls."""
        if self._queue.qsize() < _UPCALLS_A_BATCH:
            self.put(task)

    def put_back(self, items: Iterable[p4r.PacketIn | Task]) -> None:
        self._put_back.extend(items)

    def ring_when_filled(self, bell: int) -> bool:
        """For a controller that waits on descriptors: this eventfd will wake it. False if there is work already."""
        with suppress(BlockingIOError):
            os.eventfd_read(bell)
        self._bell = bell
        return self._queue.empty() and not self._put_back

    def take(self, timeout: float | None, fresh_only: bool = False) -> tuple[list[p4r.PacketIn], Task | None]:
        """A batch of packets, and the task that came after them."""
        packets: list[p4r.PacketIn] = []
        with suppress(Empty):
            while len(packets) < _UPCALLS_A_BATCH:
                item: p4r.PacketIn | BaseException | Task
                if self._put_back and not fresh_only:
                    item = self._put_back.popleft()
                else:
                    item = self._queue.get_nowait() if packets else self._queue.get(timeout=timeout)
                if isinstance(item, BaseException):
                    raise item
                if not isinstance(item, p4r.PacketIn):
                    return packets, item
                packets.append(item)
        return packets, None

    @contextmanager
    def forwarding_errors(self) -> Iterator[None]:
        """For another thread's work, whose failure must not leave the controller waiting."""
        try:
            yield
        except OSError as error:
            self.put(P4vsError(f"{error.filename or 'output'}: {error.strerror}"))
        except Exception as error:
            self.put(error)
