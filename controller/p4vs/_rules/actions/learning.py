"""Actions that change the rules."""

from p4vs._flow.field_names import Subfield
from p4vs._flow.forms import HEX
from p4vs._flow.match_text import format_field_value
from p4vs._rules.actions.base import Action, Value, call, record

DEFAULT_PRIORITY = 0x8000


@record
class LearnMatch(Value):
    """The new rule matches `destination` against a constant, or against what `source` holds now."""

    destination: Subfield
    source: Subfield | int

    def __str__(self) -> str:
        if self.source == self.destination:
            return str(self.destination)
        field = self.destination.field
        if isinstance(self.source, int) and self.destination.width == field.width:
            return f"{field.name}={format_field_value(field, self.source, field.stored)}"
        return f"{self.destination}={_operand(self.source)}"


@record
class LearnLoad(Value):
    """The new rule loads `destination` with a constant, or with what `source` holds now."""

    destination: Subfield
    source: Subfield | int

    def __str__(self) -> str:
        return f"load:{_operand(self.source)}->{self.destination}"


@record
class LearnOutput(Value):
    """The new rule sends to the port that `source` holds now."""

    source: Subfield

    def __str__(self) -> str:
        return f"output:{self.source}"


LearnSpec = LearnMatch | LearnLoad | LearnOutput


@record
class Learn(Action):
    specs: tuple[LearnSpec, ...] = ()
    table: int = 1
    priority: int = DEFAULT_PRIORITY
    cookie: int = 0
    idle_timeout: int = 0
    hard_timeout: int = 0
    fin_idle_timeout: int = 0
    fin_hard_timeout: int = 0
    send_flow_rem: bool = False
    delete_learned: bool = False
    limit: int = 0  # 0: none
    result_dst: Subfield | None = None

    def __str__(self) -> str:
        numbers = ("idle_timeout", "hard_timeout", "fin_idle_timeout", "fin_hard_timeout", "limit")
        return call(
            "learn",
            f"table={self.table}",
            *(f"{name}={number}" for name in numbers if (number := getattr(self, name))),
            self.priority != DEFAULT_PRIORITY and f"priority={self.priority}",
            self.send_flow_rem and "send_flow_rem",
            self.delete_learned and "delete_learned",
            self.cookie and f"cookie={self.cookie:#x}",
            self.result_dst and f"result_dst={self.result_dst}",
            *self.specs,
        )


@record
class FinTimeout(Action):
    idle_timeout: int = 0
    hard_timeout: int = 0

    def __str__(self) -> str:
        return call(
            "fin_timeout",
            self.idle_timeout and f"idle_timeout={self.idle_timeout}",
            self.hard_timeout and f"hard_timeout={self.hard_timeout}",
        )


def _operand(source: Subfield | int) -> str:
    return HEX.format_value(source) if isinstance(source, int) else str(source)
