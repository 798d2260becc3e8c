"""Where connections come from: an address that we listen on, or a controller that we connect to."""

import errno
import logging
import os
import socket
from contextlib import suppress
from pathlib import Path

from p4vs._addresses import check_socket_path, openflow_address, warn_if_exposed
from p4vs._errors import InUseError, P4vsError
from p4vs._tls import Credentials

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.25, 8.0
_CONNECT_SECONDS = 10.0
_PROBE_SECONDS, _CLIENT_PROBE_SECONDS = 5.0, 60.0
_BACKLOG = 64


class _Endpoint:
    def __init__(self, text: str, credentials: Credentials, listens: bool) -> None:
        self.text, self._listens, self._credentials = text, listens, credentials
        self._address, uses_tls = openflow_address(text, listens)
        self._versions = credentials.versions()
        self._tls = credentials.context(text, listens) if uses_tls else None
        self.is_local = isinstance(self._address, Path)
        self.usual_probe_seconds = _CLIENT_PROBE_SECONDS * (not self.is_local) if listens else _PROBE_SECONDS
        self.probe_seconds = self.usual_probe_seconds

    def _socket(self) -> tuple[socket.socket, str | tuple[str, int]]:
        if isinstance(self._address, Path):
            return socket.socket(socket.AF_UNIX), str(self._address)
        return socket.socket(socket.AF_INET6 if ":" in self._address[0] else socket.AF_INET), self._address

    def _prepared(self, stream: socket.socket) -> socket.socket:
        stream.setblocking(False)
        if not self.is_local:
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls and self._versions != (versions := self._credentials.versions()):
            with suppress(P4vsError):  # until all the files are renewed, the old ones serve
                self._tls, self._versions = self._credentials.context(self.text, self._listens), versions
        return self._tls.wrap_socket(stream, self._listens, do_handshake_on_connect=False) if self._tls else stream


class Listener(_Endpoint):
    """Checks its address when it is made, so that a bad one is known before anything starts."""

    def __init__(self, text: str, credentials: Credentials, may_be_in_use: bool = False) -> None:
        super().__init__(text, credentials, listens=True)
        with suppress(*[InUseError] * may_be_in_use):
            self.check()
        if not (self._tls or isinstance(self._address, Path)):
            warn_if_exposed("OpenFlow", self._address[0], "write pssl: in place of ptcp:")

    def check(self) -> None:
        if isinstance(self._address, Path):
            check_socket_path(self._address)
        else:
            self.open().close()

    def open(self) -> socket.socket:
        server, address = self._socket()
        try:
            if isinstance(self._address, Path):
                check_socket_path(self._address)  # another option may name it too
                self._address.unlink(missing_ok=True)
                os.fchmod(server.fileno(), 0o600)  # which the file takes on when it is made
            server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            server.bind(address)
            server.listen(_BACKLOG)
        except OSError as error:
            server.close()
            kind = InUseError if error.errno == errno.EADDRINUSE else P4vsError
            raise kind(f"cannot listen on {self.text} ({error.strerror}); give --listen another address") from None
        server.setblocking(False)
        return server

    def accept(self, server: socket.socket) -> socket.socket | None:
        try:
            return self._prepared(server.accept()[0])
        except OSError:  # it has gone already, or we are out of descriptors
            return None

    def remove(self) -> None:
        if isinstance(self._address, Path):
            self._address.unlink(missing_ok=True)


class Dialer(_Endpoint):
    """Connects without blocking, and after each failure waits twice as long."""

    def __init__(self, text: str, credentials: Credentials) -> None:
        super().__init__(text, credentials, listens=False)
        self.attempt: socket.socket | None = None
        self.due = 0.0  # when to try again, or to give the attempt up
        self._wait, self.longest_wait = _FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS
        self.last_error = ""

    def start(self, now: float) -> None:
        try:
            self.attempt, address = self._socket()
            self.attempt.setblocking(False)
            self.due, code = now + _CONNECT_SECONDS, self.attempt.connect_ex(address)
        except OSError as error:  # such as no descriptor left, or no IPv6
            code = error.errno or errno.EINVAL
        if code not in (0, errno.EINPROGRESS):
            self.fail(now, code)

    def finish(self, now: float) -> socket.socket | None:
        """For when the attempt can be written to."""
        assert self.attempt
        try:
            if not (code := self.attempt.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)):
                stream = self._prepared(self.attempt)
                self.attempt, self.due = None, float("inf")
                return stream
        except OSError as error:
            code = error.errno or errno.ECONNRESET
        self.fail(now, code)
        return None

    def fail(self, now: float, code: int) -> None:
        if self.attempt:
            self.attempt.close()
        self.last_error = os.strerror(code)
        if self._wait == _FIRST_RETRY_SECONDS:
            log.warning("%s: cannot connect (%s); still trying", self.text, self.last_error)
        self.retry(now)

    def retry(self, now: float, after_success: bool = False) -> None:
        self._wait = _FIRST_RETRY_SECONDS if after_success else self._wait
        self.attempt, self.due = None, now + self._wait
        self._wait = min(self._wait * 2, self.longest_wait)
