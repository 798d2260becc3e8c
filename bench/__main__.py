"""Measures p4vs beside OVS-DPDK in one run, and draws the plots. Needs root, two CPUs and a quiet machine."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from bench import flow_mods, rule_changes
from bench.capacity import connections, established, forwarding, memory, setups
from bench.contenders import require_ovs_dpdk
from bench.cores import cores
from bench.guests import tcp, vhost
from bench.paper import paper
from bench.results import Run
from bench.rigs import enter_own_network
from bench.sweeps import sweeps
from bench.timing import cold_start, drop_rates, latency
from bench.tunnels import tunnels
from p4vs._targets.launch import TARGETS, find_target


def _load_apart() -> None:
    """A child's peak memory counts its parent's, and this process is large."""
    subprocess.run([sys.executable, "-m", "bench.loading"], check=True)


_PARTS = (forwarding, sweeps, tunnels, drop_rates, latency, cold_start, paper, setups, memory, established, connections)
BENCHMARKS: dict[str, Callable[[Run], None]] = {each.__name__: each for each in _PARTS} | {
    "cores": cores,
    "vhost": vhost,
    "tcp": tcp,
    "rule_changes": lambda _: rule_changes.main([]),
    "flow_mods": lambda _: flow_mods.main([]),
    "loading": lambda _: _load_apart(),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=BENCHMARKS, help="run this benchmark; may be repeated")
    parser.add_argument("--target", action="append", choices=TARGETS, help="by default, each that is installed")
    parser.add_argument("--warm-up", type=float, default=5, metavar="SECONDS")
    parser.add_argument("--out", type=Path, default=Path("out/bench"), metavar="DIR", help="for the plots")
    arguments = parser.parse_args()
    require_ovs_dpdk()
    enter_own_network()
    targets = []
    for target in arguments.target or TARGETS:
        if missing := find_target(target).missing():
            print(f"NOT MEASURED: {target}: {'; '.join(missing)}")
        else:
            targets.append(target)
    for name in arguments.only or BENCHMARKS:
        BENCHMARKS[name](Run(targets, arguments.warm_up, arguments.out))


main()
