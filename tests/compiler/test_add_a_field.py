"""examples/add-a-field, applied to a copy of the checkout as it is now."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from google.protobuf import text_format
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1Q, Ether

from p4vs._p4runtime.program import builtin_program
from p4vs_compiler.p4c import P4C
from p4vs_compiler.program import walk
from tests.support.command import p4vs, read_pcap, write_pcap

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/add-a-field"
RULES = EXAMPLE / "flows.txt"
LINK = Ether(dst="02:00:00:00:00:01", src="02:00:00:00:00:02")


@pytest.fixture(scope="module")
def patched(tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    """The environment in which `p4vs` is the patched copy."""
    copy = tmp_path_factory.mktemp("checkout")
    for name in ("controller", "p4src"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "targets").symlink_to(ROOT / "targets")
    subprocess.run(["git", "init", "-q"], cwd=copy, check=True)
    subprocess.run(["git", "apply", "-C0", EXAMPLE / "ip_id.patch"], cwd=copy, check=True)
    paths = [str(copy / "controller"), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def edited_output(folder: Path) -> Path:
    """For machines without p4c: makes the patch's change in p4c's committed output instead."""
    program = builtin_program()
    document, field = json.loads(program.device_config), ["scalars", "ip_id"]
    named = {item["name"]: item for item in walk(document) if "fields" in item or "key" in item or "parser_ops" in item}
    (scalars,) = (header["header_type"] for header in document["headers"] if header["name"] == "scalars")
    named[scalars]["fields"].append(["ip_id", 16, False])
    (ipv4,) = (header["name"] for header in document["headers"] if re.fullmatch(r"_?ipv4\d*", header["name"]))
    operands = [{"type": "field", "value": value} for value in (field, [ipv4, "id"])]
    named["key_ipv4"]["parser_ops"].append({"op": "set", "parameters": operands})
    for table in program.p4info.tables:
        if table.preamble.name in ("microflow", "megaflow"):
            key = named[table.preamble.name]["key"]
            key.append(key[0] | {"name": "ip_id", "target": field})
            table.match_fields.add(id=100, name="ip_id", bitwidth=16, match_type=table.match_fields[0].match_type)
    (folder / "p4info.txtpb").write_text(text_format.MessageToString(program.p4info))
    (folder / "edited.json").write_text(json.dumps(document))
    return folder / "edited.json"


def frame(ip_id: int, link: Ether = LINK, **ip: int) -> bytes:
    return bytes(link / IP(src="10.0.0.1", dst="10.0.0.2", id=ip_id, **ip) / UDP() / bytes(30))


def test_megaflows_carry_it(patched: dict[str, str], tmp_path: Path) -> None:
    assert "unknown field 'ip_id'" in p4vs("rules", RULES, check=False).stderr
    assert "ip,ip_id=0x1/0x1" in p4vs("rules", RULES, env=patched).stdout
    trace = p4vs("trace", RULES, "in_port=1,ip,ip_id=7", env=patched).stdout.splitlines()
    assert "ip_id=7" in trace[-2] and trace[-1] == "Datapath actions: 3"
    capture = write_pcap(tmp_path / "in.pcap", [(0, frame(666))])
    assert "ip_id(666), packets:1, actions:drop" in p4vs("translate", RULES, f"--pcap=1={capture}", env=patched).stdout


@pytest.mark.parametrize("with_p4c", [False, True], ids=["without p4c", "with p4c"])
def test_the_datapath_forwards_by_it(patched: dict[str, str], tmp_path: Path, with_p4c: bool) -> None:
    if with_p4c and not shutil.which(P4C):
        pytest.skip(f"{P4C} IS NOT ON PATH, so the patched P4 source is not compiled")
    odd = [frame(7), frame(0x0301), frame(7, LINK / Dot1Q(vlan=5))]
    others = [frame(0x0700), frame(7, len=2000), bytes(LINK / IPv6(src="::1", dst="::2", plen=1) / b"x")]
    frames = [*odd, *others, frame(666)] * 3
    capture = write_pcap(tmp_path / "in.pcap", enumerate(frames))
    program = [] if with_p4c else ["--program", edited_output(tmp_path)]
    p4vs("replay", RULES, f"--in=1={capture}", "--out", tmp_path, *program, env=patched)
    assert [sent for _, sent in read_pcap(tmp_path / "3.pcap")] == odd * 3
    assert [sent for _, sent in read_pcap(tmp_path / "2.pcap")] == others * 3
    # If the two parsers disagreed, a frame would miss its own megaflow.
    assert json.loads((tmp_path / "stats.json").read_text())["upcalls"] <= len(frames) // 3
