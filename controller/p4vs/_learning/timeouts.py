"""The idle and hard timeouts of rules."""

from dataclasses import dataclass

from p4vs._rules.rule import Rule


def _shorter(timeout: int, limit: int) -> int:
    """0 means none."""
    return min(timeout, limit) if timeout and limit else timeout or limit


@dataclass(slots=True)
class Timeouts:
    rule: Rule
    idle: int
    hard: int
    used: float
    modified: float

    @classmethod
    def starting(cls, rule: Rule, now: float) -> "Timeouts":
        return cls(rule, rule.idle_timeout, rule.hard_timeout, now, now)

    def are_within(self, idle: int, hard: int) -> bool:
        return (self.idle, self.hard) == (_shorter(self.idle, idle), _shorter(self.hard, hard))

    def shorten(self, idle: int, hard: int) -> None:
        self.idle, self.hard = _shorter(self.idle, idle), _shorter(self.hard, hard)

    def have_run_out(self, now: float) -> bool:
        return 0 < self.idle <= now - self.used or 0 < self.hard <= now - self.modified
