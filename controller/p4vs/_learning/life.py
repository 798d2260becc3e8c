"""What changes about a rule while it is in force: its counters and its timers."""

from dataclasses import dataclass


def _shorter(timeout: int, limit: int) -> int:
    """0 means none."""
    return min(timeout, limit) if timeout and limit else timeout or limit


@dataclass(slots=True, eq=False)
class Tally:
    packets: int = 0
    bytes: int = 0


@dataclass(slots=True, eq=False)
class Life(Tally):
    idle: int = 0  # timeouts, which `fin_timeout` may shorten
    hard: int = 0
    created: float = 0
    used: float = 0
    modified: float = 0
    is_learned: bool = False
    bridge: int = 0

    def times_out_within(self, idle: int, hard: int) -> bool:
        return (self.idle, self.hard) == (_shorter(self.idle, idle), _shorter(self.hard, hard))

    def shorten(self, idle: int, hard: int) -> None:
        self.idle, self.hard = _shorter(self.idle, idle), _shorter(self.hard, hard)

    def why_over(self, now: float, counted_until: float) -> str | None:
        """Packets after `counted_until` are not known yet, and may have kept it alive."""
        if 0 < self.hard <= (counted_until if self.is_learned else now) - self.modified:
            return "hard_timeout"
        return "idle_timeout" if 0 < self.idle <= counted_until - self.used else None
