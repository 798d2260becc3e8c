"""Clients of a switch: a bare connection, and stock ovs-ofctl and ovs-appctl."""

import os
import re
import socket
import struct
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from p4vs._wire.cursor import ALL_32, as_property
from p4vs._wire.messages import ERROR, HEADER, HELLO, framed, message
from p4vs._wire.versions import V13
from tests.support.ovs import ofctl, require_ovs

VERSIONS = {1: "OpenFlow10", 4: "OpenFlow13", 5: "OpenFlow14", 6: "OpenFlow15"}
PATIENCE = 60
_LAST_XID = 0xABCDEF
_INCIDENTAL = re.compile(r"duration[=:][\d.]+s,? ?|(idle|hard)_age=\d+,? ?| \(xid=\w+\)| flags=\[more\]|addr:\S+")


def until(condition):
    give_up = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.01)
    return result


def lines_of(text):
    """Without what differs from one run to the next."""
    return [line.strip() for line in _INCIDENTAL.sub("", text).splitlines() if "|INFO|" not in line]


def ask(path, command, *arguments, version="OpenFlow13"):
    done = ofctl(command, f"unix:{path}", *arguments, version=version)
    return done.stdout + done.stderr


def appctl(path, *words):
    require_ovs()
    return subprocess.run(["ovs-appctl", "-t", path, "--", *words], capture_output=True, text=True, timeout=PATIENCE)


def printed(messages):
    """As Open vSwitch reads them."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(b"".join(messages))
        return lines_of(ofctl("ofp-parse", file.name).stdout)


def flow_mod(version, match="", instructions=b"", table=0, command=0, buffer=ALL_32, flags=0):
    head = struct.pack("!16xBB4xHIIIH2x", table, command, 1, buffer, ALL_32, ALL_32, flags)
    return message(version, "flow_mod", head + as_property(1, bytes.fromhex(match)) + instructions)


class Client:
    def __init__(self, peer, version=V13):
        """`peer` is a path, or a socket that is connected."""
        self.stream = peer if isinstance(peer, socket.socket) else socket.socket(socket.AF_UNIX)
        self.stream.settimeout(PATIENCE)
        if self.stream is not peer:
            self.stream.connect(str(peer))
        self.version, self._reader = version, self.stream.makefile("rb")
        self.stream.sendall(framed(version, HELLO, 0))
        assert self.read()[1] == HELLO

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._reader.close()
        self.stream.close()

    def read(self):
        """Nothing, once the switch has closed the connection."""
        header = self._reader.read(HEADER.size)
        return header and header + self._reader.read(HEADER.unpack(header)[2] - HEADER.size)

    def ask(self, *requests):
        """All that comes before the reply to a barrier that follows them."""
        self.stream.sendall(b"".join(requests) + message(self.version, "barrier", xid=_LAST_XID))
        replies = []
        while HEADER.unpack_from(reply := self.read())[3] != _LAST_XID:
            replies.append(reply)
        return replies

    def errors(self, *requests):
        """Each as its type and code."""
        return [reply[8:12].hex() for reply in self.ask(*requests) if reply[1] == ERROR]


class Monitor:
    def __init__(self, folder):
        self._folder = folder

    def lines(self, awaited="", count=0):
        """What it has printed, once that has `awaited` so many times, and a barrier has been answered."""
        log = self._folder / "log"
        until(lambda: log.read_text().count(awaited) >= count)
        assert appctl(self._folder / "control", "ofctl/barrier").returncode == 0
        return [line for line in lines_of(log.read_text()) if "BARRIER_REPLY" not in line]


@contextmanager
def monitoring(path, version, *arguments):
    """`ovs-ofctl monitor`."""
    with tempfile.TemporaryDirectory() as name, Path(name, "log").open("w") as log:
        options = ["-vconsole:off", "--no-names", f"--unixctl={name}/control", "-O", version]
        command = ["ovs-ofctl", *options, "monitor", f"unix:{path}", *arguments]
        with subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | {"OVS_RUNDIR": name}) as process:
            try:
                until(lambda: process.poll() is not None or Path(name, "control").exists())
                appctl(f"{name}/control", "ofctl/barrier")
                assert process.poll() is None, Path(name, "log").read_text()
                yield Monitor(Path(name))
            finally:
                process.kill()
