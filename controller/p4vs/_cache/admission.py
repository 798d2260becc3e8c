"""Which new megaflows the cache takes, with which mask, and at whose cost."""

from collections.abc import Callable

from p4vs._cache.megaflows import Megaflow, Megaflows
from p4vs._flow.slots import IN_PORT
from p4vs._tenants.budgets import Budgets
from p4vs._tenants.narrowing import has_room, narrowed


class Admission:
    def __init__(self, megaflows: Megaflows, budgets: Budgets) -> None:
        self._megaflows, self._holdings, self.budgets = megaflows, megaflows.holdings, budgets
        self.save_budgets: Callable[[Budgets], None] = lambda _: None

    def mask_for(self, flow: int, mask: int) -> int:
        port = IN_PORT.get(flow)
        masks, budget = self._holdings.by_port[port].masks, self.budgets.of(port).masks
        return mask if has_room(masks, budget) or mask in masks else narrowed(mask, masks, budget)

    def is_at_budget(self, flow: int) -> bool:
        port = IN_PORT.get(flow)
        return 0 < self.budgets.of(port).megaflows <= len(self._holdings.by_port[port].megaflows)

    def has_plenty(self, flow: int) -> bool:
        """Whether the port can afford megaflows that no packet has asked for."""
        port = IN_PORT.get(flow)
        holding, budget = self._holdings.by_port[port], self.budgets.of(port)
        has_megaflows = not budget.megaflows or len(holding.megaflows) < budget.megaflows // 2
        return has_megaflows and has_room(holding.masks, budget.masks)

    def one_to_displace(self, flow: int) -> Megaflow | None:
        """For a full cache: one of the port with the most, unless this flow's port would then have more."""
        largest = self._holdings.largest()
        if len(largest.megaflows) <= len(self._holdings.of(flow).megaflows) + 1:
            return None
        largest.displaced += 1
        return largest.least_missed()

    def crowded_ports(self, flow_limit: int) -> set[int]:
        """Those that must make room soon: at their own budget, or with at least an even share of a full cache."""
        counts = {port: len(each.megaflows) for port, each in self._holdings.by_port.items() if each.megaflows}
        is_full = len(self._megaflows) >= flow_limit
        return {
            port
            for port, count in counts.items()
            if 0 < self.budgets.of(port).megaflows <= count or (is_full and count >= flow_limit // len(counts))
        }

    def excess(self) -> list[Megaflow]:
        """What ports have beyond budgets that were lowered."""
        going = []
        for port, holding in self._holdings.by_port.items():
            budget = self.budgets.of(port)
            if 0 < budget.megaflows < len(holding.megaflows) or 0 < budget.masks < len(holding.masks):
                going += holding.excess(budget.megaflows, budget.masks)
        return going
