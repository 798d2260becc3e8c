"""Runs captures through the real switch, by the captures' own clock."""

import json
import logging
import socket
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from p4vs._cache.cache import CacheSettings
from p4vs._cache.port_map import PortMap
from p4vs._captures.reading import Arrival, Capture, in_time_order
from p4vs._captures.writing import FILE_HEADER, pcap_record
from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import UNDERLAY, UNDERLAY_NAME
from p4vs._folders import all_or_nothing
from p4vs._rules.ports import ORDINARY
from p4vs._switch.controller import Controller
from p4vs._switch.frame_stream import SYNC, received_frames, send_frames
from p4vs._switch.inbox import Inbox
from p4vs._switch.paced_player import PacedPlayer
from p4vs._switch.playback import Playback, Sink
from p4vs._switch.session import started
from p4vs._targets.launch import Launch, Target
from p4vs._translation.translator import Translator
from p4vs_compiler.p4c import P4Program

log = logging.getLogger(__name__)

STATS_FORMAT = 1
_BUFFERS = 8191  # a replay has one burst and its replicas in flight


class Player(Playback):
    """For our runtime, which takes frames at full speed and itself pauses at a miss."""

    def __init__(self, controller: Controller, stream: socket.socket, threads: ThreadPoolExecutor, sink: Sink) -> None:
        super().__init__(controller)
        self._stream, self._threads = stream, threads
        self._finished = False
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

    def _run(self, frames: Iterable[Arrival]) -> None:
        self._finished = False
        self._threads.submit(self._feed, frames)
        while not self._finished:
            self.controller.serve(None, lambda: self._now)


def ordinary_ports(translator: Translator, with_underlay: bool = False) -> PortMap:
    numbers = [port.number for port in translator.pipeline.ports.values() if port.kind == ORDINARY]
    return PortMap.of([*numbers, UNDERLAY] if with_underlay else numbers)


@contextmanager
def playing(
    target: Target,
    program: P4Program,
    translator: Translator,
    settings: CacheSettings,
    sink: Sink,
    switch: Path | None = None,
) -> Iterator[Playback]:
    ours, theirs = socket.socketpair()
    ports = ordinary_ports(translator, bool(settings.underlay))
    launch = Launch(program, ports, stream=theirs, buffers=_BUFFERS, switch=switch)
    with (
        ours,
        theirs,
        ThreadPoolExecutor(2) as threads,
        started(target, launch, translator, settings, Inbox()) as session,
    ):
        try:
            controller, wire = session.controller, session.running.wire
            yield PacedPlayer(controller, wire, sink) if wire else Player(controller, ours, threads, sink)
        finally:
            ours.shutdown(socket.SHUT_RDWR)


def _check_earlier_output(out: Path, ports: Collection[str], captures: Sequence[Capture]) -> None:
    for path in out.glob("*.pcap"):
        if not (path.stem.isdecimal() or path.stem in ports) or not path.is_file():
            continue
        is_input = any(path.samefile(capture.path) for capture in captures)
        if is_input and path.stem in ports:
            raise P4vsError(f"{path} is an input, and port {path.stem}'s output would replace it; give another --out")
        if not is_input and path.stem not in ports:
            log.warning("%s is not from this run, which has no port %s", path, path.stem)


def replay(
    target: Target,
    program: P4Program,
    translator: Translator,
    settings: CacheSettings,
    captures: Sequence[Capture],
    out: Path,
    switch: Path | None = None,
    watched: Callable[[Iterator[Arrival]], Iterator[Arrival]] = iter,
) -> dict[str, object]:
    """Writes N.pcap for each port, and stats.json, whose content it returns."""
    numbers = ordinary_ports(translator, bool(settings.underlay)).to_datapath
    names = {number: UNDERLAY_NAME if number == UNDERLAY else str(number) for number in numbers}
    _check_earlier_output(out, names.values(), captures)
    with all_or_nothing(out) as scratch, ExitStack() as stack:
        files = {number: stack.enter_context((scratch / f"{names[number]}.pcap").open("wb")) for number in numbers}
        for file in files.values():
            file.write(FILE_HEADER)

        def record(time: int, port: int, frame: bytes) -> None:
            files[port].write(pcap_record(time, frame))

        player = stack.enter_context(playing(target, program, translator, settings, record, switch))
        player.play(watched(in_time_order(captures)))
        player.controller.cache.tunnels.give_up_waiting()
        for _ in player.controller.cache.counters.read_all():  # for the causes of drops
            pass
        statistics = {"format": STATS_FORMAT, **player.controller.statistics()}
        (scratch / "stats.json").write_text(json.dumps(statistics, indent=2) + "\n")
    return statistics
