"""Takes frames from a capture in a running switch, and writes them as pcapng."""

import json
import threading
import time
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from p4vs._captures import pcapng
from p4vs._captures.protocol import CLOSE, READ, RECORD, RENEW, START, STOP, Kind, Piece, Request, Started
from p4vs._errors import P4vsError
from p4vs._flow.frame import extract
from p4vs._flow.port_numbers import CONTROLLER

Ask = Callable[[str, list[str]], str]  # runs a control command

_RENEW_SECONDS = 1
_BUSY_PAUSE_SECONDS, _IDLE_PAUSE_SECONDS = 0.02, 0.05  # each read takes the controller's time


class LiveCapture:
    def __init__(self, ask: Ask, started: Started, snap_length: int) -> None:
        self._ask, self._started, self._snap_length = ask, started, snap_length
        self._interfaces = {port: index for index, (port, _, _) in enumerate(started["ports"])}
        self._in_openflow = {port: number for port, number, _ in started["ports"]}
        self._options = {
            (Kind.IN, 0): pcapng.packet_options(pcapng.INBOUND),
            (Kind.OUT, 0): pcapng.packet_options(pcapng.OUTBOUND),
            **{
                (Kind.DROPS, code): pcapng.packet_options(pcapng.INBOUND, f"dropped: {name}")
                for code, name in enumerate(started["reasons"])
            },
        }
        self.written = self.lost = 0

    def tell(self, command: str) -> str:
        return self._ask(command, [str(self._started["id"])])

    def _read(self) -> bytes:
        piece: Piece = json.loads(self.tell(READ))
        self.lost = piece["lost"]
        return b64decode(piece["records"])

    def _blocks(self, records: bytes) -> Iterator[bytes]:
        (value, mask), at = self._started["match"], 0
        others = len(self._interfaces) - 1  # the controller's is the last
        while at < len(records):
            nanoseconds, length, captured, port, in_port, kind, reason = RECORD.unpack_from(records, at)
            at += RECORD.size + captured
            data = records[at - captured : at]
            if not mask or extract(data, self._in_openflow.get(in_port, CONTROLLER)) & mask == value:
                number, options = self._interfaces.get(port, others), self._options[kind, reason]
                yield pcapng.packet(number, nanoseconds, data[: self._snap_length], length, options)

    def _pieces(self, is_over: Callable[[], bool]) -> Iterator[bytes]:
        while not is_over():
            yield (records := self._read())
            time.sleep(_BUSY_PAUSE_SECONDS if records else _IDLE_PAUSE_SECONDS)
        self.tell(CLOSE)
        yield from iter(self._read, b"")

    def copy_to(self, write: Callable[[bytes], None], count: int | None, is_over: Callable[[], bool]) -> None:
        """Each write is of whole blocks, so the output can be read at any moment."""
        interfaces = (pcapng.interface(name, self._snap_length) for _, _, name in self._started["ports"])
        write(pcapng.section() + b"".join(interfaces))
        for records in self._pieces(is_over):
            blocks = list(islice(self._blocks(records), count and count - self.written))
            write(b"".join(blocks))
            self.written += len(blocks)
            if self.written == count:
                break
        write(pcapng.losses(time.time_ns(), self.lost))


@contextmanager
def capturing(ask: Ask, request: Request, snap_length: int) -> Iterator[LiveCapture]:
    """The datapath ends a capture of which it hears nothing, so a thread renews it while a slow reader holds us up."""
    capture, ended = LiveCapture(ask, json.loads(ask(START, [json.dumps(request)])), snap_length), threading.Event()

    def renew() -> None:
        while not ended.wait(_RENEW_SECONDS):
            with suppress(P4vsError):  # the next read says what is wrong
                capture.tell(RENEW)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield capture
    finally:
        ended.set()
        with suppress(P4vsError):
            capture.tell(STOP)
