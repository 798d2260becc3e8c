"""Any text is refused with a P4vsError, or loads, prints, and loads again as the same pipeline."""

from contextlib import suppress

from p4vs._errors import LoadError, P4vsError
from p4vs._flow.field_names import REFUSED_FIELDS
from p4vs._flow.fields import FIELDS_BY_NAME, FIELDS_BY_WIRE_NAME
from p4vs._flow.match import SHORTHANDS
from p4vs._flow.match_text import format_flow
from p4vs._rules import printing
from p4vs._rules.action_syntax.reader import PARSERS
from p4vs._rules.load import parse_packet, parse_pipeline
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.text_files import decode

_FIELDS = (*FIELDS_BY_NAME, *FIELDS_BY_WIRE_NAME, *REFUSED_FIELDS)
WORDS = (*_FIELDS, *SHORTHANDS, *PARSERS, "actions=", "bucket=", "ovs-ofctl ", "->", "[]", "[0..15]", "/-1", "<<E\n")
# The first character says what the rest is: p for ports, k for a packet, and anything else for rules.
SEEDS = tuple(
    text.encode()
    for text in (
        "p1 a dummy tag=5 trunks=1-3 vlan_mode=native-tagged\n2 b geneve remote_ip=192.0.2.1 key=flow tos=inherit",
        "kin_port=1,tcp6,ipv6_dst=::1,tp_dst=80,ct_state=trk|est,tun_metadata1=5,dl_vlan=3",
        "kin_port(1),eth_type(0x8100),vlan(vid=1),encap(eth_type(0x800),ipv4(tos=1,proto=6),tcp(src=1))",
        " cookie=0x1,tcp,nw_dst=10.0.0.0/8,tcp_flags=+syn,reg1[3]=1,actions=mod_tp_dst:1,dec_ttl(1),goto_table:2",
        " icmp6,icmp_type=135,nd_target=::1/64,actions=set_field:2:0:0:0:0:1->nd_sll,clone(push:reg0[],pop:reg1)",
        " ip,ct_state=+est,ct_nw_proto=6,actions=ct(commit,zone=1,nat(src=1.1.1.1:2-3,hash),exec(load:1->ct_mark))",
        " actions=learn(table=1,limit=2,eth_type=0x800,eth_dst=eth_src,load:1->reg0[1],output:in_port),note:01",
        " actions=bundle(eth_src,0,hrw,ofport,members:1,2),multipath(nw_src,0,hrw,2,0,reg0),output(port=1,max_len=99)",
        " actions=meter:1,controller(id=1,userdata=00),sample(probability=1),enqueue:1:2,write_actions(group:1)",
        " mpls,mpls_label=1,actions=check_pkt_larger(9)->reg0[1],pop_mpls:0x800\npacket_type=(1,0x800),actions=1",
        " check_overlap,actions=conjunction(1,1/2)\nmodify actions=1\ndelete_strict cookie=1/1,out_port=2",
        " group_id=1,type=select,selection_method=hash,fields(ip_src),bucket=weight:2,1\ndelete group_id=1",
        " group_id=1,type=ff,bucket=watch_port:1,2\nremove_bucket group_id=1,command_bucket_id=last",
        " meter=1 kbps burst bands=\ntype=drop rate=1 burst_size=2\n{class=1,type=2,len=4}->tun_metadata0",
        " $ ovs-ofctl dump-flows b\nNXST_FLOW reply (xid=0x4):\n cookie=0x0, duration=1s, table=A,\nactions=1",
        ' OFPST_TABLE reply:\n table 0 ("A"):\n 1(a): addr:0\n 0x1 0x2 4 tun_metadata0\ntable=A,actions=a',
        ' B=b; ovs-ofctl -O x add-flow $B "ip,\\\nactions=1" || true\novs-ofctl add-flows $B - <<E\nactions=${B}\nE',
        " ovs-vsctl add-port b a -- set interface a ofport_request=1\nif x; then echo 'a' | cat >f; fi",
    )
)


def _printed(pipeline: Pipeline) -> list[str]:
    return [
        *(printing.format_tunnel_option(*mapping) for mapping in pipeline.tlv_map.items()),
        *map(printing.format_meter, pipeline.meters.values()),
        *map(printing.format_group, pipeline.groups.values()),
        *printing.format_rules(pipeline.rules),
    ]


def check(data: bytes) -> None:
    try:
        text = decode(data[1:], "input")
    except P4vsError:
        return
    if data.startswith(b"k"):
        with suppress(P4vsError):
            format_flow(parse_packet(text, Pipeline([], {})))
        return
    try:
        pipeline = parse_pipeline("", text) if data.startswith(b"p") else parse_pipeline(text)
    except LoadError as error:
        assert all(problem.line > 0 and problem.column > 0 for problem in error.problems)
        return
    # Printed in another order than they were changed in, rules may overlap where they did not before.
    lines = [line.replace(",check_overlap", "") for line in _printed(pipeline)]
    again = parse_pipeline("\n".join(lines))
    assert _printed(again) == lines
    assert [rule.identity for rule in again.rules] == [rule.identity for rule in pipeline.rules]
