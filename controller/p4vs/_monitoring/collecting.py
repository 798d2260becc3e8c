"""Gathers a snapshot, on the controller's thread."""

import os
import time
from collections.abc import Callable
from heapq import nlargest
from pathlib import Path
from typing import Any

from p4vs._cache.events import Event, read_events
from p4vs._conntrack.table import ConnectionTable, Usage
from p4vs._errors import LostError, P4vsError
from p4vs._flow.port_numbers import CONTROLLER, NONE, UNDERLAY, UNDERLAY_NAME
from p4vs._monitoring.heaviest import Heaviest
from p4vs._monitoring.snapshot import FORMAT, Fill, Port, Snapshot
from p4vs._openflow.agent import Agent
from p4vs._openflow.service import Service
from p4vs._p4runtime.runtime_statistics import RuntimeStatistics
from p4vs._state.keeper import Keeper
from p4vs._switch.controller import Controller

MOST_ZONES = 64
_COUNTS = (
    *("packets", "subtable_probes", "upcalls", "installed", "evicted", "revalidated"),
    *("run_by_controller", "over_flow_limit", "table_full"),
)
_DEVICE_COUNTS = ("rx_packets", "rx_bytes", "rx_dropped", "rx_errors", "tx_packets", "tx_bytes", "tx_dropped")
_CACHE_COUNTS = ("upcalls", "narrowed", "over_budget", "displaced")
_HELD = ("megaflows", "masks", "connections")
_OTHER_PORTS = {UNDERLAY: UNDERLAY_NAME, CONTROLLER: "CONTROLLER", NONE: "NONE"}
_BURST = 32


def _own_process() -> dict[str, float]:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "pid": os.getpid(),
        "resident_bytes": pages * os.sysconf("SC_PAGE_SIZE"),
        "cpu_seconds": time.process_time(),
    }


def _usage(table: ConnectionTable) -> Usage:
    try:
        return table.usage()
    except LostError:
        raise
    except P4vsError:  # the program has no connection tracker
        return Usage(0, 0, {}, {})


def _fullest_zones(usage: Usage) -> dict[str, Fill]:
    limits = ((zone, usage.zone_limits.get(zone, usage.default_zone_limit)) for zone in usage.zone_counts)
    fills = ((zone, usage.zone_counts[zone], limit) for zone, limit in limits if limit)
    fullest = nlargest(MOST_ZONES, fills, key=lambda each: each[1] / each[2])
    return {str(zone): Fill(entries=count, limit=limit) for zone, count, limit in fullest}


class Collector:
    def __init__(
        self, controller: Controller, agent: Agent, service: Service, restarts: Callable[[], int], keeper: Keeper | None
    ) -> None:
        self._controller, self._agent, self._service, self._restarts = controller, agent, service, restarts
        self._started, self._started_monotonic = time.time(), time.monotonic()
        self._keeper, self._microflow_hits = keeper, 0
        self._heaviest = Heaviest(controller.cache)
        controller.cache.counters.on_read = self._heaviest.note

    def _ports(self, statistics: dict[str, Any], runtime: RuntimeStatistics) -> list[Port]:
        devices = {port.label: port for port in runtime.ports}
        usages, drops = statistics["by_port"], statistics["drops_by_port"]
        names = {number: state.name for number, state in self._agent.switch.ports.states().items()}
        names |= {number: name for number, name in _OTHER_PORTS.items() if number in devices or number in drops}
        ports = []
        for number, name in names.items():
            device, usage = devices.get(number), usages.get(number, {})
            counts = {each: getattr(device, each) for each in _DEVICE_COUNTS if device}
            ports.append(
                Port(
                    number=number,
                    name=name,
                    link_up=device.link_up if device else None,
                    counts=counts | {each: usage[each] for each in _CACHE_COUNTS if usage},
                    held={each: usage[each] for each in _HELD if usage},
                    budgets=usage.get("budgets", {}),
                    drops=drops.get(number, {}),
                )
            )
        return ports

    def _counts(self, statistics: dict[str, Any], now: float) -> dict[str, float]:
        controller, microflow_hits = self._controller, statistics["microflow_hits"]
        # The datapath may take back the hits of one burst. To Prometheus, a count that falls has begun again.
        if not 0 < self._microflow_hits - microflow_hits <= _BURST:
            self._microflow_hits = microflow_hits
        return {name: statistics[name] for name in _COUNTS} | {
            "hits": microflow_hits + statistics["megaflow_hits"],
            "microflow_hits": self._microflow_hits,
            "misses": read_events(controller.client, controller.messages.events, Event.MISS)[Event.MISS],
            "datapath_restarts": self._restarts(),
            "rule_changes": self._agent.changes,
            "busy_seconds": now - self._started_monotonic - self._service.seconds_waited,
        }

    def _levels(self, statistics: dict[str, Any], runtime: RuntimeStatistics) -> dict[str, int]:
        cache, sessions = self._controller.cache, self._agent.all_sessions()
        return {name: statistics[name] for name in ("megaflows", "compiled", "masks")} | {
            "rules": cache.translator.memory.rule_count,
            "configured_flow_limit": cache.highest_flow_limit,
            "upcall_backlog": self._controller.inbox.backlog,
            "held_packets": runtime.books.get("held", 0),
            "revalidating": int(not cache.is_settled),
            "datapath_up": int(not self._controller.client.is_down),
            "awaiting_rules": int(cache.is_waiting),
            "state_unwritable": int(bool(self._keeper and self._keeper.has_failed)),
            "openflow_sessions": len(sessions),
            "controllers_connected": sum(session.is_controller for session in sessions),
            "controllers_configured": self._service.dialer_count,
        }

    def snapshot(self, with_flows: bool) -> Snapshot:
        controller, cache, now = self._controller, self._controller.cache, time.monotonic()
        runtime, usage = controller.runtime_statistics(), _usage(controller.connections)
        statistics: dict[str, Any] = controller.statistics(self._agent.drops)
        sizes = {table.preamble.name: table.size for table in controller.messages.schema.p4info.tables}
        tables = {
            name: Fill(entries=count, limit=sizes[name]) for name, count in runtime.entries.items() if name in sizes
        }
        tables["megaflow"] = Fill(entries=len(cache.megaflows), limit=cache.flow_limit)
        tables["connections"] = Fill(entries=sum(usage.zone_counts.values()), limit=usage.table_limit)
        return Snapshot(
            format=FORMAT,
            time=now,
            started=self._started,
            counts=self._counts(statistics, now),
            levels=self._levels(statistics, runtime),
            ports=self._ports(statistics, runtime),
            tables=tables,
            zones=_fullest_zones(usage),
            processes={"controller": _own_process()} | ({"datapath": runtime.process} if runtime.process else {}),
            cores=[{name: each[name] for name in each.keys() - {"ports"}} for each in runtime.cores if "cpu" in each],
            drop_causes=statistics["drop_causes"],
            flows=list(self._heaviest.flows(time.monotonic())) if with_flows else [],
        )
