"""Watches a cache fill."""

from p4vs._answers.describing import Describer
from p4vs._answers.packets import Packet
from p4vs._answers.report.costs import Cost, costs
from p4vs._answers.report.history import History
from p4vs._megaflows.offline import OfflineCache
from p4vs._rules.rule import Rule
from p4vs._translation.trace import trace_pass


def receive_and_record(cache: OfflineCache, packet: Packet, history: History) -> None:
    """A packet is a hit only if every one of its passes is."""
    misses = cache.misses
    cache.receive(packet.flow, packet.frame)
    history.record(cache.misses == misses, len(cache.records), len(cache.records.by_mask), packet.seconds)


def costs_of(cache: OfflineCache, describer: Describer) -> list[Cost]:
    """The oldest megaflow of each mask speaks for it."""
    askers: dict[int, dict[Rule, int]] = {}
    for mask, megaflows in cache.records.by_mask.items():
        asked = askers[mask] = {}
        for reason in trace_pass(cache.translator, next(iter(megaflows.values())).flow).reasons:
            if reason.rule:
                rule = describer.as_written(reason.rule)
                asked[rule] = asked.get(rule, 0) | reason.bits
    return costs(askers)
