"""Each way to drop a packet has its name, under the port that the packet came in by."""

import re
from pathlib import Path

import pytest

from p4vs._cache.events import DROP_EVENTS, Event
from p4vs._drops.names import MEANINGS
from p4vs._rules.load import parse_pipeline
from p4vs._translation.translator import Translator
from p4vs_bmv2 import wire
from tests.support.command import replay
from tests.support.switch import switch_with, udp

ROOT = Path(__file__).parents[2]
PORTS = """\
1 p1 dummy
2 p2 dummy protected=true
3 p3 dummy protected=true
4 p4 dummy tag=7
9 vx vxlan remote_ip=flow
"""
GROUPS = "group_id=1,type=ff,bucket=watch_port:77,output:2\ngroup_id=2,type=all,bucket=output:1,bucket=output:77"
METERS = "meter=5,pktps,band=type=drop,rate=1"


def with_ttl(frame, ttl):
    return frame[:22] + bytes([ttl]) + frame[23:]


def tagged(frame, vid):
    return frame[:12] + bytes([0x81, 0, 0, vid]) + frame[12:]


def to_mac(frame, mac):
    return bytes.fromhex(mac) + frame[6:]


# The actions, the ingress port, the frame, and the drops of three such frames.
CASES = {
    "rule": ("drop", 1, udp(), {"rule": 3}),
    "rule without output": ("mod_nw_tos:4", 1, udp(), {"rule": 3}),
    "miss": ("goto_table:7", 2, udp(), {"table_miss": 3}),
    "miss in a later pass": ("ct(table=7)", 2, udp(), {"table_miss": 3}),
    "ttl": ("dec_ttl,output:2", 1, with_ttl(udp(), 1), {"ttl_expired": 3, "punt": 3}),
    "ttl after an output": ("output:2,dec_ttl,output:3", 1, with_ttl(udp(), 1), {"punt": 3}),
    "in port": ("output:1", 1, udp(), {"output_to_in_port": 3}),
    "in port and another": ("output:1,output:2", 1, udp(), {}),
    "missing port": ("output:77", 4, udp(), {"unknown_port": 3}),
    "protected": ("output:3", 2, udp(), {"protected_ports": 3}),
    "missing group": ("group:9", 1, udp(), {"unknown_group": 3}),
    "dead group": ("group:1", 1, udp(), {"no_live_bucket": 3}),
    "one good bucket": ("group:2", 2, udp(), {}),
    "dead bundle": ("bundle(eth_src,0,hrw,ofport,members:77)", 1, udp(), {"no_live_bucket": 3}),
    "vlan": ("normal", 4, tagged(udp(), 8), {"vlan_not_allowed": 3}),
    "reserved": ("normal", 1, to_mac(udp(), "0180c2000000"), {"reserved_destination": 3}),
    "own address": ("normal", 1, to_mac(udp(), "020000000001"), {"destination_on_in_port": 3}),
    "meter": ("meter:5,output:2", 3, udp(), {"meter": 3}),
    "tracked and dropped": ("ct(commit),ct(commit,zone=2)", 1, udp(), {"rule": 3}),
    "tracked after an output": ("output:2,ct(commit)", 1, udp(), {}),
    "loop": ("resubmit(,0)", 1, udp(), {"translation_limit": 3}),
    "passes": ("ct(table=0)", 1, udp(), {"too_many_passes": 3}),
    "tunnel": ("output:9", 1, udp(), {"tunnel_no_destination": 3}),
    "underlay": ("set_field:192.0.2.1->tun_dst,output:9", 1, udp(), {"no_underlay": 3}),
    "runt": ("output:2", 3, b"runt", {"runt": 3}),
}


def translator_for(rules):
    return Translator(parse_pipeline(rules, PORTS, groups_text=GROUPS, meters_text=METERS))


def flat(statistics):
    return {(port, name): count for port, each in statistics["drops_by_port"].items() for name, count in each.items()}


@pytest.mark.parametrize("settings", [{}, {"flow_limit": 0}, {"compile_budget": 100}], ids=str)
def test_each_drop_has_its_name_and_its_port(settings):
    with switch_with(translator_for("actions=meter:5,output:2"), **settings) as switch:
        switch.forward([(1, udp())])  # the meter's bucket is now empty
        for name, (actions, port, frame, expected) in CASES.items():
            before = flat(switch.statistics())
            switch.cache.change_rules(translator_for(f"ip,actions={actions}"))
            switch.cache.ahead.fill()
            switch.forward([(port, frame)] * 3)
            statistics = switch.statistics()
            fresh = {key: count - before.get(key, 0) for key, count in flat(statistics).items()}
            assert {key: count for key, count in fresh.items() if count} == {
                (port, reason): count for reason, count in expected.items()
            }, name
            assert statistics["balance"]["unaccounted"] == 0, name


def test_replay_names_the_rules_and_meters_that_dropped_most(tmp_path):
    (tmp_path / "meters.txt").write_text(METERS)
    rules = """\
priority=9,cookie=0xab,ip,nw_dst=10.0.0.1,actions=drop
priority=8,ip,nw_dst=10.0.0.2,actions=output:1,resubmit(,4)
priority=7,ip,nw_dst=10.0.0.3,actions=meter:5,output:2
priority=6,ip,nw_dst=10.0.0.4,actions=output:2,output:3
"""
    traffic = [(1, udp(1))] * 9 + [(1, udp(2))] * 7 + [(1, udp(3))] * 6 + [(2, udp(5))] * 3 + [(1, udp(4))] * 2
    _, statistics = replay(tmp_path, rules, traffic)
    where = {"port": 1, "table": 0, "file": str(tmp_path / "flows.txt")}
    assert statistics["drop_causes"] == [
        {"reason": "rule", "packets": 9, "priority": 9, "match": "ip,nw_dst=10.0.0.1", "cookie": 0xAB, "line": 1}
        | where,
        {"reason": "output_to_in_port", "packets": 7, "priority": 8, "match": "ip,nw_dst=10.0.0.2", "cookie": 0}
        | {"line": 2, **where},
        {"reason": "meter", "packets": 5, "meter": 5},
        {"reason": "table_miss", "packets": 3, "port": 2, "table": 0},
    ]
    assert statistics["drops_by_port"] == {"1": {"rule": 9, "output_to_in_port": 7, "meter": 5}, "2": {"table_miss": 3}}
    balance = statistics["balance"]
    assert {term: count for side in ("in", "out") for term, count in balance[side].items() if count} == {
        "received": 27,
        "copies": 2,
        "sent": 5,
    }
    assert (balance["dropped"], balance["unaccounted"]) == (24, 0)


def test_a_rule_is_not_blamed_for_what_it_forwarded_before_it_changed():
    with switch_with(translator_for("actions=output:2")) as switch:
        switch.forward([(1, udp())] * 50)
        switch.cache.change_rules(translator_for("actions=drop"))
        switch.forward([(1, udp())] * 3)
        list(switch.cache.counters.read_all())
        assert [cause["packets"] for cause in switch.statistics()["drop_causes"]] == [3]


def test_every_name_is_explained_and_documented():
    in_runtime = re.findall(r'\] = "(\w+)"', (ROOT / "targets/dpdk/io/drops.c").read_text())
    assert {*in_runtime, *DROP_EVENTS} <= MEANINGS.keys()
    rows = re.findall(r"^\| (`[^|]*)\|", (ROOT / "docs/drops.md").read_text(), re.MULTILINE)
    assert MEANINGS.keys() <= set(re.findall(r"\w+", " ".join(rows)))


def test_the_program_and_the_controller_number_the_events_alike():
    in_program = re.findall(r"EVENT_(\w+) = (\d+);", (ROOT / "p4src/events.p4").read_text())
    assert {name: int(number) for name, number in in_program} == {event.name: event.value for event in Event}


def test_bmv2_reports_each_reason_of_the_runtime():
    in_runtime = re.findall(r'\] = "(\w+)"', (ROOT / "targets/dpdk/io/drops.c").read_text())
    assert set(in_runtime) - set(wire._PREVENTED) == {"no_port", "program"}
