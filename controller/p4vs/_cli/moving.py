"""The commands that move connections from one switch to another."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from p4vs._cli.connections import ControlSocket, OfPort, OfZone, Original, Reply, selection_words
from p4vs._cli.output_files import OutputFile
from p4vs._conntrack.commands import EXPORT, IMPORT
from p4vs._control_socket import run_command, shown_to_switch
from p4vs._errors import P4vsError
from p4vs._rules.text_files import MAX_FILE_BYTES


def export_connections(
    unixctl: ControlSocket,
    original: Original = "",
    reply: Reply = "",
    port: OfPort = None,
    zone: OfZone = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="By default, standard output.")] = None,
) -> None:
    """Write a running switch's connections in a form that another can import."""
    os.umask(0o077)  # sequence numbers are enough to reset a connection
    write = OutputFile(out).write if out else sys.stdout.write
    write(run_command(unixctl, EXPORT, selection_words(original, reply, zone, port)))


def _content(file: str) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as source:
            content = source.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise P4vsError(f"{file}: cannot read it ({error.strerror}); name a file that you can read") from None
    if len(content) > MAX_FILE_BYTES:
        raise P4vsError(f"{file}: the file is too large; the most is {MAX_FILE_BYTES >> 20} MiB")
    return content


def import_connections(
    unixctl: ControlSocket,
    file: Annotated[str, typer.Argument(metavar="FILE", help="What export-connections wrote; - for standard input.")],
    port: Annotated[
        list[str] | None, typer.Option(metavar="[OLD=]NEW", help="The port that they have here. May be repeated.")
    ] = None,
    zone: Annotated[
        list[str] | None, typer.Option(metavar="[OLD=]NEW", help="The zone that they have here. May be repeated.")
    ] = None,
) -> None:
    """Add exported connections to a running switch: all of them, or none."""
    changes = [*(f"port={each}" for each in port or ()), *(f"zone={each}" for each in zone or ())]
    with shown_to_switch(unixctl, _content(file)) as copy:
        name = "standard input" if file == "-" else file
        sys.stdout.write(run_command(unixctl, IMPORT, [str(copy), f"name={name}", *changes]))
