"""Rule files as people save them, and what is said about bad ones."""

import io
import re
from contextlib import suppress
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import LOCAL
from p4vs._rules import flow_mods, load, text_files
from p4vs._rules.load import load_pipeline, parse_packet, parse_pipeline, read_packets
from p4vs._rules.printing import format_rule
from p4vs._translation.translator import Translator
from tests.support.random_pipelines import PORTS_TEXT, random_rules
from tests.support.tracing import trace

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
    assert "port 7 is not in the ports file" in declared.warnings[0]
    assert list(parse_pipeline("in_port=4,actions=2,local,flood", extra_ports=[8]).ports) == [2, 4, 8, LOCAL]


@pytest.mark.parametrize(
    ("match", "becomes", "warning"),
    [
        ("nw_dst=10.0.0.1", "", "'nw_dst=10.0.0.1' is ignored, as in Open vSwitch; the rule must match ip"),
        ("ip,tp_dst=80", ",ip", "the rule must match tcp, udp or sctp"),
        ("udp,tcp_flags=+syn", ",udp", "the rule must match tcp"),
        ("ipv6,nw_src=1.1.1.1", ",ipv6", "is ignored"),
        ("dl_vlan=4097", ",dl_vlan=1", "matches dl_vlan=1"),
        ("tcp,udp", ",udp", "'udp' overrides"),
        ("icmp,tp_dst=1/1", ",icmp,icmp_code=1", "exact bytes"),
    ],
)
def test_a_weakened_match_gets_a_warning(match, becomes, warning):
    pipeline = parse_pipeline(f"\n{match},actions=drop", file="f")
    assert printed(pipeline) == [f"table=0,priority=32768{becomes} actions=drop"]
    assert [text.startswith("f:2: ") and warning in text for text in pipeline.warnings] == [True]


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
        ("actions=NORMAL", "the action 'NORMAL' is not supported yet"),
        ("actions=output:controller", "the action 'CONTROLLER' is not supported yet"),
        ("ip,actions=ct(commit,exec(set_field:1->ct_mark))", "the action 'ct' is not supported yet"),
        ("actions=output(port=1,max_len=64)", "is not supported yet"),
        ("actions=move:NXM_NX_TUN_ID[0..7]->reg0[0..7]", "the field 'NXM_NX_TUN_ID' is not supported yet"),
        ("ct_state=+trk,actions=1", "the field 'ct_state' is not supported yet"),
        ("idle_timeout=10,actions=1", "'idle_timeout=10' is not supported yet"),
        ("check_overlap,ip,actions=1", "overlaps line 1"),
        pytest.param("actions=" + "1," * text_files.MAX_LINE_LENGTH, "the line is too long", id="long"),
    ],
)
def test_a_bad_rule_is_named_with_its_place(line, message):
    with pytest.raises(P4vsError, match=f"^f:2: .*{re.escape(message)}"):
        parse_pipeline(f"idle_timeout=0,actions=drop\n{line}", PORTS, file="f")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("groups.txt", b"\ngroup_id=1,type=all", "groups.txt:2: the file 'groups.txt' is not supported yet"),
        ("ports.txt", b"1 a dummy\n1 b dummy", "ports.txt:2: port '1' is listed twice"),
        ("ports.txt", b"0 a dummy", "ports.txt:1: '0' is not a port number"),
        ("ports.txt", b"1 a vxlam", "did you mean 'vxlan'"),
        ("ports.txt", b"1 a", "write NUMBER NAME TYPE"),
        ("flows.txt", b"\x1f\x8b\x08\0\0\0", "flows.txt: this is not text"),
        ("other.txt", b"", "flows.txt: cannot read it"),
    ],
)
def test_a_bad_folder(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(P4vsError, match=re.escape(message)):
        load_pipeline(str(tmp_path))


def test_limits(tmp_path, monkeypatch):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(text_files.MAX_FILE_BYTES + 1)
    with pytest.raises(P4vsError, match="too large"):
        load_pipeline(str(tmp_path / "huge"))
    monkeypatch.setattr(flow_mods, "MAX_RULES_SEARCHED", 2)
    with pytest.raises(P4vsError, match=":4: too many lines with 'delete'"):
        parse_pipeline("actions=1\n" + "delete ip\n" * 3)
    monkeypatch.setattr(load, "MAX_RULES", 2)
    with pytest.raises(P4vsError, match=":3: too many rules"):
        parse_pipeline("actions=1\n" * 3)
    monkeypatch.setattr(text_files, "MAX_LINES", 2)
    with pytest.raises(P4vsError, match=":3: too many lines"):
        parse_pipeline("actions=1\n" * 3)


@pytest.mark.parametrize(
    ("line", "message"),
    [("nw_dst=1.1.1.1", "must be ip"), ("ip,nw_dst=1.0.0.0/8", "is not exact"), ("in_port=eth9", "unknown port")],
)
def test_a_bad_packet(tmp_path, line, message):
    (tmp_path / "packets.txt").write_text(f"in_port=1,udp,udp_dst=53\n{line}\n")
    with pytest.raises(P4vsError, match=f"packets.txt:2: .*{message}"):
        list(read_packets(tmp_path / "packets.txt", parse_pipeline("")))


def survives(text):
    """Whatever loads must print, load again as the same rules, and trace; the rest must raise P4vsError."""
    try:
        pipeline = parse_pipeline(text, PORTS_TEXT)
    except P4vsError:
        pipeline = parse_pipeline("")
    again = parse_pipeline("\n".join(printed(pipeline)), PORTS_TEXT)
    assert [(r.identity, r.actions) for r in again.rules] == [(r.identity, r.actions) for r in pipeline.rules], text
    translator = Translator(pipeline)
    for rule in pipeline.rules:
        trace(translator, rule.value)
    with suppress(P4vsError):
        trace(translator, parse_packet(text.partition("actions")[0], pipeline))
    with suppress(P4vsError):
        parse_pipeline("", text)


def mutants(rng, count):
    lines = [re.sub(r"^table=\d+,(priority=\d+,)?", "", line) for line in random_rules(rng, 300).splitlines()]
    pieces = [re.findall(r"\w+|->|\W", line) for line in lines]
    odd = [*'()[]"/*-+|#= \u00b2\u0663', "..", "-1", "0x", "9" * 5000, "in_port_oxm", "xxreg3", "delete ", "vlan_pcp"]
    for _ in range(count):
        line = list(rng.choice(pieces))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(line))
            line[at : at + rng.randrange(2)] = [rng.choice(rng.choice((odd, rng.choice(pieces), [""])))]
        yield "".join(line)


def test_damaged_rules_raise_nothing_else():
    for text in mutants(Random(1), 4000):
        survives(text)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text())
def test_arbitrary_text_raises_nothing_else(text):
    for line in (text, f"actions={text}", f"ipv6,ipv6_src={text},actions=1"):
        survives(line)
