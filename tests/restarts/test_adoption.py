"""A new controller on the entries of an old one, in the real datapath."""

import os
from dataclasses import replace
from random import Random

import pytest
from finsy.proto import p4r

from p4vs._cache.datapath import INSERT
from p4vs._cache.leftovers import Leftovers
from p4vs._cli.underlay import UnderlayOptions
from p4vs._conntrack.table import Selection
from p4vs._flow.frame import extract
from p4vs._flow.slots import SLOTS, bits_of
from p4vs._rules.load import parse_pipeline
from p4vs._translation import lasting_ids
from p4vs._translation.translator import Translator
from tests.oracle.case import Case
from tests.oracle.generator.pipelines import random_case
from tests.restarts.succession import faults, succeed
from tests.support.random_pipelines import PORTS_TEXT, copying_rules, random_rules, random_traffic
from tests.support.switch import switch_with, translator_for, udp, uncached
from tests.tunnels.support import OUR_MAC, OURS, inner
from tests.tunnels.test_tunnels_and_the_cache import arriving, marked
from tests.tunnels.test_tunnels_and_the_cache import rules as tunnel_rules

SEEDS = range(int(os.environ.get("P4VS_ADOPTION_SEEDS", "3")))
TRACKED = "ip,actions=load:{}->reg0[],ct(table=1)\ntable=1,reg0=1,actions=2\ntable=1,reg0=2,actions=3"


def entries(switch, table):
    return Leftovers(switch.client, switch.cache.messages.schema).entities(table)


@pytest.mark.parametrize("compile_budget", [0, 300])
def test_the_same_rules_keep_all_and_other_rules_keep_nothing_wrong(compile_budget):
    kept = mended = 0
    with switch_with(translator_for("")) as switch:
        for seed in SEEDS:
            rng = Random(seed)
            rules = (copying_rules if seed % 3 == 2 else random_rules)(rng)
            succeed(switch, translator_for(rules), flow_limit=0, compile_budget=0)
            succeed(switch, translator_for(rules), flow_limit=10_000, compile_budget=compile_budget)
            switch.forward(traffic := random_traffic(rng, 200))
            outcome, writes = succeed(switch, translator_for(rules))
            assert (outcome.kept, writes) == (outcome.found, []), seed

            lines = [line for line in rules.splitlines() if rng.random() < 0.9] + random_rules(rng, 4).splitlines()
            outcome, _ = succeed(switch, translator_for("\n".join(lines)))
            kept, mended = kept + outcome.kept, mended + outcome.found - outcome.kept
            assert faults(switch.cache) == [], seed
            traffic += random_traffic(rng, 400)
            assert switch.forward(traffic) == uncached(switch.cache.translator, traffic), seed
    assert kept > 20 and mended > 20


@pytest.mark.parametrize("compile_budget", [0, 300])
def test_pipelines_with_groups_meters_and_later_passes(compile_budget):
    def forwarded(case):
        switch.player.controller.connections.flush(Selection())
        return [switch.forward([(port, frame)]) for _, port, frame in case.arrivals]

    with switch_with(Translator(Case((), ()).pipeline())) as switch:
        for seed in SEEDS:
            rng, case = Random(seed), random_case(seed, without=["learn", "normal", "time"])
            edited = replace(case, rules=[rule for rule in case.rules if rng.random() < 0.85])
            succeed(switch, Translator(edited.pipeline()), flow_limit=0, compile_budget=0)
            expected = forwarded(case)
            succeed(switch, Translator(case.pipeline()), flow_limit=10_000, compile_budget=compile_budget)
            before = forwarded(case)
            outcome, writes = succeed(switch, Translator(case.pipeline()))
            assert outcome.kept and not outcome.repaired and INSERT not in dict(writes), seed
            assert forwarded(case) == before, seed
            succeed(switch, Translator(edited.pipeline()))
            assert faults(switch.cache) == [] and forwarded(case) == expected, seed


@pytest.mark.parametrize("compile_budget", [0, 100])
def test_at_every_write_a_packet_goes_by_the_old_rules_or_the_new(compile_budget):
    def way(frame):
        """The ports that the target's entries alone send it to. A miss gives None."""
        flow, found = extract(frame, 1), Leftovers(switch.client, messages.schema)
        lists = {row.key["action_id"]: row.arguments for row in found.rows("action_list")}
        ends = {row.key["end_id"]: row.arguments for row in found.rows("replica_end")}
        stored = sorted(map(messages.read_megaflow, found.entities("megaflow")), key=lambda each: -each.priority)
        while (hit := next((each for each in stored if flow & each.mask == each.value), None)) and hit.action_id:
            if "recirc_id" not in (end := ends.get(lists[hit.action_id].get("end_id"), {})):
                return lists[hit.action_id]["port"]
            flow |= end["recirc_id"] << SLOTS["recirc_id"].offset | 0x21 << SLOTS["ct_state"].offset
        return None

    with switch_with(translator_for("")) as switch:
        messages, ways = switch.cache.messages, []
        succeed(switch, translator_for(TRACKED.format(1)), compile_budget=compile_budget)
        assert set(switch.forward([(1, udp())])) == {way(udp())} == {2}
        new_rules = translator_for(TRACKED.format(2).replace("actions=2", "actions=4"))
        succeed(switch, new_rules, after_write=lambda: ways.append(way(udp())))
        assert set(ways) == ({2, 3} if compile_budget else {2, None})
        assert set(switch.forward([(1, udp())])) == {3}


def test_an_id_that_two_states_would_share_is_given_to_neither(monkeypatch):
    monkeypatch.setattr(lasting_ids, "_END_OF_IDS", lasting_ids._FIRST_ID + 200)
    rules = [f"ip,nw_dst=10.0.0.{n},actions=load:{n}->reg0[],ct(table=1)" for n in range(1, 41)]
    last = "table=1,ip,actions=move:reg0[0..7]->eth_dst[0..7],2"
    traffic = [(1, udp(n)) for n in range(1, 41)]
    with switch_with(translator_for("")) as switch:
        succeed(switch, translator_for("\n".join([*rules, last])))
        sent, before = switch.forward(traffic[::-1]), switch.cache.translator.recirculation
        succeed(switch, translator_for("\n".join([*rules, last])))
        after = switch.cache.translator.recirculation
        assert before.contested and all(before.states.get(n, state) == state for n, state in after.states.items())
        assert switch.forward(traffic[::-1]) == sent


def test_learned_addresses_are_read_from_the_megaflows():
    there, back = udp(), udp()[6:12] + udp()[:6] + udp()[12:]
    with switch_with(translator_for("actions=normal")) as switch:
        switch.forward([(1, there), (2, back)] * 2)
        outcome, writes = succeed(switch, translator_for("actions=normal"))
        assert (outcome.kept, writes) == (2, [])
        assert switch.forward([(1, there), (2, back)]) == {2: [there], 1: [back]}
        assert switch.statistics()["upcalls"] == 0


def test_a_meter_keeps_its_buckets_unless_it_has_changed():
    def metered(rate):
        meters = f"meter=7,pktps,band=type=drop,rate={rate}\nmeter={rate + 10},pktps,band=type=drop,rate=1"
        return Translator(parse_pipeline("actions=meter:7,2", PORTS_TEXT, meters_text=meters))

    with switch_with(metered(3)) as switch:
        assert len(switch.forward([(1, udp())] * 5)[2]) == 3
        assert succeed(switch, metered(3))[1] == [] and not switch.forward([(1, udp())] * 5)
        succeed(switch, metered(4))
        assert len(switch.forward([(1, udp())] * 5)[2]) == 4 and len(entries(switch, "meters")) == 2


def test_what_another_client_wrote_and_what_is_no_longer_used_both_go():
    with switch_with(translator_for("in_port=1,ip,actions=dec_ttl,2,3")) as switch:
        switch.forward([(1, udp())])
        messages, flow = switch.cache.messages, extract(udp(), 1)
        everything = p4r.Entity(table_entry=p4r.TableEntry(table_id=messages.megaflows.id, priority=2_000_000))
        messages.schema.action("miss").call(everything.table_entry, {})
        same_counter = messages.megaflow(flow, bits_of("in_port"), 5, 0, 99)
        assert not switch.client.write(INSERT, [everything, same_counter, messages.live_flow(0, 1)])
        outcome, _ = succeed(switch, translator_for("in_port=1,actions=4"))
        assert (outcome.found, outcome.repaired, entries(switch, "live_flow")) == (3, 1, [])
        assert switch.forward([(1, udp())], second=3) == {4: [udp()]} and faults(switch.cache) == []
        assert (len(entries(switch, "action_list")), entries(switch, "rewrite")) == (1, [])
        list(switch.cache.counters.read_all())
        assert [life.packets for life in switch.cache.translator.memory.lives.values()] == [1]


def test_tunnel_sources_and_neighbours_stay_while_they_are_right():
    text = """
        in_port=1,actions=9
        in_port=9,ip,actions=ct(table=1)
        table=1,tun_metadata0=1,actions=1
        table=1,priority=0,actions=2
    """
    network = UnderlayOptions([f"{OURS[4]}/24"], [], [], OUR_MAC).underlay()
    traffic = [
        arriving(5, marked(1) + marked(3, option_class=2), inner(1)),
        arriving(6, marked(2), inner(2)),
        (1, inner()),
    ]
    with switch_with(tunnel_rules(""), underlay=network) as switch:
        succeed(switch, tunnel_rules(text))
        sent = switch.forward(traffic)
        outcome, writes = succeed(switch, tunnel_rules(text))
        assert (outcome.kept, writes) == (outcome.found, []) and len(sent) == 3
        assert switch.forward(traffic) == sent
        assert (switch.statistics()["upcalls"], switch.statistics()["underlay_upcalls"]) == (0, 0)
        succeed(switch, tunnel_rules(text, option_class=2))  # the first source has a bit that now matters
        assert switch.forward(traffic[:2])[2] == [inner(1), inner(2)] and faults(switch.cache) == []
