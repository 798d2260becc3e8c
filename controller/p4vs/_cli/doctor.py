"""Says what is installed, which targets can run, and how to get the rest."""

import os
import shutil
import sys
from importlib.metadata import version

import typer

from p4vs._errors import P4vsError
from p4vs._folders import cache_folder

_OPTIONAL = {
    "p4c-bm2-ss": "only needed to change the P4 program; build it from github.com/p4lang/p4c",
    "ovs-ofctl": "only needed to talk OpenFlow and to compare; `sudo apt install openvswitch-switch`",
}


def _missing(target: str) -> list[str]:
    from p4vs._targets.launch import find_target

    try:
        return find_target(target).missing()
    except P4vsError as error:  # one target's trouble must not hide the others
        return [str(error)]


def doctor() -> None:
    """Say what is installed, which targets can run, and how to get the rest."""
    from p4vs._targets.launch import TARGETS

    print(f"p4vs {version('p4vs')} on Python {sys.version.split()[0]}; builds are kept in {cache_folder()}")
    problems = {name: _missing(name) for name in TARGETS}
    for name, missing in problems.items():
        print(f"target {name}: {'; '.join(missing) or 'ready'}")
    for program, advice in _OPTIONAL.items():
        print(f"{program}: {shutil.which(program) or f'not found ({advice})'}")
    print(f"Linux interfaces as ports: {'ready' if os.geteuid() == 0 else 'need root or CAP_NET_RAW; captures do not'}")
    if all(problems.values()):
        raise typer.Exit(1)
