"""Measures p4vs beside OVS-DPDK in one run. Needs root, two CPUs and a quiet machine."""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from bench import workloads
from bench.contenders import Switch, ovs_dpdk, p4vs, require_ovs_dpdk
from bench.measures import fill_connections, packet_rate, resident_bytes, setup_rate
from bench.rigs import Rig, in_memory, on_veths
from bench.workloads import Workload
from p4vs._cli.options import Refinement
from p4vs._targets.launch import TARGETS, find_target

FULL_CACHE = 200_000
FULL_TABLE = 2_000_000
_NO_REFINEMENTS = [f"--without={refinement}" for refinement in Refinement]
_NEVER_IDLE_MS = 3_600_000
# The first is Open vSwitch as it comes; the second is its faster setting for many flows.
_OVS_SETTINGS = {"OVS-DPDK": (), "OVS-DPDK, SMC": ("smc-enable=true", "emc-insert-inv-prob=0")}
# OVS-DPDK's pool must hold the whole capture, and has a fixed size.
_OVS_CONNECTIONS = 200_000
_SETUP_SECONDS = {"bmv2": 5}


def _rig(target: str) -> Callable[[Workload], AbstractContextManager[Rig]]:
    return on_veths if target == "bmv2" else in_memory


def _report(name: str, contender: str, figure: str) -> None:
    print(f"{name:<18}{contender:<16}{figure}", flush=True)


def _in_turn(workload: Workload, targets: list[str], refusing: bool = False) -> Iterator[tuple[str, Switch]]:
    """If `refusing`, each starts with no room for connections."""
    for contender, settings in _OVS_SETTINGS.items():
        with in_memory(workload) as rig, ovs_dpdk(rig, *settings, refusing=refusing) as switch:
            yield contender, switch
    for target in targets:
        with _rig(target)(workload) as rig, p4vs(rig, target, *["--max-connections=0"] * refusing) as switch:
            yield f"p4vs, {target}", switch


def _race(name: str, workload: Workload, targets: list[str], warm_up: float) -> None:
    for contender, switch in _in_turn(workload, targets):
        _report(name, contender, f"{packet_rate(switch, warm_up) / 1e6:.3f} Mpps")


def _with_runtime(targets: list[str]) -> list[str]:
    """bmv2 is left out, since the controller makes each of its connections."""
    return [target for target in targets if target != "bmv2"]


def forwarding(targets: list[str], warm_up: float) -> None:
    _race("paper", workloads.paper(), targets, warm_up)
    _race("routing", workloads.routing(), targets, warm_up)


def established(targets: list[str], warm_up: float) -> None:
    _race("two-way TCP", workloads.two_way_tcp(_OVS_CONNECTIONS // 2), _with_runtime(targets), warm_up)


def connections(targets: list[str], warm_up: float) -> None:
    """Fills an empty table while the traffic runs, and sees how much the switch has grown."""
    workload = workloads.commits(_OVS_CONNECTIONS, FULL_TABLE // _OVS_CONNECTIONS)
    for contender, switch in _in_turn(workload, _with_runtime(targets), refusing=True):
        time.sleep(warm_up)
        before = sum(resident_bytes(switch))
        count, seconds = fill_connections(switch, FULL_TABLE)
        _report("new connections", contender, f"{count / seconds:,.0f} a second")
        size = (sum(resident_bytes(switch)) - before) / count
        _report("connections", contender, f"{size:.0f} bytes each, at {count:,}")


def setups(targets: list[str], _: float) -> None:
    workload = workloads.new_connections(_OVS_CONNECTIONS)
    with in_memory(workload) as rig, ovs_dpdk(rig, f"max-idle={_NEVER_IDLE_MS}", megaflows=False) as switch:
        _report("setups", "OVS-DPDK", f"{setup_rate(switch, 60_000, 60):,.0f} a second")
    for target in targets:
        options = [*_NO_REFINEMENTS, f"--max-idle={_NEVER_IDLE_MS}"]
        with _rig(target)(workload) as rig, p4vs(rig, target, *options) as switch:
            rate = setup_rate(switch, FULL_CACHE, _SETUP_SECONDS.get(target, 60))
            _report("setups", f"p4vs, {target}", f"{rate:,.0f} a second, up to {switch.megaflows():,} megaflows")


def memory(_targets: list[str], _: float) -> None:
    """The same switch and traffic twice: with no megaflow allowed, and with a full cache."""
    sizes = []
    with in_memory(workloads.new_connections(FULL_CACHE)) as rig:
        for limit in (0, FULL_CACHE):
            with p4vs(rig, "dpdk", *_NO_REFINEMENTS, f"--max-idle={_NEVER_IDLE_MS}", f"--flow-limit={limit}") as switch:
                setup_rate(switch, limit, 180)
                time.sleep(6)  # so that a whole sweep has run
                sizes.append((switch.megaflows(), *resident_bytes(switch)))
    count, controller, datapath = (full - empty for empty, full in zip(*sizes, strict=True))
    _report("memory", "p4vs, dpdk", f"{datapath / count:.0f} bytes a megaflow in the datapath, at {count:,} megaflows")
    _report("memory", "p4vs, dpdk", f"{controller / count:.0f} bytes a megaflow in the controller")


def main() -> None:
    benchmarks = {benchmark.__name__: benchmark for benchmark in (forwarding, setups, memory, established, connections)}
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=benchmarks, help="run this benchmark; may be repeated")
    parser.add_argument("--target", action="append", choices=TARGETS, help="by default, each that is installed")
    parser.add_argument("--warm-up", type=float, default=10, metavar="SECONDS")
    arguments = parser.parse_args()
    require_ovs_dpdk()
    targets = []
    for target in arguments.target or TARGETS:
        if missing := find_target(target).missing():
            print(f"NOT MEASURED: {target}: {'; '.join(missing)}")
        else:
            targets.append(target)
    for name in arguments.only or benchmarks:
        benchmarks[name](targets, arguments.warm_up)


main()
