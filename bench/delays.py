"""A steady stream of datagrams between two hosts, each timed from its sending to the kernel's stamp on its arrival."""

import json
import os
import select
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_ADDRESS = "10.0.0.2", 7008
_MESSAGE, _STAMP = struct.Struct("!QQ"), struct.Struct("qq")  # a number and a time; seconds and nanoseconds
_SO_RCVBUFFORCE, _SO_TIMESTAMPNS, _BUFFER_BYTES = 33, 35, 256 << 20
_QUIET_SECONDS = 1


@dataclass
class Stream:
    sent: int = 0
    with_greetings: int = 0  # that arrived; those come first, and have number 0
    times: list[tuple[int, int, int]] = field(default_factory=list)  # of each that arrived: its number, and when

    @property
    def arrived(self) -> int:
        return len(self.times)

    @property
    def distinct(self) -> int:
        return len({number for number, _, _ in self.times})


def _until_terminated() -> threading.Event:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    return stop


def _send(rate: int) -> None:
    with suppress(PermissionError):  # so that it keeps time on a busy core
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    stop, number, sender = _until_terminated(), 0, socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    for _ in range(3):
        sender.sendto(_MESSAGE.pack(0, 0), _ADDRESS)
        time.sleep(0.1)
    print(flush=True)
    due = time.monotonic()
    while not stop.is_set():
        number += 1
        sender.sendto(_MESSAGE.pack(number, time.time_ns()), _ADDRESS)
        due = max(due + 1 / rate, now := time.monotonic())
        time.sleep(due - now)
    print(number)


def _receive() -> None:
    stop, times, receiver = _until_terminated(), [], socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    receiver.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
    receiver.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
    receiver.bind(_ADDRESS)
    print(flush=True)
    while (is_ready := select.select([receiver], [], [], _QUIET_SECONDS)[0]) or not stop.is_set():
        if is_ready:
            message, ((_, _, stamp),), _, _ = receiver.recvmsg(_MESSAGE.size, socket.CMSG_SPACE(_STAMP.size))
            seconds, nanoseconds = _STAMP.unpack(stamp)
            times.append((*_MESSAGE.unpack(message), seconds * 10**9 + nanoseconds))
    print(json.dumps(times))


@contextmanager
def timed_stream(one: Any, two: Any, rate: int) -> Iterator[Stream]:
    """From a host to host 2. The stream is filled in at its end."""
    stream, processes = Stream(), []
    with ExitStack() as stack:
        for host, call in ((two, "_receive()"), (one, f"_send({rate})")):
            code = (
                f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); import {__name__} as d; d.{call}"
            )
            processes.append(stack.enter_context(host.python(code)))
            stack.callback(processes[-1].kill)
            if not processes[-1].stdout.readline():
                sys.exit("a host did not start")
        yield stream
        stream.sent, times = (json.loads(each.terminate() or each.communicate()[0]) for each in reversed(processes))
        stream.with_greetings, stream.times = len(times), [tuple(each) for each in times if each[0]]
