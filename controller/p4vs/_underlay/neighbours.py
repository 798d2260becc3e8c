"""The MAC addresses of next hops, and the frames that wait for one. It has no clock: callers say what time it is.

Methods give the frames to send. They are generators, so that what waited leaves before the datapath can overtake it.
"""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from p4vs._drops.ledger import Ledger
from p4vs._tunnels.slots import Address
from p4vs._tunnels.underlay import Underlay
from p4vs._tunnels.wire import Drop
from p4vs._underlay.frames import is_unicast
from p4vs._underlay.host import Claim, Host

log = logging.getLogger(__name__)

MOST_NEIGHBOURS = 16384
MOST_SOUGHT = 1024
MOST_WAITING_BYTES, MOST_WAITING_BYTES_A_NEIGHBOUR = 16 << 20, 256 << 10
RETRY_SECONDS, PATIENCE_SECONDS = 1, 3
REFRESH_SECONDS, LIFE_SECONDS = 60, 900
_MOST_WARNINGS = 20


class NeighbourTable(Protocol):
    def set_neighbour(self, address: Address, mac: bytes, is_new: bool) -> None: ...

    def delete_neighbour(self, address: Address) -> None: ...


@dataclass
class _Learned:
    mac: bytes
    heard: float
    asked: float


@dataclass
class _Sought:
    since: float
    asked: float
    waiting: list[tuple[int, bytes]] = field(default_factory=list)  # each frame with its ingress port
    waiting_bytes: int = 0


class Neighbours:
    def __init__(self, underlay: Underlay, table: NeighbourTable, ledger: Ledger) -> None:
        self._underlay, self._host, self._table, self._ledger = underlay, Host(underlay), table, ledger
        self._learned: dict[Address, _Learned] = {}  # the longest silent first
        self._sought: dict[Address, _Sought] = {}
        self._waiting_bytes = 0
        self._next_round = 0.0
        self._warned_of: set[Address] = set()
        for address, mac in underlay.fixed_neighbours.items():
            table.set_neighbour(address, mac, is_new=True)

    def move(self, underlay: Underlay) -> None:
        """For one without fixed neighbours. Those that are still on the link stay."""
        has_other_mac = underlay.mac != self._underlay.mac
        self._underlay, self._host = underlay, Host(underlay)
        for address in [each for each in self._sought if not underlay.facing(each)]:
            self._give_up(address)
        for address, learned in list(self._learned.items()):
            if not underlay.facing(address):
                self._forget(address)
            elif has_other_mac:
                self._table.set_neighbour(address, learned.mac, is_new=False)

    def _addressed(self, frame: bytes, mac: bytes) -> bytes:
        return mac + self._underlay.mac + frame[12:]

    def _question(self, address: Address) -> bytes:
        self._ledger.made["underlay_host"] += 1
        return self._host.question(address)

    def send(self, frame: bytes, next_hop: Address, now: float, in_port: int = 0) -> Iterator[bytes]:
        """For a frame that lacks only its MAC addresses."""
        if learned := self._learned.get(next_hop):  # since the frame missed
            yield self._addressed(frame, learned.mac)
            return
        if next_hop not in self._sought and len(self._sought) < MOST_SOUGHT:
            self._sought[next_hop] = _Sought(now, now)
            yield self._question(next_hop)
        sought = self._sought.get(next_hop)
        if (
            sought
            and sought.waiting_bytes + len(frame) <= MOST_WAITING_BYTES_A_NEIGHBOUR
            and self._waiting_bytes + len(frame) <= MOST_WAITING_BYTES
        ):
            sought.waiting.append((in_port, frame))
            self._ledger.held += 1
            sought.waiting_bytes += len(frame)
            self._waiting_bytes += len(frame)
        else:
            self._ledger.drop(in_port, Drop.NO_NEIGHBOUR)

    def _stop_seeking(self, address: Address) -> list[tuple[int, bytes]]:
        sought = self._sought.pop(address)
        self._waiting_bytes -= sought.waiting_bytes
        self._ledger.held -= len(sought.waiting)
        return sought.waiting

    def _give_up(self, address: Address) -> None:
        for in_port, _ in self._stop_seeking(address):
            self._ledger.drop(in_port, Drop.NO_NEIGHBOUR)
        if address not in self._warned_of and len(self._warned_of) < _MOST_WARNINGS:
            self._warned_of.add(address)
            log.warning(
                "%s did not answer on the underlay; if it cannot, give --underlay-neighbour %s=MAC", address, address
            )

    def give_up_waiting(self) -> None:
        for address in list(self._sought):
            self._give_up(address)

    def _forget(self, address: Address) -> None:
        del self._learned[address]
        self._table.delete_neighbour(address)

    def learn(self, claim: Claim, now: float) -> Iterator[bytes]:
        address, mac, to_us = claim
        underlay = self._underlay
        if not is_unicast(mac) or address in underlay.fixed_neighbours or underlay.owns(address):
            return
        has_room = len(self._learned) + len(underlay.fixed_neighbours) < MOST_NEIGHBOURS
        if address in self._sought:
            yield from (self._addressed(frame, mac) for _, frame in self._stop_seeking(address))
            if not has_room:
                self._forget(next(iter(self._learned)))
        elif address not in self._learned and not (to_us and has_room and underlay.facing(address)):
            return
        before = self._learned.pop(address, None)
        self._learned[address] = _Learned(mac, now, now)
        if not before or before.mac != mac:
            self._table.set_neighbour(address, mac, is_new=not before)

    def learned(self) -> dict[Address, bytes]:
        return {address: each.mac for address, each in self._learned.items()}

    def recall(self, macs: Mapping[Address, bytes], now: float) -> None:
        """Each is asked again in the next round, since it may have changed while nobody listened."""
        for address, mac in macs.items():
            if address not in self._learned and address not in self._sought:
                list(self.learn(Claim(address, mac, True), now))
                if learned := self._learned.get(address):
                    learned.asked = now - REFRESH_SECONDS

    def tend(self, now: float) -> Iterator[bytes]:
        """Asks again, and gives up on the silent."""
        if now < self._next_round:
            return
        self._next_round = now + RETRY_SECONDS / 2
        for address, sought in list(self._sought.items()):
            if now - sought.since >= PATIENCE_SECONDS:
                self._give_up(address)
            elif now - sought.asked >= RETRY_SECONDS:
                sought.asked = now
                yield self._question(address)
        for address, learned in list(self._learned.items()):
            if now - learned.heard >= LIFE_SECONDS:
                self._forget(address)
            elif now - learned.asked >= REFRESH_SECONDS:
                learned.asked = now
                yield self._question(address)
