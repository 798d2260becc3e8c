"""The places where megaflow masks are known to go wrong, and how wide they are."""

import re
from random import Random

import pytest

from p4vs._classifier.refinements import Refinements
from p4vs._flow import slots as s
from p4vs._flow.match_text import format_match
from p4vs._megaflows.soundness import is_too_wide
from p4vs._rules.load import parse_packet, parse_pipeline
from p4vs._translation.odp import format_actions, format_megaflow
from p4vs._translation.translator import Translator
from tests.support.tracing import trace

FOUR_RULES = """
priority=40,arp,actions=2
priority=30,ip,nw_dst=11.1.0.0/16,actions=2
priority=20,tcp,nw_dst=9.1.1.1,tp_src=10,tp_dst=10,actions=drop
priority=10,ip,nw_dst=9.1.1.0/24,actions=3
"""


def translate(rules, packet, **refinements):
    pipeline = parse_pipeline(rules, extra_ports=(1, 2, 3))
    flow = parse_packet(f"in_port=1,{packet}", pipeline)
    return flow, Translator(pipeline, Refinements(**refinements)).translate(flow)


def megaflow(rules, packet, **refinements):
    """The match, less what is always there, and the actions."""
    flow, translation = translate(rules, packet, **refinements)
    match = format_match(flow, translation.mask & ~s.bits_of("in_port", "recirc_id")).replace(",nw_frag=no", "")
    actions = re.sub(r"userspace\(.*?\)\)", "controller", format_actions(flow, translation.replicas))
    return f"{match} -> {actions}"


TRAPS = {
    "a field written and then read": (
        "ip,actions=mod_nw_dst:10.0.0.9,goto_table:1\ntable=1,ip,nw_dst=10.0.0.9,actions=2",
        "ip,nw_dst=1.2.3.4",
        "ip -> set(ipv4(dst=10.0.0.9)),2",
    ),
    "a field read and then written": (
        "ip,nw_dst=1.0.0.0/8,actions=mod_nw_dst:10.0.0.9,2",
        "ip,nw_dst=1.2.3.4",
        "ip,nw_dst=1.0.0.0/8 -> set(ipv4(dst=10.0.0.9)),2",
    ),
    "the source of a move": (
        "ip,actions=move:ip_src[24..31]->reg0[0..7],goto_table:1\ntable=1,reg0=7,actions=2",
        "ip,nw_src=7.1.1.1",
        "ip,nw_src=7.0.0.0/8 -> 2",
    ),
    "a rewrite to the value that this packet has": (
        "ip,actions=mod_nw_src:1.1.1.1,2",
        "ip,nw_src=1.1.1.1",
        "ip -> set(ipv4(src=1.1.1.1)),2",
    ),
    "a rewrite to the value that every packet has": (
        "ip,nw_src=1.1.1.1,actions=mod_nw_src:1.1.1.1,2",
        "ip,nw_src=1.1.1.1",
        "ip,nw_src=1.1.1.1 -> 2",
    ),
    "an absent tag that a rule wants": ("dl_vlan=5,actions=2", "ip", "ip,vlan_tci=0x0000/0x1000 -> drop"),
    "an absent tag to strip": ("actions=strip_vlan,2", "ip", "ip,vlan_tci=0x0000/0x1000 -> 2"),
    "a tag to strip": ("actions=strip_vlan,2", "ip,dl_vlan=5", "ip,vlan_tci=0x1000/0x1000 -> pop_vlan,2"),
    "a tag to change": (
        "actions=mod_vlan_vid:6,2",
        "ip,dl_vlan=5,dl_vlan_pcp=3",
        "ip,dl_vlan=5,dl_vlan_pcp=3 -> pop_vlan,push_vlan(vid=6,pcp=3),2",
    ),
    "a tag read after it was covered and uncovered": (
        "actions=push_vlan:0x88a8,2,pop_vlan,goto_table:1\ntable=1,dl_vlan=5,actions=3",
        "ip,dl_vlan=5",
        "ip,dl_vlan=5 -> push_vlan(tpid=0x88a8,vid=0,pcp=0),2,pop_vlan,3",
    ),
    "ICMP's code where a port would be": ("tcp,tp_dst=4,actions=2", "icmp,icmp_code=4", "icmp -> drop"),
    "a port written to ICMP": ("actions=mod_tp_src:0x108,2", "icmp", "icmp -> set(icmp(type=8)),2"),
    "IP protocol 0": ("ip,nw_proto=0,actions=2", "ip", "ip,nw_proto=0 -> 2"),
    "a negated TCP flag": ("tcp,tcp_flags=+ack-rst,actions=2", "tcp,tcp_flags=ack", "tcp,tcp_flags=-rst+ack -> 2"),
    "a first fragment's ports": ("tcp,tp_dst=0,actions=2", "tcp,nw_frag=first,tp_dst=80", "tcp,nw_frag=first -> 2"),
    "a later fragment's ports": ("tcp,actions=mod_tp_dst:1,2", "tcp,nw_frag=later", "tcp,nw_frag=later -> 2"),
    "TTL 0": ("ip,actions=2,dec_ttl,3", "ip,nw_ttl=0", "ip,nw_ttl=0 -> 2,controller"),
    "TTL 1": ("ip,actions=resubmit(,1),3\ntable=1,ip,actions=dec_ttl,2", "ip,nw_ttl=1", "ip,nw_ttl=1 -> controller,3"),
    "TTL 2": ("ip,actions=dec_ttl,3", "ip,nw_ttl=2", "ip,nw_ttl=2 -> dec_ttl,3"),
    "a TTL with room to spare": (
        "ip,actions=dec_ttl,2,dec_ttl,3",
        "ip,nw_ttl=63",
        "ip,nw_ttl=0x20/0xe0 -> dec_ttl,2,dec_ttl,3",
    ),
    "a TTL matched after a hop": (
        "ip,actions=dec_ttl,goto_table:1\ntable=1,ip,nw_ttl=63,actions=2",
        "ip,nw_ttl=64",
        "ip,nw_ttl=64 -> dec_ttl,2",
    ),
    "a TTL written and then counted down": ("ip,actions=mod_nw_ttl:9,dec_ttl,2", "ip", "ip -> set(ipv4(ttl=8)),2"),
    "a hop in a clone": (
        "ip,actions=clone(dec_ttl,2),3",
        "ip,nw_ttl=64",
        "ip,nw_ttl=0x40/0xe0 -> clone(dec_ttl,2),3",
    ),
    "hops on both sides of a stage": (
        "ip,actions=dec_ttl,ct(commit),dec_ttl,2",
        "ip,nw_ttl=64",
        "ip,nw_ttl=0x40/0xe0 -> dec_ttl,ct(commit),dec_ttl,2",
    ),
    "a copy that nothing reads": ("ip,actions=move:ip_src[]->reg0[],push:eth_src[],2", "ip", "ip -> 2"),
    "a copy of which a rule reads a part": (
        "ip,actions=move:ip_src[]->reg0[],goto_table:1\ntable=1,reg0=0x07000000/0xff000000,actions=2",
        "ip,nw_src=7.1.1.1",
        "ip,nw_src=7.0.0.0/8 -> 2",
    ),
    "a copy that another pass may read": (
        "ip,actions=move:ip_src[]->reg0[],ct(table=1)\ntable=1,reg0=7,actions=2",
        "ip,nw_src=7.1.1.1",
        "ip,nw_src=7.1.1.1 -> ct,recirc(0x1)",
    ),
    "a field saved and put back": (
        "ip,actions=push:ip_src[],mod_nw_src:1.1.1.1,pop:ip_src[],2",
        "ip,nw_src=7.1.1.1",
        "ip -> 2",
    ),
    "a swap": (
        "ip,actions=push:ip_src[],push:ip_dst[],pop:ip_src[],pop:ip_dst[],2",
        "ip,nw_src=7.1.1.1",
        "ip -> copy(nw_src->nw_dst,nw_dst->nw_src),2",
    ),
    "a copy of an address that NAT may have changed": (
        "ip,actions=ct(nat),move:ip_src[]->ip_dst[],2",
        "ip,nw_src=7.1.1.1",
        "ip,nw_src=7.1.1.1 -> ct(nat),set(ipv4(dst=7.1.1.1)),2",
    ),
    "an ARP responder": (
        "arp,actions=move:eth_src[]->eth_dst[],move:arp_sha[]->arp_tha[],move:arp_spa[]->arp_tpa[],"
        "set_field:1.1.1.1->arp_spa,in_port",
        "arp,arp_op=1",
        "arp -> copy(eth_src->eth_dst,arp_sha->arp_tha,nw_src->nw_dst),set(arp(sip=1.1.1.1)),1",
    ),
}


@pytest.mark.parametrize("trap", TRAPS)
def test_trap(trap):
    rules, packet, expected = TRAPS[trap]
    assert megaflow(rules, packet) == expected


def test_a_drop_for_output_to_the_input_port_is_for_that_port_only():
    _, translation = translate("actions=1", "ip")
    assert translation.replicas == ()
    assert translation.mask == s.bits_of("in_port", "recirc_id", "eth_type", "nw_frag")


@pytest.mark.parametrize(("address", "most"), [("10.1.3.5", 24), ("20.0.5.1", 8), ("10.3.5.1", 16), ("30.10.5.2", 8)])
def test_tries_read_only_the_bits_that_tell_addresses_apart(address, most):
    prefixes = ("20.0.0.0/8", "10.1.0.0/16", "10.2.0.0/16", "10.1.3.0/24", "10.1.4.5/32")
    rules = "\n".join(f"priority={prefix.split('/')[1]},ip,nw_dst={prefix},actions=2" for prefix in prefixes)
    for tracking in (True, False):
        _, translation = translate(rules, f"ip,nw_dst={address}", prefix_tracking=tracking)
        assert (s.SLOTS["nw_dst"].get(translation.mask) % (1 << 32 - most) == 0) == tracking


@pytest.mark.parametrize(
    ("refinement", "rules", "packet", "field"),
    [
        ("priority_sorting", "priority=2,ip,actions=2\npriority=1,ip,nw_ttl=5,actions=3", "ip", "nw_ttl"),
        ("staged_lookup", "in_port=2,ip,nw_ttl=5,actions=3", "ip", "nw_ttl"),
        ("prefix_tracking", "ipv6,ipv6_dst=2001:db8::1,nw_ttl=5,actions=3", "ipv6,ipv6_dst=fe80::1", "nw_ttl"),
        ("partitioning", "metadata=1,ip,nw_ttl=5,actions=3", "ip", "nw_ttl"),
    ],
)
def test_each_refinement_widens_masks_on_its_own(refinement, rules, packet, field):
    off = dict.fromkeys(("priority_sorting", "staged_lookup", "prefix_tracking", "partitioning"), False)
    assert translate(rules, packet, **off)[1].mask & s.bits_of(field)
    assert not translate(rules, packet, **off | {refinement: True})[1].mask & s.bits_of(field)


@pytest.mark.parametrize(("refinements", "most"), [(Refinements(), 8), (Refinements(False, False, False, False), 300)])
def test_the_papers_rules_need_a_megaflow_for_each_connection_only_without_refinements(refinements, most):
    pipeline, rng = parse_pipeline(FOUR_RULES), Random(1)
    translator = Translator(pipeline, refinements)
    ports = rng.sample(range(1024, 65536), 300)
    flows = [parse_packet(f"in_port=1,tcp,nw_dst=9.1.1.1,tp_src={port},tp_dst=80", pipeline) for port in ports]
    megaflows = {flow & translator.translate(flow).mask for flow in flows}
    assert most - 4 < len(megaflows) <= most


def test_a_loop_is_dropped_with_the_bits_that_led_to_it():
    flow, translation = translate("ip,nw_ttl=5,actions=2,resubmit(,0)", "ip,nw_ttl=5")
    assert (translation.replicas, len(translation.steps)) == ((), 65)
    assert "64" in translation.error
    assert "ttl=5" in format_megaflow(flow, translation.mask)


def test_resubmits_can_nest_deeper_than_pythons_stack():
    rules = [f"table={table},actions=resubmit(,{(table + 1) % 200})" for table in range(200)]
    assert "4096" in translate("\n".join(rules), "ip")[1].error


@pytest.mark.parametrize(
    "actions", ["note:00," * 5000, "write_actions(" + "2," * 100 + ")"], ids=["long", "action set"]
)
def test_resubmits_cannot_multiply_work_without_end(actions):
    rules = f"actions={'resubmit(,1),' * 4000}\ntable=1,actions={actions}"
    assert translate(rules, "ip")[1].error == "more than 500000 actions"


def test_megaflows_print_in_datapath_syntax():
    rules = "tcp,dl_vlan=7,dl_dst=01:00:00:00:00:00/01:00:00:00:00:00,nw_src=10.0.0.0/8,tp_dst=0x100/0xff00,actions=2"
    flow, translation = translate(rules, "tcp,dl_vlan=7,dl_dst=ff:ff:ff:ff:ff:ff,nw_src=10.1.1.1,tp_dst=443")
    assert format_megaflow(flow, translation.mask) == (
        "recirc_id(0),in_port(1),eth(dst=01:00:00:00:00:00/01:00:00:00:00:00),eth_type(0x8100),vlan(vid=7),"
        "encap(eth_type(0x0800),ipv4(src=10.0.0.0/255.0.0.0,proto=6,frag=no),tcp(dst=256/0xff00))"
    )


def test_trace_names_each_rule_and_ends_with_the_megaflow():
    pipeline = parse_pipeline("# first\nip,actions=1,resubmit(,1),2", file="edge.txt")
    lines = trace(Translator(pipeline), parse_packet("in_port=1,udp", pipeline)).splitlines()
    assert lines[2:6] == [
        " 0. ip, priority 32768 (edge.txt:2)",
        "    output:1",
        "     >> skipping output to the input port",
        "    resubmit(,1)",
    ]
    assert " 1. No match." in lines
    assert lines[-3:] == [
        "Final flow: unchanged",
        "Megaflow: recirc_id=0,eth,ip,in_port=1,nw_frag=no",
        "Datapath actions: 2",
    ]


def test_a_megaflow_that_writes_is_not_too_wide_where_a_narrower_one_need_not():
    pipeline = parse_pipeline("actions=mod_dl_dst:02:00:00:00:00:01,2")
    flow = parse_packet("in_port=1,dl_dst=02:00:00:00:00:01", pipeline)
    exact = Translator(pipeline, Refinements(megaflows=False))
    narrow, wide = exact.translate(flow), Translator(pipeline).translate(flow)
    assert wide.replicas[0].rewrite.mask and not narrow.replicas[0].rewrite.mask
    assert not is_too_wide(exact, flow, wide.mask, narrow)
