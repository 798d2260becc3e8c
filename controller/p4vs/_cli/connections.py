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


def connection_limits(table: int | None, zone_limits: Sequence[str] | None) -> ConnectionLimits:
    pairs = (argument.partition("=")[::2] for argument in zone_limits or ())
    limits = {zone: number("the N of --zone-limit ZONE=N", limit, 32) for zone, limit in pairs}
    default = limits.pop("default", None)
    zones = {number("the ZONE of --zone-limit ZONE=N", zone, 16): limit for zone, limit in limits.items()}
    return ConnectionLimits(table, default, zones)


def connections(
    unixctl: Annotated[Path, typer.Option(metavar="PATH", help="The control socket that `p4vs run` was given.")],
    original: Annotated[
        str, typer.Argument(metavar="[ORIGINAL]", help="Fields of the first direction, as ct_nw_src=10.0.0.1,...")
    ] = "",
    reply: Annotated[str, typer.Argument(metavar="[REPLY]", help="Fields of the other direction.")] = "",
    zone: Annotated[int | None, typer.Option(min=0, max=0xFFFF, metavar="N", help="Only in this zone.")] = None,
    flush: Annotated[bool, typer.Option("--flush", help="Remove them instead of listing them.")] = False,
    timeouts: Annotated[bool, typer.Option("--timeouts", help="Show how long each has left.")] = False,
) -> None:
    """List or flush a running switch's connections, in Open vSwitch's format."""
    selection = [original, reply] if zone is None else [f"zone={zone}", original, reply]
    if flush:
        run_command(unixctl, FLUSH, selection)
    else:
        sys.stdout.write(run_command(unixctl, DUMP, ["-s", *selection] if timeouts else selection))
