"""Runs examples/ovn: two hosts under stock OVN."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/ovn/two_hosts.py"
FEATURES = ("DHCP", "pings", "TCP", "through the router", "ACL", "load balancer", "SNAT")


@pytest.mark.usefixtures("network")
@pytest.mark.parametrize("second", ["ovs", "p4vs"])
def test_ovn_runs_two_hosts(second):
    path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
    if not all(shutil.which(program, path=path) for program in ("ovn-northd", "ovn-controller", "busybox")):
        pytest.skip("NOT TESTED WITH OVN: it or busybox is missing; run scripts/setup --dev")
    done = subprocess.run([sys.executable, EXAMPLE, f"--host2={second}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for feature in FEATURES:
        assert any(line.startswith("ok") and feature in line for line in done.stdout.splitlines()), feature
