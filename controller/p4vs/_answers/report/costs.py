"""Which rules the masks are owed to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from p4vs._answers.bits import members
from p4vs._rules.rule import Rule


@dataclass
class Cost:
    rule: Rule
    charged: int = 0  # masks
    masks: set[int] = field(default_factory=set)  # that have a bit that it asked for
    megaflows: int = 0
    bits: int = 0


def costs(megaflows: Iterable[tuple[int, Sequence[tuple[Rule, int]]]]) -> list[Cost]:
    """From each megaflow's mask and the bits that each rule asked for. The dearest comes first.

    A rule early in the pipeline has bits in every mask, and yet multiplies none. So each mask is charged
    to one rule: that which asked for its rarest bits, those that the fewest other masks have.
    """
    found: dict[Rule, Cost] = {}
    askers: dict[int, Sequence[tuple[Rule, int]]] = {}
    for mask, asked in megaflows:
        askers.setdefault(mask, asked)
        for rule, bits in asked:
            cost = found.setdefault(rule, Cost(rule))
            cost.masks.add(mask)
            cost.megaflows += 1
            cost.bits |= bits
    commonness = Counter(bit for mask in askers for bit in members(mask))

    def rarity(asking: tuple[Rule, int]) -> tuple[int, int]:
        return min(commonness[bit] for bit in members(asking[1])), -asking[1].bit_count()

    for asked in filter(None, askers.values()):
        found[min(asked, key=rarity)[0]].charged += 1
    return sorted(found.values(), key=lambda cost: (-cost.charged, -len(cost.masks), -cost.megaflows, cost.rule.line))
