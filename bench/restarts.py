"""Kills the controller again and again under real traffic, and counts what established flows lose. Needs root."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ipaddress import IPv4Address
from pathlib import Path
from random import Random
from typing import Any

from tests.support.command import P4VS, Daemon, daemon
from tests.support.hosts import Network

Counts = dict[str, dict[str, int]]  # by flow

FLOWS = {"switched": "10.0.0.2", "routed": "10.0.3.3", "NAT, UDP": "10.0.4.4", "NAT, TCP": "10.0.4.4"}
_ROUTER = "02:00:00:00:00:fe"
_READY = "forwarding on"
_RULES = f"""
priority=0,actions=normal
priority=1,ip,eth_dst={_ROUTER},actions=goto_table:1
table=1,priority=24,ip,nw_dst=10.0.3.0/24,actions=load:3->reg0[],resubmit(,3)
table=1,priority=24,ip,in_port=3,nw_dst=10.0.0.0/24,actions=load:1->reg0[],resubmit(,3)
table=1,priority=24,ip,nw_dst=10.0.4.0/24,actions=ct(nat,table=2)
table=2,udp,in_port=1,ct_state=+trk+new,actions=resubmit(,4)
table=2,tcp,in_port=1,ct_state=+trk+new,tcp_flags=+syn-ack,actions=resubmit(,4)
table=2,ip,in_port=1,ct_state=+trk+est,actions=load:4->reg0[],resubmit(,3)
table=2,ip,in_port=4,ct_state=+trk+est,actions=load:1->reg0[],resubmit(,3)
table=3,ip,actions=dec_ttl,mod_dl_src:{_ROUTER},move:reg0[0..7]->eth_dst[0..7],output:reg0[0..15]
table=4,ip,actions=ct(commit,nat(src=10.0.4.254:2000-60000,random)),load:4->reg0[],resubmit(,3)
"""


class Rig(ExitStack):
    """A switch between four hosts. Host 1 sends, and the others echo. If split, its datapath is a command apart."""

    def __init__(
        self, network: Any, folder: Path, routes: int = 0, keeps_state: bool = True, is_split: bool = True
    ) -> None:
        super().__init__()
        self._network, self._folder, self._is_split = network, folder, is_split
        more = (f"table=1,ip,nw_dst={IPv4Address('11.0.0.0') + n},actions=dec_ttl,2\n" for n in range(routes))
        (folder / "flows.txt").write_text(_RULES + "".join(more))
        self._options = [f"--state={folder}/state"] * keeps_state

    def __enter__(self) -> "Rig":
        self._hosts = {number: self._add_host(number) for number in (1, 2, 3, 4)}
        ports = [f"--port={number}=port{number}" for number in self._hosts]
        address = f"--p4runtime=unix:{self._folder}/p4runtime"
        self._options += [address] if self._is_split else ports
        if self._is_split:
            self.datapath = self.enter_context(daemon("datapath", address, *ports, prefix=self._network.switch.prefix))
        return self

    def _add_host(self, number: int) -> Any:
        host, subnet = self._network.add_host(number), f"10.0.{number * (number > 2)}"
        host.run("ip", "link", "set", "eth0", "address", f"02:00:00:00:00:0{number}")
        host.run("sh", "-c", "echo 0 >/proc/sys/net/ipv4/tcp_early_retrans")  # or a short wait would look like a loss
        if number > 2:
            host.run("ip", "-4", "address", "flush", "eth0")
            host.run("ip", "address", "add", f"{subnet}.{number}/24", "dev", "eth0")
        else:  # ARP is a new flow each time, which needs a controller
            host.run(
                "ip", "neigh", "add", f"10.0.0.{3 - number}", "lladdr", f"02:00:00:00:00:0{3 - number}", "dev", "eth0"
            )
        host.run("ip", "neigh", "add", f"{subnet}.254", "lladdr", _ROUTER, "dev", "eth0")
        host.run("ip", "route", "add", "default", "via", f"{subnet}.254")
        return host

    def _owned(self, process: "subprocess.Popen[str]") -> "subprocess.Popen[str]":
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def controller(self, *options: str) -> Any:
        prefix = [] if self._is_split else self._network.switch.prefix
        command = [*prefix, *P4VS, "run", str(self._folder / "flows.txt"), *self._options, *options]
        return Daemon(self._owned(subprocess.Popen(command, stderr=subprocess.PIPE, text=True)))

    def start_primary(self, *options: str) -> None:
        self.primary = self.controller(*options)
        self.primary.until(_READY)

    def start_on(self, number: int, module: str, call: str) -> "subprocess.Popen[str]":
        root = str(Path(__file__).parents[1])
        code = f"import sys; sys.path.insert(0, {root!r}); from bench import {module}; {module}.{call}"
        process = self._owned(self._hosts[number].python(code))
        if not (process.stdout and process.stdout.readline()):
            raise RuntimeError(f"host {number} did not start")
        return process

    @contextmanager
    def traffic(self, rate: int) -> Iterator[Counts]:
        """The counts are filled in at its end."""
        for address in set(FLOWS.values()):
            self.start_on(int(address[-1]), "echoes", f"echo({address!r})")
        sender, counts = self.start_on(1, "echoes", f"send({FLOWS!r}, {rate})"), Counts()
        yield counts
        sender.terminate()
        counts.update(json.loads(sender.communicate()[0]))


def _kill(controller: Any) -> None:
    controller.process.kill()
    controller.process.wait()


def restart(rig: Rig, count: int, rng: Random) -> list[float]:
    """Returns how long each start took. Every fourth time, one more controller is killed on its way up."""
    seconds = list[float]()
    for number in range(count):
        time.sleep(rng.uniform(0, 1.2 if number % 10 == 9 else 0.2))  # some live to sweep the cache
        _kill(rig.primary)
        if number % 4 == 3:
            doomed = rig.controller()
            time.sleep(seconds[-1] * rng.uniform(0.7, 1))
            _kill(doomed)
        start = time.monotonic()
        rig.start_primary()
        seconds.append(time.monotonic() - start)
    return seconds


def take_over(rig: Rig, count: int) -> list[float]:
    """Returns the times from each kill until the standby serves."""
    seconds = []
    for _ in range(count):
        standby = rig.controller("--standby")
        standby.until("standing by")
        start = time.monotonic()
        rig.primary.process.kill()
        standby.until(_READY)
        seconds.append(time.monotonic() - start)
        rig.primary = standby
    return seconds


def _report(name: str, seconds: Sequence[float]) -> None:
    if seconds:
        median, most = statistics.median(seconds) * 1000, max(seconds) * 1000
        print(f"{len(seconds):>4} {name:<10} median {median:6.0f} ms, longest {most:6.0f} ms until it serves")


def main(options: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.restarts", description=__doc__)
    parser.add_argument("--kills", type=int, default=100, metavar="N", help="each followed by a restart")
    parser.add_argument("--takeovers", type=int, default=20, metavar="N", help="kills with a standby waiting")
    parser.add_argument("--rate", type=int, default=1000, metavar="N", help="messages a second, of each flow")
    parser.add_argument("--routes", type=int, default=0, metavar="N", help="more rules, which are compiled ahead")
    parser.add_argument("--no-state", action="store_true", help="run without --state")
    arguments = parser.parse_args(options)
    if os.geteuid():
        sys.exit("this needs root, for network namespaces")
    with (
        tempfile.TemporaryDirectory() as name,
        Network() as network,
        Rig(network, Path(name), arguments.routes, not arguments.no_state) as rig,
    ):
        rig.start_primary()
        with rig.traffic(arguments.rate) as counts:
            restarts, takeovers = restart(rig, arguments.kills, Random(1)), take_over(rig, arguments.takeovers)
        print(*(line.strip() for line in rig.primary.said if "megaflows" in line))
    _report("restarts", restarts)
    _report("takeovers", takeovers)
    for flow, count in counts.items():
        print(f"{flow:<10}", ", ".join(f"{number:,} {what}" for what, number in count.items()))
    sys.exit(any(count["lost"] for count in counts.values()))


if __name__ == "__main__":
    main()
