"""Two tags, labels, neighbour discovery and the packet's length on the real datapath, against Open vSwitch."""

from random import Random

import pytest

from p4vs._rules.load import parse_pipeline
from p4vs._translation.translator import Translator
from tests.support.layered_frames import layered_frame
from tests.support.ovs import running_ovs
from tests.support.switch import switch_with

PORTS = (1, 2, 3, 4)
MAC = "02:00:00:00:00:77"
RULES = {
    "neighbour discovery": f"""
        icmp6,icmp_type=135,icmp_code=0,actions=set_field:fd00::9->nd_target,2,set_field:{MAC}->nd_sll,3
        icmp6,icmp_type=136,icmp_code=0,nd_tll=00:00:00:00:00:00/01:00:00:00:00:00,actions=set_field:{MAC}->nd_tll,set_field:fd00::1->ipv6_src,4
    """,
    "labels": """
        ip,actions=push_mpls:0x8847,2
        mpls,mpls_bos=1,actions=pop_mpls:0x0800,resubmit(,1)
        mpls,mpls_bos=0,actions=set_mpls_label:9,3
        table=1,udp,actions=mod_nw_dst:1.2.3.4,4
    """,
    "tags": """
        priority=2,vlan_tci=0x1000/0x1000,actions=pop_vlan,2,resubmit(,1)
        priority=1,actions=push_vlan:0x88a8,mod_vlan_vid:3,2
        table=1,vlan_tci=0x1000/0x1000,actions=pop_vlan,3
        table=1,priority=1,arp,actions=set_field:1.2.3.4->arp_spa,4
    """,
    "length": """
        actions=check_pkt_larger(55)->reg0[0],resubmit(,1)
        table=1,reg0=1,actions=output(port=2,max_len=30)
        table=1,reg0=0,actions=3
    """,
}


@pytest.fixture(scope="module")
def ovs():
    with running_ovs(PORTS) as bridge:
        bridge.vsctl("set", "Open_vSwitch", ".", "other_config:vlan-limit=2")
        yield bridge


@pytest.mark.parametrize("name", RULES)
def test_frames_leave_as_from_open_vswitch(ovs, name):
    rng = Random(1)
    traffic = [(1, layered_frame(rng)) for _ in range(600)]
    ovs.load(RULES[name])
    expected = ovs.forward(traffic)
    with switch_with(Translator(parse_pipeline(RULES[name], extra_ports=PORTS, vlan_limit=2))) as switch:
        sent = switch.forward(traffic)
    assert len(expected) > 1
    assert {port: [frame.hex() for frame in frames] for port, frames in sent.items()} == {
        port: [frame.hex() for frame in frames] for port, frames in expected.items()
    }
