"""Actions and instructions that decide which actions run."""

from p4vs._flow.port_numbers import format_port
from p4vs._rules.actions.base import Action, Bare, format_actions, record


@record
class GotoTable(Action):
    table: int

    def __str__(self) -> str:
        return f"goto_table:{self.table}"


@record
class Resubmit(Action):
    port: int | None  # None: the flow's own
    table: int | None  # None: the rule's own
    ct: bool = False  # look up with the connection's original addresses and ports

    def __str__(self) -> str:
        port = "" if self.port is None else format_port(self.port)
        if self.table is None and not self.ct:
            return f"resubmit:{port}"
        return f"resubmit({port},{'' if self.table is None else self.table}{',ct' if self.ct else ''})"


@record
class Clone(Action):
    actions: tuple[Action, ...]

    @property
    def nested(self) -> tuple[Action, ...]:
        return self.actions

    def __str__(self) -> str:
        return f"clone({format_actions(self.actions)})"


@record
class WriteActions(Action):
    actions: tuple[Action, ...]

    @property
    def nested(self) -> tuple[Action, ...]:
        return self.actions

    def __str__(self) -> str:
        return f"write_actions({format_actions(self.actions)})"


class ClearActions(Bare):
    word = "clear_actions"


@record
class Meter(Action):
    meter_id: int

    def __str__(self) -> str:
        return f"meter:{self.meter_id}"


@record
class Conjunction(Action):
    conj_id: int
    clause: int  # from 1, as it is written
    clauses: int

    def __str__(self) -> str:
        return f"conjunction({self.conj_id},{self.clause}/{self.clauses})"


@record
class Note(Action):
    data: bytes

    def __str__(self) -> str:
        return f"note:{self.data.hex('.')}"


class Exit(Bare):
    word = "exit"


class DebugRecirc(Bare):
    word = "debug_recirc"


class DebugSlow(Bare):
    word = "debug_slow"
