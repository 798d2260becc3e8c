"""Megaflows and their actions are spelled as Open vSwitch spells them."""

import re

import pytest

from p4vs._rules.load import parse_pipeline
from p4vs._rules.packets import parse_packet
from p4vs._translation.odp import format_actions, format_megaflow
from p4vs._translation.translator import Translator
from tests.support.ovs import running_ovs

PORTS = (1, 2, 3)
SOLICITATION = "icmp6,icmpv6_type=135,nd_target=fd00::1,nd_sll=02:00:00:00:00:01"

ACTIONS = [
    ("ip", "output(port=2,max_len=100),3"),
    ("ip", "controller(max_len=64,id=3),2"),
    ("ip,nw_ttl=9", "push_mpls:0x8847,2,push_mpls:0x8848,set_mpls_label:7,3"),
    ("mpls,mpls_label=5,mpls_ttl=9,mpls_bos=1", "set_mpls_tc:3,2,pop_mpls:0x0800,3"),
    ("ip,dl_vlan=5", "mod_vlan_vid:6,2,pop_vlan,3"),
    (SOLICITATION, "set_field:fd00::2->nd_target,2"),
    ("tcp", "ct(commit,zone=7,nat(src=1.2.3.4-1.2.3.9:10-20,random),exec(set_field:1/3->ct_mark)),2"),
    ("tcp6", "ct(commit,force,nat(dst=[fd00::1]:80),exec(set_field:0x10/0xf0->ct_label),alg=ftp),2"),
    ("ip", "ct(table=1,nat)"),
]

MATCHES = [
    ("ip,ct_state=+trk-new+est,ct_zone=3,ct_mark=1/0xf,ct_label=0x20/0xf0", "ct_state(-new+est+trk),ct_zone(0x3)"),
    ("ip,ct_state=+trk+est,ct_nw_src=1.2.3.4,ct_nw_proto=6", "ct_tuple4(src=1.2.3.4,proto=6)"),
    ("mpls,mpls_label=5,mpls_bos=1", "mpls(label=5/0xfffff,tc=0/0,ttl=0/0x0,bos=1/1)"),
    (SOLICITATION, "nd(target=fd00::1,sll=02:00:00:00:00:01)"),
]


@pytest.fixture(scope="module")
def ovs():
    with running_ovs(PORTS) as bridge:
        yield bridge


def translated(rules, packet):
    pipeline = parse_pipeline(rules, extra_ports=PORTS)
    flow = parse_packet(f"in_port=1,{packet}", pipeline)
    return flow, Translator(pipeline).translate(flow)


def without_ids(actions):
    return re.sub(r"(pid=|dont_send=|recirc_id=|recirc\()\w+", r"\1", actions)


@pytest.mark.parametrize(("packet", "actions"), ACTIONS)
def test_actions_read_as_in_a_trace(ovs, packet, actions):
    rules = f"{packet.replace(',nw_ttl=9', '').replace(',mpls_ttl=9', '')},actions={actions}"
    ovs.load(rules)
    expected = re.search("Datapath actions: (.*)", ovs.call("ofproto/trace", "br0", f"in_port=1,{packet}"))[1]
    flow, translation = translated(rules, packet)
    assert without_ids(format_actions(flow, translation.replicas)) == without_ids(expected)


@pytest.mark.parametrize(("match", "part"), MATCHES)
def test_open_vswitch_takes_a_megaflow_as_it_is_printed(ovs, match, part):
    packet = re.sub(r"/0x\w+", "", match).replace("+trk-new+est", "trk|est").replace("+trk+est", "trk|est")
    flow, translation = translated(f"{match},actions=2", packet)
    text = format_megaflow(flow, translation.mask)
    assert part in text
    ovs.call("dpctl/add-flow", text, format_actions(flow, translation.replicas))
