"""Runs captures through the real switch, by the captures' own clock."""

import json
import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from pathlib import Path

from p4vs._cache.cache import CHECK_SECONDS, CacheSettings
from p4vs._cache.port_map import PortMap
from p4vs._captures.reading import SECOND, Arrival, Capture, in_time_order
from p4vs._captures.writing import FILE_HEADER, pcap_record
from p4vs._folders import all_or_nothing
from p4vs._rules.ports import ORDINARY
from p4vs._switch.controller import Controller, Inbox
from p4vs._switch.frame_stream import SYNC, received_frames, send_frames
from p4vs._switch.session import started
from p4vs._targets.launch import Launch, Target
from p4vs._translation.translator import Translator
from p4vs_compiler.p4c import P4Program

STATS_FORMAT = 1
_BUFFERS = 8191  # a replay has one burst and its replicas in flight

Sink = Callable[[int, int, bytes], object]  # nanoseconds, OpenFlow port, frame


class Player:
    """Feeds a running switch a second of frames at a time, and sweeps the cache between the seconds."""

    def __init__(self, controller: Controller, stream: socket.socket, threads: ThreadPoolExecutor, sink: Sink) -> None:
        self.controller, self._stream, self._threads = controller, stream, threads
        self._finished = False
        self._start: int | None = None
        self._now = 0.0
        threads.submit(self._collect, sink)

    def _collect(self, sink: Sink) -> None:
        ports, inbox = self.controller.messages.ports.to_openflow, self.controller.inbox
        with inbox.forwarding_errors(), suppress(ConnectionError):  # the client reports a dead target
            for time, port, frame in received_frames(self._stream):
                if port == SYNC:
                    inbox.put(lambda: setattr(self, "_finished", True))
                else:
                    sink(time, ports[port], frame)

    def _feed(self, arrivals: Iterable[Arrival]) -> None:
        ports = self.controller.messages.ports.to_datapath
        with self.controller.inbox.forwarding_errors(), suppress(ConnectionError):
            send_frames(self._stream, ((time, ports[port], frame) for time, port, frame in arrivals))

    def _second_of(self, arrival: Arrival) -> int:
        if self._start is None:
            self._start = arrival[0]
        return (arrival[0] - self._start) // SECOND

    def _sweep_until(self, then: float) -> None:
        cache = self.controller.cache
        while self._now <= then:
            while cache.next_sweep() <= self._now:
                cache.sweep(self._now)
            if not cache.megaflows:
                break
            self._now += CHECK_SECONDS

    def play(self, arrivals: Iterable[Arrival]) -> None:
        for second, frames in groupby(arrivals, self._second_of):
            self._sweep_until(second)
            # The whole second counts as its end, so that nothing is evicted early.
            self._now, self._finished = second + 1, False
            self._threads.submit(self._feed, frames)
            while not self._finished:
                self.controller.serve(None, lambda: self._now)


def ordinary_ports(translator: Translator) -> PortMap:
    return PortMap.of(port.number for port in translator.pipeline.ports.values() if port.kind == ORDINARY)


@contextmanager
def playing(
    target: Target,
    program: P4Program,
    translator: Translator,
    settings: CacheSettings,
    sink: Sink,
    switch: Path | None = None,
) -> Iterator[Player]:
    ours, theirs = socket.socketpair()
    launch = Launch(program, ordinary_ports(translator), stream=theirs, buffers=_BUFFERS, switch=switch)
    with (
        ours,
        theirs,
        ThreadPoolExecutor(2) as threads,
        started(target, launch, translator, settings, Inbox()) as session,
    ):
        try:
            yield Player(session.controller, ours, threads, sink)
        finally:
            ours.shutdown(socket.SHUT_RDWR)


def replay(
    target: Target,
    program: P4Program,
    translator: Translator,
    settings: CacheSettings,
    captures: Sequence[Capture],
    out: Path,
    switch: Path | None = None,
) -> dict[str, object]:
    """Writes N.pcap for each port, and stats.json, whose content it returns."""
    with all_or_nothing(out) as scratch, ExitStack() as stack:
        numbers = ordinary_ports(translator).to_datapath
        files = {number: stack.enter_context((scratch / f"{number}.pcap").open("wb")) for number in numbers}
        for file in files.values():
            file.write(FILE_HEADER)

        def record(time: int, port: int, frame: bytes) -> None:
            files[port].write(pcap_record(time, frame))

        player = stack.enter_context(playing(target, program, translator, settings, record, switch))
        player.play(in_time_order(captures))
        statistics = {"format": STATS_FORMAT, **player.controller.statistics()}
        (scratch / "stats.json").write_text(json.dumps(statistics, indent=2) + "\n")
    return statistics
