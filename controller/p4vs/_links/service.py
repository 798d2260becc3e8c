"""Runs one bridge's bonds, LACP and BFD on the controller's thread, and keeps the cache in line with them."""

import heapq
import logging
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from math import inf
from random import Random

from p4vs._cache.cache import Cache
from p4vs._flow.frame import extract
from p4vs._flow.port_numbers import NONE
from p4vs._flow.slots import IN_PORT
from p4vs._learning import lessons
from p4vs._learning.lessons import Heard, Subject
from p4vs._learning.life import Tally
from p4vs._links.announcing import announcements
from p4vs._links.bond import Bond
from p4vs._links.ports import LinkedPort, Outgoing, PortSettings
from p4vs._links.settings import DEFAULT_BFD_SOURCE, BfdSettings
from p4vs._rules.actions import Output
from p4vs._translation.bridge import Bridge
from p4vs._translation.editing import Edit
from p4vs._translation.frozen import Frozen
from p4vs._translation.links import BfdFilter, BondView, Links, Mirror
from p4vs._tunnels import slots as tunnel

log = logging.getLogger(__name__)

_ANNOUNCEMENTS_A_TURN = 32


def _filter(settings: BfdSettings) -> BfdFilter:
    address = 0 if settings.source == DEFAULT_BFD_SOURCE else settings.source
    return BfdFilter(settings.expected_mac, address, settings.checks_key, settings.watches_traffic)


class BridgeLinks:
    def __init__(self, bridge: Bridge, cache: Cache, on_news: Callable[[], None]) -> None:
        """`on_news` is told when a port's status or liveness has changed."""
        self._bridge, self._cache, self._rng = bridge, cache, Random()
        self.ports: dict[str, LinkedPort] = {}
        self._on_news, self._has_news = on_news, False
        self._by_number: dict[int, LinkedPort] = {}
        self._mirrors: tuple[Mirror, ...] = ()
        self._flood_vlans = frozenset[int]()
        self._links_down = bridge.settings.links_down
        self._due: dict[str, float] = {}
        self._timers: list[tuple[float, str]] = []  # a heap; only those that agree with `_due` count
        self._shown: dict[str, tuple[frozenset[int], BondView | None]] = {}
        self._announcements = deque[Outgoing]()

    def configure(
        self, ports: Iterable[PortSettings], mirrors: Sequence[Mirror], flood_vlans: Iterable[int], edit: Edit
    ) -> None:
        """For an edit that has set the bridge's ports. Nothing is sent before it is committed."""
        wanted = {each.name: each for each in ports if not each.is_plain}
        self.ports = {name: self.ports.get(name) or LinkedPort(self._rng) for name in wanted}
        self._links_down = self._bridge.settings.links_down
        for name, port in self.ports.items():
            port.configure(wanted[name], self._links_down, edit.now)
        self._by_number = {number: port for port in self.ports.values() for number in port.interfaces}
        for gone in {each.key for each in self._mirrors} - {each.key for each in mirrors}:
            self._bridge.memory.tallies.pop(lessons.mirror(gone), None)
        self._mirrors, self._due, self._timers = tuple(mirrors), {}, []
        self._flood_vlans = frozenset(flood_vlans)
        self._shown = {name: port.verdict for name, port in self.ports.items()}
        for name in self.ports:
            self._wake(name, -inf)
        if (links := self._links()) != self._bridge.links:
            edit.set_links(links)

    def _links(self) -> Links:
        ports = self.ports.values()
        return Links(
            {number: view for _, view in self._shown.values() if view for number in view.admits},
            frozenset(number for port in ports if port.lacp for number in port.interfaces),
            {number: _filter(session.settings) for port in ports for number, session in port.sessions.items()},
            frozenset(number for dead, _ in self._shown.values() for number in dead),
            self._mirrors,
            self._flood_vlans,
        )

    def _wake(self, name: str, at: float) -> None:
        if at < self._due.get(name, inf):
            self._due[name] = at
            heapq.heappush(self._timers, (at, name))

    def hear(self, heard: Heard, frame: bytes, now: float) -> None:
        if port := self._by_number.get(heard.port):
            before = port.status
            (port.hear_bfd if heard.protocol == "BFD" else port.hear_lacp)(heard.port, frame, now)
            self._has_news |= port.status != before
            self._wake(port.settings.name, now)

    def activate(self, port: LinkedPort, bond: Bond, member: int) -> None:
        bond.activate(member)
        self._has_news = True
        self._wake(port.settings.name, -inf)

    def tend(self, now: float) -> float:
        """Does what is due, and says when more will be."""
        if (links_down := self._bridge.settings.links_down) != self._links_down:
            for number in (links_down ^ self._links_down) & self._by_number.keys():
                self._wake(self._by_number[number].settings.name, now)
            self._links_down = links_down
        woken = []
        while self._timers and self._timers[0][0] <= now:
            at, name = heapq.heappop(self._timers)
            if self._due.get(name) == at:
                del self._due[name]
                woken.append(self.ports[name])
        if woken:
            self._run(woken, now)
        if self._announcements and self._cache.is_settled:  # or a stale megaflow would teach the far switch otherwise
            for _ in range(min(len(self._announcements), _ANNOUNCEMENTS_A_TURN)):
                self._send(self._announcements.popleft())
        return now if self._announcements else self._timers[0][0] if self._timers else inf

    def _run(self, ports: Sequence[LinkedPort], now: float) -> None:
        frames, has_changed = [], False
        for port in ports:
            name, before = port.settings.name, port.status
            self._read_tallies(port, now)
            frames += port.advance(self._links_down, now)
            self._has_news |= port.status != before
            if (verdict := port.verdict) != self._shown[name]:
                self._tell(port, *self._shown[name])
                self._shown[name], has_changed = verdict, True
            if port.bond and (moved := port.bond.take_moved()):
                self._announcements += announcements(self._bridge, port.bond.view(), moved)
            self._wake(name, min(port.next_due(), port.bond.rebalances_at if port.bond else inf))
        if has_changed:
            edit = Edit(self._bridge, now)
            edit.set_links(self._links())
            self._cache.commit(edit)
        for frame in frames:
            self._send(frame)
        if has_changed or self._has_news:
            self._has_news = False
            self._on_news()

    @staticmethod
    def _tell(port: LinkedPort, was_dead: frozenset[int], view: BondView | None) -> None:
        for number in sorted(port.dead ^ was_dead):
            protocols = " and ".join(["LACP"] * bool(port.lacp) + ["BFD"] * (number in port.sessions))
            log.info(
                "%s is %s by %s", port.interfaces[number].name, "dead" if number in port.dead else "live", protocols
            )
        if port.bond and view and set(port.bond.shares) != set(view.shares):
            names = [each.name for number, each in port.interfaces.items() if number in port.bond.shares]
            log.info("bond %s sends on %s", port.settings.name, ", ".join(names) or "no member")

    def _take(self, subject: Subject) -> Tally:
        return self._bridge.memory.tallies.pop(subject, None) or Tally()

    def _read_tallies(self, port: LinkedPort, now: float) -> None:
        for number, session in port.sessions.items():
            if self._take(lessons.traffic(number)).packets:
                session.note_traffic(now)
        if (bond := port.bond) and now >= bond.rebalances_at:
            home = next(iter(bond.members))
            bond.rebalance([self._take(lessons.share(home, share)).bytes for share in range(len(bond.shares))], now)

    def _send(self, outgoing: Outgoing) -> None:
        constants = (
            NONE << IN_PORT.offset | self._bridge.in_flow | tunnel.put(tunnel.FLAGS, tunnel.OAM * outgoing.is_oam)
        )
        frozen = Frozen(None, (Output(outgoing.port),), constants, 0, (), ())
        self._cache.inject(outgoing.frame, extract(outgoing.frame, 0), frozen)

    def mirror_statistics(self) -> dict[str, dict[str, int]]:
        """By each mirror's key."""
        tallies = {each.key: self._bridge.memory.tallies[lessons.mirror(each.key)] for each in self._mirrors}
        return {key: {"tx_packets": tally.packets, "tx_bytes": tally.bytes} for key, tally in tallies.items()}
