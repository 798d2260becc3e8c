"""Ports come and go while traffic flows, and outlast the datapath."""

import json

import pytest
from finsy.proto import p4r

from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import NONE
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.port_commands import add_port
from p4vs._p4runtime.runtime_statistics import read_runtime_statistics
from p4vs._upgrades.handover import Handover
from p4vs._upgrades.supervisor import Supervisor
from tests.ports.support import eventually, switch_in
from tests.support.command import daemon, write_pcap
from tests.support.hosts import copies_a_file
from tests.support.switch import udp

PAIR = "in_port=1,actions=2\nin_port=2,actions=1\n"
REFUSALS = {
    (2, "absent"): "there is no interface 'absent'",
    (2, "port1"): "already in use as port 1",
    (2, "port1:x"): "there is no interface",
    (1, "tap:other"): "datapath port 1 is already in use",
    (510, "tap:other"): "reserved",
    (2, "lo"): "not an Ethernet interface",
    (2, "tap:port1"): "already in use as port 1",
    (2, "tap:lo"): "not a tap",
    (2, "tap:a%d"): "cannot name an interface",
    (2, "tap:" + "x" * 16): "cannot name an interface",
    (2, "loop:510"): "names no datapath port",
    (2, "loop:-1"): "names no datapath port",
    (2, "dpdk:"): "names no device",
    (2, "dpdk:net_pcap0,rx_pcap=/absent"): "DPDK cannot open",
    (2, "dpdk:0000:ff:1f.0"): "DPDK cannot open",
    (2, "a\0b"): "cannot name a device",
    (2, "x" * 5000): "longer than 4095",
}


def test_a_bad_device_is_refused_and_the_rest_goes_on(network, tmp_path):
    one, _ = network.add_host(1), network.add_host(2, mtu=1400)
    with switch_in(network.switch, tmp_path, PAIR) as switch:
        switch.add(1, "port1")
        for (number, device), cause in REFUSALS.items():
            with pytest.raises(P4vsError, match=cause):
                switch.add(number, device)
        with pytest.raises(P4vsError, match="there is no datapath port 2"):
            switch.remove(2)
        switch.add(2, "port2")
        assert one.pings("10.0.0.2")
        (link,) = json.loads(network.switch.run("ip", "-j", "link", "show", "port2").stdout)
        port = switch.ports()[2]
        assert (port.device, port.mtu, port.ifindex) == ("port2", 1400, link["ifindex"])
        assert switch.supervisor.restarts == 0


def test_only_the_primary_changes_ports(tmp_path):
    with (
        daemon("datapath", f"--p4runtime=unix:{tmp_path}/socket", "--buffers=8191") as datapath,
        Client(datapath.address, lambda _: None) as primary,
    ):
        other = Client(datapath.address, lambda _: None, election_id=p4r.Uint128(low=1))
        with pytest.raises(P4vsError, match="PERMISSION_DENIED"):
            add_port(other, 1, 1, "loop:1")
        other.close()
        add_port(primary, 2, 70000, "loop:2")
        assert [(port.number, port.label) for port in read_runtime_statistics(primary).ports] == [(2, 70000)]


def test_the_books_balance_after_ports_came_and_went_under_traffic(tmp_path):
    capture = write_pcap(tmp_path / "in.pcap", [(0, udp())])
    with switch_in(None, tmp_path, "in_port=1,actions=2,3") as switch:
        switch.add(1, f"dpdk:net_pcap0,rx_pcap={capture},infinite_rx=1")
        for _ in range(3):
            switch.add(2, "loop:4")
            switch.add(4, "loop:2")
            eventually(lambda: switch.ports()[4].rx_packets)
            switch.remove(4)
            switch.remove(2)
        switch.remove(1)
        switch.add(1, "loop:1")
        assert switch.balances()
        statistics = switch.statistics()
        assert statistics["balance"]["out"]["sent"] and statistics["drops_by_port"][NONE]["no_port"]
        assert switch.ports()[1].rx_packets == 0 and 1 not in statistics["drops_by_port"]


def test_a_frame_goes_round_a_loop_only_so_often(tmp_path):
    capture = write_pcap(tmp_path / "in.pcap", [(0, udp())])
    with switch_in(None, tmp_path, "in_port=1,actions=2\nin_port=3,actions=2,4") as switch:
        for number in (2, 3, 4):
            switch.add(number, "loop:3")
        switch.add(1, f"dpdk:net_pcap0,rx_pcap={capture}")
        eventually(lambda: switch.statistics()["drops"]["loop_limit"] >= 2**7)
        assert switch.balances()


def _address(namespace, tap, number):
    namespace.run("ip", "address", "add", f"10.0.0.{number}/24", "dev", tap)
    namespace.run("ip", "link", "set", tap, "up")


def _has(namespace, interface):
    return namespace.run("ip", "link", "show", interface, check=False).returncode == 0


def test_a_new_datapath_gets_the_ports_as_they_are_now(network, tmp_path):
    one, capture = network.add_host(1), write_pcap(tmp_path / "in.pcap", [])
    rules = "in_port=1,actions=3\nin_port=4,actions=2\nin_port=2,actions=4\nin_port=3,actions=1"
    devices = {1: "port1", 2: "tap:inside", 3: "loop:4", 4: "loop:3", 5: f"dpdk:net_pcap0,rx_pcap={capture}"}
    with switch_in(network.switch, tmp_path, rules) as switch:
        for number, device in (devices | {6: "tap:gone"}).items():
            switch.add(number, device)
        switch.remove(6)
        _address(network.switch, "inside", 2)
        assert copies_a_file(one, network.switch, "10.0.0.2") and copies_a_file(network.switch, one, "10.0.0.1")
        received = switch.ports()[2].rx_packets
        capture.unlink()
        for replace in (switch.restart, switch.upgrade):
            replace()
            ports = switch.ports()
            assert {number: port.device for number, port in ports.items()} == devices
            assert "DPDK cannot open" in ports[5].fault and not ports[5].link_up
            assert ports[2].rx_packets >= received and one.pings("10.0.0.2")
        switch.remove(2)
        assert not _has(network.switch, "inside") and not _has(network.switch, "gone")
        switch.add(2, "loop:2")
        assert switch.ports()[2].rx_packets == 0 and switch.balances()


@pytest.mark.parametrize(("owner", "step"), [(Supervisor, "start"), (Handover, "copy")])
def test_ports_may_change_during_an_upgrade(network, tmp_path, monkeypatch, owner, step):
    one, _, _ = (network.add_host(number) for number in (1, 2, 3))
    with switch_in(network.switch, tmp_path, PAIR) as switch:
        switch.add(1, "port1")
        switch.add(2, "port3")
        take_step = getattr(owner, step)

        def take_step_and_change(*arguments, **options):
            result = take_step(*arguments, **options)
            switch.remove(2)
            switch.add(2, "port2")
            return result

        monkeypatch.setattr(owner, step, take_step_and_change)
        switch.upgrade()
        assert one.pings("10.0.0.2")


def test_ports_may_change_while_the_datapath_is_down(network, tmp_path, monkeypatch):
    with switch_in(network.switch, tmp_path, PAIR) as switch:
        switch.add(1, "tap:old")
        start = switch.supervisor.start

        def change_and_start(*arguments, **options):
            monkeypatch.undo()
            switch.remove(1)
            switch.add(2, "tap:new")
            switch.add(3, "tap:lo")
            return start(*arguments, **options)

        monkeypatch.setattr(switch.supervisor, "start", change_and_start)
        for replace in (switch.restart, switch.upgrade):
            replace()
            assert _has(network.switch, "new") and not _has(network.switch, "old")
            assert switch.ports().keys() == {2, 3} and "not a tap" in switch.ports()[3].fault


def test_a_tap_works_in_another_namespace_and_comes_back_when_deleted(network, tmp_path):
    one, two = network.add_host(1), network.add_host(2)
    two.run("ip", "link", "delete", "eth0")
    with switch_in(network.switch, tmp_path, PAIR) as switch:
        switch.add(1, "port1")
        switch.add(2, "tap:inside")
        assert not switch.ports()[2].link_up
        network.switch.run("ip", "link", "set", "inside", "netns", two.name, "name", "eth1", "mtu", "1400")
        _address(two, "eth1", 2)
        for replace in (switch.upgrade, switch.restart, switch.restart):
            replace()
            assert one.pings("10.0.0.2") and not _has(network.switch, "inside")
        assert eventually(lambda: switch.ports()[2].link_up) and switch.ports()[2].mtu == 1400
        two.run("ip", "link", "delete", "eth1")
        assert eventually(lambda: _has(network.switch, "inside"))
    assert _has(network.switch, "inside")
