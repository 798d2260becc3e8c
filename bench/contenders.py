"""p4vs and OVS-DPDK behind one interface, each with the same forwarding cores."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.rigs import Rig, background
from p4vs._control_socket import run_command

OVS_DPDK = Path("/usr/lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk")
# The first is Open vSwitch as it comes; the second is its faster setting for many flows.
OVS_SETTINGS = {"OVS-DPDK": (), "OVS-DPDK, SMC": ("smc-enable=true", "emc-insert-inv-prob=0")}
OURS = "p4vs, dpdk"
NAMES = (*OVS_SETTINGS, OURS)
NEVER_IDLE_MS = 3_600_000
LEARNING_FORCED = "--compile-budget=0"
_PATIENCE = 300


@dataclass(frozen=True)
class Switch:
    openflow: Path
    control: Path
    megaflows: Callable[[], int]
    pid: int
    statistics: Callable[[], dict[str, Any]] = dict  # of p4vs

    def frames_sent(self) -> int:
        text = _output(["ovs-ofctl", "-O", "OpenFlow13", "--no-names", "dump-ports", f"unix:{self.openflow}"])
        return sum(map(int, re.findall(r"port +[23]:.*\s+tx pkts=(\d+)", text)))

    def appctl(self, *command: str) -> str:
        return _output(["ovs-appctl", "-t", self.control, *command])


def require_ovs_dpdk() -> None:
    if os.geteuid() or not OVS_DPDK.exists():
        sys.exit("the benchmarks need root, and `apt install openvswitch-switch-dpdk`")


def _output(command: Sequence[str | Path], **environment: str) -> str:
    return subprocess.run(command, env=os.environ | environment, check=True, capture_output=True, text=True).stdout


def _wait_for(ready: Callable[[], object], process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not ready():
        if process.poll() is not None or time.monotonic() > deadline:
            sys.exit(f"a switch stopped answering:\n{log.read_text()}")
        time.sleep(0.005)


@contextmanager
def p4vs(rig: Rig, target: str, *options: str) -> Iterator[Switch]:
    listener, control, log = rig.folder / "openflow", rig.folder / "control", rig.folder / "p4vs.log"
    command = [*rig.prefix, sys.executable, "-m", "p4vs", "run", str(rig.rules), f"--target={target}", *options]
    command += [f"--listen=punix:{listener}", f"--unixctl={control}"]
    command += [f"--port={port}={device}" for port, device in rig.devices.items()]
    if not rig.prefix:
        command += [f"--cores={','.join(map(str, rig.cores))}", f"--buffers={rig.frame_count + 32_767}"]
    with background(command, log, **rig.environment) as process:

        def reports() -> list[str]:
            return re.findall(r"^p4vs: (\{.*\})\n", log.read_text(), re.MULTILINE)

        def statistics() -> dict[str, Any]:
            seen = len(reports())
            process.send_signal(signal.SIGUSR1)
            _wait_for(lambda: len(reports()) > seen, process, log)
            return dict(json.loads(reports()[-1]))

        def megaflows() -> int:
            """Asked often, on the controller's core, so it leaves the other statistics alone."""
            shown = run_command(control, "upcall/show", (), _PATIENCE)
            return sum(map(int, re.findall(r"(?:current|compiled +:) (\d+)", shown)))

        _wait_for(lambda: "P4Runtime at" in log.read_text(), process, log)
        yield Switch(listener, control, megaflows, process.pid, statistics)


@contextmanager
def ovs_dpdk(rig: Rig, *settings: str, megaflows: bool = True, refusing: bool = False) -> Iterator[Switch]:
    home = rig.folder
    places = {
        name: str(home) for name in ("OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR", "OVS_SYSCONFDIR", "XDG_RUNTIME_DIR")
    }
    log, control = home / "ovs.log", home / "vswitchd.ctl"

    def vsctl(*arguments: str) -> None:
        _output(["ovs-vsctl", "--retry", f"--timeout={_PATIENCE}", *arguments], **places)

    def appctl(*command: str) -> str:
        return _output(["ovs-appctl", "-t", control, *command])

    with ExitStack() as stack:
        (home / "conf.db").unlink(missing_ok=True)
        _output(["ovsdb-tool", "create"], **places)
        stack.enter_context(background(["ovsdb-server", f"--remote=punix:{home}/db.sock"], home / "db.log", **places))
        eal = "dpdk-extra=--no-huge --legacy-mem --no-pci --no-shconf -m 3072"
        config = ("dpdk-init=true", eal, f"pmd-cpu-mask={sum(1 << core for core in rig.cores):x}", *settings)
        vsctl("--no-wait", "init", "--", "set", "Open_vSwitch", ".", *(f"other_config:{each}" for each in config))
        daemon = [str(OVS_DPDK), "--disable-system", "--disable-system-route", f"--unixctl={control}"]
        process = stack.enter_context(background(daemon, log, **places, **rig.environment))
        vsctl("add-br", "br0", "--", "set", "bridge", "br0", "datapath_type=netdev", "fail_mode=secure")
        stack.callback(vsctl, "del-br", "br0")
        _output(["ovs-ofctl", "-O", "OpenFlow13", "add-flows", "br0", rig.rules], **places)
        if refusing:
            appctl("dpctl/ct-set-maxconns", "0")
        if not megaflows:
            appctl("upcall/disable-megaflows")
        appctl("upcall/set-flow-limit", "200000")  # it starts at 10,000, and would rise only slowly
        for port, device in reversed(rig.devices.items()):
            interface = [
                "type=dpdk",
                f"ofport_request={port}",
                f'options:dpdk-devargs="{device.removeprefix("dpdk:")}"',
            ]
            interface += [f"other_config:pmd-rxq-affinity=0:{rig.readers[port]}"] if port in rig.readers else []
            vsctl("add-port", "br0", f"port{port}", "--", "set", "interface", f"port{port}", *interface)

        def datapath_flows() -> int:
            return int(re.findall(r"flows: (\d+)", appctl("dpctl/show"))[0])

        yield Switch(home / "br0.mgmt", control, datapath_flows, process.pid)


def named(name: str, rig: Rig, *options: str) -> AbstractContextManager[Switch]:
    """The options are for p4vs."""
    return p4vs(rig, "dpdk", *options) if name == OURS else ovs_dpdk(rig, *OVS_SETTINGS[name])
