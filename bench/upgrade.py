"""Upgrades the datapath again and again under real traffic, and times the pauses. Needs root."""

import argparse
import os
import re
import socket
import statistics
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from ipaddress import IPv4Address
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from bench.delays import Stream, timed_stream
from bench.rigs import FORWARDING_CORE
from p4vs._conntrack.packed import Packed, pack
from p4vs._conntrack.runtime_table import RuntimeTable, Step
from p4vs._conntrack.table import Tuple
from p4vs._flow.protocols import UDP
from p4vs._p4runtime.client import Client
from tests.support.command import p4vs
from tests.support.hosts import Network
from tests.upgrades.support import (
    Conversation,
    client_and_server,
    finish_own_checksums,
    kill_datapath,
    live_switch,
    strict_nat,
    switch_apart,
)

_PORTS = {
    "linux": ("1=port1", "2=port2"),
    "dpdk": ("1=dpdk:net_af_packet1,iface=port1", "2=dpdk:net_af_packet2,iface=port2"),
}
_CROWD, _CROWD_SERVER, _CROWD_ZONE = int(IPv4Address("12.0.0.0")), int(IPv4Address("13.0.0.1")), 2
_RULES = f"""
table=1,in_port=1,udp,ct_state=+trk+new,actions=ct(commit,zone=1),2
priority=2,udp,in_port=1,nw_dst={IPv4Address(_CROWD_SERVER)},actions=ct(commit,zone={_CROWD_ZONE})
"""
_DAY_MICROSECONDS, _FILLED_AT_ONCE = 86_400 * 10**6, 50_000
_CHURN_BURST = 50
_REST_SECONDS = 0.3
# Seconds after a large process ends, a virtual machine may stop whole while its host takes the pages back.
_AFTERMATH_SECONDS = 5

Span = tuple[int, int]  # nanoseconds since 1970


class Case(NamedTuple):
    name: str
    ports: str
    connections: int = 0
    routes: int = 0
    kills: bool = False  # for comparison, in place of upgrades
    is_apart: bool = False  # the datapath is a command of its own


def _fill(address: str, count: int) -> None:
    with closing(Client(address, lambda _: None)) as client:
        for start in range(0, count, _FILLED_AT_ONCE):
            packed = []
            for source in range(_CROWD + start, _CROWD + min(start + _FILLED_AT_ONCE, count)):
                there, back = (
                    Tuple(*ends, 9, 9, _CROWD_ZONE, UDP) for ends in ((source, _CROWD_SERVER), (_CROWD_SERVER, source))
                )
                packed.append(pack(Packed(there, back, (1, 1), 0, _DAY_MICROSECONDS, 0, 0)))
            if RuntimeTable(client).take(Step.ADD, packed)[1]:
                sys.exit("the switch has no room for that many connections")


def churn(count: int, rate: int) -> None:
    """Each datagram is of another connection, and one in ten opens a new one."""
    sender, rng, due = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW), Random(1), time.monotonic()
    while True:
        for _ in range(_CHURN_BURST):
            addresses = _CROWD + rng.randrange(count), _CROWD_SERVER
            port = 9 if rng.random() < 0.9 else rng.randrange(10, 1 << 16)
            sender.sendto(struct.pack("!B7xBB2xII3H2x", 0x45, 64, UDP, *addresses, port, 9, 8), ("10.0.0.2", 0))
        due = max(due + _CHURN_BURST / rate, now := time.monotonic())
        time.sleep(due - now)


@contextmanager
def _churning(host: Any, count: int, rate: int) -> Iterator[None]:
    root = str(Path(__file__).parents[1])
    code = f"import sys; sys.path.insert(0, {root!r}); from bench.upgrade import churn; churn({count}, {rate})"
    with host.python(code) as process:
        try:
            time.sleep(2)
            yield
        finally:
            process.kill()


def _during(stream: Stream, span: Span) -> tuple[float, float]:
    """The longest that a frame took, and the longest time without one, in milliseconds."""
    times = [(sent, arrived) for _, sent, arrived in stream.times if span[0] <= sent <= span[1]]
    arrivals = sorted(arrived for _, arrived in times)
    return max(arrived - sent for sent, arrived in times) / 1e6, max(b - a for a, b in pairwise(arrivals)) / 1e6


def _timed(step: Callable[[], object]) -> Span:
    start = time.time_ns()
    time.sleep(_REST_SECONDS)
    step()
    time.sleep(_REST_SECONDS)
    return start, time.time_ns()


def _spread(name: str, milliseconds: Sequence[float]) -> None:
    if milliseconds:
        print(f"  {name:<34} median {statistics.median(milliseconds):8.1f} ms, most {max(milliseconds):8.1f} ms")


def measure(case: Case, folder: Path, arguments: argparse.Namespace) -> bool:
    """Returns whether the TCP connection survived."""
    routes = "".join(f"priority=2,ip,nw_dst={IPv4Address('11.0.0.0') + n},actions=2\n" for n in range(case.routes))
    options = f"--compile-budget={max(4 * case.routes, 1000)}", "--max-connections=4000000"
    rules, cores, ports = strict_nat() + _RULES + routes, f"--cores={FORWARDING_CORE}", _PORTS[case.ports]
    with Network() as network, ExitStack() as stack:
        client, server = client_and_server(network)
        for host in (client, server) if case.ports == "dpdk" else ():
            finish_own_checksums(host)
        switch = stack.enter_context(
            switch_apart(network, folder, rules, *options, ports=ports, of_datapath=[cores])
            if case.is_apart
            else live_switch(network, folder, rules, *options, cores, ports=ports)
        )
        _fill(switch.address, case.connections)
        talk, said = Conversation(network, client, rest=0.01), list[str]()
        talk.goes_on()
        if case.connections:
            stack.enter_context(_churning(client, case.connections, arguments.churn))

        def replace() -> None:
            if case.kills:
                kill_datapath(switch)
                switch.until("restarted")
            else:
                parent = [f"--datapath={switch.parent}"] * case.is_apart
                said.append(p4vs("upgrade", f"--unixctl={switch.control}", *parent).stdout)

        with timed_stream(client, server, arguments.rate) as stream:
            calm = _timed(lambda: time.sleep(1))
            spans, aftermaths = [], []
            for _ in range(arguments.upgrades):
                spans.append(_timed(replace))
                aftermaths += [_timed(lambda: time.sleep(_AFTERMATH_SECONDS))] if case.connections else []
        survived, connections = talk.goes_on(5), int(switch.call("dpctl/ct-get-nconns"))
        megaflows = switch.call("dpctl/dump-flows").count("\n")
    print(f"{case.name}: {connections:,} connections, {megaflows:,} megaflows")
    delays, gaps = zip(*(_during(stream, span) for span in spans), strict=True)
    _spread(
        "pause, by the datapaths' clocks",
        [float(found[1]) for each in said if (found := re.search(r"([\d.]+) ms", each))],
    )
    _spread("longest delay of a frame", delays)
    _spread("longest gap between frames", gaps)
    _spread("longest gap with no upgrade", _during(stream, calm)[1:])
    _spread("longest gap in the seconds after", [_during(stream, span)[1] for span in aftermaths])
    _spread("whole command", [(end - start) / 1e6 - 2000 * _REST_SECONDS for start, end in spans])
    lost, repeated = stream.sent - stream.distinct, stream.arrived - stream.distinct
    print(f"  {lost:,} of {stream.sent:,} frames lost, {repeated} repeated")
    print(f"  the TCP connection through NAT {'survived' if survived else 'was cut'}", flush=True)
    return bool(survived)


def main(options: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.upgrade", description=__doc__)
    parser.add_argument("--upgrades", type=int, default=10, metavar="N", help="in each case")
    parser.add_argument("--rate", type=int, default=5000, metavar="N", help="timed frames a second")
    parser.add_argument("--connections", type=int, default=3_000_000, metavar="N", help="in the loaded case")
    parser.add_argument("--churn", type=int, default=20_000, metavar="N", help="of those that change each second")
    parser.add_argument("--routes", type=int, default=10_000, metavar="N", help="rules there, compiled ahead")
    parser.add_argument("--only", action="append", choices=("linux", "apart", "loaded", "dpdk", "restart"))
    arguments = parser.parse_args(options)
    if os.geteuid():
        sys.exit("this needs root, for network namespaces")
    os.sched_setaffinity(0, os.sched_getaffinity(0) - {FORWARDING_CORE})
    cases = [
        Case("linux", "linux"),
        Case("apart", "linux", is_apart=True),
        Case("loaded", "linux", arguments.connections, arguments.routes),
        Case("dpdk", "dpdk"),
        Case("restart", "linux", kills=True),
    ]
    is_sound = True
    for case in (each for each in cases if each.name in (arguments.only or [each.name])):
        with tempfile.TemporaryDirectory() as folder:
            is_sound &= measure(case, Path(folder), arguments) or case.kills
    sys.exit(not is_sound)


if __name__ == "__main__":
    main()
