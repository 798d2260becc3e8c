"""Keeps bmv2's Thrift server, which can rewrite every table, off the network.

A build with Thrift listens on every address, and has no option to listen on fewer or not at all.
So it is given a port of the kernel's choosing, and as soon as its socket exists we take a copy and
bind that to the loopback device.
"""

import ctypes
import os
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from p4vs._errors import P4vsError
from p4vs._targets.process import TargetProcess

OPTIONS = ("--thrift-port", "0")
_NO_SERVER = "compiled without Thrift support"  # the option is the library's; the switch may still lack the server
_PIDFD_GETFD = 438  # on every architecture that bmv2 runs on
_LISTEN = "0A"
_WAIT_SECONDS, _POLL_SECONDS = 60, 0.001


def _open_listeners(pid: int) -> Iterator[int]:
    """The process's descriptors that listen for TCP on every address."""
    wanted = set()
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError, ProcessLookupError):
            for row in map(str.split, Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:]):
                if row[3] == _LISTEN and not int(row[1].partition(":")[0], 16):
                    wanted.add(f"socket:[{row[9]}]")
    for link in Path(f"/proc/{pid}/fd").glob("*") if wanted else ():
        with suppress(FileNotFoundError):
            if str(link.readlink()) in wanted:
                yield int(link.name)


def _group(leader: int) -> Iterator[int]:
    """The process, and what it started: it may be a wrapper script."""
    for entry in Path("/proc").iterdir():
        with suppress(ProcessLookupError):
            if entry.name.isdigit() and os.getpgid(int(entry.name)) == leader:
                yield int(entry.name)


def _bind_to_loopback(pid: int, fd: int) -> None:
    with os.fdopen(os.pidfd_open(pid), "rb", buffering=0) as process:
        copy = ctypes.CDLL(None, use_errno=True).syscall(_PIDFD_GETFD, process.fileno(), fd, 0)
    if copy < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    with socket.socket(fileno=copy) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")


def confine(process: TargetProcess) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    try:
        while not (listeners := [(pid, fd) for pid in _group(process.pid) for fd in _open_listeners(pid)]):
            if any(_NO_SERVER in line for line in process.output()):
                return
            if process.wait(_POLL_SECONDS):
                raise process.death()
            if time.monotonic() > deadline:
                raise P4vsError("cannot find bmv2's Thrift server; use a bmv2 built without Thrift")
        for pid, fd in listeners:
            _bind_to_loopback(pid, fd)
    except OSError as error:
        if process.wait(1):
            raise process.death() from None
        raise P4vsError(
            f"this bmv2 serves Thrift on every address, and p4vs cannot keep that to loopback ({error.strerror}); "
            "use a bmv2 built without Thrift, or Linux 5.7 or later with ptrace allowed (Docker: --cap-add SYS_PTRACE)"
        ) from None
