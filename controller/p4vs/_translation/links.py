"""A bridge's bonds, link protocols, mirrors and flooded VLANs, as translation reads them. `_links` keeps them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from p4vs._learning import lessons
from p4vs._learning.lessons import Subject
from p4vs._translation import hashes


class Admits(Enum):
    """What NORMAL takes from a member. A stranger's address has not been learned on another port."""

    NOTHING = auto()
    UNICAST_FROM_STRANGERS = auto()
    FROM_STRANGERS = auto()
    ALL = auto()


class BondView(NamedTuple):
    admits: Mapping[int, Admits]  # for each member, lowest first
    shares: tuple[int | None, ...]  # the member that sends for each value of the hash; a power of two of them
    by_flow: bool  # the hash is the datapath's, and not that of the source address and VLAN
    basis: int

    @property
    def home(self) -> int:
        """The member that stands for the bond: addresses are learned on it."""
        return next(iter(self.admits))

    def share_of(self, source: int, vid: int) -> int:
        return hashes.of_bytes(source.to_bytes(6) + vid.to_bytes(2), self.basis) % len(self.shares)

    def differences(self, before: "BondView") -> Iterator[Subject]:
        yield from (lessons.admission(port) for port, admits in self.admits.items() if admits != before.admits[port])
        if (len(self.shares), self.by_flow, self.basis) != (len(before.shares), before.by_flow, before.basis):
            yield lessons.bond(self.home)
        else:
            yield from (lessons.share(self.home, n) for n, port in enumerate(self.shares) if port != before.shares[n])


class BfdFilter(NamedTuple):
    """Which packets to BFD's UDP port are a session's. The others go by the rules."""

    mac: int = 0  # their destination; 0: any
    address: int = 0
    checks_key: bool = False
    counts_others: bool = False


class Mirror(NamedTuple):
    key: str  # its tally's
    sources: frozenset[int]
    destinations: frozenset[int]
    vlans: frozenset[int] = frozenset()  # none: all
    port: int | None = None  # of a bond, its home. None: the copies go to `vlan`.
    vlan: int = 0
    snap_length: int = 0


@dataclass(frozen=True)
class Links:
    bonds: Mapping[int, BondView] = field(default_factory=dict)  # under each member's number
    lacp: frozenset[int] = frozenset()
    bfd: Mapping[int, BfdFilter] = field(default_factory=dict)
    dead: frozenset[int] = frozenset()  # by what LACP or BFD says
    mirrors: tuple[Mirror, ...] = ()
    flood_vlans: frozenset[int] = frozenset()  # in which NORMAL does not learn

    def home_of(self, port: int) -> int:
        return self.bonds[port].home if port in self.bonds else port

    @cached_property
    def reserved(self) -> frozenset[int]:
        """The mirrors' output ports, which NORMAL keeps off, and which take nothing in."""
        outputs = {mirror.port for mirror in self.mirrors if mirror.port is not None}
        return frozenset((*outputs, *(port for port, bond in self.bonds.items() if bond.home in outputs)))

    @cached_property
    def not_switched(self) -> frozenset[int]:
        return self.reserved | {port for port, bond in self.bonds.items() if port != bond.home}

    @cached_property
    def mirrored_outputs(self) -> frozenset[int]:
        return frozenset(port for mirror in self.mirrors for port in mirror.destinations)

    @cached_property
    def fears_reflections(self) -> bool:
        """Whether the far switch may flood our own frames back to us."""
        return any(Admits.FROM_STRANGERS in bond.admits.values() for bond in self.bonds.values())

    def _layout(self) -> object:
        homes = {port: bond.home for port, bond in self.bonds.items()}
        return homes, self.lacp, self.bfd, self.mirrors, self.flood_vlans

    def differences(self, before: "Links") -> set[Subject] | None:
        """None if any megaflow may be wrong."""
        if self._layout() != before._layout():
            return None
        bonds = ((bond, before.bonds[port]) for port, bond in self.bonds.items() if port == bond.home)
        subjects = {subject for bond, earlier in bonds for subject in bond.differences(earlier)}
        if self.fears_reflections != before.fears_reflections:
            subjects.add(lessons.REFLECTIONS)
        return subjects | set(map(lessons.link, self.dead ^ before.dead))

    def regrouped(self, before: "Links") -> set[int]:
        """The ports whose learned addresses no longer hold."""
        moved = {port for port in {*self.bonds, *before.bonds} if self.home_of(port) != before.home_of(port)}
        return moved | set(map(before.home_of, moved)) | self.reserved - before.reserved


NO_LINKS = Links()
