"""A healthy switch between real hosts, and one trouble after another."""

import os
import signal
import socket
import stat
from dataclasses import dataclass
from pathlib import Path

import pytest

from p4vs._control_socket import run_command
from p4vs._errors import P4vsError
from p4vs._monitoring import window
from tests.conntrack import support as ct
from tests.monitoring.support import BY_FLOW, Metrics, access_list, eventually, findings, get, mask_multipliers
from tests.support.command import Daemon, daemon, p4vs, refusal
from tests.support.hosts import Network
from tests.support.switch import udp

RULES = f"""{access_list(3)}
in_port=1,udp,udp_dst=53,actions={BY_FLOW},2
in_port=1,udp,udp_dst=54,actions=ct(commit,zone=5),2
in_port=1,udp,udp_dst=55,actions=resubmit(,7)
table=7,actions=resubmit(,7)
"""
_SENDER = """
import socket, time
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as out:
    out.bind(("eth0", 0))
    for _ in range({times}):
        for line in open({path!r}):
            out.send(bytes.fromhex(line))
            time.sleep({gap})
"""


@dataclass
class Rig:
    network: Network
    hosts: dict
    folder: Path
    switch: Daemon

    @property
    def control(self):
        return self.folder / "control"

    def metrics(self):
        return Metrics(self.folder / "metrics")

    def sender(self, port, frames, times=1, gap=0.001):
        (path := self.folder / "frames").write_text("".join(f"{frame.hex()}\n" for frame in frames))
        return self.hosts[port].python(_SENDER.format(path=str(path), times=times, gap=gap))

    def send(self, port, frames):
        self.sender(port, frames).communicate()

    def found_while_sending(self, port, frames, check):
        with self.sender(port, frames, times=10**6, gap=0.01) as sender:
            try:
                return eventually(lambda: findings(self.control).get(check))
            finally:
                sender.kill()


@pytest.fixture(scope="module")
def shared_rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quiet")
    (folder / "flows.txt").write_text(RULES)
    with Network() as network:
        hosts = {number: network.add_host(number, 1300 if number == 2 else 1500) for number in (1, 2, 3)}
        options = [f"--unixctl={folder}/control", f"--metrics=unix:{folder}/metrics", "--buffers=8191"]
        options += ["--compile-budget=0", "--max-idle=600000", "--max-connections=40", "--zone-limit=5=1000"]
        ports = [f"--port={number}=port{number}" for number in hosts]
        with daemon("run", folder / "flows.txt", *ports, *options, prefix=network.switch.prefix) as switch:
            yield Rig(network, hosts, folder, switch)
    assert not (folder / "metrics").exists()


@pytest.fixture
def rig(shared_rig):
    yield shared_rig
    for command in ("revalidator/purge", "dpctl/flush-conntrack"):
        run_command(shared_rig.control, command, [])


def test_a_healthy_switch_says_so(rig):
    rig.send(1, [udp(number % 5) for number in range(20)])
    said = eventually(lambda: p4vs("doctor", "--unixctl", rig.control, "--seconds=0.5", check=False))
    assert (said.returncode, said.stdout.split(":")[0]) == (0, "healthy")


def test_metrics_count_what_was_sent(rig):
    before, frames = rig.metrics(), [udp(number % 10, payload=bytes(58)) for number in range(100)]
    rig.send(1, frames)
    rig.send(3, [udp(2, 7)] * 30)

    def grown(metric, **labels):
        return after(metric, **labels) - before(metric, **labels)

    after = eventually(lambda: (now := rig.metrics())("port_drops_total", port=3, reason="rule") >= 30 and now)
    assert (grown("port_transmit_packets_total", port=2), grown("port_transmit_bytes_total", port=2)) == (100, 10_000)
    assert grown("port_receive_packets_total", port=1, name="port1") >= 100  # the hosts speak IPv6 meanwhile
    assert 10 <= after("port_megaflows", port=1) <= 14 and 10 <= grown("port_upcalls_total", port=1) <= 14
    assert grown("hits_total") + grown("misses_total") >= 130 and grown("misses_total") == grown("upcalls_total")
    assert after("table_entries", table="megaflow") == after("port_megaflows") == after("megaflows")
    assert (after("table_limit", table="connections"), after("rules")) == (40, 7)
    assert after("drops_total") == after("port_drops_total")
    (datapath,) = rig.switch.children()
    pages = int(Path(f"/proc/{datapath}/statm").read_text().split()[1])
    assert after("process_resident_memory_bytes", process="datapath") == pytest.approx(pages * 4096, rel=0.2)
    assert stat.S_IMODE((rig.folder / "metrics").stat().st_mode) == 0o600


def test_mask_growth_is_blamed_on_its_port(rig):
    rig.send(3, mask_multipliers())
    found = eventually(lambda: (now := findings(rig.control)).keys() == {"mask growth"} and now["mask growth"])
    assert found.startswith("port 3 (port3) has 38") and found.count("\n") == 1


def test_full_connection_tables(rig):
    run_command(rig.control, "dpctl/ct-set-limits", ["zone=5,limit=10"])
    frames = [ct.frame(ct.udp("10.0.0.1", "10.0.0.2", source, 54)) for source in range(1, 61)]
    rig.send(1, frames)
    assert "connection zone 5 has 10 of 10" in eventually(lambda: findings(rig.control).get("full table"))
    assert rig.metrics()("zone_connections", zone=5) == 10
    run_command(rig.control, "dpctl/ct-set-limits", ["zone=5,limit=1000"])
    assert "as ct_table_full, most of them from port 1" in rig.found_while_sending(1, frames, "drops")
    assert findings(rig.control)["full table"].startswith("the connection table has 40 of 40")


def test_a_port_at_its_budgets(rig):
    run_command(rig.control, "budget/set", ["port=1,connections=3,megaflows=20"])
    try:
        rig.send(1, [ct.frame(ct.udp("10.0.0.1", "10.0.0.2", source, 54)) for source in range(1, 9)])
        assert "port 1 (port1) has 3 of its 3 connections" in findings(rig.control)["full budget"]
        run_command(rig.control, "dpctl/flush-conntrack", [])
        assert "of its 20 megaflows" in rig.found_while_sending(1, map(udp, range(40)), "full budget")
        assert rig.metrics()("port_budget", port=1, kind="connections") == 3
    finally:
        run_command(rig.control, "budget/del", ["port=1"])


def test_a_link_that_is_down(rig):
    rig.hosts[3].run("ip", "link", "set", "eth0", "down")
    assert eventually(lambda: findings(rig.control).get("link down")).startswith("port 3 (port3) has no link")
    rig.hosts[3].run("ip", "link", "set", "eth0", "up")
    eventually(lambda: rig.metrics()("port_link_up") == 3)


def test_drops_are_a_problem_only_while_they_last(rig):
    assert "raise the output port's MTU" in rig.found_while_sending(1, [udp(payload=bytes(1400))], "drops")
    said = eventually(
        lambda: (
            (done := p4vs("doctor", "--unixctl", rig.control, "--seconds=0.3", check=False)).returncode == 0 and done
        )
    )
    assert "note: earlier drops" in said.stdout and "as tx_over_mtu" in said.stdout


def test_a_loop_in_the_rules(rig):
    assert "p4vs lint" in rig.found_while_sending(1, [ct.frame(ct.udp("10.0.0.1", "10.0.0.2", 1, 55))], "drops")


def test_stuck_scrapers_stall_nothing(rig):
    stuck = [socket.socket(socket.AF_UNIX) for _ in range(40)]
    for client, said in zip(
        stuck, [b"", b"GET /met", b"GET /metrics HTTP/1.1\r\n\r\n", b"\xff\0\r\n\r\n"] * 10, strict=True
    ):
        client.connect(str(rig.folder / "metrics"))
        client.sendall(said)
    before = rig.metrics()("port_transmit_packets_total", port=2)
    rig.send(1, [udp(77)])
    eventually(lambda: rig.metrics()("port_transmit_packets_total", port=2) == before + 1)
    stuck[0].settimeout(5)
    assert stuck[0].recv(1) == b""  # it made way
    for client in stuck:
        client.close()
    assert get(rig.folder / "metrics", "/") == (404, "the metrics are at /metrics\n")
    assert not any("Traceback" in line for line in rig.switch.said)


def test_a_second_switch_cannot_take_the_address(rig):
    assert "is in use" in refusal("run", "--port=1=dpdk:net_null0", f"--metrics=unix:{rig.folder}/metrics")


def test_a_stopped_switch_is_an_error(rig, monkeypatch):
    monkeypatch.setattr(window, "_PATIENCE_SECONDS", 0.3)
    rig.switch.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(P4vsError, match="has not answered"):
            window.ask(rig.control)
    finally:
        rig.switch.process.send_signal(signal.SIGCONT)


def test_it_goes_on_with_a_new_datapath(rig):
    (first,) = rig.switch.children()
    os.kill(first, signal.SIGKILL)
    eventually(
        lambda: rig.metrics()("port_link_up") == 3 and window.ask(rig.control)["processes"]["datapath"]["pid"] != first
    )
    eventually(lambda: not findings(rig.control))
