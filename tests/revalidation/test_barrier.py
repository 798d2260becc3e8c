"""The barrier promise, under live traffic."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from p4vs._control_socket import run_command
from tests.support.command import daemon
from tests.support.hosts import Network

needs_bmv2 = pytest.mark.skipif(not shutil.which("simple_switch_grpc"), reason="NOT TESTED ON BMV2: it is not on PATH")


@pytest.mark.parametrize(("target", "changes"), [("dpdk", 10_000), pytest.param("bmv2", 300, marks=needs_bmv2)])
def test_no_packet_is_stale_or_sees_half_a_bundle(tmp_path, target, changes):
    with Network() as network:
        space = network.switch
        for number in (1, 2):
            space.run("ip", "link", "add", f"port{number}", "type", "veth", "peer", f"host{number}")
            for name in (f"port{number}", f"host{number}"):
                space.run("ip", "link", "set", name, "addrgenmode", "none")
                space.run("ip", "link", "set", name, "up")
        sockets = f"--listen=punix:{tmp_path}/openflow", f"--unixctl={tmp_path}/control"
        with daemon("run", "--port=1=port1", "--port=2=port2", f"--target={target}", *sockets, prefix=space.prefix):
            command = [sys.executable, "-m", "tests.revalidation.live_changes", f"{tmp_path}/openflow", str(changes)]
            done = subprocess.run(
                [*space.prefix, *command], cwd=Path(__file__).parents[2], capture_output=True, text=True
            )
            assert not done.stderr
            assert " 0 wrong" in run_command(tmp_path / "control", "audit", [])
    counts = json.loads(done.stdout)
    assert (counts["stale"], counts["mixed"], counts["untouched_back"]) == (0, 0, counts["untouched_sent"])
    assert counts["changed_back"] > changes
