"""The native fuzzers take minutes to build, so the suite checks only that they still fit the code."""

import subprocess

from fuzz.native import seeds
from fuzz.native.build import harness_steps
from p4vs_dpdk.build import Runtime
from p4vs_dpdk.toolchain import find_toolchain


def test_the_harness_fits_the_runtime():
    runtime = Runtime(find_toolchain())
    runtime.generate_stubs()
    for step in harness_steps(runtime):
        if step.name != "mutator.cc":  # which uses nothing of the runtime
            done = subprocess.run([*step.command, "-fsyntax-only"], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr


def test_seeds_are_recorded_from_the_controller():
    recorded = b"".join(seeds.server_seeds())
    assert b"conntrack" in recorded and b"p4vs/packet-batch" in recorded
