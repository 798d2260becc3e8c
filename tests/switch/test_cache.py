"""Eviction, limits and revalidation, on the real datapath."""

from random import Random

import pytest
from finsy.proto import p4r

from p4vs._cache.datapath import INSERT
from p4vs._p4runtime.program import builtin_program
from p4vs._p4runtime.schema import Schema
from tests.support.random_pipelines import random_rules, random_traffic
from tests.support.switch import switch_with, translator_for, udp, uncached

HOSTS = "".join(f"ip,nw_dst=10.0.0.{host},actions=goto_table:1\n" for host in range(1, 21))
TO_HOSTS = [(1, udp(host)) for host in range(1, 21)]


def entries(switch, table):
    number = Schema(builtin_program().p4info).table(table).id
    found = switch.client.read([p4r.Entity(table_entry=p4r.TableEntry(table_id=number))])
    return sorted(entity.SerializeToString() for entity in found)


def test_an_idle_megaflow_is_evicted_and_a_busy_one_stays():
    with switch_with(translator_for(HOSTS + "table=1,actions=2")) as switch:
        switch.forward(TO_HOSTS[:2])
        switch.forward(TO_HOSTS[:1], second=9.9)
        assert len(entries(switch, "megaflow")) == 2
        switch.forward(TO_HOSTS[:1], second=12)
        assert len(entries(switch, "megaflow")) == 1
        assert switch.forward(TO_HOSTS[:2], second=13) == {2: [udp(1), udp(2)]}
        assert switch.statistics()["upcalls"] == 3


def test_a_long_silence_empties_every_table():
    with switch_with(translator_for("ip,actions=2,dec_ttl,3\narp,actions=drop")) as switch:
        switch.forward([(1, udp())])
        assert all(entries(switch, table) for table in ("megaflow", "action_list", "rewrite"))
        for second in range(10**6, 10**6 + 6):
            switch.forward([(1, b"runt")], second)
        assert not any(entries(switch, table) for table in ("megaflow", "action_list", "rewrite"))
        assert set(switch.forward([(1, udp())], 2 * 10**6)) == {2, 3}


def test_past_the_flow_limit_packets_are_still_forwarded():
    with switch_with(translator_for(HOSTS + "table=1,actions=2"), flow_limit=5) as switch:
        assert switch.forward(TO_HOSTS * 2) == {2: [frame for _, frame in TO_HOSTS] * 2}
        statistics = switch.statistics()
        assert (statistics["megaflows"], statistics["over_flow_limit"], statistics["upcalls"]) == (5, 30, 35)
        switch.forward(TO_HOSTS[-1:] * 2, second=3)  # a full cache does not wait ten seconds to make room
        assert switch.statistics()["upcalls"] == 36


def test_a_full_table_degrades_and_is_counted():
    translator = translator_for(HOSTS + "table=1,ip,actions=dec_ttl,2")
    with switch_with(translator) as switch:
        schema = switch.player.controller.messages.schema
        filler = [
            schema.table("action_list").exact_entry(action_id=2**31 + n)
            for n in range(schema.table("action_list").size)
        ]
        for entity in filler:
            schema.action("drop").call(entity.table_entry, {})
        assert not switch.client.write(INSERT, filler)
        assert switch.forward(TO_HOSTS) == uncached(translator, TO_HOSTS)
        assert (switch.statistics()["table_full"], switch.statistics()["megaflows"]) == (20, 0)


def test_a_resubmit_loop_is_dropped_and_counted():
    with switch_with(translator_for("in_port=1,actions=2,resubmit(,0)\nin_port=2,actions=1")) as switch:
        assert switch.forward([(1, udp()), (1, udp()), (2, udp())]) == {1: [udp()]}
        assert (switch.statistics()["translation_errors"], switch.statistics()["upcalls"]) == (1, 2)


def test_a_change_redoes_only_the_megaflows_that_it_touches():
    rules = HOSTS + "table=1,actions=2\n"
    with switch_with(translator_for(rules)) as switch:
        switch.forward(TO_HOSTS)
        switch.cache.change_rules(translator_for("# moved down a line\n" + rules))
        assert switch.statistics()["revalidated"] == 0
        switch.cache.change_rules(translator_for(rules + "priority=40000,ip,nw_dst=10.0.0.7,actions=3"))
        assert switch.statistics()["revalidated"] == 1
        assert switch.forward(TO_HOSTS)[3] == [udp(7)]
        assert switch.statistics()["upcalls"] == 20


def test_one_write_repairs_the_megaflows_that_share_their_actions():
    with switch_with(translator_for(HOSTS + "table=1,actions=2")) as switch:
        switch.forward(TO_HOSTS)
        before = entries(switch, "megaflow")
        switch.cache.change_rules(translator_for(HOSTS + "table=1,actions=3,4"))
        assert entries(switch, "megaflow") == before
        assert switch.forward(TO_HOSTS) == {port: [frame for _, frame in TO_HOSTS] for port in (3, 4)}
        assert switch.statistics()["upcalls"] == 20


def test_two_action_lists_can_trade_places():
    with switch_with(translator_for("in_port=1,actions=3\nin_port=2,actions=4")) as switch:
        switch.forward([(1, udp(1)), (2, udp(2))])
        switch.cache.change_rules(translator_for("in_port=1,actions=4\nin_port=2,actions=3\nin_port=4,actions=3"))
        assert switch.forward([(1, udp(1)), (2, udp(2)), (4, udp(4))]) == {4: [udp(1)], 3: [udp(2), udp(4)]}


@pytest.mark.parametrize("seed", range(6))
def test_no_megaflow_is_stale_after_random_changes(seed):
    rng = Random(seed)
    rules, traffic = random_rules(rng, count=15).splitlines(), random_traffic(rng, 250)
    with switch_with(translator_for("\n".join(rules)), idle_seconds=3) as switch:
        for second in range(14):
            some = rng.sample(traffic, 150)
            assert switch.forward(some, second) == uncached(switch.cache.translator, some)
            assert len(entries(switch, "megaflow")) == len(switch.cache.megaflows)
            new = random_rules(rng, count=3).splitlines()[0]
            at = rng.randrange(len(rules))
            rules[at : at + rng.randrange(2)] = [new] * (rng.random() < 0.8)
            switch.cache.change_rules(translator_for("\n".join(rules)))
        statistics = switch.statistics()
    assert statistics["revalidated"] and statistics["evicted"]


def test_a_hit_that_waits_behind_a_miss_is_counted_once():
    with switch_with(translator_for(HOSTS + "table=1,actions=2")) as switch:
        switch.forward([(1, udp(1))] * 2)
        switch.forward([pair for other in TO_HOSTS[1:] for pair in (other, (1, udp(1)))])
        statistics = switch.statistics()
    assert [statistics[name] for name in ("microflow_hits", "megaflow_hits", "upcalls")] == [19, 1, 20]


def test_an_action_list_that_other_packets_may_carry_is_not_changed_in_place():
    with switch_with(translator_for("in_port=1,actions=3\nin_port=2,actions=3")) as switch:
        switch.forward([(1, udp()), (2, udp())])
        before = entries(switch, "action_list")
        switch.cache.change_rules(translator_for("in_port=1,actions=4\nin_port=2,udp,actions=3"))
        assert set(before) < set(entries(switch, "action_list"))
        assert switch.forward([(1, udp(1)), (2, udp(2))]) == {4: [udp(1)], 3: [udp(2)]}
