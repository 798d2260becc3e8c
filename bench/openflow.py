"""The little OpenFlow 1.3 that the benchmarks speak themselves, where starting ovs-ofctl would take too long."""

import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from ipaddress import IPv4Address
from pathlib import Path
from typing import NamedTuple

_HEADER = struct.Struct("!BBH4x")
_VERSION = 4
_HELLO, _ERROR, _ECHO, _ECHO_REPLY, _FLOW_MOD = 0, 1, 2, 3, 14
_STATISTICS, _STATISTICS_REPLY, _BARRIER, _BARRIER_REPLY = 18, 19, 20, 21
_PORT_STATISTICS, _ANY = 4, 0xFFFFFFFF
_PATIENCE = 300


class Command(IntEnum):
    ADD = 0
    MODIFY = 2  # strict, as is the next
    DELETE = 4


class PortCounts(NamedTuple):
    received: int
    sent: int


def _message(kind: int, body: bytes = b"") -> bytes:
    return _HEADER.pack(_VERSION, kind, _HEADER.size + len(body)) + body


def flow_mod(command: Command, host: IPv4Address, port: int) -> bytes:
    """Of the rule `ip,nw_dst=HOST,actions=output:PORT`."""
    fixed = struct.pack("!17xB4xHIII4x", command, 0x8000, _ANY, _ANY, _ANY)
    match = bytes.fromhex("0001 0012  80000a02 0800  80001804") + host.packed + bytes(6)
    apply_output = struct.pack("!HH4xHHI8x", 4, 24, 0, 16, port)
    return _message(_FLOW_MOD, fixed + match + apply_output)


class Client:
    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._replies = connection, connection.makefile("rb")

    def _ask(self, request: bytes, wanted: int) -> bytes:
        self._connection.sendall(request)
        while header := self._replies.read(_HEADER.size):
            _, kind, size = _HEADER.unpack(header)
            body = self._replies.read(size - _HEADER.size)
            if kind == wanted:
                return body
            if kind == _ERROR:
                sys.exit(f"a switch refused a request, with the error {body[:4].hex()}")
            if kind == _ECHO:
                self._connection.sendall(bytes((_VERSION, _ECHO_REPLY)) + header[2:] + body)
        sys.exit("a switch closed its OpenFlow connection")

    def greet(self) -> None:
        self._ask(_message(_HELLO), _HELLO)

    def apply(self, flow_mods: bytes) -> None:
        """Returns when a barrier after them is answered."""
        self._ask(flow_mods + _message(_BARRIER), _BARRIER_REPLY)

    def port_counts(self) -> dict[int, PortCounts]:
        reply = self._ask(_message(_STATISTICS, struct.pack("!H6xI4x", _PORT_STATISTICS, _ANY)), _STATISTICS_REPLY)
        return {port: PortCounts(*counts) for port, *counts in struct.iter_unpack("!I4x2Q88x", reply[8:])}


@contextmanager
def connected(path: Path) -> Iterator[Client]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_PATIENCE)
        connection.connect(str(path))
        client = Client(connection)
        client.greet()
        yield client
