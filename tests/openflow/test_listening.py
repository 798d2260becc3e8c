"""`--listen`, with stock ovs-ofctl and with bad messages."""

import socket
from contextlib import suppress
from random import Random

import pytest

from p4vs._wire import messages
from tests.support.command import daemon, write_pcap
from tests.support.ovs import ofctl
from tests.support.switch import udp


@pytest.fixture(scope="module")
def listener(tmp_path_factory):
    folder = tmp_path_factory.mktemp("openflow")
    (folder / "flows.txt").write_text("in_port=uplink,actions=vm\n")
    (folder / "ports.txt").write_text("1 uplink dummy\n700 vm dummy\n")
    source = write_pcap(folder / "in.pcap", enumerate([udp(payload=bytes(22))] * 5))
    ports = [f"--port=uplink=dpdk:net_pcap1,rx_pcap={source}", "--port=700=dpdk:net_null2,no-rx=1"]
    with daemon("run", folder, *ports, "--buffers=8191", f"--listen=punix:{folder}/socket"):
        yield folder / "socket"
    assert not (folder / "socket").exists()


def ask(listener, command, *arguments, version="OpenFlow13"):
    done = ofctl(command, f"unix:{listener}", *arguments, version=version)
    return done.stdout + done.stderr


def test_ovs_ofctl_sees_the_ports_and_their_counts(listener):
    shown = ask(listener, "show")
    assert "1(uplink)" in shown and "700(vm)" in shown and "PORT_STATS" in shown
    assert ask(listener, "probe") == ""
    assert any("tx pkts=5, bytes=320" in ask(listener, "dump-ports", "700") for _ in range(500))
    assert "2 ports" in ask(listener, "dump-ports")
    assert "rx pkts=5, bytes=320" in ask(listener, "dump-ports", "1")
    assert listener.stat().st_mode & 0o077 == 0


def test_garbage_ends_only_its_own_connection(listener):
    rng = Random(1)
    for _ in range(100):
        with socket.socket(socket.AF_UNIX) as connection, suppress(ConnectionError):
            connection.connect(str(listener))
            connection.sendall(messages.hello()[: rng.choice((0, 16))] + rng.randbytes(rng.randrange(100)))
    assert any("1(uplink)" in ask(listener, "show") for _ in range(100))
