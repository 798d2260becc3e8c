"""The lowering alone: its arithmetic, its control flow, the subset that it keeps to, and what it refuses."""

import json
import operator
import re
from random import Random

import pytest

from p4vs._p4runtime.program import builtin_program
from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.lowering import integers
from p4vs_compiler.lowering.blocks import Block
from p4vs_compiler.lowering.depth import flattened
from p4vs_compiler.lowering.headers import LoweredHeader
from p4vs_compiler.lowering.lower import P4_FILE, lower
from p4vs_compiler.lowering.structure import control_body
from p4vs_compiler.lowering.variables import Variables
from p4vs_compiler.lowering.words import Word, low_bits, words_for
from p4vs_compiler.program import Field, Header, Program
from tests.t4p4s import subset
from tests.t4p4s.switches import awkward_program

WIDTHS = (1, 9, 31, 32, 33, 48, 64, 100, 128)
ARITHMETIC = {"&": operator.and_, "|": operator.or_, "^": operator.xor, "+": operator.add, "-": operator.sub}
COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def edgy(rng, bits):
    """Words of all zeros or all ones make carries run."""
    return sum(rng.choice((0, 1, 2**32 - 1, rng.getrandbits(32))) << at for at in range(0, bits, 32)) % 2**bits


def random_expression(rng, members, depth):
    """An Integer over new members of the metadata, and its value."""
    bits = rng.choice(WIDTHS)
    if depth == 0:
        value, words = edgy(rng, bits), []
        if rng.random() < 0.3:
            return integers.constant(value), value
        for at in range(0, bits, 32):
            words.append(Word(f"meta.v{len(members)}", low_bits(bits - at).ones))
            members[f"v{len(members)}"] = value >> at
        return integers.from_words(words), value
    (left, a), (right, b) = (random_expression(rng, members, rng.randrange(depth)) for _ in range(2))
    op, count = rng.choice([*ARITHMETIC, *ARITHMETIC, *COMPARISONS, "<<", ">>", "~", "?", "*"]), rng.randrange(130)
    if op in ARITHMETIC:
        result, value = integers.BINARY[op](left, right), ARITHMETIC[op](a, b)
    elif op in COMPARISONS:
        result = integers.from_condition(integers.comparison(left, op, right))
        value = getattr(operator, COMPARISONS[op])(a, b)
    elif op == "~":
        result, value = integers.complement(left), ~a
    elif op == "?":
        result, value = integers.either(integers.comparison(left, "<", right), left, right), min(a, b)
    elif op == "*":
        result, value, bits = integers.multiply(left, right), a * b, min(bits, 64)
    else:
        members[name := f"v{len(members)}"] = count
        by = rng.choice([integers.constant(count), integers.from_words([Word(f"meta.{name}", 255)])])
        result, value = integers.BINARY[op](left, by), a << count if op == "<<" else a >> count
    return integers.field_of(result, 0, bits), value % 2**bits


def test_words_compute_what_wide_integers_do(variables):
    rng = Random(1)
    for _ in range(600):
        members = {}
        lowered, expected = random_expression(rng, members, 2)
        statements = [f"meta.out{i} = {word.text};" for i, word in enumerate(lowered.words(5))]
        meta = subset.run(flattened(statements, variables), **members)
        assert sum(int(getattr(meta, f"out{i}")) << 32 * i for i in range(5)) == expected


@pytest.fixture(scope="module")
def variables():
    return Variables(Program(json.loads(builtin_program().device_config)))


def test_a_wide_assignment_reads_its_target_before_it_writes(variables):
    metadata = (header for header in variables.program.headers.values() if header.is_metadata)
    name = next((header.name, field.name) for header in metadata for field in header.fields if field.bits == 128)
    value, before = variables.read(name), Random(2).getrandbits(128)
    members = [word.text.removeprefix("meta.") for word in value.words(4)]
    lines = variables.write(name, integers.shifted(value, 40))
    meta = subset.run(lines, **{member: before >> 32 * i for i, member in enumerate(members)})
    assert sum(int(getattr(meta, member)) << 32 * i for i, member in enumerate(members)) == (before << 40) % 2**128


@pytest.mark.parametrize("seed", range(40))
def test_nested_ifs_take_the_way_that_the_graph_does(seed, variables):
    rng = Random(seed)
    blocks = [Block(f"b{i}", [f"meta.trail = (meta.trail * 32w31) + 32w{i + 1};"]) for i in range(12)]
    for i, block in enumerate(blocks):
        ahead = [*blocks[i + 1 : i + 5], *blocks[i + 1 : i + 3], None]
        block.arms = [(f"(meta.c{i} == 32w{arm})", rng.choice(ahead)) for arm in range(rng.randrange(3))]
        block.otherwise = rng.choice(ahead)
    body = control_body(blocks[0], variables)
    for _ in range(30):
        choices, trail, block = [rng.randrange(3) for _ in blocks], 0, blocks[0]
        while block:
            trail = (trail * 31 + blocks.index(block) + 1) % 2**32
            block = block.targets[min(choices[blocks.index(block)], len(block.arms))]
        stale = rng.randrange(12)  # left by ingress
        assert subset.run(body, trail=0, next_block=stale, **{f"c{i}": c for i, c in enumerate(choices)}).trail == trail


@pytest.mark.parametrize("offset", range(8))
@pytest.mark.parametrize("bits", WIDTHS)
def test_a_field_is_cut_into_pieces_that_t4p4s_can_reach(offset, bits):
    padding = Field("padding", offset + bits, -(offset + bits) % 8, False)
    header = Header("h", "h_t", (Field("lead", 0, offset, False), Field("x", offset, bits, False), padding), False, 0)
    at, left = offset, bits
    for piece in LoweredHeader(header, "h").pieces["x"]:
        assert piece.lowest == left - piece.bits
        assert at % 8 + piece.bits <= 32 and words_for(left) == piece.lowest // 32 + 1
        at, left = at + piece.bits, piece.lowest
    assert left == 0


@pytest.mark.parametrize("load", [builtin_program, awkward_program])
def test_the_output_keeps_to_what_t4p4s_compiles_correctly(load):
    program = load()
    text = re.sub(r"//.*", "", lower(program.device_config, program.p4info)[P4_FILE])
    assert not re.findall(r"\b(?:table|action|varbit|lookahead|isValid|exit|verify|int)\b|&&&|\+\+|[?\[]", text)
    assert set(re.findall(r"\b(\d+)w", text)) == {"32"}
    assert set(re.findall(r"bit<(\d+)>", re.search(r"struct metadata_t \{.*?\}", text, re.DOTALL)[0])) == {"32"}
    assert "standard_metadata." not in text
    assert text.count("select(") == 1  # more would multiply the paths, all of which t4p4s lists


def field(name):
    return {"type": "field", "value": ["standard_metadata", name]}


def assign(op, right):
    value = {"type": "expression", "value": {"op": op, "left": field("packet_length"), "right": right}}
    return {"op": "assign", "parameters": [field("ingress_port"), value]}


@pytest.mark.parametrize(
    ("primitive", "construct"),
    [
        ({"op": "clone_ingress_pkt_to_egress", "parameters": []}, "clone"),
        (assign("/", field("egress_port")), "'/' in an expression"),
        (assign("two_comp_mod", {"type": "hexstr", "value": "0x8"}), "signed arithmetic"),
    ],
)
def test_a_statement_that_cannot_be_lowered_is_refused_by_name(primitive, construct):
    program = awkward_program()
    document = json.loads(program.device_config)
    for action in document["actions"]:
        action["primitives"].append(primitive)
    with pytest.raises(UnsupportedError, match=f"construct: {construct}"):
        lower(json.dumps(document).encode(), program.p4info)


def test_a_parser_that_could_recurse_for_ever_is_refused():
    program = awkward_program()
    document = json.loads(program.device_config)
    state = next(state for state in document["parsers"][0]["parse_states"] if state["name"] == "pairs")
    state["transitions"][0]["next_state"] = "pairs"
    with pytest.raises(UnsupportedError, match="a parser loop that fills no header stack"):
        lower(json.dumps(document).encode(), program.p4info)
