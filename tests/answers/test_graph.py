"""The graph, as data and as Graphviz draws it."""

import json
import os
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from p4vs._answers.graph import Graph
from p4vs._rules.load import parse_pipeline
from tests.answers.support import HOSTILE, write_pipeline
from tests.support.command import p4vs, refusal

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="SVG NOT TESTED: Graphviz is not installed")


@pytest.fixture
def folder(tmp_path):
    flows = (
        "arp,actions=learn(table=9,eth_dst=eth_src),goto_table:1; ip,actions=clone(ct(table=2));"
        " table=1,in_port=1,actions=resubmit:2; table=2,tcp,actions=group:1; table=2,udp,actions=group:2"
    )
    groups = "; ".join(f"group_id={n},type=select,bucket=resubmit(,3)" for n in (1, 2))
    return write_pipeline(tmp_path, flows, groups=groups)


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_every_kind_of_jump_is_an_edge(folder):
    data = json.loads(p4vs("graph", folder, "--format=json").stdout)
    assert {(e["from"], e["kind"], e["to"], e["rules"][0]["line"]) for e in data["edges"]} == {
        ("table 0", "learn", "table 9", 1),
        ("table 0", "goto", "table 1", 1),
        ("table 0", "ct", "table 2", 2),
        ("table 1", "resubmit", "table 1", 3),
        ("table 2", "group", "group 1", 4),
        ("table 2", "group", "group 2", 5),
        ("group 1", "resubmit", "table 3", 1),
        ("group 2", "resubmit", "table 3", 2),
    }
    assert {node["number"]: node["rules"] for node in data["nodes"] if node["kind"] == "table"} == {
        0: 2,
        1: 1,
        2: 2,
        3: 0,
        9: 0,
    }


@needs_graphviz
def test_the_name_of_the_file_chooses_svg(folder):
    p4vs("graph", folder, "--out", folder / "tables.svg")
    assert {"table 0", "2 rules", "group 1 and 1 more"} <= set(texts((folder / "tables.svg").read_text()))


@needs_graphviz
@pytest.mark.parametrize(
    ("name", "shown"), [(HOSTILE, HOSTILE), ("a\x1b\n\udc80\\", "a\\x1b\\n\\udc80\\"), ("表", "表")]
)
def test_a_name_stays_text(name, shown):
    svg = Graph(replace(parse_pipeline("actions=drop"), table_names={0: name})).as_svg()
    assert texts(svg) == [f"table 0: {shown}", "1 rule"]


def test_without_graphviz_dot_still_works(folder):
    bare = os.environ | {"PATH": str(folder)}
    assert "apt install graphviz" in refusal("graph", folder, "--format=svg", env=bare)
    assert "table0 -> table1" in p4vs("graph", folder, env=bare).stdout


def test_an_output_never_replaces_an_input(folder):
    before = (folder / "groups.txt").read_text()
    assert "is an input" in refusal("graph", folder, "--out", folder / "groups.txt")
    assert "its folder does not exist" in refusal("graph", folder, "--out", folder / "absent/a.dot")
    assert (folder / "groups.txt").read_text() == before
