"""A live switch between two silent hosts, which send only the frames that a test gives them."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from p4vs._control_socket import run_command
from p4vs._ipfix.collectors import parse_collectors
from tests.openflow.support import until
from tests.support.command import daemon

PORTS = "1 left dummy\n2 right dummy\n9 vx vxlan remote_ip=192.0.2.1\n"
COLLECTORS = parse_collectors(["1=127.0.0.1"])  # a replay sends it nothing
_SENDER = """
import socket, sys
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as raw:
    raw.bind(("eth0", 0))
    for line in sys.stdin:
        raw.send(bytes.fromhex(line))
"""


def require(tool, package):
    if not shutil.which(tool):
        pytest.skip(f"NOT TESTED WITH {tool}: install Debian's {package}")


def once_sampled(switch):
    """The statistics of a replay, which does not wait for its samples."""

    def settled():
        switch.player.controller.serve(0, lambda: switch.cache.now)
        statistics = switch.statistics()
        return not statistics["balance"]["unaccounted"] and statistics

    return until(settled)


class Rig:
    def __init__(self, network, folder, rules):
        self.network, self.folder, self.control = network, folder, folder / "control"
        self.hosts = {number: network.add_host(number) for number in (1, 2)}
        for host in self.hosts.values():
            host.run("sh", "-c", "echo 1 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6 && ip address flush dev eth0")
        (folder / "flows.txt").write_text(rules)
        (folder / "ports.txt").write_text(PORTS)

    @contextmanager
    def running(self, *options):
        ports = ("--port=1=port1", "--port=2=port2", "--buffers=8191", f"--unixctl={self.control}")
        with daemon("run", self.folder, *ports, *options, prefix=self.network.switch.prefix) as self.switch:
            yield self

    def send(self, port, frames):
        command = [*self.hosts[port].prefix, "python3", "-SIc", _SENDER]
        subprocess.run(command, input="\n".join(frame.hex() for frame in frames), text=True, check=True)

    def drops(self):
        return json.loads(run_command(self.control, "drops/show", ["--json"]))

    def balanced(self, received):
        """The drops, once so many packets have come and all are accounted for."""

        def settled():
            drops = self.drops()
            balance = drops["balance"]
            is_idle = (
                balance["in"]["received"] >= received and not balance["unaccounted"] and not balance["out"]["held"]
            )
            return is_idle and drops

        return until(settled)
