"""Hosts in network namespaces talk through bmv2."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from p4vs._p4runtime.client import Client
from p4vs._p4runtime.program import builtin_program
from tests.bmv2.support import BMV2, eventually, needs_bmv2, switch_pid
from tests.support.command import daemon, p4vs, refusal
from tests.support.hosts import copies_a_file

pytestmark = needs_bmv2

PORTS = ("--port", "1=port1", "--port", "1000=port2")
OPEN = "in_port=1,actions=1000\nin_port=1000,actions=1\n"


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "flows.txt").write_text(OPEN)
    return tmp_path / "flows.txt"


@pytest.fixture(params=["started", "attached"])
def switch(request, tmp_path, network, rules):
    hosts = network.add_host(1), network.add_host(2)
    run = ("run", rules, *BMV2, "--listen", f"punix:{tmp_path}/openflow")
    with ExitStack() as stack:
        if request.param == "started":
            running = stack.enter_context(daemon(*run, *PORTS, prefix=network.switch.prefix))
        else:
            address = ("--p4runtime", f"unix:{tmp_path}/p4runtime")
            stack.enter_context(daemon("datapath", *BMV2, *address, *PORTS, prefix=network.switch.prefix))
            with daemon(*run, *address):  # so that the one under test is not the first
                assert hosts[0].pings("10.0.0.2")
            running = stack.enter_context(daemon(*run, *address))
        running.hosts = hosts
        yield running


def statistics(switch):
    switch.process.send_signal(signal.SIGUSR1)
    return json.loads(switch.until("microflow_hits").removeprefix("p4vs: "))


def test_pings_pass_and_stop_after_a_reload(switch, rules):
    host = switch.hosts[0]
    assert host.pings("10.0.0.2") and host.pings("fd00::2")

    def microflows_are_hit():
        assert host.pings("10.0.0.2", "-c200", "-i0.002")
        return statistics(switch)["microflow_hits"] > 200

    assert eventually(microflows_are_hit)
    rules.write_text("priority=40000,icmp,actions=drop\n" + OPEN)
    switch.process.send_signal(signal.SIGHUP)
    switch.until("reloaded")
    assert not host.pings("10.0.0.2") and host.pings("fd00::2")


@pytest.mark.skipif(not shutil.which("ovs-ofctl"), reason="NOT TESTED WITH OPENFLOW: ovs-ofctl is not on PATH")
def test_openflow_port_statistics(switch, tmp_path, network):
    def ofctl(command, *arguments):
        line = ["ovs-ofctl", "-OOpenFlow13", command, f"unix:{tmp_path}/openflow", *arguments]
        return subprocess.run(line, capture_output=True, text=True, check=True).stdout

    def counts(port):
        found = re.search(r"rx pkts=(\d+), bytes=(\d+).*tx pkts=(\d+)", ofctl("dump-ports", port), re.DOTALL)
        return [int(number) for number in found.groups()]

    before = counts("1000")
    assert switch.hosts[0].pings("10.0.0.2", "-c50", "-i0.01", "-s1000")
    received, received_bytes, sent = (now - then for now, then in zip(counts("1000"), before, strict=True))
    assert 50 <= received < 70 and 50 <= sent < 70 and received_bytes >= 50 * 1042

    assert network.switch.run("cat", "/sys/class/net/port2/address").stdout.strip() in ofctl("dump-ports-desc")
    assert "LINK_DOWN" not in ofctl("dump-ports-desc")
    switch.hosts[1].run("ip", "link", "set", "eth0", "down")
    assert eventually(lambda: "LINK_DOWN" in ofctl("dump-ports-desc"))


def test_a_death_under_run_is_one_message(network, rules):
    network.add_host(1), network.add_host(2)
    with daemon("run", rules, *BMV2, *PORTS, prefix=network.switch.prefix, status=1) as running:
        os.kill(switch_pid(running), signal.SIGKILL)
        assert "the bmv2 target was killed by" in running.until("error")
        running.process.wait(30)
    assert sum("error" in line for line in running.said) == 1


def test_attaching_to_what_does_not_fit(tmp_path, rules):
    address = ("--p4runtime", f"unix:{tmp_path}/p4runtime")
    with daemon("datapath", *BMV2, *address) as running:
        assert "add --target bmv2" in refusal("run", rules, *address)
        with Client(running.address, lambda _: None) as client:
            program = client.loaded_program()
            table = next(table for table in program.p4info.tables if table.preamble.name == "megaflow")
            table.match_fields[-1].name = "renamed"
            client.load(program)
        assert "does not fit the controller: table megaflow has no" in refusal("run", rules, *BMV2, *address)
        with Client(running.address, lambda _: None) as client:
            client.load(builtin_program("bmv2"))
        assert "another client has loaded its own program" in refusal("run", rules, *BMV2, *address)


SERVER = """
import socket
server = socket.create_server(("10.0.0.2", 5000))
server.settimeout(60)
print(flush=True)
print(len(server.accept()[0].makefile("rb").read()))
"""
CLIENT = "import socket; socket.create_connection(('10.0.0.2', 5000), 30).sendall(bytes(1_000_000))"


@pytest.mark.skipif(not shutil.which("ethtool"), reason="NOT TESTED WITH TCP: ethtool is not on PATH")
def test_tcp_passes_once_the_advice_on_offloads_is_taken(network, rules):
    hosts = network.add_host(1), network.add_host(2)
    with daemon("run", rules, *BMV2, *PORTS, prefix=network.switch.prefix) as running:
        assert "`ethtool -K DEV tx off`" in "".join(running.said)
        for host in hosts:
            host.run("ethtool", "-K", "eth0", "tx", "off")
        with hosts[1].python(SERVER) as server:
            server.stdout.readline()
            hosts[0].run(sys.executable, "-c", CLIENT)
            assert server.stdout.readline() == "1000000\n"


STATEFUL = """
priority=9,arp,actions=all
priority=1,ip,actions=ct(nat,table=1)
table=1,in_port=1,ip,nw_dst=10.0.0.2,ct_state=+trk+new,actions=ct(commit),1000
table=1,in_port=1,ip,nw_dst=10.0.0.100,ct_state=+trk+new,actions=ct(commit,nat(dst=10.0.0.2)),1000
table=1,in_port=1,ip,nw_dst=10.0.0.4,ct_state=+trk+new,actions=ct(commit,nat(src=10.0.0.200:20000-20009)),1000
table=1,ip,ct_state=+trk+est,actions=all
"""


def test_a_stateful_firewall_and_nat(network, rules, tmp_path):
    if not shutil.which("ethtool"):
        pytest.skip("NOT TESTED WITH TCP ON BMV2: this needs ethtool")
    client, server = network.add_host(1), network.add_host(2)
    server.run("ip", "address", "add", "10.0.0.4/24", "dev", "eth0")
    for host, address, neighbour in ((server, "10.0.0.100", client), (client, "10.0.0.200", server)):
        host.run("ethtool", "-K", "eth0", "tx", "off")
        mac = host.run("cat", "/sys/class/net/eth0/address").stdout.strip()
        neighbour.run("ip", "neighbour", "replace", address, "lladdr", mac, "dev", "eth0")
    rules.write_text(STATEFUL)
    control = f"--unixctl={tmp_path}/control"
    with daemon("run", rules, *BMV2, *PORTS, control, prefix=network.switch.prefix):
        for address in ("10.0.0.2", "10.0.0.100", "10.0.0.4"):
            assert copies_a_file(client, server, address, size=200_000)
        assert client.pings("10.0.0.100", "-s3000", "-W10") and not server.pings("10.0.0.1")
        assert "reply=(src=10.0.0.4,dst=10.0.0.200,sport=5000,dport=2000" in p4vs("connections", control).stdout
        p4vs("connections", control, "--flush", "ct_nw_proto=1")
        assert "icmp" not in p4vs("connections", control).stdout
