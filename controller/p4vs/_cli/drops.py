"""The `drops` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from p4vs._control_socket import run_command
from p4vs._drops.names import MEANINGS
from p4vs._errors import P4vsError


def drops(
    unixctl: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The control socket that `p4vs run` was given.")
    ] = None,
    port: Annotated[
        str | None, typer.Option(metavar="PORT", help="Only the drops of packets that came in by this port.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    names: Annotated[bool, typer.Option("--names", help="List the names that a drop can have.")] = False,
) -> None:
    """Show what a running switch has dropped, and why."""
    if names:
        sys.stdout.writelines(f"{name:32}{meaning}\n" for name, meaning in MEANINGS.items())
    elif unixctl is None:
        raise P4vsError("it needs a running switch; give --unixctl PATH, as `p4vs run` was given")
    else:
        sys.stdout.write(run_command(unixctl, "drops/show", ["--json"] * as_json + ([port] if port else [])))
