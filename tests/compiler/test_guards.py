"""Where generated code takes and gives the guards that keep registers right on several cores."""

import json
import re

import pytest

from p4vs._p4runtime.program import builtin_program
from p4vs_compiler.backend import compile_program
from p4vs_compiler.program import walk
from tests.compiler.harness import committed


def code_of(program, document=None):
    config = json.dumps(document).encode() if document else program.device_config
    return compile_program(config, program.p4info)["program_code.h"]


def _nodes(code, control):
    """By label: its C, without the labels within it."""
    body = re.search(rf"unsigned p4_{control}\(.*?^}}", code, re.DOTALL | re.MULTILINE)[0]
    parts = re.split(r"^(at_\w+):$", body, flags=re.MULTILINE)
    return dict(zip(["start", *parts[1::2]], parts[::2], strict=True))


@pytest.mark.parametrize("name", ["p4vs", "tally"])
@pytest.mark.parametrize("control", ["ingress", "egress"])
def test_every_way_holds_a_guard_at_a_register_and_none_at_the_end(name, control):
    code = code_of(builtin_program() if name == "p4vs" else committed(name))
    actions = dict(re.findall(r"bool (action_\w+)\(P4_ACTION_PARAMETERS\) {(.*?)^}", code, re.DOTALL | re.MULTILINE))
    nodes, seen, pending = _nodes(code, control), set(), [("start", False)]
    while pending:
        node, holds = state = pending.pop()
        if state in seen:
            continue
        seen.add(state)
        for line in nodes[node].splitlines():
            called = "".join(actions[each] for each in re.findall(r"(action_\w+)\(p,", line))
            holds = (holds and not line.startswith("resume_")) or "packet_guard_row" in line or " ct_find(" in called
            assert holds or not re.search(r"register_(?!ct_records)", called), node
            goes_on_holding = holds and "packet_guard_give" not in line
            assert not (goes_on_holding and "return" in line), node
            pending += [(following, goes_on_holding) for following in re.findall(r"goto (at_\w+)", line)]
    assert {node for node, _ in seen} == nodes.keys()


def _meter_rows(document=None):
    return re.findall(
        r"packet_guard_row\(\d+, (.*), &p->meta.ingress_global_timestamp\)", code_of(builtin_program(), document)
    )


def test_each_meter_has_a_guard_of_its_own():
    (row,) = _meter_rows()
    assert "slot" in row


def test_an_index_outside_the_row_leaves_one_guard_for_all():
    document = json.loads(builtin_program().device_config)
    action = next(each for each in document["actions"] if re.search('"0x00000007".*band_level', json.dumps(each)))
    next(item for item in walk(action) if item.get("value") == "0x00000007")["value"] = "0x00000008"
    assert _meter_rows(document) == ["0"]


def test_a_row_that_changes_meanwhile_leaves_one_guard_for_all():
    document = json.loads(builtin_program().device_config)
    action = next(each for each in document["actions"] if '"meter_last_used"' in json.dumps(each))
    slot = action["primitives"][0]["parameters"][2]
    action["primitives"].append({"op": "assign", "parameters": [slot, {"type": "hexstr", "value": "0x1"}]})
    assert _meter_rows(document) == ["0"]
