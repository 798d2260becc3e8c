"""The option of `run` that takes the bridges from OVSDB, and what goes with it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from p4vs._cli.options import Bindings, RuleSource, refinements
from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import UNDERLAY_NAME

if TYPE_CHECKING:
    from p4vs._switch.live import Configurer, LiveSwitch
    from p4vs._translation.translator import Translator

Address = Annotated[
    str | None,
    typer.Option("--ovsdb", metavar="unix:PATH", help="Take bridges, ports and controllers from an ovsdb-server."),
]


@dataclass(frozen=True)
class Followed:
    """A database, and what it says about how the switch starts."""

    configurer: "Configurer"
    cores: str | None
    max_sleep: int
    waits_for_rules: bool
    expects_rules: bool

    def take_charge(self, live: "LiveSwitch") -> None:
        live.configurer, live.continuity.expects_rules = self.configurer, self.expects_rules
        if self.waits_for_rules:
            live.continuity.waits = True


def empty_fabric(source: RuleSource, _bound: Sequence[int]) -> "Translator":
    from p4vs._translation.fabric import Fabric

    return Fabric(refinements(source.without), source.vlan_limit)


def check(target: str, ports: Bindings, given: Mapping[str, object]) -> None:
    """`given` has the options whose place the database takes."""
    if clash := next((name for name, value in given.items() if value), None):
        raise P4vsError(f"{clash} does not go with --ovsdb, whose database says what the bridges have; leave it out")
    if any(port != UNDERLAY_NAME for port, _ in ports.pairs):
        raise P4vsError(f"with --ovsdb, --port is only for {UNDERLAY_NAME}; add the others with `ovs-vsctl add-port`")
    if target == "bmv2":
        raise P4vsError("bmv2 cannot add ports while it runs, as --ovsdb needs; use --target dpdk")


@contextmanager
def following(
    address: str | None, credentials: tuple[Path | None, Path | None, Path | None]
) -> Iterator[Followed | None]:
    if address is None:
        yield None
        return
    from p4vs._bridges import tuning
    from p4vs._bridges.configurer import OvsdbConfigurer
    from p4vs._ovsdb.database import Database
    from p4vs._ovsdb.run_folder import run_folder, standing_in_for_the_daemon
    from p4vs._tls import Credentials

    database = Database(address)
    first = database.first_configuration()
    with standing_in_for_the_daemon(run_folder(address)) as control_socket:
        yield Followed(
            OvsdbConfigurer(database, first, control_socket, Credentials(*credentials)),
            tuning.forwarding_cores(first),
            tuning.longest_sleep(first),
            tuning.waits_for_rules(first),
            any(bridge.controller or bridge.fail_mode == "secure" for bridge in first.bridges),
        )
