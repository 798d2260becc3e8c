"""Finds the switch that the user built, and checks it without running it."""

import os
import re
from pathlib import Path

from p4vs._errors import P4vsError

VARIABLE = "P4VS_T4P4S_SWITCH"
_HOW_TO_BUILD = "what `p4vs export --target t4p4s --out DIR` writes, as docs/t4p4s.md describes"
_MARK = re.compile(rb"p4vs-t4p4s-build=([0-9a-f]+)")  # glue/stages.h puts it there


def find_switch(named: Path | None) -> Path:
    if named is None and not os.environ.get(VARIABLE):
        raise P4vsError(f"no t4p4s switch is named; build {_HOW_TO_BUILD}, then give --switch FILE or set {VARIABLE}")
    path = named or Path(os.environ[VARIABLE])
    if not path.is_file():
        source = "--switch" if named else VARIABLE
        raise P4vsError(f"{path}: no such file; make {source} name the switch built from {_HOW_TO_BUILD}")
    return path.absolute()


def check_switch(path: Path, build_id: str) -> None:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise P4vsError(f"{path}: cannot read it ({error.strerror}); name a switch that you may read") from None
    marks = {mark.decode() for mark in _MARK.findall(content)}
    if not marks:
        raise P4vsError(f"{path} is not a p4vs switch; name the one built from {_HOW_TO_BUILD}")
    if marks != {build_id}:
        raise P4vsError(
            f"{path} was built from another version of the P4 program or of p4vs; build it again from {_HOW_TO_BUILD}"
        )
    if not os.access(path, os.X_OK):
        raise P4vsError(f"{path} is not executable; run `chmod +x {path}`")
