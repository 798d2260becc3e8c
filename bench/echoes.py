"""Both ends of some steady flows, each of which numbers its messages and counts those that come back."""

import json
import select
import signal
import socket
import struct
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

_PORT = 7007
_NUMBER = struct.Struct("!Q")
_SO_RCVBUFFORCE, _BUFFER_BYTES = 33, 64 << 20  # so that a busy host loses nothing itself
_RETRANSMISSIONS = struct.Struct("100xI")  # in tcp_info
_PATIENCE_SECONDS = 3


def _socket(kind: int) -> socket.socket:
    made = socket.socket(socket.AF_INET, kind)
    made.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
    if kind == socket.SOCK_STREAM:
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return made


def _echo_stream(server: socket.socket) -> None:
    with server.accept()[0] as stream, suppress(ConnectionError, TimeoutError):
        while data := stream.recv(1 << 16):
            stream.sendall(data)


def echo(address: str) -> None:
    """It answers one UDP source alone, so a flow whose NAT binding changes is lost."""
    datagrams, server = _socket(socket.SOCK_DGRAM), _socket(socket.SOCK_STREAM)
    for each in (datagrams, server):
        each.bind((address, _PORT))
    server.listen()
    threading.Thread(target=_echo_stream, args=(server,), daemon=True).start()
    print(flush=True)
    datagrams.connect(datagrams.recvfrom(1, socket.MSG_PEEK)[1])
    while True:
        with suppress(ConnectionError):
            datagrams.send(datagrams.recv(_NUMBER.size))


@dataclass
class _Flow:
    socket: socket.socket
    sent: int = 0
    back: set[int] = field(default_factory=set)
    unread: bytes = b""
    has_ended: bool = False

    def establish(self) -> None:
        """A few times there and back, since the first reply changes the connection's state. These have number 0."""
        self.socket.settimeout(1)
        for _ in range(60):
            with suppress(TimeoutError):
                for _ in range(3):
                    self.socket.send(_NUMBER.pack(0))
                    self.socket.recv(_NUMBER.size)
                self.socket.setblocking(False)  # or a connection that was cut would hold the other flows up
                return
        raise TimeoutError("a flow was never established")

    def send(self) -> None:
        self.sent += 1
        with suppress(OSError):
            self.socket.send(_NUMBER.pack(self.sent))

    def receive(self) -> None:
        with suppress(OSError):
            self.unread += (data := self.socket.recv(1 << 16))
            self.has_ended = not data
        whole = len(self.unread) - len(self.unread) % _NUMBER.size
        self.back.update(number for (number,) in _NUMBER.iter_unpack(self.unread[:whole]) if number)
        self.unread = self.unread[whole:]

    def result(self) -> dict[str, int]:
        result = {"sent": self.sent, "lost": self.sent - len(self.back)}
        if self.socket.type == socket.SOCK_STREAM:
            info = self.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _RETRANSMISSIONS.size)
            result["retransmitted"] = _RETRANSMISSIONS.unpack(info)[0]
        return result


def _receive_until(flows: Mapping[socket.socket, _Flow], then: float) -> None:
    live = [each for each in flows if not flows[each].has_ended]
    while ready := select.select(live, [], [], max(then - time.monotonic(), 0))[0]:
        for each in ready:
            flows[each].receive()
        if time.monotonic() > then + 0.01:
            return


def send(destinations: Mapping[str, str], rate: int) -> None:
    """Prints a line once all are established, and their counts after SIGTERM. A name that ends in TCP is that."""
    flows, stop = {}, threading.Event()
    for name, address in destinations.items():
        flows[name] = _Flow(_socket(socket.SOCK_STREAM if name.endswith("TCP") else socket.SOCK_DGRAM))
        flows[name].socket.connect((address, _PORT))
        flows[name].establish()
    by_socket, due = {flow.socket: flow for flow in flows.values()}, time.monotonic()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    print(flush=True)
    while not stop.is_set():
        for flow in flows.values():
            flow.send()
        _receive_until(by_socket, due := max(due + 1 / rate, time.monotonic()))
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while any(len(flow.back) < flow.sent for flow in flows.values()) and time.monotonic() < give_up:
        _receive_until(by_socket, time.monotonic() + 0.01)
    print(json.dumps({name: flow.result() for name, flow in flows.items()}), flush=True)
