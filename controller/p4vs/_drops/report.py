"""The drops, their causes and the balance, as the statistics have them."""

from collections.abc import Mapping, Sequence
from heapq import nlargest
from operator import itemgetter
from typing import Any

from p4vs._cache.cache import Cache
from p4vs._cache.events import Event
from p4vs._drops.books import balance, drops_by_port
from p4vs._drops.causes import Cause
from p4vs._drops.ledger import Ledger
from p4vs._flow.match_text import format_match
from p4vs._p4runtime.runtime_statistics import RuntimeStatistics

CAUSES_SHOWN = 20


def _described(cause: Cause, packets: int) -> dict[str, Any]:
    described = {"reason": str(cause.why), "packets": packets, "port": cause.port, "table": cause.table}
    if rule := cause.rule:
        described |= {"priority": rule.priority, "match": format_match(rule.value, rule.mask), "cookie": rule.cookie}
        described |= {"file": rule.file, "line": rule.line} if rule.file else {}
    return described


def heaviest_causes(cache: Cache, most: int = CAUSES_SHOWN, port: int | None = None) -> list[dict[str, Any]]:
    """Rules and tables, each with an ingress port, and meters, which count for all ports together."""
    rules = (each for each in cache.counts.drop_causes.packets.items() if port in (None, each[0].port))
    causes = [_described(*each) for each in nlargest(most, rules, itemgetter(1))]
    for meter, (_, *bands) in cache.meters.counts().items():
        if dropped := sum(packets for packets, _ in bands):
            causes.append({"reason": "meter", "packets": dropped, "meter": meter})
    return sorted(causes, key=lambda cause: -cause["packets"])[:most]


def drop_statistics(
    cache: Cache, runtime: RuntimeStatistics, events: Mapping[Event, int], more: Sequence[Ledger]
) -> dict[str, Any]:
    ledgers = [cache.upcalls.ledger, cache.tunnels.ledger, *more]
    drops = drops_by_port(runtime, ledgers, cache.messages.ports, events)
    return {"drops_by_port": drops, "drop_causes": heaviest_causes(cache), "balance": balance(runtime, ledgers, drops)}
