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
    def askers(flow: int) -> list[tuple[Rule, int]]:
        asked: dict[Rule, int] = {}
        for reason in trace_pass(cache.translator, flow).reasons:
            if reason.rule:
                rule = describer.as_written(reason.rule)
                asked[rule] = asked.get(rule, 0) | reason.bits
        return list(asked.items())

    return costs((megaflow.mask, askers(megaflow.flow)) for megaflow in cache)
