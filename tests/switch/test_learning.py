"""NORMAL, `learn` and timeouts, while packets hit the cache of the real datapath."""

import struct

import pytest

from p4vs._learning import mac_table, memory
from p4vs._translation.handlers import learning
from tests.support.switch import switch_with, translator_for

TRUNKS = "1 a dummy\n2 b dummy\n3 c dummy\n4 d dummy\n"
NORMAL = "actions=NORMAL"
LEARN = """actions=learn(table=1,hard_timeout=300,eth_dst=eth_src,output:in_port),resubmit(,1)
table=1,priority=0,actions=flood"""
either_way = pytest.mark.parametrize("rules", [NORMAL, LEARN], ids=["NORMAL", "learn"])


def frame(source, destination, vlan=None):
    tag = b"" if vlan is None else struct.pack("!HH", 0x8100, vlan)
    return destination.to_bytes(6) + source.to_bytes(6) + tag + b"\x88\xb5" + bytes(46)


def tcp(flags):
    ip = struct.pack("!BxH4xBB2xII", 0x45, 40, 64, 6, 1, 2)
    return frame(1, 2)[:12] + b"\x08\x00" + ip + struct.pack("!HH8xBB6x", 1, 2, 0x50, flags)


def ports(switch, port, sent, second=0):
    return sorted(switch.forward([(port, sent)], second))


@either_way
def test_an_address_that_moves_back_is_seen_at_once(rules):
    with switch_with(translator_for(rules, TRUNKS)) as switch:
        assert ports(switch, 3, frame(9, 7)) == [1, 2, 4]
        for port in (1, 2, 1, 2, 1):
            assert ports(switch, port, frame(7, 9)) == [3]
            assert ports(switch, 3, frame(9, 7)) == [port]
        assert switch.statistics()["upcalls"] == 6  # the flow towards the address is repaired in place


@either_way
def test_one_packet_brings_back_all_the_megaflows_of_an_address(rules):
    with switch_with(translator_for(rules, TRUNKS)) as switch:
        switch.forward([(3, frame(peer, 99)) for peer in range(10, 20)])
        to_peers = [(1, frame(7, peer)) for peer in range(10, 20)]
        switch.forward([*to_peers, (2, frame(7, 10))])
        before = switch.statistics()["upcalls"]
        assert switch.forward(to_peers) == {3: [sent for _, sent in to_peers]}
        assert switch.statistics()["upcalls"] == before + 1


@either_way
def test_the_megaflows_of_an_address_that_never_moves_back_are_forgotten(rules):
    with switch_with(translator_for(rules, TRUNKS)) as switch:
        switch.forward([(1, frame(7, 9)), (2, frame(7, 9))])
        assert len(switch.cache.repairs.dormant) == 1
        switch.forward([(2, frame(7, 9))], 30)
        assert len(switch.cache.repairs.dormant) == 0


@either_way
def test_cache_hits_keep_an_address_and_silence_ages_it(rules):
    with switch_with(translator_for(rules, TRUNKS)) as switch:
        for second in range(0, 401, 8):
            switch.forward([(1, frame(7, 99))], second)
        assert switch.statistics()["upcalls"] == 1
        assert ports(switch, 2, frame(8, 7), 699) == [1]
        assert ports(switch, 2, frame(8, 7), 702) == [1, 3, 4]


@either_way
def test_what_was_learned_outlives_a_reload(rules):
    with switch_with(translator_for(rules, TRUNKS)) as switch:
        switch.forward([(1, frame(7, 99))])
        switch.cache.change_rules(translator_for(rules + "\npriority=40000,arp,actions=drop", TRUNKS))
        assert ports(switch, 2, frame(8, 7)) == [1]


def test_a_reload_forgets_the_addresses_of_a_port_that_changed():
    with switch_with(translator_for(NORMAL, TRUNKS)) as switch:
        switch.forward([(1, frame(7, 99)), (2, frame(8, 7))])
        switch.cache.change_rules(translator_for(NORMAL, TRUNKS.replace("a dummy", "a dummy tag=5")))
        assert ports(switch, 2, frame(8, 7)) == [3, 4]


def test_each_kind_of_port_tags_in_its_own_way():
    kinds = "tag=10", "tag=20", "trunks=10", "tag=10 vlan_mode=native-untagged", "tag=10 vlan_mode=native-tagged"
    text = "".join(f"{number} p{number} dummy {kind}\n" for number, kind in enumerate(kinds, 1))
    with switch_with(translator_for(NORMAL, text)) as switch:
        plain, tagged = frame(7, 9), frame(7, 9, 10)
        assert switch.forward([(1, plain)]) == {3: [tagged], 4: [plain], 5: [tagged]}
        assert switch.forward([(1, tagged), (3, plain), (3, frame(7, 9, 20))]) == {}
        assert switch.forward([(4, frame(7, 9, 20))]) == {2: [plain], 5: [frame(7, 9, 20)]}


def test_a_port_that_floods_the_address_table_evicts_only_its_own(monkeypatch):
    monkeypatch.setattr(mac_table, "MAC_TABLE_SIZE", 8)
    with switch_with(translator_for(NORMAL, TRUNKS)) as switch:
        switch.forward([(1, frame(7, 99)), *((2, frame(source, 99)) for source in range(100, 130))])
        assert [ports(switch, 3, frame(8, destination)) for destination in (7, 100, 129)] == [[1], [1, 2, 4], [2]]


def test_learning_stops_at_its_limit_and_goes_on_when_there_is_room():
    rules = """actions=learn(table=5,hard_timeout=3,limit=1,result_dst=reg0[0],eth_src),resubmit(,1)
    table=1,reg0=1,actions=2
    table=1,reg0=0,actions=3"""
    with switch_with(translator_for(rules, TRUNKS)) as switch:
        assert [ports(switch, 1, frame(source, 9)) for source in (1, 2, 1, 2)] == [[2], [3], [2], [3]]
        assert [ports(switch, 1, frame(source, 9), 6) for source in (2, 1)] == [[2], [3]]


def test_the_number_of_learned_rules_is_bounded(monkeypatch):
    assert memory.MAX_LEARNED_RULES == learning.MAX_LEARNED_RULES
    monkeypatch.setattr(learning, "MAX_LEARNED_RULES", 3)
    with switch_with(translator_for(LEARN, TRUNKS)) as switch:
        switch.forward([(1, frame(source, 99)) for source in range(10, 20)])
        assert [ports(switch, 2, frame(10, destination)) for destination in (12, 13)] == [[1], [1, 3, 4]]


def test_a_rule_of_the_file_times_out_only_when_it_is_idle():
    rules = "idle_timeout=5,priority=9,actions=2\npriority=0,actions=3"
    with switch_with(translator_for(rules, TRUNKS)) as switch:
        seconds = (0, 4.9, 9.8, 14.7, 22)
        assert [ports(switch, 1, frame(1, 2), second) for second in seconds] == [[2], [2], [2], [2], [3]]


def test_a_fin_shortens_a_timeout_even_after_the_flow_is_cached():
    rules = "idle_timeout=100,priority=9,tcp,actions=fin_timeout(idle_timeout=2),2\npriority=0,actions=3"
    with switch_with(translator_for(rules, TRUNKS)) as switch:
        steps = ((0x10, 0), (0x10, 6), (0x11, 7), (0x10, 12))
        assert [ports(switch, 1, tcp(flags), second) for flags, second in steps] == [[2], [2], [2], [3]]


def test_learned_rules_go_with_the_rule_that_asked_for_that():
    rules = LEARN.replace("hard_timeout=300", "delete_learned,cookie=7").replace(
        "actions=learn", "hard_timeout=5,actions=learn"
    )
    with switch_with(translator_for(rules + "\npriority=0,actions=resubmit(,1)", TRUNKS)) as switch:
        switch.forward([(1, frame(7, 99))])
        assert [ports(switch, 2, frame(8, 7), second) for second in (1, 8)] == [[1], [1, 3, 4]]


def test_recirculation_ids_are_shared_freed_and_used_again():
    rules = "actions=move:in_port->reg0[0..15],debug_recirc,4"
    with switch_with(translator_for(rules, TRUNKS)) as switch:
        ids = switch.cache.translator.recirculation.states
        assert [ports(switch, port, sent) for port in (1, 2) for sent in (frame(1, 2), tcp(0))] == [[4]] * 4
        assert set(ids) == {1, 2}
        for second in range(20, 26):
            switch.forward([(1, b"runt")], second)
        assert not ids
        assert ports(switch, 3, frame(1, 2), 30) == [4]
        assert set(ids) == {1}
