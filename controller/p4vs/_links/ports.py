"""One port of a bridge, with whichever of a bond, LACP and BFD it has, and what each tells the others."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from math import inf
from random import Random
from typing import NamedTuple

from p4vs._flow.forms import MAC
from p4vs._links import bfd_frames, lacp_frames
from p4vs._links.bfd import Session
from p4vs._links.bond import Bond, Negotiation
from p4vs._links.lacp import Lacp
from p4vs._links.settings import BfdSettings, BondSettings, LacpLinkSettings, LacpSettings
from p4vs._translation.links import BondView


@dataclass(frozen=True)
class InterfaceSettings:
    number: int
    name: str
    mac: int
    lacp: LacpLinkSettings
    bfd: BfdSettings | None = None


@dataclass(frozen=True)
class PortSettings:
    name: str
    interfaces: tuple[InterfaceSettings, ...]
    bond: BondSettings | None = None
    lacp: LacpSettings | None = None
    last_active: str = ""  # the MAC address of the member that was active before we started

    @property
    def is_plain(self) -> bool:
        return not (self.bond or self.lacp or any(each.bfd for each in self.interfaces))


class Outgoing(NamedTuple):
    port: int
    frame: bytes
    is_oam: bool = False


class LinkedPort:
    def __init__(self, rng: Random) -> None:
        self.settings, self._rng = PortSettings("", ()), rng
        self.interfaces: dict[int, InterfaceSettings] = {}
        self.bond: Bond | None = None
        self.lacp: Lacp | None = None
        self.sessions: dict[int, Session] = {}
        self.dead = frozenset[int]()  # by what LACP or BFD says
        self._responses: dict[int, lacp_frames.Marker] = {}

    def configure(self, settings: PortSettings, links_down: Set[int], now: float) -> None:
        self.settings, self.interfaces = settings, {each.number: each for each in settings.interfaces}
        wanted = {number: each.bfd for number, each in self.interfaces.items() if each.bfd}
        self.sessions = {number: self.sessions.get(number) or Session(bfd, self._rng) for number, bfd in wanted.items()}
        for number, session in self.sessions.items():
            session.configure(wanted[number], now)
        if settings.lacp:
            self.lacp = self.lacp or Lacp(settings.lacp)
            self.lacp.configure(settings.lacp, {number: each.lacp for number, each in self.interfaces.items()})
        else:
            self.lacp = None
        if settings.bond:
            last = (each.number for each in settings.interfaces if MAC.format_value(each.mac) == settings.last_active)
            self.bond = self.bond or Bond(settings.bond, next(last, None))
            self.bond.configure(settings.bond, {number: each.name for number, each in self.interfaces.items()})
        else:
            self.bond = None
        self._responses.clear()
        self._note_carriers(links_down, now)
        self._judge(links_down, now)

    def hear_lacp(self, number: int, frame: bytes, now: float) -> None:
        if self.lacp:
            self.lacp.receive(number, message := lacp_frames.decode(frame), now)
            if isinstance(message, lacp_frames.Marker):
                self._responses[number] = message

    def hear_bfd(self, number: int, frame: bytes, now: float) -> None:
        if number in self.sessions and (control := bfd_frames.decode(frame)):
            self.sessions[number].receive(control, now)

    def _speak(self, links_down: Set[int], now: float) -> Iterator[Outgoing]:
        for number, pdu in self.lacp.advance(now) if self.lacp else ():
            yield Outgoing(number, lacp_frames.encode(pdu, self.interfaces[number].mac))
        for number, marker in self._responses.items():
            yield Outgoing(number, lacp_frames.encode(marker, self.interfaces[number].mac))
        self._responses.clear()
        for number, session in self.sessions.items():
            for control in session.advance(now):
                frame = bfd_frames.encode(control, session.settings, self.interfaces[number].mac, session.source_port)
                if number not in links_down:
                    yield Outgoing(number, frame, session.settings.oam)

    def _note_carriers(self, links_down: Set[int], now: float) -> None:
        if self.lacp:
            for number in self.interfaces:
                self.lacp.set_carrier(number, number not in links_down, now)

    def _judge(self, links_down: Set[int], now: float) -> None:
        lacp, negotiation = self.lacp, Negotiation.OFF
        self.dead = frozenset(number for number, session in self.sessions.items() if not session.is_forwarding)
        if lacp:
            self.dead |= {number for number, link in lacp.links.items() if not lacp.is_usable(link)}
            negotiation = Negotiation.NEGOTIATED if lacp.is_negotiated else Negotiation.CONFIGURED
        if self.bond:
            self.bond.update({n: n not in links_down and n not in self.dead for n in self.interfaces}, negotiation, now)

    def advance(self, links_down: Set[int], now: float) -> list[Outgoing]:
        """Call it after anything else, and when `next_due` says."""
        self._note_carriers(links_down, now)
        frames = list(self._speak(links_down, now))
        self._judge(links_down, now)
        return frames

    def next_due(self) -> float:
        return min((each.next_due() for each in (self.bond, self.lacp, *self.sessions.values()) if each), default=inf)

    @property
    def verdict(self) -> tuple[frozenset[int], BondView | None]:
        """What forwarding goes by."""
        return self.dead, self.bond.view() if self.bond else None

    @property
    def status(self) -> object:
        """It changes when any of OVSDB's status columns does."""
        sessions = [(each.state, each.diagnostic, each.flaps, each.remote[:2]) for each in self.sessions.values()]
        return (
            sessions,
            self.lacp and [link.status for link in self.lacp.links.values()],
            self.bond and self.bond.active,
        )
