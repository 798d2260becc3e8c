"""`run` starts a datapath that has died again, and fills it from its own records."""

import json
import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from finsy.proto import p4r

from p4vs._errors import LostError
from p4vs._monitoring.snapshot import COMMAND as SNAPSHOT
from p4vs._p4runtime.client import Client
from tests.monitoring.support import Metrics, eventually, findings
from tests.openflow.support import until
from tests.support.command import p4vs, refusal
from tests.support.hosts import copies_a_file
from tests.tunnels.support import OURS, PEER
from tests.tunnels.test_tunnels_between_hosts import add_linux_vxlan
from tests.upgrades.support import (
    Conversation,
    client_and_server,
    kill_datapath,
    live_switch,
    never_less,
    ofctl,
    statistics,
    strict_nat,
)

_NULL_PORT = ("1=dpdk:net_null0,no-rx=1",)


@pytest.mark.parametrize("budget", [0, 1000], ids=["learned", "compiled"])
def test_kill_9_of_the_datapath_costs_only_its_connections(network, tmp_path, budget):
    client, _ = client_and_server(network)
    (tmp_path / "meters.txt").write_text("meter=1,pktps,bands=type=drop,rate=1000000\n")
    rules = strict_nat().replace("+est,actions=", "+est,actions=meter:1,")
    with live_switch(network, tmp_path, rules, f"--compile-budget={budget}", "--max-idle=600000") as switch:
        switch.call("dpctl/ct-set-limits", "zone=7,limit=9")
        ofctl(switch, "add-flow", "priority=20,udp,tp_dst=9,actions=drop")
        assert Conversation(network, client).goes_on() and client.pings("10.0.0.2")
        for _ in range(3):
            before, counted = statistics(switch), _packets_by_rule(switch)
            kill_datapath(switch)
            assert "was killed by 'Killed'" in switch.until("starting the target again")
            assert int(re.search(r"with (\d+) megaflows", switch.until("restarted"))[1]) >= before["megaflows"] > 0
            assert switch.call("audit")
            never_less(before, statistics(switch))
            assert client.pings("10.0.0.2")
            assert all(old <= new for old, new in zip(counted, _packets_by_rule(switch), strict=True))
            assert sum(_packets_by_rule(switch)) > sum(counted)
        assert "zone=7,limit=9" in switch.call("dpctl/ct-get-limits")
        assert "tp_dst=9" in ofctl(switch, "dump-flows")
        assert Conversation(network, client).goes_on()


def _packets_by_rule(switch):
    return list(map(int, re.findall(r"n_packets=(\d+)", ofctl(switch, "dump-flows"))))


def _obstacle(switch, folder):
    """While this file exists, no datapath can start."""
    binary = Path(json.loads(switch.call("datapath/show"))["binary"])
    (script := folder / "datapath").write_text(f'#!/bin/sh\n[ -e {folder}/obstacle ] && exit 3\nexec {binary} "$@"\n')
    script.chmod(0o755)
    switch.call(
        "datapath/upgrade", *map(str, (script, binary.with_name("p4info.binpb"), binary.with_name("program.json")))
    )
    (folder / "obstacle").touch()
    return folder / "obstacle"


def test_rules_change_while_there_is_no_datapath_and_an_interface_may_have_gone(network, tmp_path):
    one, two, _ = (network.add_host(number) for number in (1, 2, 3))
    ports = ("1=port1", "2=port2", "3=port3", f"4=dpdk:net_pcap0,tx_pcap={tmp_path}/out/sent.pcap")
    (tmp_path / "out").mkdir()
    with live_switch(network, tmp_path, "in_port=1,actions=3\nin_port=2,actions=1\n", ports=ports) as switch:
        assert not one.pings("10.0.0.2", "-c1")
        obstacle = _obstacle(switch, tmp_path)
        (tmp_path / "out").rename(tmp_path / "away")  # so that port 4 cannot open
        network.switch.run("ip", "link", "delete", "port3")
        kill_datapath(switch)
        assert "status 3" in switch.until("it did not start")
        ofctl(switch, "mod-flows", "--bundle", "in_port=1,actions=2")
        assert statistics(switch)["packets"] > 0 and switch.call(SNAPSHOT)
        obstacle.unlink()
        assert "DPDK cannot open" in switch.until("port 4 is down")
        assert until(lambda: one.pings("10.0.0.2")) and copies_a_file(one, two, "10.0.0.2", size=1 << 16)
        assert switch.call("audit")
        (tmp_path / "out").mkdir()
        assert until((tmp_path / "out/sent.pcap").exists)


def test_the_doctor_and_the_metrics_tell_of_a_dead_datapath(network, tmp_path):
    ports, metrics = ("1=loop:1",), tmp_path / "metrics"
    options = f"--metrics=unix:{metrics}", "--max-restarts=1000"
    with live_switch(network, tmp_path, "actions=drop\n", *options, ports=ports) as switch:
        assert Metrics(metrics)("datapath_up") == 1
        obstacle = _obstacle(switch, tmp_path)
        kill_datapath(switch)
        eventually(lambda: Metrics(metrics)("datapath_up") == 0)
        assert "no datapath" in findings(switch.control, seconds=0.2)
        refused = refusal("capture", "--unixctl", switch.control, "-w", tmp_path / "capture")
        assert refused.startswith("p4vs: error: the datapath has died")
        obstacle.unlink()
        eventually(lambda: (now := Metrics(metrics))("datapath_up") == now("datapath_restarts_total") == 1)
        report = p4vs("doctor", "--unixctl", switch.control, "--seconds=0.2", check=False).stdout
        assert "note: datapath died: it was restarted 1 time," in report


def _entries(switch):
    everything = p4r.Entity(), p4r.Entity()
    everything[0].table_entry.SetInParent()
    everything[1].packet_replication_engine_entry.multicast_group_entry.SetInParent()
    with closing(Client(json.loads(switch.call("datapath/show"))["p4runtime"], lambda _: None)) as client:
        return sorted(entity.SerializeToString() for entity in client.read(everything))


def test_every_entry_comes_back_with_tunnels_and_groups(network, tmp_path):
    near, far = network.add_host(1), network.add_host(2)
    network.add_host(3).run("ip", "link", "set", "eth0", "down")
    far.run("ip", "address", "flush", "eth0", "scope", "global")
    add_linux_vxlan(far, 4)
    (tmp_path / "ports.txt").write_text(f"1 vm dummy\n3 other dummy\n2 tunnel vxlan remote_ip={PEER[4]} key=5")
    options = f"--underlay-ip={OURS[4]}/24", "--max-idle=600000", "--compile-budget=0"
    rules = "priority=2,ipv6,actions=drop\npriority=1,actions=all\n"
    with live_switch(network, tmp_path, rules, *options, ports=("1=port1", "underlay=port2", "3=port3")) as switch:
        until(lambda: near.pings("10.0.0.2"))
        for replace in (
            lambda: kill_datapath(switch) or switch.until("restarted"),
            partial(p4vs, "upgrade", "--unixctl", switch.control),
        ):
            before = _entries(switch)
            replace()
            assert len(before) > 8 and set(before) <= set(_entries(switch))
            assert near.pings("10.0.0.2")


def test_a_read_that_meets_the_closing_of_its_channel_finds_the_target_lost(tmp_path):
    with socket.socket(socket.AF_UNIX) as silent, ThreadPoolExecutor() as pool:
        silent.bind(f"{tmp_path}/target")
        silent.listen()
        client = Client(f"unix:{tmp_path}/target", print)
        under_way = pool.submit(list, client.read([]))
        with silent.accept()[0]:
            client.close()
            for reading in (under_way, pool.submit(list, client.read([]))):
                assert isinstance(reading.exception(), LostError)


def test_it_gives_up_at_the_limit(network, tmp_path):
    with live_switch(network, tmp_path, "actions=drop\n", "--max-restarts=1", ports=_NULL_PORT, status=1) as switch:
        kill_datapath(switch)
        switch.until("restarted")
        os.kill(switch.datapath_pid(), signal.SIGSEGV)
        assert "gave up after 1 restart in a row: the dpdk target" in switch.until("p4vs: error: ")
        switch.process.wait(60)
