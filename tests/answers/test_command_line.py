"""`trace`, JSON, shell completion and the progress bar, as a user meets them."""

import json
import os
import pty
import subprocess

import pytest

from tests.answers.support import write_pipeline
from tests.support.command import P4VS, p4vs, refusal, write_pcap
from tests.support.switch import udp

FLOWS = (
    "priority=9,tcp,tp_dst=22,actions=drop; priority=5,ip,nw_dst=10.0.0.0/24,actions=dec_ttl,ct(table=1);"
    " table=1,ct_state=+trk+est,actions=2"
)
PACKET = "in_port=1,tcp,nw_dst=10.0.0.5,nw_ttl=64,tp_dst=32768"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write_pipeline(tmp_path, FLOWS))
    write_pcap(tmp_path / "in.pcap", [(2, udp(5)), (1, udp(256))])


def data_of(*arguments, **options):
    data = json.loads(p4vs(*arguments, "--format=json", **options).stdout)
    assert data["format"] == 1
    return data


def test_explain_names_the_rule_behind_each_run_of_bits():
    lines = {" ".join(line.split()) for line in p4vs("trace", "flows.txt", PACKET, "--explain").stdout.splitlines()}
    assert lines >= {
        "nw_dst[8..31] 10.0.0.0/24 to match flows.txt:2: table 0, ip,nw_dst=10.0.0.0/24",
        "tp_dst[15] 0x8000/0x8000 to rule out flows.txt:1: table 0, tcp,tp_dst=22",
        "nw_ttl[5..7] 0x40/0xe0 for an action of flows.txt:2: dec_ttl",
        "in_port[0..15] 1 always matched",
    }


def test_the_reasons_have_each_bit_of_each_pass_once():
    passes = data_of("trace", "flows.txt", PACKET, "--ct-next=trk,est")["passes"]
    assert [each["megaflow"]["actions"] for each in passes] == ["dec_ttl,ct,recirc(0x1)", "2"]
    for each in passes:
        masks = dict.fromkeys(each["megaflow"]["fields"], 0)
        for reason in each["reasons"]:
            first, last = reason["bits"]
            masks[reason["field"]] += (2 << last) - (1 << first)
        assert masks == {name: int(field["mask"], 16) for name, field in each["megaflow"]["fields"].items()}


def test_a_frame_may_come_in_hex_or_from_a_capture():
    frame = udp(256)
    dump = "\n".join(f"\t0x{at:04x}:  {frame[at : at + 16].hex(' ', 2)}" for at in range(0, len(frame), 16))
    text = p4vs("trace", "flows.txt", "in_port=1", dump).stdout
    assert "nw_dst=10.0.1.0," in text
    assert p4vs("trace", "flows.txt", "--pcap=1=in.pcap", "--number=2").stdout == text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "there is no packet"),
        (udp().hex(), "needs its port"),
        ("in_port=1 0102", "has 2 bytes"),
        ("in_port=1 01g2", "'g', which is not a hex digit"),
        (f"in_port=1,tcp {udp().hex()}", "the frame gives the headers"),
        ("--pcap=1=in.pcap --number=3", "has 2 frames"),
        ("ip --ct-next=trk,ets", "did you mean 'est'"),
    ],
)
def test_a_bad_packet_is_named(arguments, message):
    assert message in refusal("trace", "flows.txt", *arguments.split())


@pytest.mark.parametrize("text", ["actions=output:2", "nw_dst=10.0.0.1,actions=2", "actions=otput:2"])
def test_a_file_name_cannot_steer_the_terminal(text, tmp_path):
    (tmp_path / "\x1b[2J.txt").write_text(text)
    done = p4vs("trace", "\x1b[2J.txt", "in_port=1", check=False)
    assert "\\x1b[2J.txt:1" in done.stdout + done.stderr and "\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize(("options", "actions"), [((), "drop"), (("--vlan-limit=2",), "2")])
def test_rules_see_behind_a_second_tag_only_if_asked_to(options, actions):
    frame = udp()[:12] + bytes.fromhex("88a8000a81000014") + udp()[12:]
    text = p4vs("trace", "-", "in_port=1", frame.hex(), *options, input="udp,actions=2").stdout
    assert text.endswith(f"Datapath actions: {actions}\n")


def test_rules_as_json():
    first = data_of("rules", "flows.txt")["rules"][0]
    assert first.items() >= {"file": "flows.txt", "line": 1, "priority": 9, "match": "tcp,tp_dst=22"}.items()


@pytest.mark.parametrize("command", ["rules -", "lint -", "graph -", "trace - ip", "translate - --pcap=1=in.pcap"])
def test_errors_are_json_too(command):
    errors = data_of(*command.split(), input="ip,actions=drop\ntpc,actions=drop\nactions=otput:1\n", check=False)[
        "errors"
    ]
    assert [(each["line"], each["column"], each["suggestion"]) for each in errors] == [(2, 1, "tcp"), (3, 9, "output")]


@pytest.mark.parametrize(
    ("typed", "offered"), [("p4vs tra", ["trace", "translate"]), ("p4vs graph x --format s", ["svg"])]
)
def test_the_shell_completes(typed, offered):
    asking = {"_P4VS_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert p4vs(env=os.environ | asking).stdout.split() == offered


def test_progress_shows_on_a_terminal_and_nowhere_else():
    """The rules come late, so the work is long however quick the machine is."""
    ours, theirs = pty.openpty()
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | {"TERM": "xterm"}}
    piped = subprocess.Popen([*P4VS, "rules", "-"], stderr=subprocess.PIPE, **options)
    watched = subprocess.Popen([*P4VS, "rules", "-"], stderr=theirs, **options)
    os.close(theirs)
    shown = b""
    while b"Reading the rules" not in shown:
        shown += os.read(ours, 4096)
    printed = b"table=0,priority=32768 actions=drop\n"
    assert watched.communicate(b"actions=drop")[0] == printed
    assert piped.communicate(b"actions=drop") == (printed, b"")
    os.close(ours)
