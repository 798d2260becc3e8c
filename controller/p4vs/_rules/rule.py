"""One OpenFlow rule."""

from dataclasses import dataclass

from p4vs._rules.actions import Action

LAST_TABLE = 253  # Open vSwitch keeps 254 for itself
ALL_TABLES = 255

Identity = tuple[int, int, int, int]


@dataclass(slots=True, eq=False)
class Rule:
    """Equal only to itself, which keeps it cheap to hash. Nothing changes a rule once it is loaded."""

    table: int
    priority: int
    value: int
    mask: int
    actions: tuple[Action, ...]
    file: str = ""
    line: int = 0
    cookie: int = 0
    importance: int = 0
    flags: tuple[str, ...] = ()
    idle_timeout: int = 0  # in seconds; 0: none
    hard_timeout: int = 0

    @property
    def identity(self) -> Identity:
        """A rule replaces an earlier one of the same identity."""
        return self.table, self.priority, self.value, self.mask
