"""The `upgrade` command. This process builds the datapath, so it is of the p4vs that is installed now."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from p4vs._cli import options
from p4vs._cli.connections import ControlSocket
from p4vs._control_socket import run_command, shown_to_switch
from p4vs._errors import P4vsError

MAX_RESTARTS = 10
MaxRestarts = Annotated[
    int, typer.Option(min=0, metavar="N", help="How often in a row to start a target again that has died.")
]


def upgrade(
    unixctl: ControlSocket,
    program: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A P4 source or p4c's JSON. By default, the running one's file.")
    ] = None,
    builtin: Annotated[bool, typer.Option("--builtin", help="Go back to the program in p4src/.")] = False,
    switch: options.Switch = None,
    datapath: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The control socket of `p4vs datapath`, if that runs apart.")
    ] = None,
) -> None:
    """Replace a running switch's datapath with a new build or a changed P4 program."""
    from p4vs._p4runtime.program import load_program
    from p4vs._targets.launch import Replaceable, find_target

    if program and builtin:
        raise P4vsError("--program and --builtin each name the program; give one")
    parent = datapath or unixctl  # which alone is trusted to name the program
    running = json.loads(run_command(parent, "datapath/show", [], trusts_others=not datapath))
    if not program and not builtin and running["program"]:
        program = Path(running["program"])
    target, loaded = find_target(running["target"]), load_program(program, running["target"])
    assert isinstance(target, Replaceable)
    binary = target.binary_for(loaded, switch or (running["switch"] and Path(running["switch"])))
    with ExitStack() as stack:
        contents = loaded.p4info.SerializeToString(deterministic=True), loaded.device_config
        paths = [binary, *(stack.enter_context(shown_to_switch(parent, each)) for each in contents)]
        paths += [program.absolute()] if program else []
        command, controller = ("datapath/upgrade-with", [unixctl.absolute()]) if datapath else ("datapath/upgrade", [])
        sys.stdout.write(run_command(parent, command, list(map(str, (*controller, *paths)))))
