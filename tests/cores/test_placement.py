"""Which core reads which port, and what a core does when it is idle."""

import logging
import re
from dataclasses import replace
from pathlib import Path

import pytest

from p4vs._cache.port_map import PortMap
from p4vs._cli.options import forwarding_cores
from p4vs._errors import P4vsError
from p4vs._p4runtime.program import builtin_program
from p4vs._targets.launch import Launch, find_target
from p4vs_dpdk import target
from tests.compiler.harness import HERE, committed
from tests.ports.support import eventually, switch_in
from tests.support.command import write_pcap
from tests.support.switch import udp


def cores_of(switch):
    return switch.controller.runtime_statistics().cores


def ports_by_core(switch):
    return [core["ports"] for core in cores_of(switch)]


def test_a_list_of_cpus(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    assert [forwarding_cores(text) for text in ("1", "2-5", "7,0,1-2,2")] == [(1,), (2, 3, 4, 5), (0, 1, 2, 7)]
    for text in ("", "1,", "3-2", "1-2-3", "-1", "x"):
        with pytest.raises(P4vsError, match="not a list of CPUs"):
            forwarding_cores(text)
    with pytest.raises(P4vsError, match="no such CPU"):
        forwarding_cores("6-8")


def test_queues_spread_again_as_ports_come_and_go(network, tmp_path, cpus):
    one, *_ = (network.add_host(number) for number in (1, 2, 3, 4))
    with switch_in(network.switch, tmp_path, "in_port=1,actions=3\nin_port=3,actions=1", cores=cpus) as switch:
        for number in (1, 2, 3, 4):
            switch.add(number, f"port{number}")
        assert ports_by_core(switch) == [[1, 3], [2, 4]] and one.pings("10.0.0.3")
        assert [(core["cpu"], core["allowed_cpus"]) for core in cores_of(switch)] == [(cpu, 1) for cpu in cpus]
        switch.remove(2)
        switch.remove(4)
        assert eventually(lambda: ports_by_core(switch) == [[3], [1]]) and one.pings("10.0.0.3")
        switch.add(5, "dpdk:net_null0,no-rx=1")  # which has a queue for each core
        assert ports_by_core(switch) == [[3, 5], [1, 5]]
        switch.remove(5)
        assert switch.balances()


def test_two_busy_queues_part_and_share_a_transmit_queue(tmp_path, cpus):
    busy, idle = write_pcap(tmp_path / "in.pcap", [(0, udp())] * 64), write_pcap(tmp_path / "none.pcap", [])
    with switch_in(None, tmp_path, "actions=2", cores=cpus) as switch:
        for number, arguments in {1: f"{busy},infinite_rx=1", 2: idle, 3: f"{busy},infinite_rx=1"}.items():
            switch.add(number, f"dpdk:net_pcap{number},rx_pcap={arguments}")
        assert eventually(lambda: not any({1, 3} <= set(ports) for ports in ports_by_core(switch)))
        assert eventually(lambda: all(core["rx_packets"] > 100_000 for core in cores_of(switch)))
        switch.remove(1)
        switch.remove(3)
        assert switch.balances() and switch.statistics()["balance"]["out"]["held"] == 0


@pytest.mark.parametrize("max_sleep", [0, 500])
def test_an_idle_core_that_polls_naps_only_if_it_may(tmp_path, max_sleep):
    with switch_in(None, tmp_path, "actions=2", max_sleep=max_sleep) as switch:
        switch.add(2, "dpdk:net_null0,no-rx=1")
        status = Path(f"/proc/{cores_of(switch)[0]['thread']:.0f}/status")

        def naps():
            return int(re.findall(r"^voluntary_ctxt_switches:\s+(\d+)", status.read_text(), re.MULTILINE)[0])

        first, ran = naps(), cores_of(switch)[0]["run_seconds"]
        eventually(lambda: naps() > first + 200 or cores_of(switch)[0]["run_seconds"] > ran + 0.2)
        assert (naps() > first + 200) == bool(max_sleep)
        switch.add(1, f"dpdk:net_pcap0,rx_pcap={write_pcap(tmp_path / 'in.pcap', [(0, udp())])}")
        assert eventually(lambda: switch.ports()[2].tx_packets == 1)


def test_hugepages_that_will_not_do_are_done_without(tmp_path, monkeypatch, caplog):
    if target._has_free_hugepages():
        pytest.skip("NOT TESTED WITHOUT HUGEPAGES: this machine has some")
    (tmp_path / "hugepages-2048kB").mkdir()
    (tmp_path / "hugepages-2048kB/free_hugepages").write_text("1\n")
    monkeypatch.setattr(target, "_HUGEPAGES", tmp_path)
    launch = Launch(builtin_program(), PortMap.of([1]), {1: "dpdk:net_null0,no-rx=1"}, buffers=8191)
    with caplog.at_level(logging.INFO, "p4vs"), target.start(launch) as running:
        assert not running.process.wait(0)
    assert "runs without hugepages: DPDK cannot start" in caplog.text


def test_a_library_for_one_core_is_refused_two(monkeypatch, cpus):
    monkeypatch.setenv("P4VS_LIBRARIES", str(HERE / "journey"))
    launch = Launch(committed("journey"), PortMap({}), cores=cpus, buffers=8191)
    with pytest.raises(P4vsError, match="parking is written for one core"), target.start(launch):
        pass


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("t4p4s", {"cores": (0, 1)}, "forwards on one core"),
        ("dpdk", {"cores": tuple(range(65))}, "up to 64 different CPUs"),
        ("dpdk", {"cores": (1023,), "binary": None}, "may not run on CPU 1023"),
        ("dpdk", {"max_sleep": -1}, "may sleep for 0 to"),
    ],
)
def test_refusals(name, change, cause):
    launch = replace(Launch(builtin_program(), PortMap({}), binary=Path("unused")), **change)
    with pytest.raises(P4vsError, match=cause), find_target(name).start(launch):
        pass
