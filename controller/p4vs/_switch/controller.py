"""The controller: one thread that owns the cache, fed by a queue that any thread or signal handler may add to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from finsy.proto import p4r

from p4vs._cache.cache import Cache
from p4vs._cache.events import Event, named_drops, read_events
from p4vs._cache.messages import Messages
from p4vs._conntrack.table import ConnectionTable
from p4vs._errors import P4vsError
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.runtime_statistics import RuntimeStatistics

_UPCALLS_A_BATCH = 256
_MOST_QUEUED_UPCALLS = 8192

Task = Callable[[], None]


class Inbox:
    def __init__(self) -> None:
        self._queue: SimpleQueue[p4r.PacketIn | BaseException | Task] = SimpleQueue()
        self.overflows = 0

    def put(self, item: p4r.PacketIn | BaseException | Task) -> None:
        """A task is run, and an error raised, on the controller's thread."""
        if isinstance(item, p4r.PacketIn) and self._queue.qsize() >= _MOST_QUEUED_UPCALLS:
            self.overflows += 1
        else:
            self._queue.put(item)

    def offer(self, task: Task) -> None:
        """For work that may be left undone, and must not crowd out upcalls."""
        if self._queue.qsize() < _UPCALLS_A_BATCH:
            self._queue.put(task)

    def take(self, timeout: float | None) -> tuple[list[p4r.PacketIn], Task | None]:
        """A batch of packets, and the task that came after them."""
        packets: list[p4r.PacketIn] = []
        with suppress(Empty):
            while len(packets) < _UPCALLS_A_BATCH:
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


@dataclass(frozen=True)
class Controller:
    inbox: Inbox
    client: Client
    messages: Messages
    cache: Cache
    connections: ConnectionTable
    runtime_statistics: Callable[[], RuntimeStatistics]
    before_us: RuntimeStatistics = field(default_factory=lambda: RuntimeStatistics([]))  # loading a program keeps these

    def serve(self, timeout: float | None, clock: Callable[[], float]) -> None:
        """Waits for work, and does one batch of it."""
        packets, task = self.inbox.take(timeout)
        if packets:
            self.cache.handle([self.messages.upcall(packet) for packet in packets], clock())
        if task:
            task()

    def statistics(self) -> dict[str, object]:
        runtime, counts = self.runtime_statistics(), self.cache.counts
        events = read_events(self.client, self.messages.events)
        hint_hits = runtime.hint_hits - self.before_us.hint_hits
        drops = {reason: count - self.before_us.drops.get(reason, 0) for reason, count in runtime.drops.items()}
        drops |= named_drops(events) | {"controller_busy": self.inbox.overflows}
        for reason, count in self.cache.tunnels.drops.items():
            drops[reason] = drops.get(reason, 0) + count
        return {
            "packets": runtime.received - self.before_us.received,
            # The program counts a hit as the megaflow table's even when the runtime's hint led to it.
            "microflow_hits": events[Event.MICROFLOW_HIT] + hint_hits,
            "megaflow_hits": events[Event.MEGAFLOW_HIT] - hint_hits,
            "upcalls": counts.upcalls,
            "underlay_upcalls": self.cache.tunnels.upcalls,
            "megaflows": len(self.cache.megaflows),
            "masks": len(self.cache.megaflows.by_mask),
            "installed": counts.installed,
            "evicted": counts.evicted,
            "revalidated": counts.revalidated,
            "run_by_controller": counts.run_by_controller,
            "over_flow_limit": counts.over_flow_limit,
            "table_full": counts.table_full,
            "translation_errors": counts.translation_errors.total(),
            "drops": drops,
            "meters": self.cache.meters.statistics(),
        }
