"""What each port has of the cache and the connection table, beside its budgets."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from p4vs._cache.store import Store
from p4vs._flow.slots import IN_PORT
from p4vs._tenants.holdings import Holding


def usage_by_port(store: Store, connections: Mapping[int, int]) -> dict[int, dict[str, Any]]:
    """`megaflows` and `masks` are the learned ones, which are what the budgets count."""
    holdings = store.megaflows.holdings.by_port
    compiled = Counter(IN_PORT.get(place.value) for place in store.megaflows.compiled)
    usage = {}
    for port in sorted(store.translator.pipeline.ports.keys() | {port for port in holdings if holdings[port].upcalls}):
        holding = holdings.get(port) or Holding()
        usage[port] = {
            "upcalls": holding.upcalls,
            "megaflows": len(holding.megaflows),
            "masks": len(holding.masks),
            "connections": connections.get(port, 0),
            "compiled": compiled[port],
            "narrowed": holding.narrowed,
            "over_budget": holding.over_budget,
            "displaced": holding.displaced,
            "budgets": store.admission.budgets.of(port)._asdict(),
        }
    return usage
