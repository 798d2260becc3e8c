"""The command line: what each command prints, and what it says about bad input."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from finsy.proto import p4r
from google.protobuf import text_format

from tests.support.command import P4VS, daemon, p4vs, read_pcap, refusal, replay, write_pcap
from tests.support.switch import switch_with, translator_for, udp

EXAMPLE = Path(__file__).parents[2] / "examples" / "router"
RULES = "priority=2,udp,nw_dst=10.0.0.0/24,actions=dec_ttl,output:2,output:3\npriority=1,actions=drop\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("flows.txt").write_text(RULES)
    Path("packets.txt").write_text("".join(f"in_port=1,udp,nw_ttl=64,nw_dst=10.0.{n}.5\n" for n in (0, 0, 1)))
    write_pcap(Path("in.pcap"), enumerate([udp(5), udp(6), udp(256)]))
    return tmp_path


def test_rules_reads_standard_input():
    assert p4vs("rules", "-", input="IP, actions=OUTPUT:2\r\n").stdout == "table=0,priority=32768,ip actions=output:2\n"


def test_trace_ends_with_the_megaflow_and_its_actions(folder):
    lines = p4vs("trace", "flows.txt", "in_port=1,udp,nw_dst=10.0.0.5,nw_ttl=64").stdout.splitlines()
    assert lines[-2].startswith("Megaflow:") and "nw_dst=10.0.0.0/24" in lines[-2]
    assert lines[-1] == "Datapath actions: dec_ttl,2,3"


def test_translate_prints_each_megaflow_once(folder):
    lines = p4vs("translate", "flows.txt", "--packets", "packets.txt").stdout.splitlines()
    assert [line.partition(", ")[2] for line in lines] == [
        "packets:2, actions:dec_ttl,2,3",
        "packets:1, actions:drop",
    ]
    assert p4vs("translate", "flows.txt", "--pcap", "1=in.pcap").stdout.splitlines() == lines
    first, _ = json.loads(p4vs("translate", "flows.txt", "--pcap=1=in.pcap", "--format=json").stdout)["megaflows"]
    assert first["fields"]["nw_dst"] == {"value": "0xa000000", "mask": "0xffffff00"}
    assert first["rules"] == [{"table": 0, "file": "flows.txt", "line": 1}]


def test_translate_with_no_packets_prints_what_is_compiled(folder):
    Path("ports.txt").write_text("1 a dummy\n2 b dummy\n3 c dummy\n")
    done = p4vs("translate", ".")
    actions = [line.rpartition("actions:")[2] for line in done.stdout.splitlines() if "in_port(1)" in line]
    assert actions == ["miss", "dec_ttl,2,3", "drop"] and "cover 2 of 2 rules" in done.stderr
    coverage = json.loads(p4vs("translate", ".", "--format=json", "--compile-budget=3").stdout)["coverage"]
    assert (coverage["rules_reached"], coverage["branches_past_budget"]) == (0, 3)


def test_replay_compiles_before_the_first_packet(tmp_path):
    sent, statistics = replay(tmp_path, RULES, [(1, udp(5)), (1, udp(256))])
    assert (sorted(sent), statistics["upcalls"], statistics["compiled"]) == ([2, 3], 0, 9)


@pytest.mark.parametrize("packets", [["--pcap=1=in.pcap"], []])
def test_translated_write_requests_forward_with_no_upcall(folder, packets):
    Path("ports.txt").write_text("1 a dummy\n2 b dummy\n3 c dummy\n")
    text = p4vs("translate", ".", *packets, "--format=p4runtime").stdout
    with switch_with(translator_for("")) as switch:
        for part in re.split(r"^# WriteRequest.*", text, flags=re.MULTILINE)[1:]:
            updates = text_format.Parse(part, p4r.WriteRequest()).updates
            assert not switch.client.write(p4r.Update.INSERT, [update.entity for update in updates])
        assert {port: frames[0][22] for port, frames in switch.forward([(1, udp(77))]).items()} == {2: 63, 3: 63}
        assert switch.statistics()["upcalls"] == 0


def test_replay_keeps_times_and_goes_by_the_captures_clock(tmp_path):
    times = [10**15, 10**15 + 5_000_001, 10**15 + 60_000_000]
    _, statistics = replay(tmp_path, "actions=65000", [(1, udp())] * 3, "--compile-budget=0", times=times)
    assert read_pcap(tmp_path / "out/65000.pcap") == [(time, udp()) for time in times]
    assert (statistics["packets"], statistics["upcalls"], statistics["evicted"]) == (3, 2, 1)


def test_what_is_sent_to_a_tunnel_is_dropped_and_counted(tmp_path):
    ports = "1 a dummy\n2 b dummy\n3 t vxlan remote_ip=192.0.2.1\n"
    sent, statistics = replay(tmp_path, "actions=t,b", [(1, udp())] * 2, ports=ports)
    assert (sent, statistics["drops"]["no_underlay"]) == ({2: [udp()] * 2}, 2)


def test_the_example_forwards_without_root(tmp_path):
    """In a user namespace with no ids mapped, a process has no privilege at all."""
    if subprocess.run(["unshare", "--user", "true"], capture_output=True).returncode:
        pytest.skip("NOT TESTED WITHOUT ROOT: this kernel has no user namespaces")
    command = [*P4VS, "replay", EXAMPLE, f"--in=lan={EXAMPLE}/lan.pcap", f"--out={tmp_path}"]
    done = subprocess.run(["unshare", "--user", *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert read_pcap(tmp_path / "2.pcap") and read_pcap(tmp_path / "3.pcap")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("replay flows.txt --in in.pcap --out out", "write --in PORT=FILE"),
        ("replay flows.txt --in 0=in.pcap --out out", "cannot have port 0"),
        ("replay flows.txt --in wan=in.pcap --out out", "unknown port 'wan'"),
        ("replay flows.txt --in 1=absent.pcap --out out", "absent.pcap: cannot read it"),
        ("replay flows.txt --in 1=flows.txt --out out", "flows.txt: this is not a capture"),
        ("replay flows.txt --in 1=in.pcap --out flows.txt", "flows.txt: cannot write there"),
        ("replay flows.txt --in 1=in.pcap --out out --target dpkd", "did you mean 'dpdk'"),
        ("replay in.pcap --in 1=in.pcap --out out", "in.pcap"),
        ("translate flows.txt --report page.html", "--packets FILE"),
        ("translate flows.txt --pcap underlay=in.pcap", "only replay takes the underlay"),
        ("run flows.txt", "no ports"),
        ("run flows.txt --p4runtime 9559 --program mine.p4", "that target runs already"),
        ("run flows.txt --port 1=a --port 1=b", "port 1 is given twice"),
        ("run flows.txt --port 1=p4vs-absent", "no interface 'p4vs-absent'"),
        ("run flows.txt --port 1=dpdk:net_absent0", "DPDK cannot open 'net_absent0'"),
        ("run flows.txt --port 1=dpdk:net_pcap0,rx_pcap=absent.pcap", "DPDK cannot open 'net_pcap0"),
        ("run flows.txt --port 1=a --cores 9999", "no such CPU"),
        ("run flows.txt --port 1=a --cores 1-0", "not a list of CPUs"),
        ("run flows.txt --port 1=a --ovsdb unix:db", "RULES does not go with --ovsdb"),
        ("run flows.txt --port 1=a --listen tcp:1", "write punix:PATH, ptcp:PORT[:IP] or"),
        ("run flows.txt --port 1=a --listen punix:flows.txt", "is not a socket"),
        ("datapath --p4runtime localhost", "write PORT, HOST:PORT or unix:PATH"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(folder, command, message):
    assert message in refusal(*command.split())
    assert sorted(path.name for path in folder.iterdir()) == ["flows.txt", "in.pcap", "packets.txt"]
    assert Path("flows.txt").read_text() == RULES


def test_a_busy_address_is_named(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot serve P4Runtime on 127.0.0.1:{port}" in refusal("datapath", f"--p4runtime={port}")
        assert "Address already in use" in refusal("run", "--port=1=dpdk:net_null0", f"--listen=ptcp:{port}")
    with daemon("datapath", "--p4runtime=unix:socket", "--buffers=8191"):
        assert "is in use" in refusal("datapath", "--p4runtime=unix:socket")


def test_a_missing_compiler_is_named_with_its_package(folder):
    (folder / "bin").mkdir()
    for program in ("gcc", "pkg-config", "protoc", "grpc_cpp_plugin"):
        (folder / "bin" / program).symlink_to(shutil.which(program))
    bare = {name: value for name, value in os.environ.items() if name not in ("CXX", "P4VS_T4P4S_SWITCH")}
    bare["PATH"] = str(folder / "bin")
    assert "sudo apt install g++`" in refusal("replay", "flows.txt", "--in=1=in.pcap", "--out=out", env=bare)
    assert "sudo apt install g++`" in p4vs("doctor", check=False, env=bare).stdout
    assert "target dpdk: ready" in p4vs("doctor").stdout


def test_a_later_start_builds_nothing(folder):
    p4vs("replay", "flows.txt", "--in=1=in.pcap", "--out=out")
    assert p4vs("replay", "flows.txt", "--in=1=in.pcap", "--out=out").stderr == ""


def test_a_closed_pipe_is_no_error(folder):
    Path("flows.txt").write_text("".join(f"priority={n},actions=drop\n" for n in range(20_000)))
    done = subprocess.run(
        f"'{sys.executable}' -m p4vs rules flows.txt | head -1", shell=True, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("table=0,priority=0 actions=drop\n", "")


def test_a_full_disk_gets_one_message(folder):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*P4VS, "rules", "flows.txt"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "p4vs: error: input or output: No space left on device\n")


def test_replay_spares_its_input_and_names_what_is_left_over(folder):
    before = Path("in.pcap").rename("2.pcap").read_bytes()
    assert "2.pcap is an input" in refusal("replay", "flows.txt", "--in=1=2.pcap", "--out=.")
    assert Path("2.pcap").read_bytes() == before
    Path("out").mkdir()
    Path("out/9.pcap").write_bytes(before)
    assert "9.pcap is not from this run" in p4vs("replay", "flows.txt", "--in=1=2.pcap", "--out=out").stderr


def test_output_to_a_field_asks_for_a_ports_file():
    assert "<stdin>:1:22: output to a field" in p4vs("rules", "-", input="actions=load:2->reg0,output:reg0[]").stderr


def test_an_empty_rule_file_gets_a_warning():
    assert "holds no rule" in p4vs("rules", "-", input="# nothing\n").stderr
