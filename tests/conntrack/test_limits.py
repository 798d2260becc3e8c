"""Limits, and the commands that list and flush."""

import json
import shutil
import socket
import subprocess

import pytest

from p4vs._errors import P4vsError
from tests.conntrack.support import FIREWALL, SHOW, V4, V6, both_versions, frame, ping, tcp, tracking, udp
from tests.support.command import daemon, p4vs, refusal, replay, write_pcap

BY_PORT = SHOW + both_versions("{ip},actions=ct(commit,zone=NXM_OF_IN_PORT[],table=9)")


def opening(count, port=1):
    return [(port, udp(V4.client, V4.server, 1 + n)) for n in range(count)]


def test_a_full_table_refuses_new_connections_and_keeps_the_old():
    with tracking(FIREWALL) as tracker:
        tracker.call("dpctl/ct-set-maxconns", "5")
        assert len(tracker.send(*opening(8))) == 5
        assert tracker.drops() == {"ct_table_full": 3}
        replies = [(2, udp(V4.server, V4.client, 53, 1 + n)) for n in range(6)]
        assert tracker.states(*replies) == ["est|rpl"] * 5 + ["new"]
        assert tracker.call("dpctl/ct-get-nconns") == tracker.call("dpctl/ct-get-maxconns") == "5\n"
        assert len(tracker.send(*opening(8)[3:], second=30)) == 5


def test_zone_limits_are_open_vswitchs(ovs):
    traffic = opening(6, port=1) + opening(6, port=2)
    ovs.load(BY_PORT)
    with tracking(BY_PORT) as tracker:
        for switch in (ovs, tracker):
            switch.call("dpctl/ct-set-limits", "default=4", "zone=1,limit=2", "zone=7,limit=9", "zone=8,limit=1")
            switch.call("dpctl/ct-del-limits", "zone=8")
        ovs.forward([(port, frame(packet)) for port, packet in traffic])
        assert len(tracker.send(*traffic)) == 6
        assert tracker.drops() == {"ct_zone_full": 6}
        assert tracker.dump() == sorted(ovs.call("dpctl/dump-conntrack").splitlines())
        assert tracker.call("dpctl/ct-get-limits") == ovs.call("dpctl/ct-get-limits", "zone=1,7")
        tracker.call("dpctl/ct-set-limits", "zone=1,limit=0")
        assert len(tracker.send(*opening(6))) == 6
    ovs.call("dpctl/ct-set-limits", "default=1000")
    ovs.call("dpctl/ct-del-limits", "zone=1")


def test_flushing_selects_as_open_vswitch_does(ovs):
    packets = [make(hosts.client, hosts.server) for hosts in (V4, V6) for make in (udp, tcp)]
    packets.append(ping(V4.client, V4.server))  # Open vSwitch aborts when it flushes an ICMPv6 tuple
    traffic = [(port, frame(packet)) for port in (1, 2) for packet in packets]
    selections = [
        ["zone=2"],
        ["ct_nw_proto=17"],
        ["zone=1", f"ct_nw_src={V4.client},ct_nw_dst={V4.server},ct_nw_proto=6,ct_tp_src=4000,ct_tp_dst=80"],
        ["zone=1", f"ct_nw_src={V4.client},ct_nw_dst={V4.server},ct_nw_proto=1,icmp_id=7,icmp_type=8,icmp_code=0"],
        ["", f"ct_ipv6_src={V6.server}"],
        [],
    ]
    ovs.load(BY_PORT)
    ovs.call("dpctl/flush-conntrack")
    with tracking(BY_PORT) as tracker:
        for selection in selections:
            for switch in (ovs, tracker.switch):
                switch.forward(traffic)
            for switch in (ovs, tracker):
                switch.call("dpctl/flush-conntrack", *selection)
            assert len(tracker.dump()) < len(traffic)
            assert tracker.dump() == sorted(ovs.call("dpctl/dump-conntrack").splitlines()), selection


def test_a_table_of_several_pages_is_listed_and_flushed_whole():
    first = frame(udp(V4.client, V4.server))
    frames = [(1, first[:34] + port.to_bytes(2) + first[36:40] + bytes(2) + first[42:]) for port in range(1, 10_001)]
    with tracking(FIREWALL) as tracker:
        for _ in range(2):
            tracker.switch.forward(frames)
            assert len(set(tracker.dump())) == len(frames)
            tracker.call("dpctl/flush-conntrack")
            assert tracker.dump() == []


def test_a_bad_command_changes_nothing():
    with tracking(FIREWALL) as tracker:
        tracker.send(*opening(1))
        for command, *arguments, cause in (
            ("flush-conntrack", "zone=65536", "up to 65535"),
            ("flush-conntrack", "nw_src=10.0.0.1", "ct_nw_src"),
            ("flush-conntrack", "ct_nw_src=fd00::1", "IPv4 address"),
            ("flush-conntrack", "ct_nw_src=10.0.0.1,ct_ipv6_dst=::1", "both"),
            ("flush-conntrack", "icmp_type=3", "icmp_type of"),
            ("flush-conntrack", "", "", "x", "one too many"),
            ("ct-set-limits", "default=1", "zone=1", "limit=N"),
            ("ct-set-maxconns", "5000000", "at most 4194303"),
            ("ct-set-maxconns", "takes 1 argument"),
        ):
            with pytest.raises(P4vsError, match=cause):
                tracker.call(f"dpctl/{command}", *arguments)
        assert len(tracker.dump()) == 1 and tracker.call("dpctl/ct-get-limits") == "default limit=0\n"


def test_replay_takes_limits(tmp_path):
    traffic = [(port, frame(packet)) for port, packet in opening(4, port=1) + opening(4, port=2)]
    sent, statistics = replay(tmp_path, BY_PORT, traffic, "--max-connections=3", "--zone-limit=1=1")
    assert len(sent[3]) == 3
    assert (statistics["drops"]["ct_zone_full"], statistics["drops"]["ct_table_full"]) == (3, 2)
    assert "ZONE=N" in refusal("run", "--port=1=none", "--zone-limit=1")


def test_the_control_socket(tmp_path):
    (rules := tmp_path / "flows.txt").write_text("ip,actions=ct(commit,zone=5)\n")
    capture, control = write_pcap(tmp_path / "in.pcap", [(0, frame(udp(V4.client, V4.server)))]), tmp_path / "control"
    line = "udp,orig=(src=10.0.0.1,dst=10.0.0.2,sport=4000,dport=53),reply=(src=10.0.0.2,dst=10.0.0.1,sport=53,dport=4000),zone=5\n"  # noqa: E501
    listing = ("connections", "--unixctl", control)
    assert "no switch answers" in refusal(*listing)
    with daemon("run", rules, f"--port=1=dpdk:net_pcap0,rx_pcap={capture}", "--buffers=8191", "--unixctl", control):
        assert any(p4vs(*listing).stdout == line for _ in range(20))
        assert control.stat().st_mode & 0o777 == 0o600
        if shutil.which("ovs-appctl"):
            assert subprocess.check_output(["ovs-appctl", "-t", control, "dpctl/dump-conntrack"], text=True) == line
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(control))
            client.sendall(b'{"id": 1, "method": "dpctl/dump-conntrack", "params": [5]}')
            assert "strings" in json.loads(client.recv(4096))["error"]
        assert "ct_nw_src" in refusal(*listing, "--flush", "src=10.0.0.1")
        p4vs(*listing, "--flush", "--zone=4")
        assert p4vs(*listing, "ct_tp_dst=53").stdout == line
        p4vs(*listing, "--flush", "ct_nw_src=10.0.0.1")
        assert p4vs(*listing).stdout == ""
    assert not control.exists()
