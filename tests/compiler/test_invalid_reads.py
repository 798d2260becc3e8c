"""Which programs pay for invalid headers that keep their values."""

import json

import pytest

from p4vs._p4runtime.program import builtin_program
from p4vs_compiler.invalid_reads import read_while_invalid
from p4vs_compiler.program import Json, Program
from tests.compiler.harness import committed


def field(header: str, name: str) -> Json:
    return {"type": "field", "value": [header, name]}


def remove(header: str) -> Json:
    return {"op": "remove_header", "parameters": [{"type": "header", "value": header}]}


def read(header: str, name: str) -> Json:
    return {"op": "assign", "parameters": [field("standard_metadata", "egress_spec"), field(header, name)]}


def test_the_switch_keeps_few_of_its_headers() -> None:
    program = Program(json.loads(builtin_program().device_config))
    assert len(read_while_invalid(program)) < len(program.packet_headers) / 4


@pytest.mark.parametrize(
    ("in_ingress", "in_egress", "expected"),
    [
        ([], [], False),
        ([read("ipv4", "ttl")], [], False),  # under isValid()
        ([read("ethernet", "eth_type"), remove("ethernet")], [], False),
        ([remove("ethernet"), read("ethernet", "eth_type")], [], True),
        ([remove("ethernet")], [read("ethernet", "eth_type")], True),
        ([read("ethernet", "dst")], [], True),  # just written, with no test of its validity
    ],
)
def test_a_router_does_if_it_reads_what_it_may_have_lost(in_ingress: Json, in_egress: Json, expected: bool) -> None:
    document = json.loads(committed("router").device_config)
    document["checksums"] = []
    for action in document["actions"]:
        action["primitives"] += {"Route.forward": in_ingress, "Send.set_source": in_egress}.get(action["name"], [])
    assert read_while_invalid(Program(document)) == ({"ethernet"} if expected else set())
