"""A seeded few of what `python -m tests.oracle` runs by the thousand, and checks that they can find a fault."""

import re
from dataclasses import replace

import pytest

from p4vs._flow.fields import FIELDS
from p4vs._rules.actions import walk
from p4vs._translation.handlers import HANDLERS
from p4vs._translation.markers import Marker
from tests.oracle.comparison import Comparison
from tests.oracle.controller_alone import through_controller
from tests.oracle.generator.pipelines import random_case
from tests.oracle.real_switch import through_command

# No rule can carry the first three, and each switch has its own values of the next two.
NOT_GENERATED = {"skb_priority", "tun_ttl", "tun_tos", "recirc_id", "dp_hash"}


@pytest.mark.parametrize("seed", range(40))
def test_random_pipelines_send_the_same_frames(assert_same_frames, seed):
    assert_same_frames(random_case(seed))


@pytest.mark.parametrize("seed", range(40, 42))
def test_the_command_sends_the_same_frames(peer, tmp_path, seed):
    case = random_case(seed)
    expected = peer.run(case)
    assert any(expected)
    assert through_command(case, tmp_path) == expected


def test_the_generator_uses_every_field_and_action():
    cases = [random_case(seed) for seed in range(400)]
    words = {word for case in cases for word in re.findall(r"\w+", " ".join(case.rules))}
    fields = {field.name for field in FIELDS if not field.option}  # the options are all alike
    assert fields - words == NOT_GENERATED
    kinds = {type(action) for case in cases[:150] for rule in case.pipeline().rules for action in walk(rule.actions)}
    assert {kind.__name__ for kind in HANDLERS.keys() - kinds if not issubclass(kind, Marker)} == set()


def test_a_fault_is_found_and_cut_down(peer):
    def with_a_fault(case):
        return through_controller(replace(case, rules=[rule.replace("output:2", "output:3") for rule in case.rules]))

    comparison, case = Comparison(peer, with_a_fault), random_case(1, without=["ct"])
    *lines, _, _, _ = comparison.explain(case, comparison.check(case)).splitlines()
    rule, frame = lines[1:]
    assert re.fullmatch(r"table=0,priority=\d+ actions=(output:2|clone\(output:2\))", rule)
    assert frame.startswith("at ")
