"""The controller's queue, which any thread or signal handler may add to."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from p4vs._errors import P4vsError
from p4vs._p4runtime.packet_in import PacketIn
from p4vs._tenants.turns import IN_ORDER, Turns

_UPCALLS_A_BATCH = 256
# Any port may fill the common part. Of the reserve, it may have half of what is still free.
_COMMON_UPCALLS, _RESERVED_UPCALLS = 8192, 4096

Task = Callable[[], object]
_Item = PacketIn | BaseException | Task


class Inbox:
    def __init__(self) -> None:
        self._queue: SimpleQueue[tuple[int, _Item]] = SimpleQueue()
        self._turns: Turns[_Item] = Turns()  # what the controller's thread has taken from the queue
        self._port_metadata_id = 0  # no metadata has this id
        self._packets_in, self._packets_out = Counter[int](), Counter[int]()  # by port; each has one writer
        self._put_back: deque[PacketIn | Task] = deque()
        self._bell: int | None = None
        self.overflows_by_port = Counter[int]()  # the datapath's

    @property
    def overflows(self) -> int:
        return sum(self.overflows_by_port.copy().values())

    @property
    def backlog(self) -> int:
        return self._queue.qsize() + len(self._turns)

    def serve_ports_in_turn(self, port_metadata_id: int) -> None:
        """Until then, all is served as it came. Tasks, and fences, which have no port, still overtake nothing."""
        self._port_metadata_id = port_metadata_id

    def _has_room_for(self, port: int) -> bool:
        total = self.backlog
        if total < _COMMON_UPCALLS:
            return True
        return total + 2 * (self._packets_in[port] - self._packets_out[port]) < _COMMON_UPCALLS + _RESERVED_UPCALLS

    def put(self, item: _Item) -> None:
        """A task is run, and an error raised, on the controller's thread."""
        port = IN_ORDER
        if isinstance(item, PacketIn):
            if value := item.metadata.get(self._port_metadata_id):
                port = int.from_bytes(value)
            if not self._has_room_for(port):
                self.overflows_by_port[port] += 1
                return
            self._packets_in[port] += 1
        self._queue.put((port, item))
        if (bell := self._bell) is not None:
            self._bell = None
            os.eventfd_write(bell, 1)

    def offer(self, task: Task) -> None:
        """For work that may be left undone, and must not crowd out upcalls."""
        if self.backlog < _UPCALLS_A_BATCH:
            self.put(task)

    def put_back(self, items: Iterable[PacketIn | Task]) -> None:
        self._put_back.extend(items)

    def ring_when_filled(self, bell: int) -> bool:
        """For a controller that waits on descriptors: this eventfd will wake it. False if there is work already."""
        with suppress(BlockingIOError):
            os.eventfd_read(bell)
        self._bell = bell
        return self._queue.empty() and not self._turns and not self._put_back

    def take(self, timeout: float | None, fresh_only: bool = False) -> tuple[list[PacketIn], Task | None]:
        """A batch of packets, and the task that came after them."""
        packets: list[PacketIn] = []
        while room := _UPCALLS_A_BATCH - len(packets):
            if self._put_back and not fresh_only:
                items: list[_Item] = [self._put_back.popleft()]
            elif not (items := self._next_turn(room, 0 if packets else timeout)):
                break
            for item in items:  # only packets come several at a time
                if isinstance(item, BaseException):
                    raise item
                if not isinstance(item, PacketIn):
                    return packets, item
                packets.append(item)
        return packets, None

    def _next_turn(self, room: int, timeout: float | None) -> list[_Item]:
        if not self._turns:
            try:
                self._turns.add(*self._queue.get(timeout=timeout))
            except Empty:
                return []
        for _ in range(self._queue.qsize()):
            self._turns.add(*self._queue.get_nowait())
        port, items = self._turns.take(room)
        if isinstance(items[0], PacketIn):
            self._packets_out[port] += len(items)
        return items

    @contextmanager
    def forwarding_errors(self) -> Iterator[None]:
        """For another thread's work, whose failure must not leave the controller waiting."""
        try:
            yield
        except OSError as error:
            self.put(P4vsError(f"{error.filename or 'output'}: {error.strerror}"))
        except Exception as error:
            self.put(error)
