"""Runs ptf-tests/ on each target."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from p4vs._targets.launch import TARGETS
from tests.p4runtime.stock import PATH, ROOT, VENV, needs_stock_clients

SUITE = ROOT / "ptf-tests"


def run(*arguments, suite=SUITE, **environment):
    environment = os.environ | {"PATH": PATH, "P4VS_CLIENTS_VENV": str(VENV)} | environment
    done = subprocess.run([sys.executable, suite / "run", *arguments], capture_output=True, text=True, env=environment)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def run_or_skip(*arguments, **options):
    done = run(*arguments, **options)
    if done.returncode == 77:
        pytest.skip(f"PTF on {done.stdout.splitlines()[-1]}")
    return done


@needs_stock_clients
@pytest.mark.timeout(1500)
@pytest.mark.parametrize("name", TARGETS)
def test_suite(name):
    written = sum(path.read_text().count("def runTest") for path in SUITE.glob("*/*.py"))
    done = run_or_skip(name)
    assert done.returncode == 0 and f"{name}: {written} passed, 0 failed" in done.stdout, done.stdout + done.stderr


@needs_stock_clients
def test_wrong_packet_fails_the_run(tmp_path):
    suite = shutil.copytree(SUITE, tmp_path / "suite")
    file = suite / "program" / "packet_io.py"
    file.write_text(file.read_text().replace("mode=SEND, port=3", "mode=SEND, port=4"))
    done = run_or_skip("dpdk", "--only=packet_io", suite=suite)
    assert done.returncode == 1
    assert re.search(r"dpdk: \d+ passed, 1 failed\n  packet_io.SendSkipsTheTables\n$", done.stdout), done.stdout


def test_log_that_ptf_deletes_is_in_a_scratch_folder(tmp_path):
    spy, scratch = tmp_path / "bin" / "ptf", tmp_path / "tmp"
    for folder in (spy.parent, scratch):
        folder.mkdir()
    spy.write_text('#!/bin/sh\necho "$@"\n')
    spy.chmod(0o755)
    done = run_or_skip("dpdk", "--only=eviction", P4VS_CLIENTS_VENV=str(tmp_path), TMPDIR=str(scratch))
    assert f"--log-file={scratch}/" in done.stdout and not any(scratch.iterdir())


def test_run_that_tests_nothing_says_so(tmp_path):
    done = run(P4VS_CLIENTS_VENV=str(tmp_path))
    assert done.returncode == 77 and done.stdout.count("SKIPPED, NOT TESTED") == len(TARGETS)


@pytest.mark.parametrize("argument", ["tofino", "--only=tofino"])
def test_unknown_name_is_refused(argument):
    done = run(argument)
    assert done.returncode in (1, 2) and "'tofino'; write one of" in done.stderr
