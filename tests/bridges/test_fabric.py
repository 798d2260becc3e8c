"""What several bridges share in one datapath, and what they do not."""

import pytest

from p4vs._cache.audit import audit
from p4vs._flow.frame import extract
from p4vs._flow.match_text import format_match
from p4vs._learning import lessons
from p4vs._learning.table_limits import TableLimit
from p4vs._rules.load import parse_pipeline
from p4vs._translation.editing import Edit
from p4vs._translation.trace import trace
from p4vs._translation.trace_text import format_trace
from tests.bridges.fabrics import two_bridges
from tests.support.switch import switch_with, udp


def outputs(fabric, port, frame=None):
    return [replica.port for replica in fabric.translate(extract(frame or udp(), port)).replicas]


def settle(cache, edit):
    cache.commit(edit)
    while not cache.is_settled:
        cache.work()
    list(audit(cache, faults := []))
    assert not faults


def test_one_megaflow_covers_both_bridges():
    with switch_with(two_bridges("in_port=1,actions=3,2", "in_port=3,actions=1")) as switch:
        assert switch.forward([(1, udp())] * 3) == {11: [udp()] * 3, 2: [udp()] * 3}
        statistics = switch.statistics()
        assert (statistics["megaflows"], statistics["megaflow_hits"] + statistics["microflow_hits"]) == (1, 2)


@pytest.mark.parametrize("budget", [0, 100], ids=["learned", "compiled"])
def test_a_change_in_the_far_bridge_repairs_the_megaflow(budget):
    fabric = two_bridges("in_port=1,actions=3", "priority=1,actions=1")
    with switch_with(fabric, compile_budget=budget) as switch:
        assert list(switch.forward([(1, udp())])) == [11]
        edit = Edit(fabric.members[2], 0)
        edit.add_rule(parse_pipeline("priority=2,in_port=3,actions=2").rules[0])
        settle(switch.cache, edit)
        assert list(switch.forward([(1, udp())], second=1)) == [12]
        edit = Edit(fabric.members[2], 0)
        edit.set_ports({number: port for number, port in fabric.members[2].ports.items() if number != 3})
        settle(switch.cache, edit)
        assert not switch.forward([(1, udp())], second=2)


def test_each_bridge_counts_for_its_own_tables_groups_and_meters():
    texts = {"groups_text": "group_id=1,type=all,bucket=3", "meters_text": "meter=1,pktps,band=type=drop,rate=1000"}
    fabric = two_bridges("in_port=1,actions=meter:1,group:1", "in_port=1,actions=meter:1,group:1", **texts)
    with switch_with(fabric) as switch:
        switch.forward([(1, udp())] * 3 + [(11, udp())])
        list(switch.cache.counters.read_all())
        meters = switch.cache.meters.counts()
        for bridge, own, others in zip(fabric.members.values(), (3, 1), (1, 3), strict=True):
            assert (bridge.memory.matches[0], bridge.memory.misses[0]) == (own, others)
            assert bridge.memory.tallies[lessons.group(1)].packets == meters[bridge.meter_key(1)][0][0] == own
            assert fabric.memory.tallies[lessons.sent(bridge.label(3))].packets == own


def test_each_bridge_learns_the_address_on_its_own_port():
    fabric = two_bridges("actions=NORMAL", "actions=NORMAL")
    with switch_with(fabric) as switch:
        assert sorted(switch.forward([(1, udp())])) == [2, 11, 12]
        assert [list(bridge.memory.macs.ports.values()) for bridge in fabric.members.values()] == [[1], [3]]
        answer = udp()[6:12] + udp()[:6] + udp()[12:]
        assert list(switch.forward([(12, answer)])) == [1]


def test_a_later_pass_goes_on_in_the_bridge_that_began_it():
    fabric = two_bridges("ip,actions=3\ntable=1,actions=2", "ip,actions=ct(table=1)\ntable=1,in_port=3,actions=2")
    with switch_with(fabric) as switch:
        assert list(switch.forward([(1, udp())])) == [12]


@pytest.mark.parametrize(("evicts", "kept"), [(False, ["1", "2"]), (True, ["3", "4"])])
def test_learning_keeps_to_a_table_limit(evicts, kept):
    fabric = two_bridges("ip,actions=learn(table=1,hard_timeout=100,dl_type=0x800,nw_dst),2", "")
    with switch_with(fabric) as switch:
        (edit := Edit(fabric.members[1], 0)).limit_tables({1: TableLimit(2, evicts)})
        settle(switch.cache, edit)
        for host in (1, 2, 3, 4):
            assert switch.forward([(1, udp(host))], second=host)
        learned = fabric.members[1].memory.within(1, 0, 0)
        assert sorted(format_match(rule.value, rule.mask)[-1] for rule in learned) == kept
        (edit := Edit(fabric.members[1], 5)).limit_tables({})
        settle(switch.cache, edit)
        switch.forward([(1, udp(host)) for host in (1, 2, 3, 4)], second=5)
        assert fabric.members[1].memory.sizes[1] == 4


def test_a_loop_of_patches_drops_the_packet():
    fabric = two_bridges("in_port=1,actions=2,3\nin_port=3,actions=IN_PORT", "actions=IN_PORT,1")
    assert outputs(fabric, 1) == []
    assert "nest" in fabric.translate(extract(udp(), 1)).error


def test_a_port_of_no_bridge_leads_nowhere():
    assert outputs(two_bridges("actions=2", "actions=2"), 30) == []


def test_a_trace_says_where_it_crosses():
    fabric = two_bridges("actions=3", "actions=2")
    text = format_trace(trace(fabric, extract(udp(), 1) | fabric.members[1].in_flow), fabric.pipeline)
    assert "crossing to bridge br2" in text and text.endswith("Datapath actions: 12")
