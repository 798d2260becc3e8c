"""A real Open vSwitch of our own, on its dummy datapath in a temporary folder, as the right answer."""

import json
import os
import re
import select
import shutil
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import pytest

_PATH = os.pathsep.join((os.environ.get("PATH", os.defpath), "/usr/sbin", "/usr/local/sbin"))
_PROGRAMS = ("ovsdb-tool", "ovsdb-server", "ovs-vswitchd", "ovs-vsctl", "ovs-ofctl")
_PATIENCE = 60
_PCAP_HEADER_SIZE = 24
_PORT_QUEUE = 100  # a dummy port drops frames past this many
_LOCAL = 0xFFFE


def require_ovs() -> None:
    if missing := [program for program in _PROGRAMS if not shutil.which(program, path=_PATH)]:
        pytest.skip(f"NOT COMPARED WITH OPEN VSWITCH: {missing[0]} is missing (apt install openvswitch-switch)")


def ofctl(*arguments: str | Path, version: str = "OpenFlow15") -> subprocess.CompletedProcess[str]:
    require_ovs()
    command = ["ovs-ofctl", "-vofp_port:off", "--no-names", "-O", version, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | {"PATH": _PATH}, capture_output=True, text=True, timeout=_PATIENCE)


def port_name(port: int) -> str:
    return "br0" if port == _LOCAL else f"p{port}"


def _environment(folder: Path) -> dict[str, str]:
    places = {f"OVS_{name}DIR": str(folder) for name in ("RUN", "DB", "LOG", "SYSCONF")}
    return os.environ | places | {"PATH": _PATH}


def _run(folder: Path, *command: str) -> None:
    done = subprocess.run(command, env=_environment(folder), capture_output=True, text=True, timeout=_PATIENCE)
    assert done.returncode == 0, done.stderr


def _ask(control: socket.socket, command: str, *arguments: str) -> None:
    control.sendall(json.dumps({"method": command, "params": arguments, "id": 1}).encode())


def _answer(control: socket.socket) -> str:
    text = b""
    while True:
        if not (more := control.recv(65536)):
            raise ConnectionError("ovs-vswitchd went away")
        text += more
        try:
            answer = json.loads(text)
        except json.JSONDecodeError:
            continue
        assert answer["error"] is None, answer["error"]
        return answer["result"]


class Bridge:
    """A running bridge that installs no datapath flows, since with its caches on it is sometimes wrong."""

    def __init__(self, folder: Path, ports: Iterable[int], cleanup: ExitStack) -> None:
        self._folder, self.socket = folder, folder / "br0.mgmt"
        self._control, self._waiter = (cleanup.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(2))
        for control in (self._control, self._waiter):
            control.settimeout(_PATIENCE)
            control.connect(f"{folder}/vswitchd.ctl")
        self._captures = {port: cleanup.enter_context((folder / f"{port}.pcap").open("rb")) for port in ports}
        for capture in self._captures.values():
            capture.seek(_PCAP_HEADER_SIZE)
        self._injected = 0
        self._groups: str | None = ""

    def load(self, rules: str, version: str = "OpenFlow15", groups: str = "") -> None:
        """Replaces the rules and the groups. Raises ValueError if Open vSwitch refuses them."""
        path = self._folder / "input.txt"
        if groups != self._groups:
            self._groups = None
            self.ofctl("del-flows")  # it aborts if one command deletes two groups that a rule names
            path.write_text(f"delete group_id=all\n{groups}")
            self.ofctl("add-groups", path)
            self._groups = groups
        path.write_text(f"delete\n{rules}")
        self.ofctl("add-flows", path, version=version)

    def forward(self, traffic: Iterable[tuple[int, bytes]]) -> dict[int, list[bytes]]:
        """The frames that leave each port, in order. A port that sends nothing is left out."""
        for port, run in groupby(traffic, key=itemgetter(0)):
            frames = [frame.hex() for _, frame in run]
            for start in range(0, len(frames), _PORT_QUEUE):
                batch = frames[start : start + _PORT_QUEUE]
                self.call("netdev-dummy/receive", port_name(port), *batch)
                self._injected += len(batch)
                self._await_frames()
        return {port: frames for port in self._captures if (frames := list(self._new_frames(port)))}

    def let_pass(self, seconds: int) -> None:
        """After `time/stop`. Rules expire when a round of the revalidator ends, and restarting it brings one on."""
        self.call("time/warp", str(seconds * 1000))
        _ask(self._waiter, "revalidator/wait")
        while not select.select([self._waiter], [], [], 0.002)[0]:
            self.call("upcall/enable-megaflows")
        _answer(self._waiter)

    def call(self, command: str, *arguments: str) -> str:
        """Runs an `ovs-appctl` command, without the cost of a process."""
        _ask(self._control, command, *arguments)
        return _answer(self._control)

    def ofctl(self, command: str, *arguments: str | Path, version: str = "OpenFlow15") -> str:
        done = ofctl(command, f"unix:{self.socket}", *arguments, version=version)
        if done.returncode:
            self.call("version")  # a crash is no refusal
            raise ValueError(done.stderr)
        return done.stdout

    def vsctl(self, *arguments: str) -> None:
        _run(self._folder, "ovs-vsctl", *arguments)

    def _await_frames(self) -> None:
        give_up = time.monotonic() + _PATIENCE
        while self._received() < self._injected:
            assert time.monotonic() < give_up, "Open vSwitch never took a frame"

    def _received(self) -> int:
        return sum(int(n) for n in re.findall(r"packets received: (\d+)", self.call("dpif-netdev/pmd-stats-show")))

    def _new_frames(self, port: int) -> Iterator[bytes]:
        capture = self._captures[port]
        while record := capture.read(16):
            yield capture.read(struct.unpack("=4I", record)[2])


@contextmanager
def running_ovs(ports: Iterable[int]) -> Iterator[Bridge]:
    """Port N is named pN. Skips the test if Open vSwitch is not installed."""
    require_ovs()
    ports = tuple(ports)
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="p4vs-ovs-")))

        def start(*command: str) -> None:
            daemon = subprocess.Popen([*command, "-vconsole:off", "-vsyslog:off"], env=_environment(folder))
            cleanup.enter_context(daemon)
            cleanup.callback(daemon.kill)

        _run(folder, "ovsdb-tool", "create")
        start("ovsdb-server", f"--remote=punix:{folder}/db.sock")
        no_caches = ("set", "Open_vSwitch", ".", "other_config:flow-limit=0")
        _run(folder, "ovs-vsctl", "--retry", "--no-wait", "init", "--", *no_caches)
        start("ovs-vswitchd", "--enable-dummy=system", "--disable-system", "--disable-system-route",
              f"--unixctl={folder}/vswitchd.ctl")  # fmt: skip
        setup = ["add-br", "br0", "--", "set", "bridge", "br0", "datapath_type=dummy", "fail_mode=secure"]
        for port in ports:
            name = port_name(port)
            if port != _LOCAL:
                setup += ["--", "add-port", "br0", name, "--", "set", "interface", name, "type=dummy"]
                setup.append(f"ofport_request={port}")
            setup += ["--", "set", "interface", name, f"options:tx_pcap={folder}/{port}.pcap"]
        _run(folder, "ovs-vsctl", *setup)
        bridge = Bridge(folder, ports, cleanup)
        bridge.call("upcall/set-flow-limit", "0")  # the setting above takes effect only after a sweep
        yield bridge


def through_ovs(
    rules: str, ports: Iterable[int], traffic: Iterable[tuple[int, bytes]], version: str = "OpenFlow15"
) -> dict[int, list[bytes]]:
    with running_ovs(ports) as bridge:
        bridge.load(rules, version)
        return bridge.forward(traffic)
