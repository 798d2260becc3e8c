"""A running switch under traffic, through stock ovs-appctl."""

import json
import re
import socket
import time

import pytest

from p4vs._wire.messages import message
from p4vs._wire.versions import V13
from tests.openflow.support import Client, appctl, ask, until
from tests.support.command import daemon, write_pcap
from tests.support.switch import udp

PACKET_INS = 20  # a second


def _with_checksum(frame):
    return frame[:24] + (-int.from_bytes(frame[14:34]) % 0xFFFF).to_bytes(2) + frame[26:]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("control")
    (folder / "flows.txt").write_text("udp,actions=ct(commit),normal,controller\n")
    source = write_pcap(folder / "in.pcap", [(0, _with_checksum(udp(payload=bytes(22))))])
    ports = [f"--port=1=dpdk:net_pcap1,rx_pcap={source},infinite_rx=1", "--port=2=dpdk:net_null2,no-rx=1"]
    sockets = [f"--listen=punix:{folder}/socket", f"--unixctl={folder}/control", f"--packet-in-limit={PACKET_INS}"]
    with daemon("run", folder / "flows.txt", *ports, "--buffers=8191", *sockets) as switch:
        until(lambda: re.search("packets:[1-9]", control(folder, "dpctl/dump-flows")))
        yield folder
        control(folder, "exit")
        assert switch.process.wait(60) == 0 and not (folder / "control").exists()


def control(folder, *words):
    done = appctl(folder / "control", *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("list-commands", r"audit[\s\S]*ofproto/trace"),
        ("ofproto/trace br0 in_port=1,udp", r"Megaflow: .*udp.*\nDatapath actions: ct\(commit\)"),
        ("dpctl/dump-flows", r"in_port\(1\).*proto=17.*actions:ct\(commit\)"),
        ("dpctl/dump-conntrack", r"udp,orig=\(src=10.0.0.99,dst=10.0.0.1,"),
        ("dpctl/show -s", r"lookups: hit:[1-9][\s\S]*port 2: net_null2"),
        ("upcall/show", r"\(current [1-9]"),
        ("fdb/show br0", r"1 +0 +02:00:00:00:00:01"),
        ("audit", r"checked [1-9]\d* megaflows: 0 wrong"),
    ],
)
def test_commands(folder, command, expected):
    assert re.search(expected, control(folder, *command.split()))


def test_purged_megaflows_come_back(folder):
    def installed():
        return int(re.search(r"installed +: (\d+)", control(folder, "upcall/show"))[1])

    before = installed()
    control(folder, "revalidator/purge")
    until(lambda: installed() > before)


def test_log_levels(folder):
    control(folder, "vlog/set", "openflow:console:err")
    assert re.search(r"cache +INFO\nopenflow +ERR", control(folder, "vlog/list"))


@pytest.mark.parametrize(
    ("command", "complaint"),
    [("nothing", "not a command"), ("ofproto/trace", "write"), ("ofproto/trace tpc", "tcp"), ("vlog/set x", "module")],
)
def test_bad_commands(folder, command, complaint):
    done = appctl(folder / "control", *command.split())
    assert done.returncode and complaint in done.stderr


def test_a_request_that_is_no_command(folder):
    with socket.socket(socket.AF_UNIX) as stream:
        stream.connect(str(folder / "control"))
        stream.sendall(b'{"method": "audit", "params": [1], "id": 5}')
        assert "strings" in json.loads(stream.recv(4096))["error"]


def test_packet_ins_are_rate_limited(folder):
    start = time.monotonic()
    with Client(folder / "socket") as client:
        client.ask(message(V13, "set_config", bytes([0, 0, 0, 128])))
        for _ in range(2 * PACKET_INS):
            assert client.read()[1] == 10
    assert time.monotonic() - start > 0.5  # the first second's come at once, and the rest take a second
    assert int(re.search(r"n_packets=(\d+)", ask(folder / "socket", "dump-flows"))[1]) > 100 * PACKET_INS
