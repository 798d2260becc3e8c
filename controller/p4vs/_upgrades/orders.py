"""What we tell a datapath that is being replaced (targets/dpdk/io/parent.h), and how we see that one is at work."""

import socket
import threading
import time
from contextlib import suppress

from p4vs._cache.messages import Messages
from p4vs._errors import LostError, P4vsError
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.packet_in import PacketIn
from p4vs._targets.launch import Running

COPY, MOVE, RESUME, OPEN = b"c", b"m", b"r", b"o"
_ANSWER_SECONDS = 600  # the datapath gives up on its successor sooner
_TOKEN = (1 << 64) - 1  # no fence of a barrier has it
_PROBE_SECONDS, _RESEND_SECONDS = 5, 0.25


def order(datapath: Running, what: bytes, *fds: int) -> list[int]:
    """Returns the numbers of its answer."""
    status, line = datapath.orders, ""
    assert status
    with suppress(OSError), status.makefile(errors="replace") as lines:
        status.settimeout(_ANSWER_SECONDS)
        socket.send_fds(status, [what], fds) if fds else status.sendall(what)
        line = lines.readline()
    if not line:
        raise LostError("the running datapath stopped answering")
    word, _, rest = line.strip().partition(" ")
    if word == "failed":
        raise P4vsError(f"the new datapath failed: {rest}")
    return [int(number) for number in rest.split()]


def passes_a_fence(client: Client, messages: Messages) -> bool:
    """If so, it has run all earlier packet-outs, and we have all of its earlier packet-ins."""
    listener, heard, passed = client.listener, threading.Event(), threading.Event()

    def listen(item: PacketIn | P4vsError) -> None:
        if isinstance(item, P4vsError):
            listener(item)
        elif messages.fence_of(messages.upcall(item)) == _TOKEN:
            passed.set()
        else:
            listener(item)
            return
        heard.set()

    client.listener, end = listen, time.monotonic() + _PROBE_SECONDS
    try:
        while not heard.is_set() and time.monotonic() < end:
            client.send(messages.fence(_TOKEN, last_trip=True))  # a full queue can lose it
            heard.wait(_RESEND_SECONDS)
    finally:
        client.listener = listener
    return passed.is_set()
