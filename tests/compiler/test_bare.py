"""A program with no header, and with names that must stay text."""

import json

import pytest

from p4vs_compiler.backend import compile_program
from p4vs_compiler.errors import CompileError
from p4vs_compiler.p4c import P4Program
from p4vs_compiler.program import walk
from tests.compiler.harness import committed, running

# P4's own strings cannot hold these, but JSON can.
ENDING = '"\\\n\x01\\u0041'


def test_it_forwards_and_its_names_survive() -> None:
    bare = committed("bare")
    document = json.loads(bare.device_config)
    (declared,) = bare.p4info.tables
    table, action = declared.preamble.name + ENDING, bare.p4info.actions[0].preamble.name
    text = json.dumps(document).replace(json.dumps(declared.preamble.name), json.dumps(table))
    declared.preamble.name = table
    # The server binds P4Info to the compiled tables by name, so it starts only if each byte came through.
    with running(P4Program(text.encode(), bare.p4info), [1, 2]) as datapath:
        datapath.insert(datapath.entry(table, {"while (1)": 1}, action, goto=2))
        assert datapath.exchange([(1, b"one"), (2, b"two")]) == [(2, b"one")]


@pytest.mark.parametrize("key", ["size", "bitwidth", "max_size"])
def test_text_in_place_of_a_number_is_refused(key: str) -> None:
    tally = committed("tally")
    document = json.loads(tally.device_config)
    next(item for item in walk(document) if key in item)[key] = "1]; int other["
    with pytest.raises(CompileError, match="for a size"):
        compile_program(json.dumps(document).encode(), tally.p4info)
