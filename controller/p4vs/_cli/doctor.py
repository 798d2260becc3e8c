"""Says what is installed and which targets can run, or what is wrong with a running switch."""

import json
import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from p4vs._errors import P4vsError
from p4vs._folders import cache_folder

_SECONDS, _FEWEST_SECONDS, _MOST_SECONDS = 3, 0.2, 3600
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


def _examine_installation() -> None:
    from p4vs._kernel.loading import load_kernel
    from p4vs._targets.launch import TARGETS

    print(f"p4vs {version('p4vs')} on Python {sys.version.split()[0]}; builds are kept in {cache_folder()}")
    problems = {name: _missing(name) for name in TARGETS}
    for name, missing in problems.items():
        print(f"target {name}: {'; '.join(missing) or 'ready'}")
    print(f"translation kernel: {load_kernel() or 'ready'}")
    for program, advice in _OPTIONAL.items():
        print(f"{program}: {shutil.which(program) or f'not found ({advice})'}")
    print(f"Linux interfaces as ports: {'ready' if os.geteuid() == 0 else 'need root or CAP_NET_RAW; captures do not'}")
    if all(problems.values()):
        raise typer.Exit(1)


def checked_seconds(option: str, seconds: float) -> float:
    if not _FEWEST_SECONDS <= seconds <= _MOST_SECONDS:
        raise P4vsError(f"{option}: {seconds:g} is out of range; write from {_FEWEST_SECONDS} to {_MOST_SECONDS}")
    return seconds


def _examine_switch(path: Path, seconds: float, as_json: bool) -> None:
    from p4vs._monitoring.cores import read_threads, sharers
    from p4vs._monitoring.diagnosis import Evidence, diagnose
    from p4vs._monitoring.window import windows

    threads, window = read_threads(), next(windows(path, seconds))
    findings = diagnose(Evidence(window, sharers(threads, read_threads(), window.now)))
    problems = sum(each.is_problem for each in findings)
    if as_json:
        print(json.dumps({"format": 1, "healthy": not problems, "findings": [each._asdict() for each in findings]}))
    else:
        for each in findings:
            print(f"{'problem' if each.is_problem else 'note'}: {each.check}: {each.what}\n  {each.advice}")
        verdict = f"{problems} problem{'s' * (problems > 1)}" if problems else "healthy"
        rates = f"{window.rate('packets'):,.0f} packets and {window.rate('upcalls'):,.0f} upcalls a second"
        print(f"{verdict}: watched for {window.seconds:.1f} s, at {rates}")
    if problems:
        raise typer.Exit(1)


def doctor(
    unixctl: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Examine the running switch that has this control socket.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="N", help=f"How long to watch it.  [default: {_SECONDS}]")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print its findings as JSON.")] = False,
) -> None:
    """Say what is installed and which targets can run, or what is wrong with a running switch."""
    if unixctl:
        _examine_switch(unixctl, checked_seconds("--seconds", _SECONDS if seconds is None else seconds), as_json)
    elif as_json or seconds is not None:
        raise P4vsError("--seconds and --json are for a running switch; give --unixctl PATH too")
    else:
        _examine_installation()
