"""A snapshot as Prometheus metrics. docs/monitoring.md lists them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib.metadata import version
from typing import Literal

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from p4vs._drops.names import MEANINGS
from p4vs._monitoring.snapshot import Port, Snapshot, printable

_Series = Iterable[tuple[tuple[str, ...], float]]  # the labels' values, and the number
_Source = tuple[tuple[str, ...], Callable[[Snapshot], _Series]]  # the labels' names, and how to get the series
_PORT = ("port", "name")
_version = cache(version)


def _count(key: str) -> _Source:
    return (), lambda now: [((), now["counts"][key])]


def _level(key: str) -> _Source:
    return (), lambda now: [((), now["levels"][key])]


def _of(port: Port) -> tuple[str, str]:
    return str(port["number"]), printable(port["name"])


def _by_port(part: Literal["counts", "held"], key: str) -> _Source:
    return _PORT, lambda now: ((_of(port), port[part][key]) for port in now["ports"] if key in port[part])


def _fill(part: Literal["tables", "zones"], key: Literal["entries", "limit"]) -> _Source:
    return (part[:-1],), lambda now: (((name,), fill[key]) for name, fill in now[part].items())


def _by_process(key: str) -> _Source:
    return ("process",), lambda now: (((name,), each[key]) for name, each in now["processes"].items() if key in each)


def _forwarder(key: str) -> _Source:
    return (), lambda now: (((), each[key]) for each in now["processes"].values() if key in each)


def _links(now: Snapshot) -> _Series:
    return ((_of(port), port["link_up"]) for port in now["ports"] if port["link_up"] is not None)


def _budgets(now: Snapshot) -> _Series:
    return (((*_of(port), kind), most) for port in now["ports"] for kind, most in port["budgets"].items() if most)


def _port_drops(now: Snapshot) -> _Series:
    return (((*_of(port), name), count) for port in now["ports"] for name, count in port["drops"].items())


def _drops(now: Snapshot) -> _Series:
    """From zero, so that a rate shows the first drop of a kind."""
    totals = Counter(dict.fromkeys(MEANINGS, 0))
    for port in now["ports"]:
        totals.update(port["drops"])
    return (((name,), count) for name, count in totals.items())


# Names follow `p4vs_`, and a counter's ends in `_total`.
DEFINITIONS: tuple[tuple[str, str, _Source], ...] = (
    ("build_info", "Always 1", (("version",), lambda _: [((_version("p4vs"),), 1)])),
    ("start_time_seconds", "When the controller began to serve", ((), lambda now: [((), now["started"])])),
    ("datapath_up", "0 while a datapath that has died is being started again", _level("datapath_up")),
    ("datapath_restarts_total", "Datapaths started in place of one that died", _count("datapath_restarts")),
    ("port_link_up", "1 while the port's link is up", (_PORT, _links)),
    ("port_receive_packets_total", "Packets read", _by_port("counts", "rx_packets")),
    ("port_receive_bytes_total", "Bytes read", _by_port("counts", "rx_bytes")),
    ("port_receive_dropped_total", "Packets that the device dropped unread", _by_port("counts", "rx_dropped")),
    ("port_receive_errors_total", "Packets too long or unsound to take", _by_port("counts", "rx_errors")),
    ("port_transmit_packets_total", "Packets sent", _by_port("counts", "tx_packets")),
    ("port_transmit_bytes_total", "Bytes sent", _by_port("counts", "tx_bytes")),
    ("port_transmit_dropped_total", "Packets that the device did not take", _by_port("counts", "tx_dropped")),
    ("port_upcalls_total", "Upcalls for the port's packets", _by_port("counts", "upcalls")),
    ("port_megaflows", "The port's learned megaflows", _by_port("held", "megaflows")),
    ("port_masks", "Their masks", _by_port("held", "masks")),
    ("port_connections", "Connections that the port opened", _by_port("held", "connections")),
    ("port_budget", "The most of a kind that the port may have, if it has a budget", ((*_PORT, "kind"), _budgets)),
    ("port_over_budget_total", "Megaflows refused at the port's budget", _by_port("counts", "over_budget")),
    ("port_narrowed_total", "Megaflows narrowed at its budget of masks", _by_port("counts", "narrowed")),
    ("port_displaced_total", "Megaflows evicted for another port's", _by_port("counts", "displaced")),
    ("port_drops_total", "Drops by ingress port, from the first of each name", ((*_PORT, "reason"), _port_drops)),
    ("drops_total", "Drops on all ports, with every name from zero", (("reason",), _drops)),
    ("hits_total", "Lookups that a cache answered", _count("hits")),
    ("microflow_hits_total", "Those that needed no search of the masks", _count("microflow_hits")),
    ("misses_total", "Lookups that no cache answered", _count("misses")),
    ("subtable_probes_total", "Masks tried by lookups", _count("subtable_probes")),
    ("megaflows", "Entries, learned and compiled", _level("megaflows")),
    ("compiled_megaflows", "Entries compiled ahead", _level("compiled")),
    ("masks", "Different masks among all entries", _level("masks")),
    ("megaflows_installed_total", "Megaflows learned", _count("installed")),
    ("megaflows_evicted_total", "Megaflows evicted", _count("evicted")),
    ("over_flow_limit_total", "Megaflows refused at the flow limit", _count("over_flow_limit")),
    ("table_full_total", "Megaflows refused since a table of the target was full", _count("table_full")),
    ("table_entries", "Entries of a table; for megaflow, the learned ones", _fill("tables", "entries")),
    ("table_limit", "The most that it may have now", _fill("tables", "limit")),
    ("zone_connections", "Connections, in the 64 fullest zones that have a limit", _fill("zones", "entries")),
    ("zone_limit", "The limits of those zones", _fill("zones", "limit")),
    ("upcalls_total", "Packets that the controller translated", _count("upcalls")),
    ("run_by_controller_total", "Those whose actions it also ran", _count("run_by_controller")),
    ("upcall_backlog", "Upcalls in the controller's queue", _level("upcall_backlog")),
    ("held_packets", "Packets that wait in the datapath, for a flow or a fragment", _level("held_packets")),
    ("slow_path_busy_seconds_total", "Time in which the controller had work", _count("busy_seconds")),
    ("rules", "Rules in force, with learned ones", _level("rules")),
    ("rule_changes_total", "Changes that OpenFlow made", _count("rule_changes")),
    ("revalidated_total", "Megaflows checked again after a change", _count("revalidated")),
    ("revalidating", "1 while some megaflow may be stale", _level("revalidating")),
    ("awaiting_rules", "1 while a restarted controller waits for its rules", _level("awaiting_rules")),
    ("state_unwritable", "1 from a failed write of the state until one succeeds", _level("state_unwritable")),
    ("openflow_sessions", "OpenFlow connections", _level("openflow_sessions")),
    ("controllers_configured", "Addresses given with --controller", _level("controllers_configured")),
    ("controllers_connected", "Those that are connected", _level("controllers_connected")),
    ("forwarder_run_seconds_total", "Time that the forwarding threads ran", _forwarder("forwarder_run_seconds")),
    ("forwarder_wait_seconds_total", "Time that they waited for their CPUs", _forwarder("forwarder_wait_seconds")),
    ("process_resident_memory_bytes", "Memory in use, without hugepages", _by_process("resident_bytes")),
    ("process_cpu_seconds_total", "CPU time of all threads", _by_process("cpu_seconds")),
)


class _Families:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def collect(self) -> Iterator[Metric]:
        for name, meaning, (labels, series) in DEFINITIONS:
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"p4vs_{name}", f"{meaning}.", labels=labels)
            for values, number in series(self._snapshot):
                family.add_metric(values, number)
            yield family


def exposition(snapshot: Snapshot) -> bytes:
    return generate_latest(_Families(snapshot))
