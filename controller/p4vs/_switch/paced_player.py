"""A replay without loss on a target that neither pauses at a miss nor pushes back.

Frames go in batches, and each batch is followed by markers that show when it is finished. The
controller's record of the megaflows sets only the pace: a batch ends at a frame that will miss or has a
stage or another pass, or before a queue could overflow. What becomes of each frame is decided by the target.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from finsy.proto import p4r

from p4vs._cache.events import Event, read_events
from p4vs._cache.messages import Upcall
from p4vs._cache.port_map import CPU_PORT
from p4vs._captures.reading import Arrival
from p4vs._errors import P4vsError
from p4vs._flow.frame import TOO_DEEP, extract
from p4vs._p4runtime.encoding import PacketOut
from p4vs._p4runtime.packet_in import PacketIn
from p4vs._switch.controller import Controller
from p4vs._switch.playback import Playback, Sink
from p4vs._targets.adapter import Tagged, Wire

_ETHERNET_BYTES = 14
_PATIENCE_SECONDS = 60
_NANOSECONDS_A_MICROSECOND = 1000


class PacedPlayer(Playback):
    def __init__(self, controller: Controller, wire: Wire, sink: Sink) -> None:
        super().__init__(controller)
        self._wire, self._sink = wire, sink
        self._markers = [controller.messages.send(wire.marker, port) for port in (CPU_PORT, *wire.fence_ports)]
        self._unanswered: deque[Upcall] = deque()
        self._recirculations = 0
        self._room = wire.queue_depth - 1  # a marker takes one place

    def _load(self, port: int, frame: bytes) -> int | None:
        """The most places that the frame takes in one queue, or None if it will miss or take more than one step."""
        if len(frame) < _ETHERNET_BYTES:
            return 1
        flow = extract(frame, port)
        megaflow = None if flow & TOO_DEEP else self.controller.cache.megaflows.lookup(flow)
        plan = megaflow.actions.key if megaflow else None
        return max(plan.most_on_a_port, 1) if plan and plan.is_one_step else None

    def _batches(self, frames: Iterable[Arrival]) -> Iterator[tuple[list[Arrival], bool]]:
        """Each with whether its last frame may take several steps. Lazy: each depends on what those before caused."""
        batch: list[Arrival] = []
        taken = 0
        for arrival in frames:
            load = self._load(*arrival[1:])
            if batch and taken + (load or 1) > self._room:
                yield batch, False
                batch, taken = [], 0
            batch.append(arrival)
            taken += load or 1
            if load is None:
                yield batch, True
                batch, taken = [], 0
        if batch:
            yield batch, False

    def _upcalls(self) -> list[Upcall]:
        """Those that come before the CPU port's marker, and any of later passes that follow it closely."""
        packets: list[PacketIn] = []
        # The marker loses its first bytes, which the target takes for a packet-in's header.
        tail = self._wire.marker[len(self._wire.marker) // 2 :]
        while not any(packet.payload.endswith(tail) for packet in packets):
            more, task = self.controller.inbox.take(_PATIENCE_SECONDS)
            packets += more
            if task:
                task()
            elif not more:
                raise P4vsError(f"the target has sent nothing for {_PATIENCE_SECONDS} s; check that it still runs")
        return [self.controller.messages.upcall(packet) for packet in packets if not packet.payload.endswith(tail)]

    def _fence(self, packet_outs: Iterable[PacketOut] = ()) -> list[Tagged]:
        """Sends these, and returns what has left once every packet under way has ended its present pass."""
        for message in (*packet_outs, *self._markers):
            self.controller.client.send(message)
        return self._await_markers()

    def _await_markers(self) -> list[Tagged]:
        sent = self._wire.sent()
        self._unanswered += self._upcalls()
        return sent

    def _later_passes(self) -> Iterator[Tagged]:
        """Follows a fence. One more puts all that has been counted back in line, and another sees it through."""
        client, counter = self.controller.client, self.controller.messages.events
        while (count := read_events(client, counter, Event.RECIRCULATION).total()) != self._recirculations:
            self._recirculations = count
            yield from self._fence() + self._fence()

    def _answer(self, upcall: Upcall) -> Iterator[Tagged]:
        packet_outs = self.controller.cache.answer([upcall], self._now)
        # Each makes one frame or none, unless it comes alone and names an action list.
        while some := list(islice(packet_outs, self._room)):
            yield from self._fence(some)
            yield from self._later_passes()

    def _finish(self, batch: Sequence[Arrival], takes_steps: bool) -> None:
        ports = self.controller.messages.ports
        frames = [Tagged(tag, ports.to_datapath[port], frame) for tag, (_, port, frame) in enumerate(batch, 1)]
        if takes_steps:
            microseconds = batch[-1][0] // _NANOSECONDS_A_MICROSECOND
            self.controller.cache.meters.set_time(microseconds)
            self.controller.connections.set_time(microseconds)
        self._wire.receive(frames, list(map(p4r.PacketOut.FromString, self._markers)))
        sent = self._await_markers()
        if takes_steps:
            sent += self._later_passes()
        while self._unanswered:
            upcall = self._unanswered.popleft()
            # It is the last frame's, unless the program parses a frame otherwise than we do.
            causes = [tag for tag, port, frame in frames if (frame, port) == upcall[:2] and not upcall.context]
            sent += [each._replace(tag=max(causes, default=len(frames))) for each in self._answer(upcall)]
        for tag, port, frame in sorted(sent, key=lambda each: each.tag):
            self._sink(batch[tag - 1][0], ports.to_openflow[port], frame)

    def _run(self, frames: Iterable[Arrival]) -> None:
        for batch, takes_steps in self._batches(frames):
            self._finish(batch, takes_steps)
