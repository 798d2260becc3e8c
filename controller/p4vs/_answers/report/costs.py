"""Which rules the masks are owed to."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from p4vs._answers.bits import members
from p4vs._rules.rule import Rule


@dataclass
class Cost:
    """Rules of one table that match the same bits are searched together, and so share one cost."""

    rules: Counter[Rule] = field(default_factory=Counter)  # by the masks that each has bits in
    charged: int = 0  # masks
    masks: set[int] = field(default_factory=set)  # that have a bit that they asked for
    bits: int = 0


def costs(askers: Mapping[int, Mapping[Rule, int]]) -> list[Cost]:
    """From the bits of each mask that each rule asked for. The dearest comes first.

    A rule early in the pipeline has bits in every mask, and yet multiplies none. So each mask is charged
    once: to the rule that asked for its rarest bits, those that the fewest other masks have.
    """
    commonness = Counter(bit for mask in askers for bit in members(mask))

    def rarity(asking: tuple[Rule, int]) -> tuple[int, int]:
        return min(commonness[bit] for bit in members(asking[1])), -asking[1].bit_count()

    found: dict[tuple[int, int], Cost] = {}
    for mask, asked in askers.items():
        charged = min(asked.items(), key=rarity)[0] if asked else None
        for rule, bits in asked.items():
            cost = found.setdefault((rule.table, rule.mask), Cost())
            cost.rules[rule] += 1
            cost.charged += rule is charged
            cost.masks.add(mask)
            cost.bits |= bits
    return sorted(found.values(), key=lambda cost: (-cost.charged, -len(cost.masks)))
