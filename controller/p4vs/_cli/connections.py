"""The `connections` command, and the options that limit connections."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from p4vs._conntrack.commands import DUMP, FLUSH
from p4vs._conntrack.table import ConnectionLimits
from p4vs._conntrack.text import number
from p4vs._control_socket import run_command

MaxConnections = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="The most connections to track.  [default: 3000000]")
]
ZoneLimits = Annotated[
    list[str] | None,
    typer.Option(metavar="ZONE=N", help="The most connections in a zone; default=N for each other. May be repeated."),
]
ControlSocket = Annotated[Path, typer.Option(metavar="PATH", help="The control socket that `p4vs run` was given.")]
Original = Annotated[
    str, typer.Argument(metavar="[ORIGINAL]", help="Fields of the first direction, as ct_nw_src=10.0.0.1,...")
]
Reply = Annotated[str, typer.Argument(metavar="[REPLY]", help="Fields of the other direction.")]
OfZone = Annotated[int | None, typer.Option(min=0, max=0xFFFF, metavar="N", help="Only in this zone.")]
OfPort = Annotated[str | None, typer.Option(metavar="N", help="Only those opened from this port, or towards it.")]


def connection_limits(table: int | None, zone_limits: Sequence[str] | None) -> ConnectionLimits:
    pairs = (argument.partition("=")[::2] for argument in zone_limits or ())
    limits = {zone: number("the N of --zone-limit ZONE=N", limit, 32) for zone, limit in pairs}
    default = limits.pop("default", None)
    zones = {number("the ZONE of --zone-limit ZONE=N", zone, 16): limit for zone, limit in limits.items()}
    return ConnectionLimits(table, default, zones)


def selection_words(original: str, reply: str, zone: int | None, port: str | None) -> list[str]:
    named = {"port": port, "zone": zone}
    return [*(f"{name}={value}" for name, value in named.items() if value is not None), original, reply]


def connections(
    unixctl: ControlSocket,
    original: Original = "",
    reply: Reply = "",
    zone: OfZone = None,
    port: OfPort = None,
    flush: Annotated[bool, typer.Option("--flush", help="Remove them instead of listing them.")] = False,
    timeouts: Annotated[bool, typer.Option("--timeouts", help="Show how long each has left.")] = False,
) -> None:
    """List or flush a running switch's connections, in Open vSwitch's format."""
    selection = selection_words(original, reply, zone, port)
    if flush:
        run_command(unixctl, FLUSH, selection)
    else:
        sys.stdout.write(run_command(unixctl, DUMP, ["-s", *selection] if timeouts else selection))
