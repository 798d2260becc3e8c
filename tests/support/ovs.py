"""A real Open vSwitch of our own, on its dummy datapath in a temporary folder, as the right answer."""

import json
import os
import re
import shutil
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

_PATH = os.pathsep.join((os.environ.get("PATH", os.defpath), "/usr/sbin", "/usr/local/sbin"))
_PROGRAMS = ("ovsdb-tool", "ovsdb-server", "ovs-vswitchd", "ovs-vsctl", "ovs-ofctl")
_PATIENCE = 60
_PCAP_HEADER_SIZE = 24


def require_ovs() -> None:
    if missing := [program for program in _PROGRAMS if not shutil.which(program, path=_PATH)]:
        pytest.skip(f"NOT COMPARED WITH OPEN VSWITCH: {missing[0]} is missing (apt install openvswitch-switch)")


def ofctl(*arguments: str | Path, version: str = "OpenFlow15") -> subprocess.CompletedProcess[str]:
    require_ovs()
    command = ["ovs-ofctl", "--no-names", "-O", version, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | {"PATH": _PATH}, capture_output=True, text=True, timeout=_PATIENCE)


def _await(ready: Callable[[], bool], what: str) -> None:
    give_up = time.monotonic() + _PATIENCE
    while not ready():
        assert time.monotonic() < give_up, f"Open vSwitch never {what}"
        time.sleep(0.001)


class Bridge:
    """A running bridge that installs no datapath flows, since with its caches on it is sometimes wrong."""

    def __init__(self, folder: Path, control: socket.socket, ports: Iterable[int]) -> None:
        self._folder, self._control = folder, control
        self._read_up_to = dict.fromkeys(ports, _PCAP_HEADER_SIZE)
        self._injected = 0

    def load(self, rules: str, version: str = "OpenFlow15") -> None:
        """Replaces the rules. Raises ValueError if Open vSwitch refuses them."""
        path, target = self._folder / "rules.txt", f"unix:{self._folder}/br0.mgmt"
        path.write_text(rules)
        for done in (ofctl("del-flows", target), ofctl("add-flows", target, path, version=version)):
            if done.returncode:
                raise ValueError(done.stderr)

    def forward(self, traffic: Iterable[tuple[int, bytes]]) -> dict[int, list[bytes]]:
        """The frames that leave each port, in order. A port that sends nothing is left out."""
        for port, frame in traffic:
            self.call("netdev-dummy/receive", f"p{port}", frame.hex())
            self._injected += 1
            _await(lambda: self._received() >= self._injected, "took a frame")
        return {port: frames for port in self._read_up_to if (frames := list(self._new_frames(port)))}

    def call(self, command: str, *arguments: str) -> str:
        """Runs an `ovs-appctl` command, without the cost of a process."""
        self._control.sendall(json.dumps({"method": command, "params": arguments, "id": 1}).encode())
        text = b""
        while True:
            more = self._control.recv(65536)
            assert more, "ovs-vswitchd went away"
            text += more
            try:
                answer = json.loads(text)
            except json.JSONDecodeError:
                continue
            assert answer["error"] is None, answer["error"]
            return answer["result"]

    def _received(self) -> int:
        return sum(int(n) for n in re.findall(r"packets received: (\d+)", self.call("dpif-netdev/pmd-stats-show")))

    def _new_frames(self, port: int) -> Iterator[bytes]:
        with (self._folder / f"p{port}.pcap").open("rb") as capture:
            capture.seek(self._read_up_to[port])
            while record := capture.read(16):
                yield capture.read(struct.unpack("=4I", record)[2])
            self._read_up_to[port] = capture.tell()


@contextmanager
def running_ovs(ports: Iterable[int]) -> Iterator[Bridge]:
    """Port N is named pN. Skips the test if Open vSwitch is not installed."""
    require_ovs()
    ports = tuple(ports)
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="p4vs-ovs-")))
        places = {f"OVS_{name}DIR": str(folder) for name in ("RUN", "DB", "LOG", "SYSCONF")}
        environment = os.environ | places | {"PATH": _PATH}

        def run(*command: str) -> None:
            subprocess.run(command, env=environment, check=True, capture_output=True, timeout=_PATIENCE)

        def start(*command: str) -> None:
            daemon = cleanup.enter_context(
                subprocess.Popen([*command, "-vconsole:off", "-vsyslog:off"], env=environment)
            )
            cleanup.callback(daemon.kill)

        run("ovsdb-tool", "create")
        start("ovsdb-server", f"--remote=punix:{folder}/db.sock")
        run("ovs-vsctl", "--retry", "--no-wait", "init", "--", "set", "Open_vSwitch", ".", "other_config:flow-limit=0")
        start("ovs-vswitchd", "--enable-dummy=override", "--disable-system", "--disable-system-route",
              f"--unixctl={folder}/vswitchd.ctl")  # fmt: skip
        setup = ["add-br", "br0", "--", "set", "bridge", "br0", "datapath_type=dummy", "fail_mode=secure"]
        for port in ports:
            setup += ["--", "add-port", "br0", f"p{port}", "--", "set", "interface", f"p{port}", "type=dummy"]
            setup += [f"ofport_request={port}", f"options:tx_pcap={folder}/p{port}.pcap"]
        run("ovs-vsctl", *setup)
        control = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        control.settimeout(_PATIENCE)
        control.connect(f"{folder}/vswitchd.ctl")
        bridge = Bridge(folder, control, ports)
        bridge.call("upcall/set-flow-limit", "0")  # the setting above takes effect only after a sweep
        yield bridge


def through_ovs(
    rules: str, ports: Iterable[int], traffic: Iterable[tuple[int, bytes]], version: str = "OpenFlow15"
) -> dict[int, list[bytes]]:
    with running_ovs(ports) as bridge:
        bridge.load(rules, version)
        return bridge.forward(traffic)
