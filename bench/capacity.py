"""Each target's rates on looped captures: packets, setups and connections a second, and memory."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from bench import workloads
from bench.contenders import LEARNING_FORCED, NEVER_IDLE_MS, OVS_SETTINGS, Switch, ovs_dpdk, p4vs
from bench.measures import fill_connections, packet_rate, resident_bytes, setup_rate
from bench.results import Run, report
from bench.rigs import Rig, in_memory, on_veths
from bench.workloads import Workload
from p4vs._cli.options import Refinement

FULL_CACHE = 200_000
FULL_TABLE = 2_000_000
NO_REFINEMENTS = [LEARNING_FORCED, *(f"--without={each}" for each in Refinement if each != Refinement.MEGAFLOWS)]
# OVS-DPDK's pool must hold the whole capture, and has a fixed size.
_OVS_CONNECTIONS = 200_000
_SETUP_SECONDS = {"bmv2": 5}


def _rig(target: str) -> Callable[[Workload], AbstractContextManager[Rig]]:
    return on_veths if target == "bmv2" else in_memory


def _in_turn(workload: Workload, targets: list[str], refusing: bool = False) -> Iterator[tuple[str, Switch]]:
    """If `refusing`, each starts with no room for connections."""
    for contender, settings in OVS_SETTINGS.items():
        with in_memory(workload) as rig, ovs_dpdk(rig, *settings, refusing=refusing) as switch:
            yield contender, switch
    for target in targets:
        with _rig(target)(workload) as rig, p4vs(rig, target, *["--max-connections=0"] * refusing) as switch:
            yield f"p4vs, {target}", switch


def _race(name: str, workload: Workload, targets: list[str], warm_up: float) -> None:
    for contender, switch in _in_turn(workload, targets):
        report(name, contender, f"{packet_rate(switch, warm_up) / 1e6:.3f} Mpps")


def _with_runtime(targets: list[str]) -> list[str]:
    """bmv2 is left out, since the controller makes each of its connections."""
    return [target for target in targets if target != "bmv2"]


def forwarding(run: Run) -> None:
    _race("paper", workloads.paper(), run.targets, run.warm_up)
    _race("routing", workloads.routing(), run.targets, run.warm_up)


def established(run: Run) -> None:
    _race("two-way TCP", workloads.two_way_tcp(_OVS_CONNECTIONS // 2), _with_runtime(run.targets), run.warm_up)


def connections(run: Run) -> None:
    """Fills an empty table while the traffic runs, and sees how much the switch has grown."""
    workload = workloads.commits(_OVS_CONNECTIONS, FULL_TABLE // _OVS_CONNECTIONS)
    for contender, switch in _in_turn(workload, _with_runtime(run.targets), refusing=True):
        time.sleep(run.warm_up)
        before = sum(resident_bytes(switch))
        count, seconds = fill_connections(switch, FULL_TABLE)
        report("new connections", contender, f"{count / seconds:,.0f} a second")
        size = (sum(resident_bytes(switch)) - before) / count
        report("connections", contender, f"{size:.0f} bytes each, at {count:,}")


def setups(run: Run) -> None:
    workload = workloads.new_connections(_OVS_CONNECTIONS)
    with in_memory(workload) as rig, ovs_dpdk(rig, f"max-idle={NEVER_IDLE_MS}", megaflows=False) as switch:
        report("setups", "OVS-DPDK", f"{setup_rate(switch, 60_000, 60):,.0f} a second")
    for target in run.targets:
        options = [*NO_REFINEMENTS, f"--max-idle={NEVER_IDLE_MS}"]
        with _rig(target)(workload) as rig, p4vs(rig, target, *options) as switch:
            rate = setup_rate(switch, FULL_CACHE, _SETUP_SECONDS.get(target, 60))
            report("setups", f"p4vs, {target}", f"{rate:,.0f} a second, up to {switch.megaflows():,} megaflows")


def memory(_: Run) -> None:
    """The growth from a fifth of a cache to a full one. By then the flood has filled every queue."""
    sizes, options = [], (*NO_REFINEMENTS, f"--max-idle={NEVER_IDLE_MS}")
    with in_memory(workloads.new_connections(FULL_CACHE)) as rig, p4vs(rig, "dpdk", *options) as switch:
        for count in (FULL_CACHE // 5, FULL_CACHE):
            setup_rate(switch, count, 180)
            sizes.append((switch.megaflows(), *resident_bytes(switch)))
    count, controller, datapath = (full - empty for empty, full in zip(*sizes, strict=True))
    report("memory", "p4vs, dpdk", f"{datapath / count:.0f} bytes a megaflow in the datapath, over {count:,} megaflows")
    report("memory", "p4vs, dpdk", f"{controller / count:.0f} bytes a megaflow in the controller")
