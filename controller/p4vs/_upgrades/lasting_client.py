"""A P4Runtime session that outlives its target.

While there is none, writes succeed and are remembered, so that no change to the cache is ever left half made.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from finsy.proto import p4r

from p4vs._errors import DownError, LostError, OutrankedError, P4vsError
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.encoding import Entities, Outgoing, parsed
from p4vs._p4runtime.packet_in import PacketIn
from p4vs._upgrades.mirror import Mirror

Journal = deque[tuple[p4r.Update.Type.ValueType, Entities]]


class _Readers:
    """Any number of threads read at once, unless one is changing the target. That one may read too."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._reading: list[int] = []
        self._excluder: int | None = None

    @contextmanager
    def one_more(self) -> Iterator[None]:
        me = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: self._excluder in (None, me) or me in self._reading)
            self._reading.append(me)
        try:
            yield
        finally:
            with self._changed:
                self._reading.remove(me)
                self._changed.notify_all()

    @contextmanager
    def excluded(self) -> Iterator[None]:
        try:
            with self._changed:
                self._excluder = threading.get_ident()
                self._changed.wait_for(lambda: not self._reading)
            yield
        finally:
            with self._changed:
                self._excluder = None
                self._changed.notify_all()


class LastingClient(Client):
    """It has no channel of its own. Only the controller's thread writes, and changes the target."""

    def __init__(self, first: Client, fills_mirror: bool) -> None:
        """Only a restart needs the mirror, since an upgrade reads the old target."""
        self.listener, self._fills_mirror = first.listener, fills_mirror
        self.mirror, self.readers = Mirror(), _Readers()
        self.journal: Journal | None = None
        self.on_down: Callable[[], None] | None = None  # until it is set, a lost target is an error
        self.is_deposed = False
        self._losing = threading.Lock()
        self.use(first)

    def use(self, client: Client) -> None:
        def listen(item: PacketIn | P4vsError) -> None:
            if isinstance(item, P4vsError):
                self.is_deposed |= isinstance(item, OutrankedError)
                if isinstance(item, LostError) and self._survives_losing(client):
                    return
            self.listener(item)

        with self._losing:
            self.current, self.address, self.is_down = client, client.address, False
            self.term += 1
        client.listener = listen

    def _survives_losing(self, client: Client) -> bool:
        with self._losing:
            if self.on_down and client is self.current and not self.is_down:
                self.is_down = True
                self.on_down()
            return self.on_down is not None or client is not self.current

    def start_returning_tickets(self) -> None:
        self.current.start_returning_tickets()

    def send(self, message: Outgoing) -> None:
        if not self.is_down:
            self.current.send(message)

    def write(self, kind: p4r.Update.Type.ValueType, entities: Entities) -> dict[int, p4r.Error]:
        failed: dict[int, p4r.Error] = {}
        if not entities:
            return failed
        try:
            if not self.is_down:
                failed = self.current.write(kind, entities)
        except LostError:
            if not self._survives_losing(self.current):
                raise
        first = entities[0]
        if not isinstance(first, bytes) and first.HasField("extern_entry"):  # ports, which Devices remembers
            return failed
        done = [each for index, each in enumerate(entities) if index not in failed] if failed else entities
        if self._fills_mirror and not isinstance(first, bytes):  # megaflows are many, and the cache has them
            self.mirror.note_write(kind, map(parsed, done))
        if (journal := self.journal) is not None:
            journal.append((kind, list(done)))
        return failed

    def read_request(self, request: p4r.ReadRequest) -> Iterator[p4r.Entity]:
        """With no target, counters read as they last did, and all else raises DownError."""
        of_counters = bool(request.entities) and request.entities[0].HasField("counter_entry")
        with self.readers.one_more():
            try:
                if not self.is_down:
                    answers = list(self.current.read_request(request))
                    if of_counters and self._fills_mirror:
                        self.mirror.note_counters(answers)
                    return iter(answers)
            except LostError:
                if not self._survives_losing(self.current):
                    raise
            if not of_counters:
                raise DownError("the datapath has died, and is being started again; try again in a moment")
            cells = (each.counter_entry for each in request.entities)
            return iter([self.mirror.counter(cell.counter_id, cell.index.index) for cell in cells])
