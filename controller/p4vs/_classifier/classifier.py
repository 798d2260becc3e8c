"""Tuple space search over one OpenFlow table.

Rules that share a mask share a hash table, a *subtable*. A lookup probes the subtables and also
says which bits its answer rests on. The invariant: every flow that agrees with this one in those
bits gets the same rule.

A subtable that matches costs its whole mask. One that misses costs only a proof that it misses.
The proofs are sought after all the matches are in, because the bits that those pin, with the ones
that the caller already knows, are often proof enough. That keeps masks both wide and few.

Between overlapping rules of one priority, the subtable that is probed first wins. Subtables are
in order of their highest priority, and then of how long they have had it, as in Open vSwitch.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from p4vs import _kernel
from p4vs._classifier.refinements import Refinements
from p4vs._classifier.subtable import Subtable, count_down, count_up
from p4vs._flow.slots import bits_of
from p4vs._kernel.interface import Twin
from p4vs._rules.rule import Rule

_METADATA = bits_of("metadata")
_ABOVE_ALL = 1 << 16
_MOST_TWIN_ORDERS = 1 << 14

Witness = Callable[[int, Rule, bool], object]  # is told bits that were read, for which rule, and if that matched


def rule_out(missed: Iterable[Subtable], flow: int, unread: int, witness: Witness | None) -> int:
    """`unread`, less the bits that show that the flow misses these subtables."""
    for subtable in missed:
        if subtable.mask & unread and (read := subtable.rule_out(flow, unread)):
            unread ^= read
            if witness:
                witness(read, subtable.nearest(flow), False)
    return unread


class Classifier:
    def __init__(self, refinements: Refinements) -> None:
        self._refinements = refinements
        self._sorting = refinements.priority_sorting
        self._subtables: dict[int, Subtable] = {}
        self._clock = 0
        # For each metadata value that rules match exactly: the masks of those rules, counted.
        self._partitions: dict[int, dict[int, int]] = {}
        # The subtables to probe, in order, for each partition and for None: any other value.
        # A change only clears this, so that it takes constant time.
        self._orders: dict[int | None, list[Subtable]] = {}
        self.twin_orders: Twin | None = None  # the same for the kernel, by the flow's metadata

    def _forget_orders(self) -> None:
        self._orders.clear()
        self.twin_orders = None

    def insert(self, rule: Rule) -> None:
        """Replaces any rule of the same match and priority."""
        subtable = self._subtables.get(rule.mask)
        if subtable is None:
            subtable = self._subtables[rule.mask] = Subtable(rule.mask, self._refinements)
        if subtable.insert(rule) is None and self._is_partitioned(rule.mask):
            count_up(self._partitions.setdefault(rule.value & _METADATA, {}), rule.mask)
        if rule.priority > subtable.max_priority:
            self._clock += 1
            subtable.max_priority, subtable.since = rule.priority, self._clock
        self._forget_orders()

    def remove(self, rule: Rule) -> None:
        """Removes the rule of this match and priority, which must be there."""
        subtable = self._subtables[rule.mask]
        subtable.remove(rule)
        if not subtable.best:
            del self._subtables[rule.mask]
        if self._is_partitioned(rule.mask):
            metadata = rule.value & _METADATA
            count_down(self._partitions[metadata], rule.mask)
            if not self._partitions[metadata]:
                del self._partitions[metadata]
        self._forget_orders()

    def __bool__(self) -> bool:
        return bool(self._subtables)

    def find(self, value: int, mask: int, priority: int) -> Rule | None:
        rules = self._subtables[mask].matching(value) if mask in self._subtables else ()
        return next((rule for rule in rules if rule.priority == priority), None)

    def lookup(
        self, flow: int, unread: int, witness: Witness | None = None, above: int = -1
    ) -> tuple[Rule | None, int]:
        """The winner among rules `above` a priority, and `unread` less the bits that the answer rests on."""
        winner, priority, missed = None, above, []
        for subtable in self.order_for(flow):
            if subtable.max_priority <= priority and self._sorting:
                break
            rule = subtable.best.get(flow & subtable.mask)
            if rule is None:
                missed.append(subtable)
                continue
            if read := unread & subtable.mask:
                unread ^= read
                if witness:
                    witness(read, rule, True)
            if rule.priority > priority:
                winner, priority = rule, rule.priority
        return winner, rule_out(missed, flow, unread, witness) if missed else unread

    def order_for(self, flow: int) -> list[Subtable]:
        """The subtables to probe. No packet brings metadata of its own, so reading it costs no mask bit."""
        partition = None
        if self._partitions and flow & _METADATA in self._partitions:
            partition = flow & _METADATA
        order = self._orders.get(partition)
        if order is None:
            order = self._orders[partition] = self._order(partition)
        return order

    def order_twins(self, flow: int) -> list[Twin]:
        """The kernel calls it for a flow that `twin_orders` lacks."""
        kernel, twins = _kernel.loaded, []
        assert kernel
        for subtable in self.order_for(flow):
            twins.append(twin := subtable.twin(kernel))
            twin.max_priority = subtable.max_priority
            twin.ceiling = subtable.max_priority if self._sorting else _ABOVE_ALL
        if self.twin_orders is None or self.twin_orders.count >= _MOST_TWIN_ORDERS:
            self.twin_orders = kernel.Twin(_METADATA if self._partitions else 0, (), ())
        self.twin_orders.put(flow, twins, 0)
        return twins

    def within(self, value: int, mask: int) -> Iterator[Rule]:
        """The rules that match no packet outside this match."""
        return (rule for each in self._sorted() if each.mask & mask == mask for rule in each.within(value, mask))

    def decides_order(self, rule: Rule, comes: bool) -> bool:
        """Whether its coming or going can change the order of the subtables that stay."""
        subtable = self._subtables.get(rule.mask)
        if subtable is None or len(self._subtables) == 1:
            return False
        subtable.settle()
        if comes:
            return rule.priority > subtable.max_priority
        return rule.priority == subtable.max_priority and subtable.is_last_of_its_priority(rule)

    def tied_priorities(self) -> set[int]:
        """Those that rules of more than one mask have."""
        counts = Counter(priority for subtable in self._subtables.values() for priority in subtable.priorities)
        return {priority for priority, count in counts.items() if count > 1}

    def tie_order(self) -> list[int]:
        """The rules' masks. Of two matching rules of one priority, that whose mask comes first wins."""
        return [subtable.mask for subtable in self._sorted()]

    def _is_partitioned(self, mask: int) -> bool:
        return self._refinements.partitioning and mask & _METADATA == _METADATA

    def _order(self, partition: int | None) -> list[Subtable]:
        members = {} if partition is None else self._partitions[partition]
        return [each for each in self._sorted() if each.mask in members or not self._is_partitioned(each.mask)]

    def _sorted(self) -> list[Subtable]:
        for subtable in self._subtables.values():
            subtable.settle()
        return sorted(self._subtables.values(), key=lambda subtable: (-subtable.max_priority, subtable.since))
