"""A traversal for many packets at once, of which only the bits of a cube are known.

It runs the ordinary handlers on one packet that stands for them all, and stops as soon as they
ask for a bit that the cube lacks. The search then forks there, and runs each branch from the start.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from p4vs._ahead.cubes import HOLE, REST, Branch, Cube
from p4vs._classifier.flow_table import FlowTable
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.fields import Prerequisite
from p4vs._learning.lessons import Lesson
from p4vs._rules.rule import Rule
from p4vs._translation.bridge import Bridge
from p4vs._translation.copies import Copies
from p4vs._translation.handlers import run
from p4vs._translation.translator import Translation, conclude
from p4vs._translation.traversal import Step, Traversal

_MOST_BITS_TO_ENUMERATE = 4
_TYPE, _IN_PORT, _RECIRC_ID, _TTL = s.ETH_TYPE.mask, s.IN_PORT.mask, s.SLOTS["recirc_id"], s.NW_TTL.mask
_DOT1Q = p.ETH_VLAN << s.VLAN_TPID.offset
# Most packets have these bits as `_DOT1Q` has them. The others are left to be learned.
_USUAL_BITS = s.bits_of("vlan_tpid", "nw_tos") | p.TCI_PCP << s.VLAN_TCI.offset
_COMMON_TYPES = tuple(Branch(each << s.ETH_TYPE.offset, _TYPE) for each in (p.ETH_IPV4, p.ETH_IPV6, p.ETH_ARP))


class Undecided(Exception):
    """The packets of the cube part ways here."""

    def __init__(self, *branches: Branch) -> None:
        self.branches = branches


class Derivation(NamedTuple):
    """What the undecided bits of a lookup were made from, which its step does not say."""

    undecided: int
    copies: Copies
    hops: int
    step: Step | None = None  # without its rule


class Grounds(NamedTuple):
    """What an entry rests on beside its steps."""

    refuted: tuple[Cube, ...] = ()  # parts of the cube that its actions count on earlier entries to take
    derivations: tuple[Derivation, ...] = ()


def _values_of(bits: int) -> Iterator[int]:
    value = 0
    while True:
        yield value
        if not (value := value - bits & bits):
            return


def stand_in(cube: Cube) -> int:
    """A flow that is in the cube."""
    has_tag = cube.value & s.VLAN_PRESENT and not cube.mask & s.VLAN_TPID.mask
    return cube.value | _DOT1Q if has_tag else cube.value


class Explorer(Traversal, ABC):
    def __init__(self, bridge: Bridge, cube: Cube) -> None:
        self.cube, self.refuted, self.derivations = cube, list[Cube](), dict[Derivation, None]()
        self.frozen = bridge.recirculation.states[_RECIRC_ID.get(cube.value)] if cube.value & _RECIRC_ID.mask else None
        self._untyped = 0 if cube.mask & _TYPE else s.TYPED_BITS
        self._open = ~cube.mask
        super().__init__(bridge, stand_in(cube), self.frozen)
        self.unread = (self.own | self._untyped) & self._open

    @abstractmethod
    def winner(self, step: Step, flow: int, unknown: int, table: FlowTable) -> Rule | None:
        """Of a lookup whose `unknown` bits are zero in the flow."""

    @abstractmethod
    def is_refuted(self, value: int, mask: int) -> bool:
        """Whether earlier entries take all packets of this part of the cube."""

    def translation(self) -> Translation:
        run(self, self.frozen)
        return conclude(self)

    def grounds(self) -> Grounds:
        return Grounds(tuple(self.refuted), tuple(self.derivations))

    def megaflow_mask(self) -> int:
        return self.cube.mask

    def teach(self, lesson: Lesson) -> None:
        raise Undecided(HOLE)

    def fail(self, error: str) -> None:
        raise Undecided(HOLE)  # so that the first such packet is reported

    def _require(self, bits: int) -> None:
        """Of the packet as it arrived."""
        if not (unknown := bits & self._open):
            return
        if unknown & self._untyped:
            raise Undecided(*_COMMON_TYPES, HOLE)
        if usual := unknown & _USUAL_BITS:
            raise Undecided(Branch(_DOT1Q & usual, usual), HOLE)
        if unknown.bit_count() > _MOST_BITS_TO_ENUMERATE:
            raise Undecided(HOLE)
        raise Undecided(*(Branch(value, unknown) for value in _values_of(unknown)))

    def read(self, bits: int) -> int:
        self._require(bits & (self.own | self._untyped))
        return super().read(bits)

    def pin(self, bits: int) -> None:
        self._require(bits)
        super().pin(bits)

    def _unknown(self) -> int:
        """The bits of the present flow that differ between packets."""
        own = (self.own | self._untyped) & self._open
        return own | self.undecided() if self.derived else own

    def as_arrived(self, branches: Iterable[Branch]) -> Iterator[Branch]:
        """From branches that ask for bits of the present flow. Leaves out those that no packet can take."""
        for branch in branches:
            if not branch.mask & self.derived:
                yield branch
                continue
            cube, kind = Cube(branch.value & ~self.derived, branch.mask & ~self.derived), branch
            if self.hops and branch.mask & _TTL:
                kind = HOLE
            for copy in self.copies:
                value, mask = copy.source_of(branch.value), copy.source_of(branch.mask)
                if not cube.meets(value, mask):
                    break
                cube = Cube(cube.value | value, cube.mask | mask)
            else:
                yield kind._replace(value=cube.value, mask=cube.mask)

    def _rule_out(self, branches: Iterable[Branch]) -> None:
        """Returns only if no packet takes any of them."""
        parts = {each: Cube(self.cube.value | each.value, self.cube.mask | each.mask) for each in branches}
        if possible := [branch for branch, part in parts.items() if not self.is_refuted(*part)]:
            raise Undecided(*possible, REST)
        self.refuted += parts.values()

    def meets(self, prerequisite: Prerequisite) -> bool:
        if not (unknown := prerequisite.mask and prerequisite.mask & self._unknown()):
            return super().meets(prerequisite)
        known = prerequisite.mask ^ unknown
        flow = self.read(known)
        values = sorted(value for value in prerequisite.values if value & known == flow)
        self._rule_out(self.as_arrived(Branch(value & unknown, unknown) for value in values))
        return False

    def at_least(self, slot: s.Slot, least: int) -> bool:
        known = self.cube.value & slot.mask
        if known < least << slot.offset and slot.mask & self._open:
            lowest_that_proves = (least - 1).bit_length() + slot.offset
            high = slot.mask >> lowest_that_proves << lowest_that_proves & self._open
            self._rule_out([Branch(0, high, is_hole=True)])
            self.flow |= slot.mask & self._open  # the stand-in needs something to count down from
            self.acted_on |= slot.mask & self.cube.mask
            return True
        self.pin(slot.mask & self.cube.mask)
        return known >= least << slot.offset

    def enter(self, table: int, depth: int, in_port: int | None = None, exchange: int = 0) -> None:
        if exchange:
            raise Undecided(HOLE)
        flow, own, undecided = self.flow, self.own | self._untyped, self.derived and self.undecided()
        if in_port is not None:
            flow, own = flow & ~_IN_PORT | in_port << s.IN_PORT.offset, own & ~_IN_PORT
        step = Step(table, None, own, flow ^ flow & (own | undecided), 0, undecided)
        if undecided:
            self.derivations[Derivation(undecided, self.copies, self.hops, step)] = None
        if flow_table := self.bridge.memory.tables.get(table):
            unknown = own & self._open | undecided
            if rule := self.winner(step, flow ^ flow & unknown, unknown, flow_table):
                step = Step(table, rule, *step[2:])
                self.frames.append((iter(rule.actions), table, rule, depth))
        self.steps.append(step)
