"""Guests and containers: the packet rate from vhost to vhost, and TCP between two network namespaces."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median

from bench.contenders import OURS, OVS_SETTINGS, ovs_dpdk, p4vs
from bench.results import Run, report
from bench.rigs import FORWARDING_CORE, Rig, background

_PORTS = (1, 2)
_BY_PORT = "in_port=1,actions=2\nin_port=2,actions=1\n"
_BY_ADDRESS = _BY_PORT.replace(",actions", ",udp,nw_dst=198.18.0.0/24,tp_dst=9,actions")
_RINGS = {
    "in order": "in_order=1,mrg_rxbuf=0",
    "vectorized": "in_order=0,mrg_rxbuf=0,vectorized=1",
    "packed": "in_order=1,mrg_rxbuf=0,packed_vq=1,vectorized=1",
}
_NO_SWITCH = "no switch"
_SAMPLES, _SAMPLE_SECONDS, _BURSTS_IN_FLIGHT, _TRIES = 7, 0.15, 7, 20
_TCP_SECONDS = 4


@contextmanager
def _bare_rig(rules: str) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory(prefix="p4vs-bench-") as scratch:
        rig = Rig(Path(scratch), {}, 0)
        rig.rules.write_text(rules)
        yield rig


def _add_to_ovs(rig: Rig, number: int, name: str, kind: str) -> None:
    settings = ["--", "set", "interface", name, f"type={kind}", f"ofport_request={number}"]
    subprocess.run(["ovs-vsctl", f"--db=unix:{rig.folder}/db.sock", "add-port", "br0", name, *settings], check=True)


def _circulating_rate(rig: Rig, ring: str, size: int) -> float:
    """One guest has both ports, and sends on each what it gets from the other. In frames a second, both ways."""
    cpu = 1 - FORWARDING_CORE
    command = ["stdbuf", "-oL", "dpdk-testpmd", "--no-huge", "--no-pci", "--no-shconf", "--no-telemetry", "-m256"]
    command += [f"--lcores=0@{cpu},1@{cpu}"]
    command += [f"--vdev=net_virtio_user{each},path={rig.folder}/guest{each},{ring}" for each in _PORTS]
    command += ["--", "-i", "--total-num-mbufs=8192", "--no-mlockall", "--txonly-multi-flow", f"--txpkts={size}"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True, bufsize=1) as guest:
        assert guest.stdin and guest.stdout

        def received() -> tuple[float, int]:
            assert guest.stdout
            print("show port stats all", file=guest.stdin)
            counts = (int(found[1]) for line in guest.stdout if (found := re.search(r"(\d+) +RX-missed", line)))
            total = sum(next(counts) for _ in _PORTS)
            return time.monotonic(), total

        def rate() -> float:
            start, before = received()
            time.sleep(_SAMPLE_SECONDS)
            end, after = received()
            return (after - before) / (end - start)

        def start_afresh() -> None:
            print(f"stop\nstart tx_first {_BURSTS_IN_FLIGHT}", file=guest.stdin)
            time.sleep(_SAMPLE_SECONDS)

        try:
            for _ in range(_TRIES):  # until the switch has taken the guest up
                start_afresh()
                if rate():
                    break
            start_afresh()  # some frames were lost while the megaflows were made
            return median(rate() for _ in range(_SAMPLES))
        finally:
            guest.kill()


def _at_best(rig: Rig, size: int, layouts: Iterable[str]) -> str:
    rate, layout = max((_circulating_rate(rig, _RINGS[each], size), each) for each in layouts)
    return f"{rate / 1e6:.2f} Mpps, with {layout} rings"


def vhost(_: Run) -> None:
    for title, rules, size in (("by port", _BY_PORT, 64), ("by address", _BY_ADDRESS, 64), ("by port", _BY_PORT, 1514)):
        name = f"vhost, {size} B, {title}"
        with _bare_rig(rules) as rig:
            for contender, settings in OVS_SETTINGS.items():
                with ovs_dpdk(rig, *settings):
                    for number in _PORTS:
                        _add_to_ovs(rig, number, f"guest{number}", "dpdkvhostuser")
                    report(name, contender, _at_best(rig, size, _RINGS))
            with p4vs(replace(rig, devices={each: f"vhost:{rig.folder}/guest{each}" for each in _PORTS}), "dpdk"):
                report(name, OURS, _at_best(rig, size, _RINGS.keys() - {"packed"}))


def _ip(*arguments: str | int, inside: Sequence[str] = ()) -> None:
    subprocess.run([*inside, "ip", *map(str, arguments)], check=True)


@contextmanager
def _host() -> Iterator[tuple[int, list[str]]]:
    """A process in a network namespace of its own, and the prefix that runs a command there."""
    command = ["unshare", "--net", "sh", "-c", "echo; read _"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout
        holder.stdout.readline()
        yield holder.pid, ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]


def _tcp_rate(contender: str, kind: str, *settings: str) -> float:
    """`kind` is veth or tap. In bits a second."""
    with ExitStack() as stack:
        rig, hosts = stack.enter_context(_bare_rig(_BY_PORT)), [stack.enter_context(_host()) for _ in _PORTS]
        names = {number: f"{'port' if kind == 'veth' else 'host'}{number}" for number in _PORTS}
        for number in _PORTS if kind == "veth" and contender != _NO_SWITCH else ():
            _ip("link", "add", names[number], "up", "type", "veth", "peer", f"host{number}")
            stack.callback(_ip, "link", "delete", names[number])
        if contender == _NO_SWITCH:
            _ip("link", "add", "host1", "type", "veth", "peer", "host2")
        elif contender == OURS:
            devices = {number: name if kind == "veth" else f"tap:{name}" for number, name in names.items()}
            stack.enter_context(p4vs(replace(rig, devices=devices, prefix=["env"]), "dpdk"))  # on any CPU, like OVS
        else:
            stack.enter_context(ovs_dpdk(rig, *settings))
            for number, name in names.items():
                _add_to_ovs(rig, number, name, "system" if kind == "veth" else "internal")
        for number, (pid, inside) in zip(_PORTS, hosts, strict=True):
            _ip("link", "set", f"host{number}", "netns", pid, "up")
            _ip("address", "add", f"10.0.0.{number}/24", "dev", f"host{number}", inside=inside)
            if contender in OVS_SETTINGS and not settings:  # it would pass on unfinished checksums
                subprocess.run(
                    [*inside, "ethtool", "-K", f"host{number}", "tx", "off"], check=True, capture_output=True
                )
        log = rig.folder / "iperf3.log"
        server = stack.enter_context(background([*hosts[1][1], "iperf3", "--server", "--one-off", "--forceflush"], log))
        while "listening" not in log.read_text() and server.poll() is None:
            time.sleep(0.01)
        client = [*hosts[0][1], "iperf3", "--client=10.0.0.2", "--json", "--zerocopy", f"--time={_TCP_SECONDS}"]
        intervals = json.loads(subprocess.run([*client, "--interval=0.5"], check=True, capture_output=True).stdout)
        return float(median(each["sum"]["bits_per_second"] for each in intervals["intervals"]))


def tcp(_: Run) -> None:
    tso = ("userspace-tso-enable=true",)
    report("TCP, one veth pair", _NO_SWITCH, f"{_tcp_rate(_NO_SWITCH, 'veth') / 1e9:.2f} Gbit/s")
    for kind in ("veth", "tap"):
        for contender, settings in (("OVS-DPDK", ()), ("OVS-DPDK, TSO", tso), (OURS, ())):
            report(f"TCP, {kind} to {kind}", contender, f"{_tcp_rate(contender, kind, *settings) / 1e9:.2f} Gbit/s")
