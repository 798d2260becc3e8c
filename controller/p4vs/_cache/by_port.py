"""What each port has of the cache and the connection table, beside its budgets."""

from collections import Counter
from typing import Any

from p4vs._cache.store import Store
from p4vs._conntrack.runtime_table import PortShare, RuntimeTable
from p4vs._conntrack.table import ConnectionTable
from p4vs._errors import LostError, P4vsError
from p4vs._flow.slots import IN_PORT
from p4vs._tenants.budgets import Budgets
from p4vs._tenants.holdings import Holding


def _connection_shares(store: Store, table: ConnectionTable) -> dict[int, PortShare] | None:
    """None for a target that does not count connections by port."""
    if not isinstance(table, RuntimeTable):
        return None
    try:
        shares = table.port_shares()
    except LostError:
        raise
    except P4vsError:  # its program has no connection tracker, or an older one
        return None
    ports = store.messages.ports
    return {port: shares[ports.to_datapath[port]] for port in ports.numbers}


def set_budgets(store: Store, table: ConnectionTable, budgets: Budgets) -> None:
    """What ports have beyond them stays, for the caller to remove."""
    shares = _connection_shares(store, table)
    if shares is None and any(budgets.of(port).connections for port in store.messages.ports.numbers):
        raise P4vsError("this target does not count connections by port; give each tenant a zone, and --zone-limit")
    for port, share in (shares or {}).items():
        assert isinstance(table, RuntimeTable)
        if (budget := budgets.of(port).connections) or share.budget or store.admission.budgets.of(port).connections:
            table.set_port_budget(store.messages.ports.to_datapath[port], budget)
    store.admission.budgets = budgets


def usage_by_port(store: Store, table: ConnectionTable) -> dict[int, dict[str, Any]]:
    """`megaflows` and `masks` are the learned ones, which are what the budgets count."""
    holdings = store.megaflows.holdings.by_port
    compiled = Counter(IN_PORT.get(place.value) for place in store.megaflows.compiled)
    usage, shares = {}, _connection_shares(store, table) or {}
    for port in sorted(store.translator.pipeline.ports.keys() | {port for port in holdings if holdings[port].upcalls}):
        holding = holdings.get(port) or Holding()
        usage[port] = {
            "upcalls": holding.upcalls,
            "megaflows": len(holding.megaflows),
            "masks": len(holding.masks),
            "connections": shares[port].connections if port in shares else 0,
            "compiled": compiled[port],
            "narrowed": holding.narrowed,
            "over_budget": holding.over_budget,
            "displaced": holding.displaced,
            "budgets": store.admission.budgets.of(port)._asdict(),
        }
    return usage
