"""A replay on bmv2 gives what the built-in target gives: the same frames, order, times and counts."""

import os
import shutil
import subprocess
from collections import Counter
from itertools import combinations, islice
from random import Random

import pytest

from p4vs._cache.cache import CacheSettings
from p4vs._flow.frame import extract
from p4vs_bmv2.target import LIMITS
from tests.bmv2.support import BMV2, bench, needs_bmv2, translator, udp
from tests.support.command import P4VS, read_pcap, replay, write_pcap
from tests.support.random_pipelines import random_rules, random_traffic

pytestmark = needs_bmv2


def counts(switch):
    statistics = switch.controller.statistics()
    hits = statistics["microflow_hits"] + statistics["megaflow_hits"]
    return statistics["packets"], hits + statistics["upcalls"], statistics["drops"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("P4VS_BMV2_SEEDS", "2"))))
def test_random_rules_and_damaged_frames_across_rule_changes(seed):
    rng = Random(seed)
    with bench("") as ours, bench("", target="dpdk") as reference:
        for _ in range(3):
            rules, traffic = random_rules(rng), random_traffic(rng, 150)
            traffic += rng.choices(traffic[:20], k=300)
            for switch in (ours, reference):
                switch.cache.change_rules(translator(rules))
            expected = reference.send(traffic)
            assert ours.send(traffic) == expected
        assert counts(ours) == counts(reference)
        assert ours.controller.statistics()["megaflow_hits"] > 0


def test_stats_json_is_the_built_in_targets(tmp_path):
    traffic = [(1, udp(number % 7, number % 3)) for number in range(100)] + [(1, b""), (2, b"runt"), (2, udp(1))]
    rules = "udp,in_port=1,tp_dst=1,actions=2\nin_port=2,actions=9\n"
    results = []
    for target in ("bmv2", "dpdk"):
        (tmp_path / target).mkdir()
        ports = "1 a dummy\n2 b dummy\n9 t vxlan remote_ip=192.0.2.1\n"
        sent, statistics = replay(tmp_path / target, rules, traffic, "--target", target, ports=ports)
        del statistics["subtable_probes"], statistics["balance"]
        statistics["drops_by_port"] = sum(map(Counter, statistics["drops_by_port"].values()), Counter())
        statistics["hits"] = statistics.pop("microflow_hits") + statistics.pop("megaflow_hits")
        results.append((sent, statistics))
    assert results[0] == results[1]
    assert results[0][1]["drops"]["runt"] == 2


@pytest.mark.parametrize("copies", [1, LIMITS.replicas_a_port, 200])
def test_more_than_a_queue_holds_is_not_lost(copies):
    frames = [udp(number) for number in range(3000 // copies)]
    with bench(f"in_port=1,actions={','.join(['2'] * copies)}") as switch:
        sent = switch.send([(1, frame) for frame in frames])
        assert sent == {2: [(index, frame) for index, frame in enumerate(frames) for _ in range(copies)]}
        assert switch.cache.counts.upcalls == (1 if copies <= LIMITS.replicas_a_port else len(frames))


def test_unlike_copies_to_one_port_keep_their_order():
    actions = ",".join(f"mod_tp_dst:{number},2" for number in range(1, 9))
    with bench(f"udp,actions={actions}") as switch:
        assert switch.send([(1, udp(7))] * 2) == {2: [(i, udp(7, number)) for i in (0, 1) for number in range(1, 9)]}


def test_a_flood_reaches_every_port_of_a_full_switch():
    numbers = [*range(1, 499), *range(40_000, 40_010)]
    with bench("actions=flood", "".join(f"{number} p{number} dummy\n" for number in numbers)) as switch:
        sent = switch.send([(40_000, udp(1)), (40_000, udp(2))])
    assert sent == {number: [(0, udp(1)), (1, udp(2))] for number in numbers if number != 40_000}


def test_the_controller_runs_what_the_replication_engine_has_no_room_for():
    # A group takes one of bmv2's 4,096 nodes for each repeat, so about 130 of these fit.
    ports = "".join(f"{number} p{number} dummy\n" for number in range(1, 152))
    rules = "".join(f"udp,tp_dst={port},actions={','.join([str(port)] * 32)}\n" for port in range(2, 152))
    with bench(rules, ports) as switch:
        sent = switch.send([(1, udp(1, port)) for port in range(2, 152)])
        assert sent == {port: [(port - 2, udp(1, port))] * 32 for port in range(2, 152)}
        assert 0 < switch.cache.counts.table_full == switch.cache.counts.run_by_controller < 50


def test_counters_keep_a_busy_megaflow_and_let_an_idle_one_go():
    rules = "udp,tp_dst=1,actions=2\nudp,tp_dst=2,actions=3\n"
    with bench(rules, settings=CacheSettings(idle_seconds=3)) as switch:
        switch.send([(1, udp(1, 1)), (1, udp(1, 2))])
        for second in range(1, 9):
            assert switch.ports_of(udp(1, 1), second) == [2]
        assert (switch.cache.counts.upcalls, switch.cache.counts.evicted) == (2, 1)
        assert len(switch.entries(switch.controller.messages.megaflows)) == 1


def test_it_needs_no_privilege(tmp_path):
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("NOT TESTED WITHOUT PRIVILEGES: this needs setpriv")
    prefix = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    (tmp_path / "flows.txt").write_text("in_port=1,actions=2\n")
    capture = write_pcap(tmp_path / "in.pcap", [(5, udp(1))])
    command = [*prefix, *P4VS, "replay", tmp_path, f"--in=1={capture}", "--out", tmp_path / "out", *BMV2]
    subprocess.run(command, check=True)
    assert read_pcap(tmp_path / "out/2.pcap") == [(5, udp(1))]


def test_the_last_multicast_group_works_and_the_next_is_left_to_the_controller():
    subsets = list(islice(combinations(range(2, 100), 2), LIMITS.multicast_groups + 1))
    ports = "".join(f"{number} p{number} dummy\n" for number in range(1, 100))
    rules = "".join(f"udp,tp_dst={number},actions={a},{b}\n" for number, (a, b) in enumerate(subsets))
    with bench(rules, ports) as switch:
        switch.cache.learn([extract(udp(1, number), 1) for number in range(len(subsets))], now=0)
        assert len(switch.cache.megaflows) == LIMITS.multicast_groups
        for number, upcalls in ((len(subsets) - 2, 0), (len(subsets) - 1, 1)):
            assert switch.ports_of(udp(1, number)) == list(subsets[number])
            assert switch.cache.counts.upcalls == upcalls
