"""`p4vs capture` on a live switch, read by tshark."""

import json
import signal
import struct
import subprocess
from base64 import b64decode, b64encode
from contextlib import contextmanager

import pytest

from p4vs._captures.protocol import RECORD, Kind, Request
from p4vs._control_socket import run_command
from p4vs._errors import P4vsError
from tests.drops.support import Rig, require
from tests.openflow.support import until
from tests.support.command import P4VS, daemon, refusal
from tests.support.hosts import Network
from tests.support.switch import udp

RULES = """\
priority=9,ip,nw_dst=10.0.0.9,actions=drop
priority=8,ip,nw_dst=10.0.0.8,actions=ct(table=5)
priority=1,in_port=1,ip,actions=mod_nw_tos:32,output:2
priority=1,in_port=2,actions=output:1
"""


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with (
        Network() as network,
        Rig(network, tmp_path_factory.mktemp("rig"), RULES).running("--compile-budget=0") as made,
    ):
        yield made


@contextmanager
def capturing(control, *arguments, **options):
    command = [*P4VS, "capture", f"--unixctl={control}", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, **options) as process:
        try:
            assert process.stderr.readline() == b"p4vs: capturing\n"
            yield process
            process.wait(60)
        finally:
            process.kill()


def tshark(path, *fields):
    require("tshark", "tshark")
    command = ["tshark", "-n", "-r", path, "-Tfields", *(f"-e{field}" for field in fields)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return [tuple(line.split("\t")) for line in done.stdout.splitlines()]


def start(control, code=b"", kinds=Kind.IN):
    request = Request(kinds=kinds, ports=[], drops=[], snap_length=2000, filter=b64encode(code).decode(), match="")
    return str(json.loads(run_command(control, "capture/start", [json.dumps(request)]))["id"])


def test_a_filter_takes_both_directions_and_names_the_ports(rig, tmp_path):
    out = tmp_path / "out.pcapng"
    out.write_text("an older file, which anyone could read" * 999)
    with capturing(rig.control, "-w", out, "-c2", "-s40", "udp", "src port 7"):
        rig.send(1, [udp(source_port=6), udp(source_port=7, payload=bytes(58))])
    fields = ("frame.interface_name", "frame.packet_flags_direction", "ip.dsfield", "frame.len", "frame.cap_len")
    assert tshark(out, *fields) == [
        ("left", "0x00000001", "0x00", "100", "40"),
        ("right", "0x00000002", "0x20", "100", "40"),
    ]
    assert out.stat().st_mode & 0o777 == 0o600


def test_drops_are_captured_as_they_were_with_their_names(rig, tmp_path):
    """The first of each flow comes back from the controller, with its headers."""
    out, frames = tmp_path / "out.pcapng", [udp(9), udp(1), udp(9, payload=b"later"), udp(8)]
    with out.open("wb") as file, capturing(rig.control, "--drops=all", "--port=left", "-c3", stdout=file):
        rig.send(2, [udp(9)])
        rig.send(1, frames)
    assert sorted(tshark(out, "frame.comment", "frame.interface_name", "ip.dst", "frame.len")) == [
        ("dropped: rule", "left", "10.0.0.9", "42"),
        ("dropped: rule", "left", "10.0.0.9", "47"),
        ("dropped: table_miss", "left", "10.0.0.8", "42"),
    ]


def test_a_match_and_a_reason_choose_and_a_signal_ends_it_in_order(rig, tmp_path):
    out, before = tmp_path / "out.pcapng", rig.drops()["balance"]["in"]["received"]
    options = ("--drops=table_miss", "--direction=out", "--match=udp,in_port=right,tp_src=0x10/0xf0")
    with capturing(rig.control, "-w", out, *options) as process:
        rig.send(1, [udp(1, 17)])
        rig.send(2, [udp(1, 17), udp(1, 33), udp(9, 18), udp(8, 19)])
        rig.balanced(before + 5)
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"p4vs: 2 packets captured, 0 lost\n", 0)
    assert sorted(tshark(out, "udp.srcport", "frame.comment")) == [("17", ""), ("19", "dropped: table_miss")]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["tcp prot 80"], "the filter 'tcp prot 80' is refused"),
        (["ip6 protochain 6"], "the filter loops"),
        (["--port=rihgt"], "did you mean 'right'"),
        (["--port=vx"], "write underlay"),
        (["--drops=table_mis"], "did you mean 'table_miss'"),
        (["--drops=controller_busy"], "no longer has a packet"),
        (["--match=reg0=1"], "'reg0=1' is not in the frame"),
        (["--match=tp_dst=80"], "--match: 'tp_dst=80'"),
    ],
)
def test_a_bad_request_is_refused_and_spares_the_file(rig, tmp_path, arguments, complaint):
    (out := tmp_path / "out.pcapng").write_text("precious")
    assert complaint in refusal("capture", f"--unixctl={rig.control}", "-w", out, "--duration=0", *arguments)
    assert out.read_text() == "precious"


def test_no_filter_can_harm_the_datapath(rig):
    """Every opcode is refused or runs, with operands that are small and huge."""
    before, accepted = rig.drops()["balance"]["in"]["received"], []
    for operand in (1, 0xFFFFFFFF):
        sound = b""
        for opcode in range(257):
            step = struct.pack("<HBBI", opcode, 0, 0, operand) + 2 * struct.pack("<HBBI", 0, 0, 0, 9)
            try:
                run_command(rig.control, "capture/stop", [start(rig.control, step + struct.pack("<HBBI", 6, 0, 0, 1))])
                sound += step if opcode & 7 != 6 else b""
            except P4vsError as error:
                assert "unsound" in str(error)
        accepted.append(start(rig.control, sound + struct.pack("<HBBI", 6, 0, 0, 1)))
    rig.send(1, [udp()])
    rig.balanced(before + 1)
    for each in accepted:
        run_command(rig.control, "capture/stop", [each])


def test_a_reader_that_falls_behind_or_dies_holds_nothing_up(tmp_path):
    (rules := tmp_path / "flows.txt").write_text("in_port=1,actions=2")
    control, ports = tmp_path / "control", ("--port=1=dpdk:net_null1,size=1500", "--port=2=dpdk:net_null2,no-rx=1")

    def sent():
        return json.loads(run_command(control, "drops/show", ["--json"]))["balance"]["out"]["sent"]

    with daemon("run", rules, *ports, "--buffers=8191", f"--unixctl={control}"):
        with capturing(control, stdout=subprocess.PIPE) as stuck:
            before = sent()
            until(lambda: sent() > before + 100_000)  # many times what the ring holds
            number = start(control)
            piece = until(lambda: (got := json.loads(run_command(control, "capture/read", [number])))["lost"] and got)
            assert RECORD.unpack_from(b64decode(piece["records"]))[1:3] == (1500, 1500)
            stuck.kill()

        def has_room_for_four():
            started = []
            try:
                started.extend(start(control, kinds=Kind(0)) for _ in range(4))
            except P4vsError as error:
                assert "4 captures are running" in str(error)
            for each in started:
                run_command(control, "capture/stop", [each])
            return len(started) == 4

        until(has_room_for_four)
        with pytest.raises(P4vsError, match=r"^the capture has ended"):
            run_command(control, "capture/read", [number])
