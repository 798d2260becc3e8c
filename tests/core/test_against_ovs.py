"""Frames and printed rules, against a real Open vSwitch."""

from random import Random

import pytest

from p4vs._errors import P4vsError
from p4vs._flow.field_names import parse_subfield
from p4vs._flow.frame import extract
from p4vs._rules.load import parse_pipeline
from p4vs._rules.printing import format_rule
from p4vs._translation.execute import apply_rewrite
from p4vs._translation.translator import Translator
from tests.support.ovs import ofctl, running_ovs
from tests.support.random_pipelines import PORTS, PORTS_TEXT, copying_rules, random_rules, random_traffic


@pytest.fixture(scope="module")
def bridge():
    with running_ovs(PORTS) as running:
        yield running


def assert_same_frames(bridge, rules, traffic, version="OpenFlow15"):
    translator = Translator(parse_pipeline(rules, PORTS_TEXT))
    bridge.load(rules, version)
    for in_port, frame in traffic:
        ours = {}
        for port, rewrite, end in translator.translate(extract(frame, in_port)).replicas:
            if end is None:
                ours.setdefault(port, []).append(apply_rewrite(frame, rewrite))
        assert ours == bridge.forward([(in_port, frame)]), f"in_port={in_port} {frame.hex()}"


@pytest.mark.parametrize("seed", range(30))
def test_random_pipelines_send_the_same_frames(seed):
    """Each on a new bridge: how Open vSwitch breaks ties depends on rules that it is still freeing."""
    rng, legacy = Random(seed), seed % 2 == 1
    rules = random_rules(rng, legacy=legacy)
    traffic = random_traffic(rng, 120, like_ovs=True)
    with running_ovs(PORTS) as bridge:
        assert_same_frames(bridge, rules, traffic, "OpenFlow10" if legacy else "OpenFlow15")


@pytest.mark.parametrize("seed", range(6))
def test_copies_and_hops_send_the_same_frames(seed):
    rng = Random(seed)
    with running_ovs(PORTS) as bridge:
        assert_same_frames(bridge, copying_rules(rng), random_traffic(rng, 120, like_ovs=True))


def test_every_field_is_extracted_alike(bridge):
    """Rules copy each field into the Ethernet addresses, so any frame will do, however damaged."""
    shown = {
        "": ["eth_type[]", "vlan_tci[]"],
        "ip": ["ip_src[]", "ip_dst[]", "nw_proto[]", "nw_tos[]", "nw_ecn[]", "nw_ttl[]", "ip_frag[]"],
        "ipv6": ["ipv6_src[0..47]", "ipv6_dst[80..127]", "ipv6_label[]", "nw_proto[]", "nw_tos[]", "ip_frag[]"],
        "arp": ["arp_op[]", "arp_spa[]", "arp_tpa[]", "arp_sha[]", "arp_tha[]"],
        "rarp": ["arp_op[]", "arp_tpa[]"],
        "tcp": ["tcp_src[]", "tcp_dst[]", "tcp_flags[]"],
        "tcp6": ["tcp_src[]", "tcp_flags[]"],
        "udp": ["udp_src[]", "udp_dst[]"],
        "sctp6": ["sctp_src[]", "sctp_dst[]"],
        "icmp": ["icmp_type[]", "icmp_code[]"],
        "icmp6": ["icmpv6_type[]", "icmpv6_code[]"],
    }
    rules = ["actions=" + ",".join(f"resubmit(,{table})" for table in range(1, len(shown) + 1))]
    for table, (kind, subfields) in enumerate(shown.items(), 1):
        copies = (f"move:{each}->eth_src[0..{parse_subfield(each).width - 1}],output:2" for each in subfields)
        rules.append(f"table={table},{kind},actions={','.join(copies)}")
    assert_same_frames(bridge, "\n".join(rules), [(1, frame) for _, frame in random_traffic(Random(1), 800)])


@pytest.mark.parametrize("extra", [0, 1])
def test_resubmit_limits_are_counted_alike(bridge, extra):
    traffic = [(1, bytes(12) + b"\x88\xcc")]
    depth = 64 + extra
    chain = [f"reg0={n},actions=load:{n + 1}->reg0[],resubmit(,0)" for n in range(depth)]
    assert_same_frames(bridge, "\n".join([*chain, f"reg0={depth},actions=2"]), traffic)
    fan = f"actions={'resubmit(,1),' * 64}{'resubmit(,2),' * extra}2\ntable=1,actions={'resubmit(,2),' * 63}"
    assert_same_frames(bridge, fan, traffic)


SPELLINGS = """
cookie=0x2a,importance=3,send_flow_rem,priority=010,ip,nw_src=10.0.0.0/255.0.255.0,actions=output:NXM_NX_REG0[0..15]
table=1,xreg1=0x100000002,xxreg2=0x5/0xf,reg1[3]=1,metadata=1/-1,actions=resubmit:2,resubmit(3,4),resubmit(,5)
table=2,in_port=LOCAL,dl_type=0x88cc,dl_dst=01:00:00:00:00:00/01:00:00:00:00:00,actions=LOCAL,in_port,all,flood,table
table=3,vlan_vid=0x1005,vlan_pcp=2,actions=set_vlan_vid:6,set_vlan_pcp:1,strip_vlan,note:00.1f,exit
table=4,tcp6,ipv6_dst=2001:db8::/32,ipv6_label=5/0xf,tcp_flags=0x12/0x17,actions=dec_ttl(1,2),set_nw_ttl:3
table=5,icmp6,icmpv6_type=128,nw_tos=32,nw_ecn=1,actions=set_field:1->icmpv6_code,set_field:LOCAL->in_port_oxm
table=6,mpls,actions=load:0x123456789abcdef0123->xxreg0[4..90],write_metadata:0x10/0xf0,goto_table:9
table=7,ipv6,ipv6_src[112..116]=3,ipv6_src[0]=1,actions=set_field:::/::ffff:0:0:0:0:0->ipv6_dst
table=7,arp,nw_src=1.2.3.4,nw_proto=2,actions=move:arp_sha[]->arp_tha[],load:2->NXM_OF_ARP_OP[]
"""


@pytest.mark.parametrize(
    "rules", [SPELLINGS, *(random_rules(Random(n), 300, legacy=n == 1) for n in range(3))], ids=len
)
def test_printed_rules_are_the_same_rules(tmp_path, rules):
    pipeline = parse_pipeline(rules)
    printed = "".join(f"{format_rule(rule)}\n" for rule in pipeline.rules)
    (tmp_path / "given").write_text(rules)
    (tmp_path / "printed").write_text(printed)
    done = ofctl("diff-flows", tmp_path / "given", tmp_path / "printed", version="OpenFlow10,OpenFlow15")
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    again = parse_pipeline(printed).rules
    assert [(rule.identity, rule.actions) for rule in again] == [(r.identity, r.actions) for r in pipeline.rules]


@pytest.mark.parametrize(
    "rule",
    [
        "udp,actions=set_field:5->tp_dst",
        "actions=set_field:4101->vlan_vid",
        "actions=move:ip_src[]->reg0[]",
        "actions=mod_nw_ttl:3",
        "actions=dec_ttl,push_vlan:0x8100",
        "dl_vlan=1,actions=push_vlan:0x8100,push_vlan:0x8100",
        "ip,nw_ttl=1/1,actions=1",
        "ip,nw_ttl[0]=1,actions=1",
        "tcp,nw_frag=later,tp_dst=3,actions=1",
        "ipv6,ipv6_label=0x1fffff,actions=1",
        "ip,actions=mod_nw_tos:1",
        "ip,actions=set_field:6->nw_proto",
        "actions=load:4->reg0[0..1]",
        "actions=move:reg0[0..1]->reg1[]",
        "actions=drop,output:1",
        "actions=goto_table:1,output:1",
        "table=2,actions=goto_table:2",
        "table=254,actions=1",
        "actions=resubmit(,)",
        "actions=output:none",
        "cookie=1/1,actions=1",
        "delete priority=1",
        "priority=65536,actions=1",
    ],
)
def test_both_refuse(bridge, rule):
    for version in ("OpenFlow10", "OpenFlow15"):
        with pytest.raises(ValueError):
            bridge.load(rule, version)
    with pytest.raises(P4vsError):
        parse_pipeline(rule)
