"""The public API: its documented examples, and its promise to show nothing private."""

import doctest
import inspect
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest

import p4vs
from tests.support.switch import udp

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/api.md"


def test_the_examples_in_the_docs(monkeypatch):
    monkeypatch.chdir(ROOT)
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False)
    assert attempted and not failed


def public_parts(thing):
    """Each name that a user can reach on it, with its annotations."""
    if inspect.isfunction(thing):
        return {thing.__name__: list(typing.get_type_hints(thing).values())}
    parts = {name: [hint] for name, hint in typing.get_type_hints(thing).items()}
    for member in vars(thing).values():
        if inspect.isfunction(function := getattr(member, "func", member)):
            parts |= public_parts(function)
    return {name: hints for name, hints in parts.items() if not name.startswith("_")}


def classes_in(hint):
    return (
        {hint} if not typing.get_args(hint) else {each for part in typing.get_args(hint) for each in classes_in(part)}
    )


@pytest.mark.parametrize("name", p4vs.__all__)
def test_a_public_name_is_documented_and_shows_no_private_type(name):
    parts = public_parts(getattr(p4vs, name))
    assert {name, *parts} <= set(re.findall(r"\w+", PAGE.read_text()))
    ours = {each for hints in parts.values() for hint in hints for each in classes_in(hint) if "p4vs" in repr(each)}
    assert ours <= {getattr(p4vs, each) for each in p4vs.__all__}


def test_plain_rules_starts_without_the_heavy_imports():
    command = [sys.executable, "-X", "importtime", "-m", "p4vs", "rules", ROOT / "examples/router"]
    imported = set(re.findall(r"\| +([\w.]+)", subprocess.run(command, capture_output=True, text=True).stderr))
    assert "p4vs._rules.load" in imported
    assert not imported & {"typer", "rich", "grpc", "logging", "p4vs._api", "p4vs._translation"}


def test_learning_lasts_for_one_call():
    pipeline = p4vs.loads("actions=NORMAL", ports="1 a dummy\n2 b dummy\n3 c dummy")
    there = "in_port=a,dl_src=02:00:00:00:00:01,dl_dst=02:00:00:00:00:02"
    back = "in_port=b,dl_src=02:00:00:00:00:02,dl_dst=02:00:00:00:00:01"
    assert pipeline.translate([there, back])[-1].actions == "1"
    assert pipeline.translate([back])[-1].actions == pipeline.trace(back).passes[0].megaflow.actions == "1,3"


def test_a_trace_does_not_depend_on_earlier_ones():
    rules = "tcp,actions=ct(table=1)\nudp,actions=ct(table=2)\ntable=2,in_port=1,actions=2"
    used = p4vs.loads(rules)
    used.trace("in_port=1,tcp")
    assert used.trace(p4vs.Frame(1, udp())) == p4vs.loads(rules).trace(p4vs.Frame(1, udp()))


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda _: p4vs.load("absent.txt"), p4vs.Error, "cannot read it"),
        (lambda _: p4vs.read_capture(__file__, 1), p4vs.Error, "not a capture"),
        (lambda _: p4vs.loads("", vlan_limit=3), ValueError, "1 or 2"),
        (lambda pipeline: pipeline.trace("tpc"), p4vs.Error, "did you mean 'tcp'"),
        (lambda pipeline: pipeline.trace(p4vs.Frame(1, b"short")), p4vs.Error, "has 5 bytes"),
        (lambda pipeline: pipeline.trace(p4vs.Frame("wan", udp())), p4vs.Error, "unknown port 'wan'"),
        (lambda pipeline: pipeline.trace("ip", ct_next=["new,est"]), p4vs.Error, "both new and est"),
        (lambda pipeline: pipeline.trace(udp()), TypeError, "not bytes"),
        (lambda pipeline: pipeline.translate("tcp"), TypeError, "in a list"),
    ],
)
def test_bad_input_names_its_cause(call, kind, message):
    with pytest.raises(kind, match=message):
        call(p4vs.loads("actions=drop"))


@pytest.mark.parametrize(
    ("actions", "count", "remark"),
    [("ct(table=0)", 9, "dropped as too_many_passes"), ("ct(table=0)," * 3, 1000, "there are more passes")],
)
def test_a_trace_says_why_it_leaves_a_recirculation_loop(actions, count, remark):
    traced = p4vs.loads(f"ip,actions={actions}").trace("in_port=1,ip")
    assert len(traced.passes) == count and traced.text.count(remark) == 1
