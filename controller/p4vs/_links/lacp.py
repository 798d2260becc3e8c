"""LACP for the links of one port (IEEE 802.1AX), with collecting and distributing switched together.

The links that lead to one partner system under one key form a group, and one group is attached. A link is
usable once it is attached and its partner, knowing who we are, says that it is in sync.
"""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from math import inf

from p4vs._links.lacp_frames import NO_STATE, Marker, Party, Pdu, State
from p4vs._links.settings import LacpLinkSettings, LacpSettings

FAST_PERIOD, SLOW_PERIOD = 1.0, 30.0
MISSED_PERIODS = 3
MOST_IN_A_FAST_PERIOD = 3

_NOBODY = Party()
_MUST_BE_KNOWN = State.ACTIVITY | State.TIMEOUT | State.SYNCHRONIZED  # to the partner, beside our identity


class Status(StrEnum):
    """How fresh our knowledge of the partner is."""

    CURRENT = auto()
    EXPIRED = auto()
    DEFAULTED = auto()


@dataclass(eq=False)
class Link:
    settings: LacpLinkSettings
    has_carrier: bool = False
    status: Status = Status.DEFAULTED
    partner: Party = _NOBODY
    seen_as: Party = _NOBODY  # by the partner
    is_attached: bool = False
    stale_at: float = inf
    told: Party | None = None  # what we last said of ourselves; None if it needs saying again
    sent_at: deque[float] = field(default_factory=lambda: deque([-inf], MOST_IN_A_FAST_PERIOD))
    counts: Counter[str] = field(default_factory=Counter)

    def expire(self, now: float) -> None:
        """The partner gets one short timeout more, in which we send quickly."""
        self.partner = self.partner._replace(state=self.partner.state & ~State.SYNCHRONIZED | State.TIMEOUT)
        self.status, self.stale_at = Status.EXPIRED, now + MISSED_PERIODS * FAST_PERIOD

    def age(self, now: float) -> None:
        if now < self.stale_at:
            return
        if self.status == Status.CURRENT:
            self.expire(now)
        else:
            self.status, self.partner, self.seen_as, self.stale_at = Status.DEFAULTED, _NOBODY, _NOBODY, inf
        self.counts[self.status] += 1

    @property
    def group(self) -> tuple[int, ...]:
        partner = self.partner
        return partner.system, partner.key, -1 if partner.state & State.AGGREGATION else partner.port


class Lacp:
    def __init__(self, settings: LacpSettings) -> None:
        self.settings = settings
        self.links: dict[int, Link] = {}  # by port number
        self.is_negotiated = False

    def configure(self, settings: LacpSettings, links: Mapping[int, LacpLinkSettings]) -> None:
        self.settings = settings
        self.links = {number: self.links.get(number) or Link(links[number]) for number in sorted(links)}
        for number, link in self.links.items():
            link.settings = links[number]
        self._select()

    @property
    def key(self) -> int:
        given = [link.settings for link in self.links.values()]
        return next((each.key for each in given if each.key), given[0].port_id if given else 0)

    def set_carrier(self, number: int, has_carrier: bool, now: float) -> None:
        link = self.links[number]
        if link.has_carrier != has_carrier:
            link.has_carrier, link.told = has_carrier, None
            link.counts["carrier"] += 1
            if self.settings.is_active or link.status == Status.CURRENT:
                link.expire(now)
            self._select()

    def _ourselves(self, link: Link) -> Party:
        """Without the state that selection decides."""
        ours, state = self.settings, State.AGGREGATION if len(self.links) > 1 else NO_STATE
        state |= State.ACTIVITY * ours.is_active | State.TIMEOUT * ours.is_fast
        return Party(
            ours.system_priority, ours.system, self.key, link.settings.port_priority, link.settings.port_id, state
        )

    def actor(self, link: Link) -> Party:
        party = self._ourselves(link)
        state = party.state | State.SYNCHRONIZED * link.is_attached
        state |= (State.COLLECTING | State.DISTRIBUTING) * self.is_usable(link)
        state |= State.DEFAULTED * (link.status == Status.DEFAULTED) | State.EXPIRED * (link.status == Status.EXPIRED)
        return party._replace(state=state)

    def is_usable(self, link: Link) -> bool:
        if not link.is_attached or link.status == Status.DEFAULTED:
            return link.is_attached and link.has_carrier
        is_known = link.seen_as.identity == self._ourselves(link).identity
        is_individual = not link.partner.state & State.AGGREGATION
        return bool(link.partner.state & State.SYNCHRONIZED) and (is_known or is_individual)

    def _rank(self, link: Link) -> tuple[bool, bool, Party]:
        """Lowest first. Both ends go by the ports of the system with the better id, and so choose alike."""
        decider = min(self._ourselves(link), link.partner)._replace(key=0, state=NO_STATE)
        is_current = link.status == Status.CURRENT
        return not is_current, not (link.is_attached and link.partner.state & State.SYNCHRONIZED), decider

    def _select(self) -> None:
        links = self.links.values()
        candidates = [link for link in links if link.partner.system not in (0, self.settings.system)]
        group = min(candidates, key=self._rank).group if candidates else None
        self.is_negotiated = bool(candidates)
        for link in links:
            if candidates:
                link.is_attached = link in candidates and link.group == group
            else:
                link.is_attached = self.settings.falls_back and link.status == Status.DEFAULTED

    def receive(self, number: int, message: Pdu | Marker | None, now: float) -> None:
        """None stands for a frame that could not be read."""
        link = self.links[number]
        link.counts["received"] += 1
        if not isinstance(message, Pdu):
            link.counts["markers" if message else "bad"] += 1
        elif link.has_carrier:
            link.status, link.partner, link.seen_as = Status.CURRENT, message.actor, message.partner
            link.stale_at = now + MISSED_PERIODS * (FAST_PERIOD if self.settings.is_fast else SLOW_PERIOD)
            self._select()
            actor = self.actor(link)
            if actor.identity != link.seen_as.identity or (actor.state ^ link.seen_as.state) & _MUST_BE_KNOWN:
                link.told = None

    def _next_sending(self, link: Link) -> float:
        if not link.has_carrier or not (self.settings.is_active or link.partner.state & State.ACTIVITY):
            return inf
        if link.told == self.actor(link):
            return link.sent_at[-1] + (FAST_PERIOD if link.partner.state & State.TIMEOUT else SLOW_PERIOD)
        return link.sent_at[0] + FAST_PERIOD

    def next_due(self) -> float:
        return min((min(link.stale_at, self._next_sending(link)) for link in self.links.values()), default=inf)

    def advance(self, now: float) -> Iterator[tuple[int, Pdu]]:
        """Gives what is to be sent, and on which link."""
        for link in self.links.values():
            link.age(now)
        self._select()
        for number, link in self.links.items():
            if now >= self._next_sending(link):
                link.told = self.actor(link)
                link.sent_at.append(now)
                link.counts["sent"] += 1
                yield number, Pdu(link.told, link.partner)
