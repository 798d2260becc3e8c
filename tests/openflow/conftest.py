import struct
import tempfile
from pathlib import Path

import pytest

from p4vs._wire.cursor import ALL_32
from p4vs._wire.groups import ALL_GROUPS
from p4vs._wire.messages import message
from p4vs._wire.versions import NICIRA, V13
from tests.openflow.idle_switch import PORTS, PORTS_TEXT
from tests.openflow.support import VERSIONS, Client, ask, flow_mod, lines_of, until
from tests.support.command import daemon
from tests.support.ovs import running_ovs

_DELETE_ALL = (
    flow_mod(V13, table=255, command=3),
    message(V13, "group_mod", struct.pack("!H2xI", 2, ALL_GROUPS)),
    message(V13, "meter_mod", struct.pack("!H2xI", 2, ALL_32)),
    message(V13, "option_mod", struct.pack("!H6x", 2), NICIRA),
)


class Pair:
    """`p4vs run` and Open vSwitch, with the same ports."""

    def __init__(self, folder, bridge):
        self.ours, self.theirs = self.paths = folder / "socket", bridge.socket
        self.version = "OpenFlow15"

    def answers(self, *command, version=None):
        return [sorted(lines_of(ask(path, *command, version=version or self.version))) for path in self.paths]

    def agree(self, *command, version=None):
        """Runs an ovs-ofctl command on both, which must say the same."""
        ours, theirs = map(_without_quotation, self.answers(*command, version=version))
        assert ours == theirs, command
        return "\n".join(ours)

    def change(self, *command, version=None):
        assert self.agree(*command, version=version) == ""


def _without_quotation(lines):
    """Long replies are split at other places, and an error may quote more of its request or less."""
    errors = [line for line in lines if "OFPT_ERROR" in line or line.startswith("Error ")]
    return [line.partition(" for: ")[0] for line in errors] or [line for line in lines if " reply" not in line]


@pytest.fixture(scope="module")
def switches():
    ports = [f"--port={port}=dpdk:net_null{port},no-rx=1" for port in PORTS]
    with tempfile.TemporaryDirectory() as name, running_ovs(PORTS) as bridge:
        (Path(name) / "flows.txt").write_text("")
        (Path(name) / "ports.txt").write_text(PORTS_TEXT)
        with daemon(
            "run", name, *ports, "--buffers=8191", f"--listen=punix:{name}/socket", f"--unixctl={name}/control"
        ):
            yield Pair(Path(name), bridge)


@pytest.fixture
def pair(switches):
    """With empty tables."""
    switches.version = "OpenFlow15"
    for path in switches.paths:
        with Client(path) as client:
            until(lambda: not client.errors(*_DELETE_ALL))  # Open vSwitch frees a rule's options a little later
    return switches


@pytest.fixture(params=VERSIONS.values())
def each_version(request, pair):
    pair.version = request.param
    return pair
