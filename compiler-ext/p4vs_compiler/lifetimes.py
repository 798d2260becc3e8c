"""Finds the metadata that must be in a packet's context, and the part of that which must start as zero.

The parser, each stretch of ingress between stops, and egress are separate calls. A field that never carries a value
from one to a later one can be a local variable, which costs nothing on the paths that do not use it.
"""

from collections.abc import Collection
from dataclasses import dataclass

from p4vs_compiler.graph import ControlGraph, has_branches
from p4vs_compiler.program import FieldName, Json, Program, fields_named_in, unwrap, walk

_ALWAYS_WRITE_THEIR_FIRST_OPERAND = ("assign", "modify_field", "modify_field_with_hash_based_offset")

Fields = set[FieldName]


@dataclass(frozen=True)
class Lifetimes:
    named: Fields
    lasting: Fields  # carry a value from one call to a later one
    read_unwritten: Fields  # may be read before anything writes them


def _overwritten(program: Program, step: Json) -> list[int]:
    """The operands whose old value the step neither reads nor keeps."""
    places = [0] if step["op"] in _ALWAYS_WRITE_THEIR_FIRST_OPERAND else []
    if extern := program.externs.get(step["op"]):
        places = [place for place, direction in enumerate(extern["directions"]) if direction == "out"]
    return [place for place in places if unwrap(step["parameters"][place]).get("type") == "field"]


def _live_before_action(program: Program, action: Json, after: Fields, at_end: Fields) -> Fields:
    live, steps = set(after), action["primitives"]
    for step in reversed(steps):
        operands, places = step["parameters"], [] if has_branches(steps) else _overwritten(program, step)
        hashed = [program.calculations[item["value"]] for item in walk(step) if item.get("type") == "calculation"]
        live -= fields_named_in([operands[place] for place in places])
        live |= fields_named_in([hashed, [operand for place, operand in enumerate(operands) if place not in places]])
        live |= at_end if step["op"] == "exit" else set()
    return live


def _live(program: Program, graph: ControlGraph, at_end: Fields) -> tuple[Fields, dict[str, Fields]]:
    """What may still be read: at the control's start, and at each node once its key is built."""
    before: dict[str | None, Fields] = {None: at_end}
    after_key = {}
    for name in reversed(graph.order):
        after = set().union(*(before[following] for following in graph.ways_on(name)))
        each_action = [_live_before_action(program, action, after, at_end) for action in graph.actions(name)]
        after_key[name] = set().union(*each_action) if each_action else after
        before[name] = after_key[name] | fields_named_in(graph.nodes[name])
    return before[graph.start], after_key


def _written(program: Program, graph: ControlGraph, name: str) -> Fields:
    """All that a node's actions name stands in for what they write."""
    meter = program.meters.get(graph.nodes[name].get("direct_meters") or "")
    return fields_named_in([graph.actions(name), meter])


def lifetimes_of(program: Program, stops: Collection[str]) -> Lifetimes:
    ingress, egress = ControlGraph(program, "ingress"), ControlGraph(program, "egress")
    checksums = program.document["checksums"]
    summed = fields_named_in([checksums, [program.calculations[checksum["calculation"]] for checksum in checksums]])
    preserved = fields_named_in(program.field_lists)  # a library may keep the packet at any point
    at_egress, _ = _live(program, egress, summed)
    at_ingress, at_node = _live(program, ingress, at_egress)

    parsed = fields_named_in(program.parser)
    lasting = preserved | fields_named_in([program.document["calculations"], checksums]) | (parsed & at_ingress)
    written: dict[str | None, Fields] = {ingress.start: parsed, None: set()}
    for name in ingress.order:
        lasting |= written[name] & at_node[name] if name in stops else set()
        after = written[name] | _written(program, ingress, name)
        for following in ingress.ways_on(name):
            written[following] = written.get(following, set()) | after
    lasting |= written[None] & at_egress

    code = [program.code_of("ingress"), program.code_of("egress"), program.meters]
    return Lifetimes(lasting | parsed | fields_named_in(code), lasting, at_ingress | parsed | summed | preserved)
