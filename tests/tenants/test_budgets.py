"""Budgets of megaflows and masks, and who pays at a full cache, on the real datapath."""

from itertools import product
from random import Random

import pytest

from p4vs._tenants.budgets import parse_setting
from tests.support.random_pipelines import random_rules, random_traffic
from tests.support.switch import switch_with, translator_for, udp, uncached
from tests.switch.test_ahead import faults
from tests.switch.test_cache import entries

HOSTS = "".join(f"ip,nw_dst=10.0.0.{host},actions=3\n" for host in range(1, 101))
GUARDED = """
in_port=1,actions=goto_table:1
in_port=2,actions=goto_table:1
table=1,priority=3,ip,nw_dst=10.0.0.0,actions=3
table=1,priority=2,udp,tp_src=0,actions=3
table=1,priority=1,actions=4
"""
MASK_MULTIPLIERS = [(2, udp(1 << host, 1 << port)) for host, port in product(range(24), range(16))]


def with_budgets(rules, *budgets, **settings):
    return switch_with(translator_for(rules), budgets=tuple(map(parse_setting, budgets)), **settings)


def to_hosts(port, first, last):
    return [(port, udp(host)) for host in range(first, last + 1)]


def held(switch, port, *names):
    usage = switch.statistics()["by_port"][port]
    return tuple(usage[name] for name in names)


def probes_for(switch, traffic):
    before = switch.statistics()["subtable_probes"]
    assert switch.forward(traffic) == uncached(switch.cache.translator, traffic)
    return switch.statistics()["subtable_probes"] - before


def test_a_ports_masks_cost_another_no_probe():
    with with_budgets(GUARDED) as switch:
        switch.forward([(1, udp(200, 2000))])
        probes_for(switch, MASK_MULTIPLIERS)
        assert held(switch, 2, "masks", "narrowed") == (len(MASK_MULTIPLIERS), 0)
        assert probes_for(switch, [(1, udp(host, 2000)) for host in range(128, 256)]) == 1  # then the memo has it
        assert probes_for(switch, [(1, udp(7, 2000))]) == 1  # a miss
        assert held(switch, 1, "upcalls", "masks") == (2, 2)


def test_past_its_masks_a_ports_megaflows_are_narrowed_and_still_hit():
    with with_budgets(GUARDED, "port=p2,masks=20") as switch:
        assert probes_for(switch, MASK_MULTIPLIERS) <= 20 * len(MASK_MULTIPLIERS)
        probes_for(switch, [(1, frame) for _, frame in MASK_MULTIPLIERS[:50]])
        probes_for(switch, MASK_MULTIPLIERS)
        masks, narrowed, upcalls = held(switch, 2, "masks", "narrowed", "upcalls")
        assert masks <= 20 and narrowed >= len(MASK_MULTIPLIERS) - 20 and upcalls == len(MASK_MULTIPLIERS)
        assert held(switch, 1, "masks", "narrowed") == (50, 0) and faults(switch.cache) == []


@pytest.mark.parametrize(
    ("seed", "masks", "flow_limit"), [(0, 1, 999), (1, 2, 999), (2, 3, 40), (3, 5, 999), (4, 8, 25)]
)
def test_narrowed_and_displaced_megaflows_are_right_through_changes(seed, masks, flow_limit):
    rng = Random(seed)
    rules, traffic = random_rules(rng, count=30).splitlines(), random_traffic(rng, 150)
    with with_budgets("\n".join(rules), f"masks={masks}", flow_limit=flow_limit) as switch:
        for _ in range(4):
            assert switch.forward(traffic) == uncached(switch.cache.translator, traffic)
            usages = switch.statistics()["by_port"].values()
            assert max(each["masks"] for each in usages) <= masks and faults(switch.cache) == []
            assert len(entries(switch, "megaflow")) == sum(each["megaflows"] for each in usages) <= flow_limit
            rules[rng.randrange(len(rules))] = random_rules(rng, count=3).splitlines()[0]
            switch.cache.change_rules(translator_for("\n".join(rules)))
        assert any(each["narrowed"] for each in usages)


def test_the_exact_mask_takes_the_packet_that_it_was_made_for():
    traffic = random_traffic(Random(1), 300)
    with with_budgets("actions=in_port", "masks=1") as switch:
        switch.forward(traffic)
        first = switch.statistics()
        switch.forward(traffic)
        assert first["masks"] == 1 and switch.statistics()["installed"] == first["installed"] > 200
        assert switch.statistics()["upcalls"] - first["upcalls"] == first["run_by_controller"]


def test_past_its_megaflows_a_port_is_still_forwarded_and_makes_room_sooner():
    with with_budgets(HOSTS, "megaflows=10", "port=2,megaflows=0") as switch:
        assert len(switch.forward(to_hosts(1, 1, 30) + to_hosts(2, 1, 30))[3]) == 60
        assert (held(switch, 1, "megaflows", "over_budget"), held(switch, 2, "megaflows")) == ((10, 20), (30,))
        switch.forward(to_hosts(1, 40, 41), second=3)
        assert held(switch, 1, "megaflows") + held(switch, 2, "megaflows") == (2, 30)


def test_at_a_full_cache_the_port_with_the_most_pays():
    with with_budgets(HOSTS, flow_limit=40) as switch:
        switch.forward(to_hosts(2, 1, 100))
        assert len(switch.forward(to_hosts(1, 1, 10) * 2)[3]) == 20
        assert held(switch, 1, "megaflows", "upcalls") + held(switch, 2, "megaflows", "displaced") == (10, 10, 30, 10)
        switch.forward(to_hosts(2, 1, 100) + to_hosts(1, 1, 100))
        assert held(switch, 1, "megaflows", "displaced") + held(switch, 2, "megaflows") == (20, 0, 20)
        assert len(entries(switch, "megaflow")) == 40


def test_a_full_cache_hurries_only_the_port_that_filled_it():
    with with_budgets(HOSTS, flow_limit=40) as switch:
        switch.forward(to_hosts(1, 1, 5) + to_hosts(2, 1, 100))
        switch.forward(to_hosts(2, 1, 1), second=3)
        assert held(switch, 1, "megaflows") + held(switch, 2, "megaflows") == (5, 1)


def test_a_port_near_its_budget_gets_no_guesses():
    rules = "ip,actions=ct(table=1)\ntable=1,ip,ct_state=+trk+new,actions=3\ntable=1,priority=0,actions=4"
    with with_budgets(rules, "port=1,megaflows=1") as switch:
        switch.forward([(1, udp()), (2, udp())])
        assert held(switch, 1, "upcalls", "over_budget") + held(switch, 2, "megaflows") == (2, 1, 3)
