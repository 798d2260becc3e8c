"""Serves /metrics over HTTP, on threads of its own, within bounds that no client can stretch."""

import errno
import ipaddress
import logging
import os
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from p4vs._addresses import LOOPBACK, check_socket_path, warn_if_exposed
from p4vs._errors import InUseError, P4vsError
from p4vs._flow.words import quoted
from p4vs._monitoring.metrics import exposition
from p4vs._monitoring.observer import MOST_OF_THE_TIME
from p4vs._monitoring.snapshot import Snapshot

log = logging.getLogger(__name__)

Address = Path | tuple[str, int]

MOST_CLIENTS = 16
_REQUESTS_A_SECOND = 50
_IDLE_SECONDS, _POLL_SECONDS = 10, 0.1
_METRICS, _PLAIN = "text/plain; version=0.0.4; charset=utf-8", "text/plain; charset=utf-8"


def metrics_address(text: str) -> Address:
    if text.startswith("unix:") and text != "unix:":
        return Path(text.removeprefix("unix:"))
    host, _, port = text.rpartition(":")
    with suppress(ValueError):
        if port.isascii() and port.isdigit() and int(port) <= 0xFFFF:
            return str(ipaddress.ip_address(LOOPBACK if host in ("", "localhost") else host.strip("[]"))), int(port)
    raise P4vsError(f"--metrics: {quoted(text)} is not an address; write PORT, IP:PORT, [IPV6]:PORT or unix:PATH")


def _shown(address: Address) -> str:
    if isinstance(address, Path):
        return f"unix:{address}"
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _bound(address: Address) -> socket.socket:
    try:
        if not isinstance(address, Path):
            return socket.create_server(address, family=socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
        check_socket_path(address)  # another option may name it too
        address.unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        os.fchmod(listener.fileno(), 0o600)  # which the file takes on when it is made
        listener.bind(str(address))
        listener.listen()
        return listener
    except OSError as error:
        kind = InUseError if error.errno == errno.EADDRINUSE else P4vsError
        cause = os.strerror(error.errno or 0)
        raise kind(f"cannot serve metrics on {_shown(address)} ({cause}); give --metrics another address") from None


def check_free(address: Address) -> None:
    check_socket_path(address) if isinstance(address, Path) else _bound(address).close()


class _Page:
    """Writing it takes the interpreter from the controller too, so it is kept as a snapshot is."""

    def __init__(self, snapshot: Callable[[], Snapshot]) -> None:
        self._snapshot, self._lock = snapshot, threading.Lock()
        self._text, self._fresh_until = b"", 0.0

    def text(self) -> bytes:
        if time.monotonic() >= self._fresh_until:
            snapshot = self._snapshot()
            with self._lock:
                if time.monotonic() >= self._fresh_until:
                    start = time.thread_time()
                    self._text = exposition(snapshot)
                    self._fresh_until = time.monotonic() + (time.thread_time() - start) / MOST_OF_THE_TIME
        return self._text


class _Handler(BaseHTTPRequestHandler):
    server: "_Server"
    timeout = _IDLE_SECONDS
    error_message_format, error_content_type = "%(explain)s\n", _PLAIN

    def version_string(self) -> str:
        return "p4vs"

    def log_message(self, *_: object) -> None:
        """Nothing that a client does is worth a line of the switch's log."""

    def do_GET(self) -> None:
        if self.path.partition("?")[0] != "/metrics":
            return self.send_error(HTTPStatus.NOT_FOUND, explain="the metrics are at /metrics")
        try:
            text = self.server.page.text()
        except P4vsError as error:
            return self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, explain=str(error))
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", _METRICS)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)
        return None


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, listener: socket.socket, page: _Page) -> None:
        socketserver.BaseServer.__init__(self, listener.getsockname(), _Handler)
        self.socket, self.page = listener, page
        self._clients: dict[socket.socket, None] = {}  # the oldest first

    def process_request(self, client: socket.socket, address: object) -> None:  # type: ignore[override]
        """Clients that are stuck make way, so that they cannot shut a scraper out."""
        for oldest in list(self._clients)[: -MOST_CLIENTS + 1]:
            with suppress(OSError):
                oldest.shutdown(socket.SHUT_RDWR)
        self._clients[client] = None
        super().process_request(client, address)
        time.sleep(1 / _REQUESTS_A_SECOND)

    def finish_request(self, client: socket.socket, address: object) -> None:  # type: ignore[override]
        try:
            with suppress(OSError):
                super().finish_request(client, address)
        finally:
            del self._clients[client]


@contextmanager
def serving_metrics(address: Address, snapshot: Callable[[], Snapshot]) -> Iterator[None]:
    with _Server(_bound(address), _Page(snapshot)) as server:
        threading.Thread(target=server.serve_forever, args=(_POLL_SECONDS,), name="metrics", daemon=True).start()
        if isinstance(address, Path):
            log.info("serving metrics at %s", _shown(address))
        else:
            log.info("serving metrics at http://%s/metrics", _shown(server.socket.getsockname()[:2]))
            warn_if_exposed("the metrics endpoint", address[0], "keep it on loopback, behind a proxy that has TLS")
        try:
            yield
        finally:
            if isinstance(address, Path):
                address.unlink(missing_ok=True)
            server.shutdown()
