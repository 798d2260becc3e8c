"""A bond: which members are enabled, which is active, what each admits, and which share of the traffic each sends."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from math import inf

from p4vs._links.settings import BondMode, BondSettings
from p4vs._translation.links import Admits, BondView

# A share of balance-tcp takes a megaflow for each input port. One of balance-slb takes none.
_SHARES = {BondMode.BALANCE_SLB: 256, BondMode.BALANCE_TCP: 32}
_LEAST_GAP_BYTES_A_SECOND = 125_000
_LEAST_GAIN = 0.1  # of the busiest member's load, for which a share may be moved and its packets reordered


class Negotiation(StrEnum):
    OFF = auto()
    CONFIGURED = auto()
    NEGOTIATED = auto()


@dataclass
class Member:
    name: str
    is_up: bool | None = None  # by its carrier, LACP and BFD; None until we are told
    since: float = -inf
    is_enabled: bool = False


def _spread(shares: list[int | None], enabled: Sequence[int]) -> None:
    """Shares leave a member that is disabled, and come to one that has none. No others move."""
    held = {number: [share for share, holder in enumerate(shares) if holder == number] for number in enabled}
    newcomers = [number for number in enabled if not held[number]]
    for share, holder in enumerate(shares):
        if holder not in held:
            min(held.values(), key=len).append(share)
    for number in newcomers:
        while len(held[number]) < len(shares) // len(enabled):
            held[number].append(max(held.values(), key=len).pop())
    for number, own in held.items():
        for share in own:
            shares[share] = number


class Bond:
    def __init__(self, settings: BondSettings, active: int | None = None) -> None:
        self.settings, self.negotiation = settings, Negotiation.OFF
        self.members: dict[int, Member] = {}  # by port number
        self.active = active
        self.shares: list[int | None] = []
        self.loads = Counter[int]()  # recent bytes, by share
        self.rebalanced_at = -inf
        self._moved: set[int] = set()

    def configure(self, settings: BondSettings, names: Mapping[int, str]) -> None:
        self.settings = settings
        kept = {number: member for number, member in self.members.items() if names.get(number) == member.name}
        self.members = {number: kept.get(number) or Member(names[number]) for number in sorted(names)}

    @property
    def mode(self) -> BondMode | None:
        """The one in force. None: the bond carries nothing."""
        if self.negotiation == Negotiation.CONFIGURED:
            return BondMode.ACTIVE_BACKUP if self.settings.falls_back else None
        lacks_lacp = self.settings.mode == BondMode.BALANCE_TCP and self.negotiation == Negotiation.OFF
        return None if lacks_lacp else self.settings.mode

    @property
    def enabled(self) -> list[int]:
        return [number for number, member in self.members.items() if member.is_enabled]

    def switches_at(self, member: Member) -> float:
        """When its delay ends."""
        if bool(member.is_up) == member.is_enabled:
            return inf
        return member.since + (self.settings.updelay if member.is_up else self.settings.downdelay)

    def update(self, are_up: Mapping[int, bool], negotiation: Negotiation, now: float) -> None:
        self.negotiation = negotiation
        for number, member in self.members.items():
            if member.is_up != are_up[number]:
                member.is_up, member.since = are_up[number], -inf if member.is_up is None else now
            if now >= self.switches_at(member):
                member.is_enabled = not member.is_enabled
        waiting = [member for member in self.members.values() if member.is_up]
        if waiting and not self.enabled:
            min(waiting, key=self.switches_at).is_enabled = True
        enabled = self.enabled
        primary = [number for number in enabled if self.members[number].name == self.settings.primary]
        if primary or self.active not in enabled:
            self.active = next(iter(primary or enabled), None)
        self._deal()

    def activate(self, number: int) -> None:
        self.active = number
        self._deal()

    def _deal(self) -> None:
        before, mode, enabled = self.shares, self.mode, self.enabled
        if mode in (None, BondMode.ACTIVE_BACKUP) or not enabled:
            self.shares = [self.active if mode else None]
        else:
            count = max(_SHARES[mode], 1 << len(self.members).bit_length())
            self.shares = list(before) if len(before) == count else [None] * count
            if set(self.shares) != set(enabled):
                _spread(self.shares, enabled)
        if len(before) != len(self.shares):
            self.loads.clear()
            before = [None] * len(self.shares)
        self._moved.update(share for share, holder in enumerate(self.shares) if holder != before[share])

    def take_moved(self) -> set[int]:
        """The shares of which the far switch must be told, since it learns addresses by link."""
        moved, self._moved = self._moved, set()
        if self.negotiation == Negotiation.NEGOTIATED:
            return set()
        return {share for share in moved if share < len(self.shares) and self.shares[share] is not None}

    @property
    def rebalances_at(self) -> float:
        interval = self.settings.rebalance_interval
        return self.rebalanced_at + interval if interval and len(self.shares) > 1 else inf

    def rebalance(self, sent: Sequence[int], now: float) -> None:
        """Takes each share's bytes since the last call. Moves shares from the busiest member to the idlest."""
        self.rebalanced_at = now
        self.loads = +Counter({share: (self.loads[share] + size) // 2 for share, size in enumerate(sent)})
        totals = dict.fromkeys(self.enabled, 0)
        for share, holder in enumerate(self.shares):
            if holder in totals:
                totals[holder] += self.loads[share]
        while len(totals) > 1:
            busiest, idlest = max(totals, key=totals.__getitem__), min(totals, key=totals.__getitem__)
            gap = totals[busiest] - totals[idlest]
            if gap < _LEAST_GAP_BYTES_A_SECOND * self.settings.rebalance_interval:
                return
            gains = {n: min(load, gap - load) for n, load in self.loads.items() if self.shares[n] == busiest}
            share = max(gains, key=gains.__getitem__)
            if gains[share] < _LEAST_GAIN * totals[busiest]:
                return
            self.shares[share] = idlest
            self._moved.add(share)
            totals[busiest] -= self.loads[share]
            totals[idlest] += self.loads[share]

    def next_due(self) -> float:
        return min(map(self.switches_at, self.members.values()), default=inf)

    def _admits(self, number: int) -> Admits:
        member, mode = self.members[number], self.mode
        if self.negotiation == Negotiation.NEGOTIATED:  # the partner sends each frame on one link
            return Admits.ALL if member.is_enabled or member.is_up else Admits.NOTHING
        if mode == BondMode.BALANCE_SLB:
            takes_floods = number == self.active or self.settings.all_members_active
            return Admits.FROM_STRANGERS if takes_floods else Admits.UNICAST_FROM_STRANGERS
        return Admits.ALL if mode and number == self.active else Admits.NOTHING

    def view(self) -> BondView:
        by_flow = self.mode == BondMode.BALANCE_TCP and len(self.shares) > 1
        admits = {number: self._admits(number) for number in self.members}
        return BondView(admits, tuple(self.shares), by_flow, self.settings.basis)
