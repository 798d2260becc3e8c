"""The controller: one thread that owns the cache, fed by its inbox."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from p4vs._cache.by_port import usage_by_port
from p4vs._cache.cache import Cache
from p4vs._cache.events import Event, named_drops, read_events
from p4vs._cache.messages import Messages, Upcall
from p4vs._conntrack.table import ConnectionTable
from p4vs._drops.ledger import Ledger
from p4vs._drops.report import drop_statistics
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.runtime_statistics import RuntimeStatistics
from p4vs._switch.devices import Devices
from p4vs._switch.inbox import Inbox


@dataclass(frozen=True)
class Controller:
    inbox: Inbox
    client: Client
    messages: Messages
    cache: Cache
    connections: ConnectionTable
    runtime_statistics: Callable[[], RuntimeStatistics]
    devices: Devices
    before_us: RuntimeStatistics = field(default_factory=lambda: RuntimeStatistics([]))  # loading a program keeps these
    turned_away: Ledger = field(default_factory=Ledger)  # before the rules were back

    def serve(
        self, timeout: float | None, clock: Callable[[], float], take_notice: Callable[[Upcall], None] | None = None
    ) -> None:
        """Waits for work, and does one batch of it. `take_notice` is shown each packet that is not a miss."""
        packets, task = self.inbox.take(timeout)
        if packets:
            upcalls = [self.messages.upcall(packet) for packet in packets]
            self.cache.handle(upcalls, clock())
            for upcall in upcalls:
                if upcall.reason and take_notice:
                    take_notice(upcall)
        if task:
            task()

    def statistics(self, more_drops: Mapping[str, int] | None = None) -> dict[str, object]:
        runtime, counts = self.runtime_statistics(), self.cache.counts
        events = read_events(self.client, self.messages.events)
        hint_hits = runtime.hint_hits - self.before_us.hint_hits
        drops = {reason: count - self.before_us.drops.get(reason, 0) for reason, count in runtime.drops.items()}
        drops |= named_drops(events) | {"controller_busy": self.inbox.overflows, "between_rules": counts.between_rules}
        drops["ct_table_full"] -= min(drops.get("ct_port_full", 0), drops["ct_table_full"])  # the program counts both
        drops["restoring"] = sum(each.total("restoring") for each in (self.turned_away, self.cache.upcalls.ledger))
        for reason, count in (*self.cache.tunnels.drops.items(), *(more_drops or {}).items()):
            drops[reason] = drops.get(reason, 0) + count
        busy = self.inbox.overflows_by_port.copy()
        overflows = Ledger(drops=Counter({(port, "controller_busy"): count for port, count in busy.items()}))
        return {
            "packets": runtime.received - self.before_us.received,
            # The program counts a hit as the megaflow table's even when the runtime's hint led to it.
            "microflow_hits": events[Event.MICROFLOW_HIT] + hint_hits,
            "megaflow_hits": events[Event.MEGAFLOW_HIT] - hint_hits,
            "subtable_probes": runtime.megaflow_probes - self.before_us.megaflow_probes,
            "upcalls": counts.upcalls,
            "underlay_upcalls": self.cache.tunnels.upcalls,
            "connection_upcalls": self.cache.upcalls.from_tracker,
            "megaflows": self.cache.megaflows.entry_count,
            "masks": self.cache.megaflows.mask_count,
            "compiled": len(self.cache.megaflows.compiled),
            "installed": counts.installed,
            "evicted": counts.evicted,
            "revalidated": counts.revalidated,
            "run_by_controller": counts.run_by_controller,
            "over_flow_limit": counts.over_flow_limit,
            "table_full": counts.table_full,
            "translation_errors": counts.translation_errors.total(),
            "drops": drops,
            **drop_statistics(self.cache, runtime, events, [overflows, self.turned_away]),
            "by_port": usage_by_port(self.cache, self.connections),
            "meters": self.cache.meters.statistics(),
        }
