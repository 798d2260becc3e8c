"""The learned megaflows and masks that each port has, and what it has been refused."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, Protocol, TypeVar

from p4vs._flow.slots import IN_PORT
from p4vs._tenants.narrowing import KEPT_PLACES

_CANDIDATES = 8  # for one eviction


class Held(Protocol):
    flow: int
    mask: int
    last_active: float


H = TypeVar("H", bound=Held)


@dataclass(slots=True, eq=False)
class Holding(Generic[H]):
    megaflows: dict[H, None] = field(default_factory=dict)  # the one looked at longest ago first
    masks: dict[int, int] = field(default_factory=dict)  # each with its number of megaflows
    upcalls: int = 0
    narrowed: int = 0  # megaflows that got another mask than their own
    over_budget: int = 0  # megaflows that were not installed
    displaced: int = 0  # megaflows that went to make room for another port's

    def add(self, megaflow: H) -> None:
        self.megaflows[megaflow] = None
        self.masks[megaflow.mask] = self.masks.get(megaflow.mask, 0) + 1

    def remove(self, megaflow: H) -> None:
        del self.megaflows[megaflow]
        if users := self.masks[megaflow.mask] - 1:
            self.masks[megaflow.mask] = users
        else:
            del self.masks[megaflow.mask]

    def least_missed(self) -> H:
        """The idlest of a few. The others go to the back, so that each has its turn."""
        candidates = list(islice(self.megaflows, _CANDIDATES))
        for megaflow in candidates:
            self.megaflows[megaflow] = self.megaflows.pop(megaflow)
        return min(candidates, key=lambda megaflow: megaflow.last_active)

    def excess(self, most_megaflows: int, most_masks: int) -> list[H]:
        """What must go for budgets that have been lowered: the masks with the fewest megaflows, then the idlest."""
        masks = sorted(self.masks, key=self.masks.__getitem__, reverse=True)
        kept_masks = set(masks[: max(most_masks - KEPT_PLACES, 0)] if 0 < most_masks < len(masks) else masks)
        kept = sorted((each for each in self.megaflows if each.mask in kept_masks), key=lambda each: -each.last_active)
        staying = set(kept[: most_megaflows or None])
        return [each for each in self.megaflows if each not in staying]


class Holdings(Generic[H]):
    def __init__(self) -> None:
        self.by_port: defaultdict[int, Holding[H]] = defaultdict(Holding)

    def of(self, flow: int) -> Holding[H]:
        return self.by_port[(flow & IN_PORT.mask) >> IN_PORT.offset]

    def count_upcalls(self, flows: Iterable[int]) -> None:
        for flow in flows:
            self.of(flow).upcalls += 1

    def largest(self) -> Holding[H]:
        return max(self.by_port.values(), key=lambda holding: len(holding.megaflows))
