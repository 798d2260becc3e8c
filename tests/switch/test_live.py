"""`p4vs run` between real hosts, and as a process."""

import json
import os
import signal
import threading
import time
from pathlib import Path

import pytest

from tests.support.command import daemon, read_pcap, refusal, write_pcap
from tests.support.hosts import copies_a_file
from tests.support.ovs import ofctl
from tests.support.switch import udp

WIRE = "in_port=1,actions=2\nin_port=2,actions=1\n"
NULL_PORTS = ("--port=1=dpdk:net_null1,no-rx=1", "--port=2=dpdk:net_null2,no-rx=1", "--buffers=8191")


@pytest.fixture
def rules(tmp_path):
    path = tmp_path / "flows.txt"
    path.write_text(WIRE)
    return path


def between_hosts(network, rules, *options):
    ports = ("--port=1=port1", "--port=2=port2", "--buffers=8191")
    return daemon("run", rules, *ports, *options, prefix=network.switch.prefix)


def statistics(switch):
    switch.process.send_signal(signal.SIGUSR1)
    return json.loads(switch.until('"packets"').removeprefix("p4vs: "))


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_reloaded_rules_are_compiled_with_no_traffic(network, rules):
    one, _ = network.add_host(1), network.add_host(2)
    with between_hosts(network, rules) as switch:
        before = statistics(switch)["compiled"]
        rules.write_text(WIRE + "priority=40000,udp,actions=drop\n")
        switch.process.send_signal(signal.SIGHUP)
        eventually(lambda: statistics(switch)["compiled"] > before > 0)
        assert one.pings("10.0.0.2")


def test_hosts_ping_until_a_drop_rule_is_reloaded(network, rules):
    one, _ = network.add_host(1), network.add_host(2)
    with between_hosts(network, rules) as switch:
        assert one.pings("10.0.0.2")

        rules.write_text(WIRE + "priority=40000,icmp,actions=drop\npriority=1,actoins=drop\n")
        switch.process.send_signal(signal.SIGHUP)
        assert "flows.txt:4" in switch.until("old rules stay")
        assert one.pings("10.0.0.2")

        rules.write_text(WIRE + "priority=40000,icmp,actions=drop\n")
        switch.process.send_signal(signal.SIGHUP)
        switch.until("reloaded 3 rules")
        assert not one.pings("10.0.0.2")
        assert one.pings("fd00::2")


@pytest.mark.parametrize(("address", "mtu"), [("10.0.0.2", 1500), ("fd00::2", 1500), ("10.0.0.2", 9000)])
def test_tcp_crosses_veths_with_their_offloads_on(network, rules, address, mtu):
    one, two = network.add_host(1, mtu), network.add_host(2, mtu)
    with between_hosts(network, rules):
        assert copies_a_file(one, two, address)


@pytest.mark.parametrize(
    ("under", "over", "checksum"), [("10.0.0.", "fd01::", "noudpcsum"), ("fd00::", "10.1.0.", "udpcsum")]
)
def test_large_segments_in_the_hosts_own_tunnel_are_cut(network, rules, tmp_path, under, over, checksum):
    one, two = network.add_host(1), network.add_host(2)
    for host, own, other in ((one, 1, 2), (two, 2, 1)):
        tunnel = f"ip link add tunnel up type vxlan id 5 remote {under}{other} dstport 4789 dev eth0 {checksum}"
        if host.run(*tunnel.split(), check=False).returncode:
            pytest.skip("NOT TESTED WITH A TUNNEL: this kernel has no VXLAN")
        host.run("ip", "address", "add", f"{over}{own}/24", "dev", "tunnel", *["nodad"] * (":" in over))
    with between_hosts(network, rules, f"--listen=punix:{tmp_path}/socket"):
        assert copies_a_file(one, two, f"{over}2")
        assert ofctl("dump-ports", f"unix:{tmp_path}/socket", version="OpenFlow13").stdout.count("errs=0") == 2


def test_a_frame_too_long_to_forward_harms_nothing(network, rules):
    one, _ = network.add_host(1, 65535), network.add_host(2, 65535)
    with between_hosts(network, rules):
        assert not one.pings("10.0.0.2", "-s65360")
        assert one.pings("10.0.0.2", "-s65000")


def test_a_port_follows_an_interface_that_is_made_anew(network, rules):
    one, _ = network.add_host(1), network.add_host(2)
    with between_hosts(network, rules):
        network.switch.run("ip", "link", "delete", "port2")
        network.add_host(3)
        for change in ("port3 down", "port3 name port2", "port2 up"):
            network.switch.run("ip", "link", "set", *change.split())
        eventually(lambda: one.pings("10.0.0.3"))


def test_rules_from_a_pipe_outlast_a_reload(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=(WIRE,), daemon=True).start()
    with daemon("run", tmp_path / "pipe", *NULL_PORTS) as switch:
        switch.process.send_signal(signal.SIGHUP)
        assert switch.until("cannot be read again")


def test_a_stop_in_the_middle_of_a_call_to_the_target_ends(rules):
    for _ in range(4):
        with daemon("run", rules, *NULL_PORTS) as switch:  # which checks how it ended
            for _ in range(300):
                switch.process.send_signal(signal.SIGUSR1)
                time.sleep(0.0002)
            assert switch.until('"packets"')


def test_a_large_udp_send_is_cut_into_datagrams(network, rules):
    one, two = network.add_host(1), network.add_host(2)
    opening = "import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.settimeout(60); "
    listen = opening + "s.bind(('', 5000)); print(flush=True); print([len(s.recv(9999)) for _ in range(3)])"
    with between_hosts(network, rules), two.python(listen) as receiver:
        receiver.stdout.readline()
        assert one.pings("10.0.0.2")
        with one.python(opening + "s.setsockopt(socket.SOL_UDP, 103, 1000); s.sendto(bytes(2500), ('10.0.0.2', 5000))"):
            assert receiver.stdout.read() == "[1000, 1000, 500]\n"


def test_a_tag_that_the_kernel_strips_is_seen_by_the_rules(network, rules):
    one, two = network.add_host(1), network.add_host(2)
    rules.write_text("dl_vlan=7,actions=strip_vlan,2\n")
    plain = udp(payload=bytes(30))
    tagged = plain[:12] + bytes.fromhex("81000007") + plain[12:]
    opening = "import socket; s = socket.socket(socket.AF_PACKET, socket.SOCK_RAW); s.settimeout(60); "
    opening += "s.bind(('eth0', 0x800)); "
    with between_hosts(network, rules), two.python(opening + "print(flush=True); print(s.recv(999).hex())") as receiver:
        receiver.stdout.readline()
        with one.python(opening + f"s.send({udp(9)!r}); s.send({tagged!r})"):
            assert receiver.stdout.read().strip() == plain.hex()


def test_frames_that_wait_at_the_start_are_not_lost(tmp_path, rules):
    frames = [udp(payload=index.to_bytes(32)) for index in range(100)]
    source = write_pcap(tmp_path / "in.pcap", enumerate(frames))
    ports = [f"--port=1=dpdk:net_pcap1,rx_pcap={source}", f"--port=2=dpdk:net_pcap2,tx_pcap={tmp_path}/out.pcap"]
    with daemon("run", rules, *ports, "--buffers=8191") as switch:
        eventually(
            lambda: sum(statistics(switch)[name] for name in ("upcalls", "microflow_hits", "megaflow_hits")) == 100
        )
    assert [frame for _, frame in read_pcap(tmp_path / "out.pcap")] == frames


def test_a_controller_attaches_to_a_running_datapath(network, rules, tmp_path):
    one, _ = network.add_host(1), network.add_host(2)
    rules.write_text("in_port=1,actions=60000\nin_port=60000,actions=1\n")
    address = f"--p4runtime=unix:{tmp_path}/p4runtime"
    with daemon("datapath", address, "--port=1=port1", "--port=60000=port2", prefix=network.switch.prefix):
        assert not one.pings("10.0.0.2")
        with daemon("run", rules, address):
            eventually(lambda: one.pings("10.0.0.2"))
            assert "another controller" in refusal("run", rules, address)
        assert one.pings("10.0.0.2")  # from the cache alone
        rules.write_text("actions=drop\n")
        with daemon("run", rules, address) as switch:
            assert statistics(switch)["megaflow_hits"] >= 0
            assert not one.pings("10.0.0.2")


def _is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_the_datapath_ends_with_its_controller(rules, stop, status):
    with daemon("run", rules, *NULL_PORTS, status=status) as switch:
        (datapath,) = switch.children()
        switch.process.send_signal(stop)
        switch.process.wait(60)
    eventually(lambda: _is_gone(datapath))


def test_a_datapath_that_dies_is_reported(rules):
    with daemon("run", rules, *NULL_PORTS, "--max-restarts=0", status=1) as switch:
        os.kill(switch.children()[0], signal.SIGKILL)
        assert "dpdk target was killed" in switch.until("error")
        switch.process.wait(60)
