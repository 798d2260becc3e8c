"""The options of `run` that are about outliving a controller."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from p4vs._addresses import when_free
from p4vs._errors import P4vsError
from p4vs._flow.words import quoted

if TYPE_CHECKING:
    from p4vs._switch.continuity import Continuity
    from p4vs._translation.translator import Translator

_PANEL = "Restarts"

State = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Keep rules and what was learned there.", rich_help_panel=_PANEL)
]
Standby = Annotated[
    bool,
    typer.Option("--standby", help="Wait until the target has no controller, then take over.", rich_help_panel=_PANEL),
]
ElectionId = Annotated[
    str | None,
    typer.Option(
        metavar="HIGH,LOW", help="Deposes a controller with a lower one. By default 2,0.", rich_help_panel=_PANEL
    ),
]
WatchdogSeconds = Annotated[
    int | None,
    typer.Option(
        min=2,
        max=3600,
        metavar="SECONDS",
        help="Have the kernel kill this controller if it hangs for so long, so that a standby can take over.",
        rich_help_panel=_PANEL,
    ),
]
FlowRestoreWait = Annotated[
    bool | None,
    typer.Option(
        "--flow-restore-wait/--no-flow-restore-wait",
        help="Leave the target's caches as they are until the control socket says that the rules are back.",
        show_default=False,
        rich_help_panel=_PANEL,
    ),
]


def _election_id(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,20}),([0-9]{1,20})", text)
    if not found or max(map(int, found.groups())) >> 64 or not any(map(int, found.groups())):
        raise P4vsError(f"--election-id: {quoted(text)} is not an id; write two 64-bit numbers like 3,0, not both 0")
    return int(found[1]) << 64 | int(found[2])


@dataclass(frozen=True)
class RestartArguments:
    state: Path | None
    standby: bool
    election_id: str | None
    flow_restore_wait: bool | None
    watchdog: int | None

    @property
    def follows_another(self) -> bool:
        """Whether a controller that is still alive may hold the state and the sockets."""
        return self.standby or self.election_id is not None

    def check(self, attaches: bool, has_control_socket: bool) -> None:
        given = {"standby": self.standby, "election-id": self.election_id, "flow-restore-wait": self.flow_restore_wait}
        for name, value in (given | {"watchdog": self.watchdog}).items():
            if value and not attaches:
                raise P4vsError(f"--{name} needs a target that outlives its controller; give --p4runtime ADDRESS")
        if self.flow_restore_wait and not has_control_socket:
            raise P4vsError("--flow-restore-wait is ended on the control socket; give --unixctl PATH")
        if self.election_id is not None:
            _election_id(self.election_id)

    @contextmanager
    def continuity(self, expects_rules: bool) -> Iterator["Continuity"]:
        from p4vs._p4runtime.arbitration import DEFAULT_ELECTION_ID, Candidacy
        from p4vs._state.keeper import Keeper
        from p4vs._switch.continuity import Continuity
        from p4vs._switch.watchdog import Watchdog

        candidacy = Candidacy(_election_id(self.election_id) if self.election_id else DEFAULT_ELECTION_ID, self.standby)
        with ExitStack() as stack:
            keeper = stack.enter_context(Keeper(self.state)) if self.state else None
            if keeper:
                keeper.check() if self.follows_another else keeper.take()
            watchdog = stack.enter_context(Watchdog(self.watchdog)) if self.watchdog else None
            yield Continuity(keeper, candidacy, self.flow_restore_wait, expects_rules, watchdog)

    def first_rules(
        self,
        continuity: "Continuity",
        load: Callable[[Sequence[int]], "Translator"],
        has_rules: bool,
        takes: bool = True,
    ) -> Callable[[Sequence[int]], "Translator"]:
        """What `load` gives, with the state. Unless it `takes` that, it leaves it to the primary."""

        def restored(bound: Sequence[int]) -> "Translator":
            if not (keeper := continuity.keeper):
                return load(bound)
            if self.follows_another and takes:
                when_free(keeper.take)
            return keeper.restored(load(bound), has_rules)

        return restored
