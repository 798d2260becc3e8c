"""The programs and the switches that these tests use. Only a user's own t4p4s can build a switch."""

import os
from pathlib import Path

import pytest

from p4vs_compiler.p4c import saved_output

AWKWARD = Path(__file__).parent / "awkward" / "awkward.p4"


def awkward_program():
    program = saved_output(AWKWARD, AWKWARD.parent / "generated")
    assert program, "awkward.p4 was edited; run `python -m p4vs_compiler` on it"
    return program


def needs_switch(variable="P4VS_T4P4S_SWITCH"):
    reason = f"NOT TESTED ON T4P4S: build a switch as docs/t4p4s.md describes, and set {variable}"
    return pytest.mark.skipif(not os.environ.get(variable), reason=reason)
