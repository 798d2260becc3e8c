"""Which megaflows some rules could take from the rules that they found."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Protocol, TypeVar

from p4vs._classifier.flow_table import CONJ_ID
from p4vs._flow.slots import IN_PORT
from p4vs._rules.rule import Rule
from p4vs._translation.original_direction import exchanged
from p4vs._translation.translator import Step

# Past this many masks that could matter to its port, translating a megaflow again is cheaper than testing them all.
_MOST_MASKS_TO_TEST = 64


class Dependent(Protocol):
    flow: int
    mask: int
    steps: tuple[Step, ...]


D = TypeVar("D", bound=Dependent)


def as_seen(bits: int, exchange: int) -> int:
    """A rule's value or mask, where a step has the bits that it is compared with."""
    bits ^= bits & CONJ_ID.mask  # it may take any value within one lookup
    return exchanged(bits, exchange) if exchange else bits


class _Matches:
    """What rules of one mask ask of a packet's own bits, at one lookup."""

    def __init__(self, mask: int, priorities: Iterable[tuple[int, int]]) -> None:
        self.mask = mask
        self._by_bits = {mask: _highest(priorities, mask)}
        self._ports = set(map(IN_PORT.get, self._by_bits[mask])) if mask & IN_PORT.mask == IN_PORT.mask else None

    def concern(self, port: int | None) -> bool:
        return port is None or self._ports is None or port in self._ports

    def _among(self, bits: int) -> dict[int, int]:
        if bits not in self._by_bits:
            self._by_bits[bits] = _highest(self._by_bits[self.mask].items(), bits)
        return self._by_bits[bits]

    def overlapped(self, megaflows: Iterable[D], floor: int) -> list[D]:
        """By a rule of that priority or higher."""
        mask, priorities = self.mask, self._by_bits[self.mask]
        if len(priorities) == 1:
            ((value, priority),) = priorities.items()
            return [each for each in megaflows if priority >= floor and not (value ^ each.flow) & mask & each.mask]
        return [each for each in megaflows if self._among(bits := mask & each.mask).get(each.flow & bits, -1) >= floor]


def _highest(priorities: Iterable[tuple[int, int]], bits: int) -> dict[int, int]:
    highest: dict[int, int] = {}
    for value, priority in priorities:
        highest[value & bits] = max(priority, highest.get(value & bits, 0))
    return highest


class Rivals:
    """Some rules of one table. Where there are conjunctions, a rule of any priority can change a lookup."""

    def __init__(self, table: int, rules: Sequence[Rule], any_priority: bool = False) -> None:
        self._table, self._any_priority = table, any_priority
        self._highest = max(rule.priority for rule in rules)
        self._by_mask: defaultdict[int, list[Rule]] = defaultdict(list)
        for rule in rules:
            self._by_mask[rule.mask].append(rule)
        self._by_constants: dict[tuple[int, ...], dict[int, _Matches]] = {}
        self._by_lookup: dict[tuple[tuple[int, ...], int | None], dict[int, _Matches]] = {}

    def could_beat(self, winner: Rule | None) -> bool:
        return self._any_priority or winner is None or winner.priority <= self._highest

    def _with_mask(self, rule_mask: int, step: Step) -> _Matches | None:
        """The rules of this mask that agree with the lookup's constants."""
        _, _, own, constants, exchange, undecided = step
        mask = as_seen(rule_mask, exchange)
        fixed = mask & ~(own | undecided)
        key = rule_mask, exchange, mask & own, fixed
        if key not in self._by_constants:
            groups: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
            for rule in self._by_mask[rule_mask]:
                value = as_seen(rule.value, exchange)
                groups[value & fixed].append((value, rule.priority))
            self._by_constants[key] = {value: _Matches(mask & own, group) for value, group in groups.items()}
        return self._by_constants[key].get(constants & fixed)

    def _at(self, step: Step, port: int | None) -> dict[int, _Matches]:
        """By the rules' mask, those that could change this lookup: for a packet of that port, or of any."""
        key = step[2:], port
        if key not in self._by_lookup:
            every = ((mask, self._with_mask(mask, step)) for mask in self._by_mask)
            self._by_lookup[key] = {mask: each for mask, each in every if each and each.concern(port)}
        return self._by_lookup[key]

    def _reached(self, step: Step, megaflows: Collection[D], but_mask: int | None, port: int | None = None) -> list[D]:
        matches = self._at(step, port)
        if len(matches) <= _MOST_MASKS_TO_TEST:
            floor = step.rule.priority if step.rule and not self._any_priority else 0
            return [
                one for mask, each in matches.items() if mask != but_mask for one in each.overlapped(megaflows, floor)
            ]
        if port is not None:
            return list(megaflows)
        by_port: defaultdict[int, list[D]] = defaultdict(list)
        for megaflow in megaflows:
            by_port[IN_PORT.get(megaflow.flow)].append(megaflow)
        return [one for port, some in by_port.items() for one in self._reached(step, some, but_mask, port)]

    def overlapped(self, steps: tuple[Step, ...], megaflows: Collection[D]) -> list[D]:
        """Of megaflows that all took these steps."""
        return [each for step in steps if step.table == self._table for each in self._reached(step, megaflows, None)]

    def tied_with(self, winner: Rule, steps: tuple[Step, ...], megaflows: Collection[D]) -> list[D]:
        """For rules of the winner's priority. Those of its own mask never match the same packet."""
        return [each for step in steps if step.rule is winner for each in self._reached(step, megaflows, winner.mask)]
