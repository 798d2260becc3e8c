"""`export`, and the one message for each way in which a switch can be missing or wrong. No t4p4s is needed."""

import os
import re
import shutil
from pathlib import Path

import pytest

from p4vs._p4runtime.program import builtin_program
from p4vs_dpdk import build
from p4vs_t4p4s.sources import sources_for
from tests.support.command import p4vs, refusal
from tests.t4p4s.switches import awkward_program

DATAPATH = ("datapath", "--target", "t4p4s", "--p4runtime", "unix:p4runtime", "--port", "1=dpdk:net_null0")
UNSET = {name: value for name, value in os.environ.items() if name != "P4VS_T4P4S_SWITCH"}


def impostor(folder, *build_ids, mode=0o755):
    """Has the marks of a switch, and leaves a file if it is run."""
    path = folder / "switch"
    marks = "".join(f"# p4vs-t4p4s-build={build_id}\n" for build_id in build_ids)
    path.write_text(f"#!/bin/sh\n{marks}touch {folder}/ran\necho 'no such device' >&2\nexit 3\n")
    path.chmod(mode)
    return path


def our_id():
    return sources_for(builtin_program()).build_id


def test_export_writes_every_file_that_our_sources_include(tmp_path):
    p4vs("export", "--target", "t4p4s", "--out", tmp_path)
    assert "V1Switch(" in (tmp_path / "p4vs_t4p4s.p4").read_text()
    assert (tmp_path / "p4info.txtpb").exists()
    for source in (tmp_path / "runtime").iterdir():
        for name in re.findall(r'#include "(.*)"', source.read_text()):
            proto = tmp_path / "proto" / re.sub(r"(\.grpc)?\.pb\.h$", ".proto", name)
            assert (source.parent / name).exists() or proto.exists(), f"{source.name} includes {name}"
    # The parser, the controls and the deparser must be t4p4s's.
    assert not (tmp_path / "runtime/program_code.h").exists()
    assert "stages_parse" in (tmp_path / "runtime/pipeline.c").read_text()
    assert our_id() in (tmp_path / "with_t4p4s/build_id.h").read_text()


def test_the_build_id_follows_the_program_and_our_c(tmp_path, monkeypatch):
    before = our_id()
    assert sources_for(awkward_program()).build_id != before
    copy = shutil.copytree(build.RUNTIME, tmp_path / "runtime")
    monkeypatch.setattr(build, "RUNTIME", copy)
    assert our_id() == before
    with (copy / "tables/table.c").open("a") as source:
        source.write("\n")
    assert our_id() != before


def test_export_names_a_construct_that_it_cannot_lower_and_writes_nothing(tmp_path):
    workout = Path(__file__).parents[1] / "compiler/workout/workout.p4"
    message = refusal("export", "--target", "t4p4s", "--program", workout, "--out", tmp_path)
    assert "t4p4s" in message and "a field after a varbit" in message
    assert not list(tmp_path.iterdir())


def test_with_no_switch_the_message_says_how_to_get_one(tmp_path):
    message = refusal(*DATAPATH, env=UNSET, cwd=tmp_path)
    assert all(words in message for words in ("p4vs export --target t4p4s", "--switch FILE", "P4VS_T4P4S_SWITCH"))
    assert "target t4p4s: no t4p4s switch is named" in p4vs("doctor", env=UNSET, check=False).stdout


def test_the_option_goes_before_the_variable(tmp_path):
    environment = UNSET | {"P4VS_T4P4S_SWITCH": "/nowhere/a"}
    assert "/nowhere/a: no such file; make P4VS_T4P4S_SWITCH" in refusal(*DATAPATH, env=environment, cwd=tmp_path)
    assert "b: no such file; make --switch" in refusal(*DATAPATH, "--switch", "b", env=environment, cwd=tmp_path)


@pytest.mark.parametrize(
    ("marks", "mode", "words"),
    [
        ((), 0o755, "is not a p4vs switch"),
        (("0123",), 0o755, "another version"),
        (("ours", "0123"), 0o755, "another version"),  # one side of the glue was not compiled again
        (("ours",), 0o644, "is not executable"),
    ],
)
def test_a_wrong_switch_is_refused_and_never_run(tmp_path, marks, mode, words):
    switch = impostor(tmp_path, *(our_id() if mark == "ours" else mark for mark in marks), mode=mode)
    message = refusal(*DATAPATH, "--switch", switch, cwd=tmp_path)
    assert str(switch) in message and words in message
    assert not (tmp_path / "ran").exists()


def test_a_switch_that_dies_at_the_start_is_reported(tmp_path):
    impostor(tmp_path, our_id())
    done = p4vs(*DATAPATH, "--switch", "switch", cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert "the t4p4s target exited with status 3" in done.stderr and "no such device" in done.stderr
