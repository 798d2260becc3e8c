"""Finds the headers of which a program could notice what their fields hold while they are invalid.

P4 leaves that open. On bmv2 they keep their values, and programs come to rely on it: they read a
tunnel header after setInvalid(). Doing likewise costs time, so it is done only where it could show.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from p4vs_compiler.graph import ControlGraph, has_branches
from p4vs_compiler.program import FieldName, Json, Program, fields_named_in, unwrap, walk

_VALID = "$valid$"
_WRITE_THEIR_FIRST_OPERAND = ("assign", "modify_field", "set", "register_read", "modify_field_with_hash_based_offset")


@dataclass(frozen=True)
class _Known:
    valid: frozenset[str] = frozenset()  # headers that are sure to be valid
    kept: frozenset[FieldName] = frozenset()  # fields that may hold a value while their header is invalid


def _merged(paths: Iterable[_Known]) -> _Known:
    first, *rest = paths
    return _Known(first.valid.intersection(*(k.valid for k in rest)), first.kept.union(*(k.kept for k in rest)))


def shown_valid(condition: Json, outcome: bool) -> set[str]:
    """The headers that must be valid for the condition to have this outcome."""
    node = unwrap(condition)
    if node.get("op") in ("d2b", "not"):
        return shown_valid(node["right"], outcome == (node["op"] == "d2b"))
    if node.get("op") == ("and" if outcome else "or"):
        return shown_valid(node["left"], outcome) | shown_valid(node["right"], outcome)
    return {node["value"][0]} if outcome and node.get("type") == "field" and node["value"][1] == _VALID else set()


class _Search:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.found: set[str] = set()

    def read(self, node: Json, known: _Known) -> None:
        self.found |= {header for header, _ in fields_named_in(node) & known.kept} - known.valid

    def run(self, steps: list[Json], known: _Known) -> _Known:
        for step in steps:
            step = step["parameters"][0] if step["op"] == "primitive" else step
            op, operands = step["op"], step["parameters"]
            writes = op in _WRITE_THEIR_FIRST_OPERAND
            self.read(operands[1:] if writes else operands, known)
            if writes or op == "execute_meter" or op in self._program.externs:
                unsure = {n for n in fields_named_in(operands[0] if writes else operands) if n[0] not in known.valid}
                in_headers = {name for name in unsure if not self._program.headers[name[0]].is_metadata}
                known = _Known(known.valid, known.kept | in_headers)
            elif operands and operands[0].get("type") != "header":
                continue  # an element at a variable index, whose whole stack counts
            elif op == "add_header" and not has_branches(steps):
                known = _Known(known.valid | {operands[0]["value"]}, known.kept)
            elif op in ("remove_header", "assign_header"):
                header = self._program.headers[operands[0]["value"]]
                known = _Known(known.valid - {header.name}, known.kept | {(header.name, f.name) for f in header.fields})
        return known

    def parser(self) -> _Known:
        """States may run in any order, so each is taken to follow all."""
        known = _Known()
        for state in 2 * self._program.parser["parse_states"]:
            known = self.run(state["parser_ops"], _Known(kept=known.kept))
            self.read(state["transition_key"], known)
        return _Known(kept=known.kept)

    def control(self, control: str, start: _Known) -> _Known:
        graph = ControlGraph(self._program, control)
        arriving: dict[str | None, list[_Known]] = {graph.start: [start]}
        for name in graph.order:
            if name in arriving:
                for following, known in self._leave(graph.nodes[name], _merged(arriving[name])):
                    arriving.setdefault(following, []).append(known)
        return _merged(arriving.get(None, [start]))

    def _leave(self, node: Json, known: _Known) -> Iterator[tuple[str | None, _Known]]:
        """Where a packet can go from this node, and in what state. None is the control's end."""
        self.read(node, known)
        if "expression" in node:
            for outcome, following in ((True, node["true_next"]), (False, node["false_next"])):
                yield following, _Known(known.valid | shown_valid(node["expression"], outcome), known.kept)
            return
        for number in node["action_ids"]:
            steps = self._program.actions[number]["primitives"]
            after, ops = self.run(steps, known), [step["op"] for step in steps]
            if ops[-2:] == ["mark_to_drop", "exit"] and ops.count("exit") == 1 and not has_branches(steps):
                continue
            if "exit" in ops:
                yield None, _merged([known, after])
            for following in (*node["next_tables"].values(), node["base_default_next"]):
                yield following, after


def _not_followed(program: Program) -> set[str]:
    """The members of unions, and of stacks that are reached other than by a constant index."""
    items = walk([program.parser, program.code_of("ingress"), program.code_of("egress")])
    stacks = {
        item["value"] if item["type"] == "header_stack" else item["value"][0]
        for item in items
        if item.get("type") in ("header_stack", "stack_field")
    }
    groups = [*program.unions.values(), *(program.stacks.get(name, []) for name in stacks)]
    return {header.name for group in groups for header in group}


def read_while_invalid(program: Program) -> set[str]:
    """A header is left out only if no path reads a field of it that was given a value, while it may be invalid."""
    search = _Search(program)
    known = search.control("ingress", search.parser())
    known = search.control("egress", known)
    for checksum in program.document["checksums"]:
        shown = shown_valid(checksum["if_cond"], True) if checksum.get("if_cond") else set()
        search.read(checksum, _Known(known.valid | shown, known.kept))
    return search.found | _not_followed(program)
