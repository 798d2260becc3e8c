"""One BFD session in asynchronous mode (RFC 5880, section 6.8), with Open vSwitch's notion of forwarding."""

from collections.abc import Iterator
from math import inf
from random import Random
from typing import NamedTuple

from p4vs._links import bfd_frames as wire
from p4vs._links.bfd_frames import NO_FLAGS, Control, Flags, State
from p4vs._links.settings import BfdSettings

_SECOND = 1_000_000
_LEAST_DECAY_SECONDS = 2.0
_SILENT_INTERVALS = 100  # for which other traffic may stand in for the peer's packets
_LEAST_TRAFFIC_SECONDS = 2.0  # counters are read about once a second
_PATH_IS_DOWN = (wire.PATH_DOWN, wire.CONCATENATED_PATH_DOWN, wire.REVERSE_PATH_DOWN)
_FIRST_SOURCE_PORT = 49152
_COMES_UP = ((State.INIT, State.DOWN), (State.INIT, State.INIT), (State.UP, State.INIT))  # the peer's state, and ours


class Intervals(NamedTuple):
    min_tx: int
    min_rx: int


class Session:
    def __init__(self, settings: BfdSettings, rng: Random) -> None:
        self.settings, self._rng = settings, rng
        self.discriminator, self.source_port = rng.randrange(1, 1 << 32), rng.randrange(_FIRST_SOURCE_PORT, 1 << 16)
        self.state, self.remote = State.DOWN, Control()
        self.is_forwarding, self.flaps = False, 0
        self.sent_at = self._heard_at = self._traffic_at = -inf
        self._diagnostic = wire.NO_DIAGNOSTIC
        self._is_decayed, self._up_at = False, -inf
        # What we announce, and what the peer is known to have heard. They differ during a poll sequence.
        self.announced = self._agreed = self._wanted()
        self._owes_final = self._has_news = False
        self._jitter = 1.0

    def configure(self, settings: BfdSettings, now: float) -> None:
        before, self.settings = self.settings, settings
        if (before.min_rx, before.decay_min_rx) != (settings.min_rx, settings.decay_min_rx):
            self._up_at = now
        self._has_news |= before.path_is_down != settings.path_is_down
        self._settle(now)

    @property
    def diagnostic(self) -> int:
        return wire.CONCATENATED_PATH_DOWN if self.settings.path_is_down else self._diagnostic

    @property
    def flags(self) -> Flags:
        return Flags.FINAL if self._owes_final else Flags.POLL if self.announced != self._agreed else NO_FLAGS

    @property
    def tx_interval(self) -> float:
        return max(min(self.announced.min_tx, self._agreed.min_tx), self.remote.min_rx) / _SECOND

    @property
    def rx_interval(self) -> float:
        return max(self.announced.min_rx, self._agreed.min_rx, self.remote.min_tx) / _SECOND

    @property
    def detection_at(self) -> float:
        return self._heard_at + self.remote.multiplier * self.rx_interval if self.remote.sender else inf

    @property
    def sending_at(self) -> float:
        if self._owes_final or self._has_news:
            return -inf
        is_on_demand = self.remote.flags & Flags.DEMAND and self.state == self.remote.state == State.UP
        if not self.remote.min_rx or (is_on_demand and not self.flags):
            return inf
        return self.sent_at + self.tx_interval * self._jitter

    def _traffic_vouches_until(self) -> float:
        if not self.settings.forwarding_if_rx:
            return -inf
        recent = max(self.settings.multiplier * self.rx_interval, _LEAST_TRAFFIC_SECONDS)
        return min(self._traffic_at + recent, self._heard_at + _SILENT_INTERVALS * self.settings.min_rx / _SECOND)

    def _decay_at(self) -> float:
        if self.state != State.UP or not self.settings.decay_min_rx:
            return inf
        return max(self._traffic_at, self._up_at) + max(self.settings.decay_min_rx / _SECOND, _LEAST_DECAY_SECONDS)

    def _wanted(self) -> Intervals:
        settings = self.settings
        min_tx = settings.min_tx if self.state == State.UP else max(settings.min_tx, _SECOND)
        return Intervals(min_tx, settings.decay_min_rx if self._is_decayed else settings.min_rx)

    def _settle(self, now: float) -> None:
        self._is_decayed = now >= self._decay_at()
        if self.state != State.UP:
            self.announced = self._agreed = self._wanted()
        elif self.announced == self._agreed:  # one poll sequence at a time
            self.announced = self._wanted()
        is_heard = self.state == State.UP or now < self._traffic_vouches_until()
        is_forwarding = is_heard and self.remote.diagnostic not in _PATH_IS_DOWN
        self.flaps += is_forwarding != self.is_forwarding
        self.is_forwarding = is_forwarding

    def _enter(self, state: State, diagnostic: int, now: float) -> None:
        self.state, self._diagnostic, self._has_news, self._up_at = state, diagnostic, True, now

    def receive(self, control: Control, now: float) -> None:
        if control.receiver not in (0, self.discriminator):
            return
        self.remote, self._heard_at = control, now
        if control.flags & Flags.FINAL:
            self._agreed = self.announced
        self._owes_final |= Flags.POLL in control.flags
        if control.state == State.ADMIN_DOWN or (control.state, self.state) == (State.DOWN, State.UP):
            if self.state != State.DOWN:
                self._enter(State.DOWN, wire.NEIGHBOUR_DOWN, now)
        elif (control.state, self.state) == (State.DOWN, State.DOWN):
            self._enter(State.INIT, self._diagnostic, now)
        elif (control.state, self.state) in _COMES_UP:
            self._enter(State.UP, self._diagnostic, now)
        self._settle(now)

    def note_traffic(self, now: float) -> None:
        """Packets other than BFD's have come in by the interface."""
        self._traffic_at = now
        self._settle(now)

    def next_due(self) -> float:
        vouched = self._traffic_vouches_until() if self.is_forwarding and self.state != State.UP else inf
        return min(self.sending_at, self.detection_at, vouched, inf if self._is_decayed else self._decay_at())

    def advance(self, now: float) -> Iterator[Control]:
        """Gives what is to be sent."""
        if now >= self.detection_at:
            self.remote = Control()
            if self.state != State.DOWN:
                self._enter(State.DOWN, wire.DETECTION_EXPIRED, now)
        self._settle(now)
        if now >= self.sending_at:
            flags, multiplier = self.flags, self.settings.multiplier
            self._owes_final = self._has_news = False
            self.sent_at, self._jitter = now, self._rng.uniform(0.75, 1.0 if multiplier > 1 else 0.9)
            ends = self.discriminator, self.remote.sender
            yield Control(self.state, self.diagnostic, flags, multiplier, *ends, *self.announced)
