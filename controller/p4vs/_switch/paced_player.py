"""A replay without loss on a target that neither pauses at a miss nor pushes back.

Frames go in batches, and each batch is followed by markers that show when it is finished. The
controller's record of the megaflows sets only the pace: a batch ends at a frame that will miss, or
before a queue could overflow. What becomes of each frame is decided by the target.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from finsy.proto import p4r

from p4vs._cache.messages import Upcall
from p4vs._cache.port_map import CPU_PORT
from p4vs._captures.reading import Arrival
from p4vs._errors import P4vsError
from p4vs._flow.frame import TOO_DEEP, extract
from p4vs._switch.controller import Controller
from p4vs._switch.playback import Playback, Sink
from p4vs._targets.adapter import Tagged, Wire

_ETHERNET_BYTES = 14
_PATIENCE_SECONDS = 60


class PacedPlayer(Playback):
    def __init__(self, controller: Controller, wire: Wire, sink: Sink) -> None:
        super().__init__(controller)
        self._wire, self._sink = wire, sink
        self._markers = [controller.messages.send(wire.marker, port) for port in wire.fence_ports]
        self._cpu_marker = controller.messages.send(wire.marker, CPU_PORT)
        self._room = wire.queue_depth - 1  # a marker takes one place

    def _load(self, port: int, frame: bytes) -> int | None:
        """The most places that the frame takes in one queue, or None if it will miss."""
        if len(frame) < _ETHERNET_BYTES:
            return 1
        flow = extract(frame, port)
        megaflow = None if flow & TOO_DEEP else self.controller.cache.megaflows.lookup(flow)
        return max(megaflow.actions.key.most_on_a_port, 1) if megaflow else None

    def _batches(self, frames: Iterable[Arrival]) -> Iterator[list[Arrival]]:
        """Lazy, since each depends on the megaflows that those before it caused."""
        batch: list[Arrival] = []
        taken = 0
        for arrival in frames:
            load = self._load(*arrival[1:])
            if batch and taken + (load or 1) > self._room:
                yield batch
                batch, taken = [], 0
            batch.append(arrival)
            taken += load or 1
            if load is None:
                yield batch
                batch, taken = [], 0
        if batch:
            yield batch

    def _upcalls(self) -> list[Upcall]:
        """Those that come before the CPU port's marker."""
        packets: list[p4r.PacketIn] = []
        # The marker loses its first bytes, which the target takes for a packet-in's header.
        tail = self._wire.marker[len(self._wire.marker) // 2 :]
        while not packets or not packets[-1].payload.endswith(tail):
            more, task = self.controller.inbox.take(_PATIENCE_SECONDS)
            packets += more
            if task:
                task()
            elif not more:
                raise P4vsError(f"the target has sent nothing for {_PATIENCE_SECONDS} s; check that it still runs")
        return [self.controller.messages.upcall(packet) for packet in packets[:-1]]

    def _answer(self, upcall: Upcall) -> Iterator[Tagged]:
        packet_outs = self.controller.cache.answer([upcall], self._now)
        # Each makes one frame or none, unless it comes alone and names an action list.
        while some := list(islice(packet_outs, self._room)):
            for message in (*some, *self._markers):
                self.controller.client.send(message)
            yield from self._wire.sent()

    def _finish(self, batch: Sequence[Arrival]) -> None:
        ports = self.controller.messages.ports
        frames = [Tagged(tag, ports.to_datapath[port], frame) for tag, (_, port, frame) in enumerate(batch, 1)]
        self._wire.receive(frames, [message.packet for message in (self._cpu_marker, *self._markers)])
        sent = self._wire.sent()
        for upcall in self._upcalls():
            # It is the last frame's, unless the program parses a frame otherwise than we do.
            causes = [tag for tag, port, frame in frames if (frame, port) == upcall[:2]]
            sent += [each._replace(tag=max(causes, default=len(frames))) for each in self._answer(upcall)]
        for tag, port, frame in sorted(sent, key=lambda each: each.tag):
            self._sink(batch[tag - 1][0], ports.to_openflow[port], frame)

    def _run(self, frames: Iterable[Arrival]) -> None:
        for batch in self._batches(frames):
            self._finish(batch)
