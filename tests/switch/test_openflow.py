"""`--listen`, with stock ovs-ofctl and with bad messages."""

import socket
import struct
from contextlib import suppress
from random import Random

import pytest

from p4vs._openflow import messages
from p4vs._p4runtime.runtime_statistics import PortStatistics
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


def test_what_is_not_built_gets_an_error(listener):
    assert "OFPBRC_BAD_TYPE" in ask(listener, "add-flow", "actions=drop")
    assert "OFPBRC_BAD_STAT" in ask(listener, "dump-flows")
    assert "version negotiation failed" in ask(listener, "show", version="OpenFlow10")


def test_garbage_ends_only_its_own_connection(listener):
    rng = Random(1)
    for _ in range(100):
        with socket.socket(socket.AF_UNIX) as connection, suppress(ConnectionError):
            connection.connect(str(listener))
            connection.sendall(messages.hello()[: rng.choice((0, 16))] + rng.randbytes(rng.randrange(100)))
    assert any("1(uplink)" in ask(listener, "show") for _ in range(100))


def test_any_request_gets_whole_messages_with_its_xid():
    rng = Random(2)
    ports = [messages.PortState("é" * 20, 1.5, PortStatistics(n, n)) for n in range(1, 1001)]
    longest = 0
    for xid in range(20_000):
        body = rng.choice((b"\0\4" + bytes(6) + b"\xff" * 4 + bytes(4), b"\0\x0d" + bytes(6), rng.randbytes(20)))
        body = body[: rng.choice((0, 3, 8, 16))] if xid % 50 else body
        request = struct.pack("!BBHI", rng.choice((4, 4, 4, 1, 200)), rng.randrange(30), 8 + len(body), xid) + body
        assert messages.refusal_of_hello(request) or request[1] == messages.Type.HELLO
        reply, at = messages.answer(request, 1, lambda: ports), 0
        while at < len(reply):
            _, _, length, answered = struct.unpack_from("!BBHI", reply, at)
            assert answered == xid and length >= 8
            at += length
        assert at == len(reply)
        longest = max(longest, at)
    assert longest > 0xFFFF  # so replies in several parts were among them
