"""Accepts OpenFlow connections, a thread for each, so that a slow client holds up only itself."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from p4vs._addresses import check_socket_path, openflow_address
from p4vs._errors import P4vsError
from p4vs._openflow import messages
from p4vs._openflow.messages import HEADER, ReadPorts

MAX_CONNECTIONS = 64
DATAPATH_ID = 1
_HELLO_SECONDS, _RETRY_SECONDS = 10, 0.1


class Listener:
    """Checks its address when it is made, so that a bad one is known before anything starts."""

    def __init__(self, text: str) -> None:
        self._text, self._address = text, openflow_address(text)
        self._room = threading.BoundedSemaphore(MAX_CONNECTIONS)
        if isinstance(self._address, Path):
            check_socket_path(self._address)
        else:
            self._bind().close()

    def _bind(self) -> socket.socket:
        try:
            if not isinstance(self._address, Path):
                return socket.create_server(
                    self._address, family=socket.AF_INET6 if ":" in self._address[0] else socket.AF_INET
                )
            self._address.unlink(missing_ok=True)
            server = socket.socket(socket.AF_UNIX)
            os.fchmod(server.fileno(), 0o600)  # which the file takes on when it is made
            server.bind(str(self._address))
            server.listen()
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise P4vsError(f"cannot listen on {self._text} ({reason}); give --listen another address") from None
        return server

    @contextmanager
    def serving(self, read_ports: ReadPorts) -> Iterator[None]:
        with self._bind() as server:
            threading.Thread(target=self._accept, args=(server, read_ports), daemon=True).start()
            try:
                yield
            finally:
                server.shutdown(socket.SHUT_RDWR)
                if isinstance(self._address, Path):
                    self._address.unlink(missing_ok=True)

    def _accept(self, server: socket.socket, read_ports: ReadPorts) -> None:
        while server.fileno() >= 0:
            try:
                connection, _ = server.accept()
            except OSError:  # out of descriptors, or closing
                time.sleep(_RETRY_SECONDS)
                continue
            if self._room.acquire(blocking=False):
                threading.Thread(target=self._converse, args=(connection, read_ports), daemon=True).start()
            else:
                connection.close()

    def _converse(self, connection: socket.socket, read_ports: ReadPorts) -> None:
        try:
            with connection, suppress(OSError, P4vsError):
                connection.settimeout(_HELLO_SECONDS)
                connection.sendall(messages.hello())
                requests = _requests(connection)
                for greeting in requests:
                    if refusal := messages.refusal_of_hello(greeting):
                        connection.sendall(refusal)
                        return
                    break
                connection.settimeout(None)
                for request in requests:
                    connection.sendall(messages.answer(request, DATAPATH_ID, read_ports))
        finally:
            self._room.release()


def _requests(connection: socket.socket) -> Iterator[bytes]:
    with connection.makefile("rb") as reader:
        while len(header := reader.read(HEADER.size)) == HEADER.size:
            length = HEADER.unpack(header)[2]
            if length < HEADER.size:  # there is no telling where the next message starts
                connection.sendall(messages.bad_length(header))
                return
            if len(request := header + reader.read(length - HEADER.size)) == length:
                yield request
