"""Rule files as people save them, and what is said about bad ones."""

import io
import re

import pytest

from p4vs._errors import LoadError, P4vsError
from p4vs._flow.match_text import format_flow
from p4vs._flow.port_numbers import LOCAL
from p4vs._rules import flow_mods, report, statements, text_files
from p4vs._rules.load import load_pipeline, parse_packet, parse_pipeline, read_packets
from p4vs._rules.printing import format_rule

PORTS = "1 wan dummy\n2 lan-0.5 dummy tag=5\n3 overlay vxlan remote_ip=192.0.2.1\n"
CLEAN = "priority=7,tcp,in_port=1,tp_dst=22,actions=mod_dl_src:02:00:00:00:00:0a,output:2\ntable=1,actions=drop\n"
DUMP = """OFPST_FLOW reply (OF1.3) (xid=0x6): flags=[more]
 cookie=0x0, duration=9.1s, table=0, n_packets=4, n_bytes=240, idle_age=2, priority=7,tcp,in_port=wan,tp_dst=22 \
actions=mod_dl_src:02:00:00:00:00:0a,output:"lan-0.5"
NXST_FLOW reply (xid=0x4):
 cookie=0x0, duration=9.1s, table=1, n_packets=0, n_bytes=0, actions=drop
"""
SAVED = {
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "comments in Latin-1": ("# caf\xe9\n\n" + CLEAN.replace("\n", " # actions=3\n")).encode("latin-1"),
    "upper case": CLEAN.upper().encode(),
    "spaces": CLEAN.replace(",", "\u00a0\t").encode(),
    "colours": CLEAN.replace("actions=", "\x1b[31m\x1b[Kactions=\x1b[m\x1b[K").encode(),
    "a dump": DUMP.encode(),
    "a dump with curly quotes": DUMP.replace('"lan-0.5"', "\u201clan-0.5\u201d").encode(),
}


def printed(pipeline):
    return [format_rule(rule) for rule in pipeline.rules]


@pytest.mark.parametrize("how", SAVED)
def test_a_saved_file_reads_like_a_clean_one(tmp_path, how):
    (tmp_path / "flows.txt").write_bytes(SAVED[how])
    (tmp_path / "ports.txt").write_text(PORTS)
    (tmp_path / "groups.txt").write_text("# none\n")
    pipeline = load_pipeline(str(tmp_path))
    assert (printed(pipeline), pipeline.warnings) == (printed(parse_pipeline(CLEAN)), [])


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert printed(load_pipeline("-")) == printed(parse_pipeline(CLEAN))


def test_commands_apply_in_order():
    pipeline = parse_pipeline("""
        table=9,actions=1
        delete
        add priority=1,ip,actions=1
        priority=1,ip,actions=2
        priority=2,udp,tp_dst=5,actions=1
        priority=3,udp,cookie=6,actions=1
        priority=4,tcp,actions=1
        priority=5,tcp,actions=9
        table=2,priority=6,arp,actions=1
        modify udp,actions=3
        modify_strict priority=4,tcp,actions=4
        delete cookie=6/-1
        delete out_port=9
        delete_strict priority=6,arp
    """)
    assert printed(pipeline) == [
        "table=0,priority=1,ip actions=output:2",
        "table=0,priority=2,udp,tp_dst=5 actions=output:3",
        "table=0,priority=4,tcp actions=output:4",
    ]


def test_ports_are_declared_or_else_named():
    declared = parse_pipeline("actions=overlay,7", PORTS, extra_ports=[8])
    assert (list(declared.ports), declared.declared_ports) == ([1, 2, 3], True)
    assert (declared.ports[3].kind, declared.ports[2].options) == ("vxlan", {"tag": "5"})
    assert (declared.port_number("lan-0.5"), declared.port_number("12")) == (2, 12)
    assert "port 7 is not in the ports file" in declared.warnings[0].message
    nested = "actions=clone(5),bundle(eth_src,0,hrw,ofport,members:6),write_actions(7)"
    assert list(parse_pipeline(nested, groups_text="group_id=1,type=ff,bucket=watch_port:8,9").ports) == [5, 6, 7, 8, 9]
    assert list(parse_pipeline("in_port=4,actions=2,local,flood", extra_ports=[8]).ports) == [2, 4, 8, LOCAL]


@pytest.mark.parametrize(
    ("match", "becomes", "warning"),
    [
        ("nw_dst=10.0.0.1", "", "'nw_dst=10.0.0.1' is ignored, as in Open vSwitch; the rule must match ip"),
        ("ip,tp_dst=80", ",ip", "the rule must match tcp, udp or sctp"),
        ("udp,tcp_flags=+syn", ",udp", "the rule must match tcp"),
        ("ipv6,nw_src=1.1.1.1", ",ipv6", "is ignored"),
        ("icmp6,nd_target=::1", ",icmp6", "must match icmp6,icmp_type=135 or 136"),
        ("ip,mpls_label=4", ",ip", "must match mpls"),
        ("ct_state=+est,ct_tp_dst=4", ",ct_state=+est", "must match a ct_nw_proto"),
        ("dl_vlan=4097", ",dl_vlan=1", "matches dl_vlan=1"),
        ("tcp,udp", ",udp", "'udp' overrides"),
        ("icmp,tp_dst=1/1", ",icmp,icmp_code=1", "exact bytes"),
    ],
)
def test_a_weakened_match_gets_a_warning(match, becomes, warning):
    pipeline = parse_pipeline(f"\n{match},actions=drop", file="f")
    assert printed(pipeline) == [f"table=0,priority=32768{becomes} actions=drop"]
    assert [(each.line, each.kind, warning in each.message) for each in pipeline.warnings] == [(2, "weakened", True)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ip,nw_dts=1.1.1.1,actions=1", "unknown field 'nw_dts'; did you mean 'nw_dst'?"),
        ("prority=1,actions=1", "did you mean 'priority'?"),
        ("actions=outptu:1", "unknown action 'outptu'; did you mean 'output'?"),
        ("actions=output:wam", "unknown port 'wam'; did you mean 'wan'?"),
        ("ip,nw_dst=1.1.1.256,actions=1", "nw_dst: '1.1.1.256' is not an IPv4 address; write one like"),
        ("ip,nw_dst=1.1.1.1/33,actions=1", "'33' is not a prefix length; write 0 to 32"),
        ("tcp,tp_dst=65536,actions=1", "'65536' does not fit in 16 bits; the most is 65535"),
        ("ip", "'ip' has no actions"),
        ("actions=resubmit(,1", "opens a parenthesis"),
        ("actions=load:1->reg0[32]", "reg0 has bits 0..31"),
        ("actions=set_field:1.1.1.1->ip_dst", "the rule must match ip"),
        ("actions=encap(nsh)", "the action 'encap' is not supported"),
        ("nsh_spi=1,actions=1", "the field 'nsh_spi' is not supported"),
        ("actions=move:NXOXM_ET_ERSPAN_IDX[]->reg0[]", "the field 'NXOXM_ET_ERSPAN_IDX' is not supported"),
        ("actions=learn(priority=0x10)", "is not a decimal number"),
        ("ip,actions=ct(nat(src=1.1.1.1))", "need 'commit'"),
        ("ipv6,ct_state=+est,ct_nw_src=1.1.1.1,actions=1", "must match ip"),
        ("actions=resubmit(,Egress)", "unknown table 'Egress'"),
        pytest.param("actions=" + "clone(" * 101 + ")" * 101, "nested too deeply", id="deep"),
        pytest.param("actions=" + "clone:" * 5000 + "1", "nested too deeply", id="deep without parentheses"),
        ("check_overlap,ip,actions=1", "overlaps line 1"),
        pytest.param("actions=" + "1," * text_files.MAX_LINE_LENGTH, "the line is too long", id="long"),
    ],
)
def test_a_bad_rule_is_named_with_its_place(line, message):
    with pytest.raises(P4vsError, match=rf"^f:2:\d+: .*{re.escape(message)}"):
        parse_pipeline(f"idle_timeout=0,actions=drop\n{line}", PORTS, file="f")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("groups.txt", b"\ngroup_id=1,type=selcet", "groups.txt:2:17: type: unknown group type"),
        ("meters.txt", b"meter=1 kbps burst bands=type=drop rate=5", "meters.txt:1:26: a band has a burst_size"),
        ("tlv.txt", b"{class=1,type=2,len=5}->tun_metadata0", "tlv.txt:1:17: an option cannot be 5 bytes"),
        ("tables.txt", b"Root 0", "tables.txt:1:1: 'Root 0' does not name a table"),
        ("ports.txt", b"1 a dummy\n1 b dummy", "ports.txt:2:1: port '1' is listed twice"),
        ("ports.txt", b"0 a dummy", "ports.txt:1:1: '0' is not a port number"),
        ("ports.txt", b"1 a vxlam", "did you mean 'vxlan'"),
        ("ports.txt", b"1 a", "write NUMBER NAME TYPE"),
        ("flows.txt", b"\x1f\x8b\x08\0\0\0", "flows.txt: this is not text"),
        ("other.txt", b"", "flows.txt: cannot read it"),
    ],
)
def test_a_bad_folder(tmp_path, name, content, message):
    if name != "other.txt":
        (tmp_path / "flows.txt").touch()
    (tmp_path / name).write_bytes(content)
    with pytest.raises(P4vsError, match=re.escape(message)):
        load_pipeline(str(tmp_path))


def test_every_error_is_reported_with_its_place_and_the_nearest_word():
    text = """\
ip,nw_dts=1.1.1.1,priority=x,actions=outptu:1,clone(ct(comit))
actions=1
tcp,tp_dst=8,tp_src=8x,actions=load:1->reg0[40]
ovs-ofctl add-flow br0 "ip,\\
    actions=output:1,resubmt(,2)"
"""
    with pytest.raises(LoadError) as raised:
        parse_pipeline(text)
    lines = text.splitlines()
    found = [
        (each.line, lines[each.line - 1][each.column - 1 :][:5], each.suggestion) for each in raised.value.problems
    ]
    assert found == [
        *((1, "nw_dt", "nw_dst"), (1, "x,act", None), (1, "outpt", "output"), (1, "comit", "commit")),
        *((3, "8x,ac", None), (3, "reg0[", None), (5, "resub", "resubmit")),
    ]
    assert raised.value.complete


def test_errors_and_warnings_are_limited():
    with pytest.raises(LoadError, match=f"stopped after {report.MAX_ERRORS} errors") as raised:
        parse_pipeline("actions=what,is\n" * 1000)
    assert (len(raised.value.problems), raised.value.complete) == (report.MAX_ERRORS, False)
    warnings = parse_pipeline("tp_dst=1,actions=1\n" * 2 * report.MAX_WARNINGS).warnings
    assert (len(warnings), warnings[-1].kind) == (report.MAX_WARNINGS + 1, "too-many")


def test_what_is_missing_gets_one_warning():
    rules = "tun_metadata1=1,actions=meter:1,group:2\nactions=group:2,push:tun_metadata0[0..3]"
    found = [(each.line, each.kind) for each in parse_pipeline(rules).warnings]
    assert found == [(1, "missing-option"), (1, "missing-meter"), (1, "missing-group"), (2, "missing-option")]


def test_a_misspelt_port_option_is_not_passed_over():
    (warning,) = parse_pipeline("", "1 a dummy tga=5").warnings
    assert str(warning) == "<ports>:1:11: unknown option 'tga'; did you mean 'tag'?"


def test_progress_ends_at_the_whole():
    seen = []
    parse_pipeline("actions=1\n" * 5000, progress=lambda *counts: seen.append(counts))
    assert len(seen) > 1 and seen == sorted(seen) and seen[-1] == (5000, 5000)


@pytest.mark.parametrize(
    ("datapath", "terms"),
    [
        (
            "recirc_id(0),in_port(1),eth(src=02:00:00:00:00:01,dst=02:00:00:00:00:02),eth_type(0x0800),"
            "ipv4(src=1.1.1.1,dst=2.2.2.2,proto=6,tos=0x21,ttl=64,frag=no),tcp(src=1,dst=2),tcp_flags(syn)",
            "in_port=1,dl_src=02:00:00:00:00:01,dl_dst=02:00:00:00:00:02,tcp,nw_src=1.1.1.1,nw_dst=2.2.2.2,"
            "nw_tos=32,nw_ecn=1,nw_ttl=64,tp_src=1,tp_dst=2,tcp_flags=syn",
        ),
        (
            "tunnel(tun_id=0x5,dst=1.1.1.1,flags(key)),ct_state(0x22),eth_type(0x8100),vlan(vid=9,pcp=1),"
            "encap(eth_type(0x86dd),ipv6(proto=58),icmpv6(type=135,code=0),nd(target=::1))",
            "tun_id=5,tun_dst=1.1.1.1,ct_state=trk|est,vlan_tci=0x3009,icmp6,icmp_type=135,nd_target=::1",
        ),
        (
            "eth_type(0x8100),vlan(vid=1),encap(eth_type(0x8100),vlan(vid=2),encap(eth_type(0x806)))",
            "dl_vlan=1,dl_vlan1=2,arp",
        ),
    ],
)
def test_a_packet_in_either_style(datapath, terms):
    pipeline = parse_pipeline("", vlan_limit=2)
    flow = parse_packet(terms, pipeline)
    assert parse_packet(datapath, pipeline) == flow == parse_packet(format_flow(flow), pipeline)


def test_limits(tmp_path, monkeypatch):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(text_files.MAX_FILE_BYTES + 1)
    with pytest.raises(P4vsError, match="too large"):
        load_pipeline(str(tmp_path / "huge"))
    monkeypatch.setattr(flow_mods, "MAX_RULES_SEARCHED", 2)
    with pytest.raises(P4vsError, match=":4:1: too many lines with 'delete'"):
        parse_pipeline("actions=1\n" + "delete ip\n" * 3)
    monkeypatch.setattr(statements, "MAX_RULES", 2)
    with pytest.raises(P4vsError, match=":3:1: too many rules"):
        parse_pipeline("actions=1\n" * 3)
    monkeypatch.setattr(text_files, "MAX_LINES", 2)
    with pytest.raises(P4vsError, match=":3:1: too many lines"):
        parse_pipeline("actions=1\n" * 3)


@pytest.mark.parametrize(
    ("line", "message"),
    [("nw_dst=1.1.1.1", "must be ip"), ("ip,nw_dst=1.0.0.0/8", "is not exact"), ("in_port=eth9", "unknown port")],
)
def test_a_bad_packet(tmp_path, line, message):
    (tmp_path / "packets.txt").write_text(f"in_port=1,udp,udp_dst=53\n{line}\n")
    with pytest.raises(P4vsError, match=rf"packets.txt:2:\d+: .*{message}"):
        list(read_packets(tmp_path / "packets.txt", parse_pipeline("")))
