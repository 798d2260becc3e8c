"""One OpenFlow connection. It never blocks, and it takes no new request while its peer has much unread."""

import logging
import selectors
import socket
import ssl
from collections.abc import Callable, Sequence

from p4vs._errors import P4vsError
from p4vs._openflow.agent import Agent
from p4vs._openflow.monitors import Monitors
from p4vs._openflow.requests import answer
from p4vs._openflow.session import DEFAULT_MISS_LENGTH, Session
from p4vs._openflow.switch import Work
from p4vs._wire import messages
from p4vs._wire.errors import Error
from p4vs._wire.messages import HEADER
from p4vs._wire.versions import V10, VERSIONS

log = logging.getLogger(__name__)

BEHIND_BYTES = 1 << 20  # unread by the peer. Past it packet-ins are dropped, and monitors pause.
MOST_UNREAD_BYTES = 1 << 26  # past it the connection is closed, since other events must not be lost
_READ_BYTES = 1 << 17
_HELLO_SECONDS, _TURN_SECONDS = 10, 0.003
_WOULD_BLOCK = (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Connection:
    def __init__(
        self,
        agent: Agent,
        stream: socket.socket,
        name: str,
        is_controller: bool,
        probe_seconds: float,
        versions: Sequence[int] = VERSIONS,
    ) -> None:
        """A peer that is silent for `probe_seconds` is sent an echo, and after twice that is given up. 0: never."""
        self.stream, self.name, self.is_open = stream, name, True
        self.session: Session | None = None
        self._agent, self._is_controller, self.probe_seconds = agent, is_controller, probe_seconds
        self._received, self._unsent = bytearray(), bytearray(messages.hello(versions))
        self._versions = versions
        self._work: Work | None = None
        self._waits_for: Callable[[], bool] | None = None
        self._handshakes = isinstance(stream, ssl.SSLSocket)
        self._heard, self._probed = agent.switch.clock(), False
        self._has_ended = False  # nothing more is read, and it closes once all is answered and sent

    @property
    def is_behind(self) -> bool:
        return len(self._unsent) > BEHIND_BYTES

    @property
    def events(self) -> int:
        """What to wait for on the socket."""
        reads = not self._has_ended and len(self._received) < _READ_BYTES
        return selectors.EVENT_READ * reads | selectors.EVENT_WRITE * (bool(self._unsent) and not self._handshakes)

    @property
    def can_work(self) -> bool:
        if self.is_behind:
            return False
        return self._waits_for() if self._waits_for else bool(self._work or self._next_length() or self._is_buffered())

    def _is_buffered(self) -> bool:
        return (
            isinstance(self.stream, ssl.SSLSocket)
            and self.stream.pending() > 0
            and bool(self.events & selectors.EVENT_READ)
        )

    def send(self, data: bytes) -> None:
        self._unsent += data

    def take_turn(self, now: float, is_readable: bool) -> None:
        try:
            if self._handshakes:
                self.stream.do_handshake()  # type: ignore[attr-defined]
                self._handshakes = False
            if is_readable or self._is_buffered():
                self._receive(now)
            self._converse(now)
        except _WOULD_BLOCK:
            pass
        except OSError as error:
            self.close(error.strerror or str(error))
        except P4vsError:  # the target has failed, which is no fault of this connection
            raise
        except Exception:
            log.exception("%s: a request met a fault in p4vs; please report it", self.name)
            self.close("its request could not be handled")
        self._watch_peer(now)

    def _converse(self, now: float) -> None:
        """A peer that waits for each reply often has its next request in at once, and then needs no new turn."""
        clock = self._agent.switch.clock
        deadline = clock() + _TURN_SECONDS
        while True:
            self._answer_until(deadline)
            has_replied = bool(self._unsent)
            self._flush()
            if not has_replied or self._unsent or self._work or self._received or self._has_ended:
                return
            self._receive(now)
            if not self._received or clock() >= deadline:
                return

    def _receive(self, now: float) -> None:
        try:
            data = self.stream.recv(_READ_BYTES)
        except _WOULD_BLOCK:
            return
        except ConnectionResetError:  # what it sent before it left still counts
            data = b""
        self._received += data
        self._heard, self._probed, self._has_ended = now, False, self._has_ended or not data

    def _flush(self) -> None:
        try:
            if self._unsent:
                del self._unsent[: self.stream.send(self._unsent[:_READ_BYTES])]
        except ConnectionError:
            self._unsent.clear()
        if self.session and not self._unsent:
            self.session.monitors.resume()

    def _next_length(self) -> int:
        """Of the next message, if all of it is here."""
        if len(self._received) < HEADER.size:
            return 0
        length = max(int.from_bytes(self._received[2:4]), HEADER.size)
        return length if length <= len(self._received) else 0

    def _answer_until(self, deadline: float) -> None:
        clock = self._agent.switch.clock
        while not self.is_behind and clock() < deadline and not (self._waits_for and not self._waits_for()):
            self._waits_for = None
            if self._work is None and not self._begin_next():
                return
            try:
                item = next(self._work or iter(()))
            except StopIteration:
                self._work = None
                continue
            if item is None:
                return
            if isinstance(item, bytes):
                self._unsent += item
            else:
                self._waits_for = item

    def _begin_next(self) -> bool:
        if not (length := self._next_length()):
            return False
        raw = bytes(self._received[:length])
        del self._received[:length]
        if HEADER.unpack_from(raw)[2] < HEADER.size:  # there is no telling where the next message starts
            self._end_with(messages.error_reply(raw, Error.BAD_LENGTH, self.session.version if self.session else V10))
        elif self.session:
            self._work = answer(self._agent, self.session, raw)
        elif version := messages.agreed_version(raw, self._versions):
            miss_length = DEFAULT_MISS_LENGTH * self._is_controller
            self.session = Session(self, version, self._is_controller, miss_length, Monitors(self))
            self._agent.join(self.session)
        else:
            self._end_with(messages.refusal_of_hello(raw))
        return True

    def _end_with(self, error: bytes) -> None:
        self._unsent += error
        self._received.clear()
        self._has_ended = True

    def _watch_peer(self, now: float) -> None:
        is_busy = self._work or self._next_length()
        if is_busy and not self.is_behind:  # the silence is ours
            self._heard = now
        silence = now - self._heard
        if len(self._unsent) > MOST_UNREAD_BYTES:
            self.close("it has stopped reading")
        elif self._has_ended and not is_busy and (not self._unsent or silence > _HELLO_SECONDS):
            self.close("the peer closed it")
        elif not self.session:
            if silence > _HELLO_SECONDS:
                self.close("it sent no hello")
        elif 0 < self.probe_seconds < silence / 2:
            self.close("it does not answer echoes")
        elif 0 < self.probe_seconds < silence and not self._probed:
            self._probed = True
            self.send(messages.message(self.session.version, "echo"))

    def close(self, reason: str) -> None:
        if self.is_open:
            self.is_open = False
            log.log(logging.INFO if self._is_controller else logging.DEBUG, "%s: closed: %s", self.name, reason)
            if self.session:
                self._agent.leave(self.session)
                self.session.bundles.clear()
            # Each leads back here, so the buffers would stay until the collector's next full run.
            self.session = self._work = self._waits_for = None
