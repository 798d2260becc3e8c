"""Measures how soon a rule change reaches the packets, and what it costs them, beside OVS-DPDK.

Each host has a rule and a busy megaflow, and all go on to one shared rule. Times count from the start of ovs-ofctl.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Sequence
from ipaddress import IPv4Address
from statistics import median
from typing import NamedTuple

from bench import workloads
from bench.contenders import NAMES, Switch, named, require_ovs_dpdk
from bench.openflow import Client, connected
from bench.rigs import in_memory

_POLL_SECONDS, _WATCH_SECONDS = 0.002, 3
_QUIET_SECONDS = 0.5
_FILL_SECONDS = 300


class Reading(NamedTuple):
    at: float
    received: int
    by_old_port: int
    by_new_port: int

    @property
    def sent(self) -> int:
        return self.by_old_port + self.by_new_port


class Outcome(NamedTuple):
    seconds: float
    dropped: float  # frames that came in and did not leave
    share_of_rate: float  # the source waits for the switch, so a stall shows here and not as drops


def _host_rule(host: IPv4Address, actions: str = "goto_table:1") -> str:
    return f"ip,nw_dst={host},actions={actions}"


def _shared_rule(port: int = 2) -> str:
    return f"table=1,actions=output:{port}"


class Experiment:
    def __init__(self, switch: Switch, client: Client) -> None:
        self._add_flow = ["ovs-ofctl", "-O", "OpenFlow13", "--no-names", "add-flow", f"unix:{switch.openflow}"]
        self._client = client

    def _watch(self, start: float) -> list[Reading]:
        readings: list[Reading] = []
        while not readings or readings[-1].at < _WATCH_SECONDS:
            readings.append(self._read(start))
            time.sleep(_POLL_SECONDS)
        return readings

    def _read(self, start: float) -> Reading:
        ports = self._client.port_counts()
        return Reading(time.monotonic() - start, ports[1].received, ports[2].sent, ports[3].sent)

    def _change(self, rule: str, undo: str) -> tuple[list[Reading], float, float]:
        """The readings from just before the change, the frames dropped, and the share of the earlier rate."""
        earlier, *_, before = self._watch(time.monotonic())
        start = time.monotonic()
        with subprocess.Popen([*self._add_flow, rule]) as ofctl:
            readings = [before._replace(at=0), *self._watch(start)]
        if ofctl.returncode:
            sys.exit(f"a switch refused {rule}")
        subprocess.run([*self._add_flow, undo], check=True)
        time.sleep(_WATCH_SECONDS)
        after = readings[-1]
        rate = (before.sent - earlier.sent) / (before.at - earlier.at)
        sent = after.sent - before.sent
        return readings, after.received - before.received - sent, sent / after.at / rate

    def nothing(self) -> Outcome:
        """Adds a rule that is there already. Ports are not read at one instant, and this shows the error."""
        _, *losses = self._change(_shared_rule(), _shared_rule())
        return Outcome(0, *losses)

    def one_host(self, host: IPv4Address) -> Outcome:
        """Until its first frame leaves by the new port."""
        readings, *losses = self._change(_host_rule(host, "output:3"), _host_rule(host))
        moved = (each.at for each in readings if each.by_new_port > readings[0].by_new_port)
        return Outcome(next(moved, float("inf")), *losses)

    def all_hosts(self) -> Outcome:
        """Until the last frame leaves by the old port."""
        readings, *losses = self._change(_shared_rule(3), _shared_rule())
        last = next(each.at for each in readings if each.by_old_port == readings[-1].by_old_port)
        return Outcome(last if last < readings[-1].at - _QUIET_SECONDS else float("inf"), *losses)


def _report(change: str, contender: str, outcomes: Sequence[Outcome]) -> None:
    seconds, dropped, share = map(median, zip(*outcomes, strict=True))
    times = sorted(each.seconds * 1000 for each in outcomes)
    took = f"{seconds * 1000:.0f} ms ({times[0]:.0f} to {times[-1]:.0f})" if seconds else ""
    losses = f"{dropped:,.0f} frames dropped, {share:.0%} of the earlier rate over {_WATCH_SECONDS} s"
    print(f"{change:<11}{contender:<15}{took:<24}{losses}", flush=True)


def measure(contender: str, switch: Switch, hosts: Sequence[IPv4Address], runs: int) -> None:
    give_up = time.monotonic() + _FILL_SECONDS
    while (megaflows := switch.megaflows()) < len(hosts):
        if time.monotonic() > give_up:
            sys.exit(f"{contender} made only {megaflows:,} of {len(hosts):,} megaflows")
        time.sleep(1)
    with connected(switch.openflow) as client:
        experiment = Experiment(switch, client)
        _report("no change", contender, [experiment.nothing()])
        _report("one host", contender, [experiment.one_host(host) for host in hosts[:runs]])
        _report("all hosts", contender, [experiment.all_hosts() for _ in range(runs)])


def main(options: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.rule_changes", description=__doc__)
    parser.add_argument("--hosts", type=int, default=workloads.CONNECTIONS)
    parser.add_argument("--runs", type=int, default=3, help="report the median and the range of this many")
    arguments = parser.parse_args(options)
    require_ovs_dpdk()
    with in_memory(workloads.hosts(arguments.hosts)) as rig:
        for contender in NAMES[1:]:
            with named(contender, rig) as switch:
                measure(contender, switch, workloads.host_addresses(arguments.hosts), arguments.runs)


if __name__ == "__main__":
    main()
