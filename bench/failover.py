"""Times the gap in a stream when a link fails, and what BFD sessions cost, beside Open vSwitch. Needs root."""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any

from bench.delays import timed_stream
from tests.links.support import LACP, Site, enabled, fail_over_by_bfd, ip, states
from tests.support.hosts import Network
from tests.support.userspace_ovs import p4vs_host, until, userspace_ovs

_SWITCHES = {"p4vs": p4vs_host, "Open vSwitch": userspace_ovs}
_RATE = 1000
_FAILED_SECONDS, _WATCHED_SECONDS = 1.5, 5

Failure = Callable[[], AbstractContextManager[None]]
Case = tuple[Callable[[], bool], Failure]  # whether all is well, and how to break it


def _active_backup(site: Any) -> Case:
    site.theirs.vsctl("add-port br0 eth1 -- add-port br0 eth2")
    site.ours.vsctl("add-bond br0 bond eth1 eth2 other_config:bond-primary=eth1")
    return lambda: len(enabled(site.ours)) == 2, lambda: site.unplugged(1)


def _balance_tcp(site: Any) -> Case:
    for host in (site.ours, site.theirs):
        host.vsctl(f"add-bond br0 bond eth1 eth2 lacp=active {LACP}")

    def unplug_the_busier() -> Any:
        before = {n: int(site.sent_on(n)) for n in (1, 2)}
        time.sleep(0.1)
        return site.unplugged(max(before, key=lambda n: int(site.sent_on(n)) - before[n]))

    return lambda: len(enabled(site.ours) + enabled(site.theirs)) == 4, unplug_the_busier


def _bfd(site: Any) -> Case:
    for host, port in ((site.ours, "port1"), (site.theirs, "port2")):
        fail_over_by_bfd(host, port, "bfd:enable=true bfd:min_rx=100")
    return lambda: states(site, "eth1") == ["true", "true"], lambda: site.silent(1)


_CASES = {"active-backup, unplugged": _active_backup, "balance-tcp, unplugged": _balance_tcp, "BFD, silent": _bfd}


@contextmanager
def _site(switch: str) -> Iterator[Any]:
    with Network() as network:
        site = Site(network)
        with _SWITCHES[switch](site.near) as site.ours, userspace_ovs(site.far) as site.theirs:
            for host, port in ((site.ours, "port1"), (site.theirs, "port2")):
                host.vsctl(f"add-br br0 -- set bridge br0 datapath_type=netdev -- add-port br0 {port}")
            site.one.run("ethtool", "-K", "eth0", "tx", "off")
            yield site


def _gaps(site: Any, case: Case, failures: int) -> list[float]:
    """The longest time without a datagram after each failure, in milliseconds."""
    (is_well, failure), spans, rng = case, [], Random(1)
    until(lambda: is_well() and site.is_joined())
    with timed_stream(site.one, site.two, _RATE) as stream:
        for _ in range(failures):
            until(is_well)
            time.sleep(rng.uniform(0.2, 0.4))
            failing, start = failure(), time.time_ns()
            with failing:
                time.sleep(_FAILED_SECONDS)
                spans.append((start, time.time_ns()))
        time.sleep(0.5)
    arrivals = list(pairwise(sorted(arrived for _, _, arrived in stream.times)))
    return [max(b - a for a, b in arrivals if b > start and a < end) / 1e6 for start, end in spans]


def _cpu_seconds(pid: int) -> float:
    """With its children's."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    own = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return own + sum(_cpu_seconds(int(child)) for child in children)


def _sessions(site: Any, count: int) -> str:
    for number, host in enumerate((site.ours, site.theirs), 1):
        host.ofctl("del-flows br0")  # or the tunnels would make a loop
        host.vsctl("add-br phy -- set bridge phy datapath_type=netdev -- add-port phy eth1")
        ip(host.namespace, f"address add 192.0.2.{number}/24 dev phy", "link set phy up")
    site.near.pings("192.0.2.2")
    for number, host in reversed(list(enumerate((site.ours, site.theirs), 1))):
        options = f"type=geneve options:remote_ip=192.0.2.{3 - number} bfd:enable=true"
        start = time.monotonic()
        host.vsctl(
            " ".join(f"-- add-port br0 t{n} -- set interface t{n} {options} options:key={n + 1}" for n in range(count))
        )
    until(lambda: site.ours.appctl("bfd/show").count("Forwarding: true") == count)
    took, pid = time.monotonic() - start, int((site.ours.folder / "ovs-vswitchd.pid").read_text())
    time.sleep(_WATCHED_SECONDS)
    before = _cpu_seconds(pid)
    time.sleep(_WATCHED_SECONDS)
    return f"all up in {took:.1f} s, then {(_cpu_seconds(pid) - before) / _WATCHED_SECONDS:.0%} of a core"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.failover", description=__doc__)
    parser.add_argument("--failures", type=int, default=5, help="of each kind; 0 leaves them out")
    parser.add_argument("--sessions", type=int, default=500, help="of BFD, on Geneve tunnels; 0 leaves them out")
    arguments = parser.parse_args()
    for switch in _SWITCHES:
        for name, prepare in _CASES.items() if arguments.failures else ():
            with _site(switch) as site:
                gaps = _gaps(site, prepare(site), arguments.failures)
            print(f"{name:<28}{switch:<14}median {statistics.median(gaps):.0f} ms, most {max(gaps):.0f} ms", flush=True)
        if arguments.sessions:
            with _site(switch) as site:
                print(f"{f'{arguments.sessions} BFD sessions':<28}{switch:<14}{_sessions(site, arguments.sessions)}")


if __name__ == "__main__":
    main()
