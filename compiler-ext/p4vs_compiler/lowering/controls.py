"""Ingress or egress as blocks. A table becomes a call to the glue and a branch to each action, inlined."""

from p4vs_compiler.graph import ControlGraph
from p4vs_compiler.invalid_reads import shown_valid
from p4vs_compiler.lowering import integers
from p4vs_compiler.lowering.blocks import Block, Writer
from p4vs_compiler.lowering.calls import Call
from p4vs_compiler.lowering.expressions import Expressions
from p4vs_compiler.lowering.integers import Integer
from p4vs_compiler.lowering.keys import key_words
from p4vs_compiler.lowering.statements import Statements
from p4vs_compiler.lowering.variables import Variables, assignment
from p4vs_compiler.lowering.words import ONE, ZERO, compare, literal
from p4vs_compiler.primitives import event_of_drop, parameter_layout
from p4vs_compiler.program import Json, unwrap
from p4vs_compiler.storage import STANDARD
from p4vs_compiler.tables import Table

_INVALIDATING = ("remove_header", "assign_header", "push", "pop")


def _surely_valid(graph: ControlGraph) -> dict[str, frozenset[str]]:
    """For each node, headers that a test on every way to it has shown to be valid, and that nothing removes."""
    arriving: dict[str | None, frozenset[str]] = {graph.start: frozenset()}
    throughout = {}
    for name in graph.order:
        steps = [step for action in graph.actions(name) for step in action["primitives"] if step["op"] in _INVALIDATING]
        targets = [unwrap(step["parameters"][0]) for step in steps]
        named = {target["value"] for target in targets if target.get("type") == "header"}
        throughout[name] = arriving[name] - named if all(t.get("type") == "header" for t in targets) else frozenset()
        test = graph.nodes[name].get("expression")
        for way, following in enumerate(graph.ways_on(name)):
            valid = throughout[name] | (shown_valid(test, way == 0) if test else set())
            arriving[following] = arriving.get(following, valid) & valid
    return throughout


class ControlLowering:
    def __init__(self, variables: Variables, name: str, tables: dict[str, Table]) -> None:
        self._variables, self._tables, self._out = variables, tables, Writer()
        self._name, self._graph = name, ControlGraph(variables.program, name)
        self._blocks = {node: self._out.block(node) for node in self._graph.order}
        self._valid: frozenset[str] = frozenset()  # throughout the node in hand
        self._out.end = self._out.block("update_checksums") if name == "egress" else None

    def graph(self) -> Block:
        out = self._out
        if self._name == "ingress":
            self._resume_if_held()
            self._checksums("verify")
        out.jump(self._block(self._graph.start))
        self._nodes()
        if out.end:
            out.current = out.end
            self._checksums("update")
        return out.start

    def _block(self, node: str | None) -> Block | None:
        return self._out.end if node is None else self._blocks[node]

    def _resume_if_held(self) -> None:
        for number, table in enumerate(self._tables.values(), 1):
            if table.hold_mask is not None:
                held_here = compare(self._variables.member("held_at"), "==", literal(number))
                self._out.leave_if(held_here, self._blocks.get(table.name))

    def _checksums(self, work: str) -> None:
        out, variables, code = self._out, self._variables, Expressions(self._variables, self._out)
        for checksum in (each for each in variables.program.document["checksums"] if each.get(work, True)):
            variables.release_temporaries()
            target = (checksum["target"][0], checksum["target"][1])
            with out.only_if(code.condition(checksum.get("if_cond") or {"type": "bool", "value": True}), work):
                result = Call(out, variables).calculate(variables.program.calculations[checksum["calculation"]])
                if work == "update":
                    out.emit(*variables.write(target, result))
                    continue
                result = integers.field_of(result, 0, variables.bits(target))
                with out.only_if(integers.comparison(code.field(target), "!=", result), "wrong_checksum"):
                    out.emit(*variables.write((STANDARD, "checksum_error"), integers.constant(1)))

    def _nodes(self) -> None:
        surely_valid = _surely_valid(self._graph)
        for name in self._graph.order:
            self._valid = surely_valid[name]
            node, self._out.current = self._graph.nodes[name], self._blocks[name]
            self._variables.release_temporaries()
            if "expression" in node:
                condition = Expressions(self._variables, self._out, valid=self._valid).condition(node["expression"])
                self._out.leave_if(condition, self._block(node["true_next"]))
                self._out.jump(self._block(node["false_next"]))
            elif node["name"] in self._tables:
                self._table(self._tables[node["name"]])
            else:
                self._plain_call(node)

    def _following(self, node: Json, outcome: str) -> Block | None:
        return self._block(node["next_tables"].get(outcome, node["base_default_next"]))

    def _plain_call(self, node: Json) -> None:
        default = node["default_entry"]
        action = self._variables.program.actions[default["action_id"]]
        self._action(action, [integers.constant(int(item, 16)) for item in default["action_data"]])
        self._out.jump(self._following(node, "__MISS__" if "__MISS__" in node["next_tables"] else action["name"]))

    def _table(self, table: Table) -> None:
        member, out = self._variables.member, self._out
        for part in key_words(self._variables, table):
            out.emit(*(assignment(place, word) for place, word in part if place != word))
        out.emit(assignment(member("object"), literal(list(self._tables).index(table.name))), "p4vs_apply(meta);")
        if table.hold_mask is not None:
            out.leave_if(compare(member("held_at"), "!=", ZERO), None)
        if table.meter:
            with out.only_if(compare(member("table_hit"), "==", ONE), "metered"):
                colour = integers.from_words([member("table_colour")])
                out.emit(*self._variables.write(tuple(table.meter["result_target"]), colour))
        by_hit = out.block(f"after_{table.name}")
        by_hit.arms = [(compare(member("table_hit"), "==", ONE), self._following(table.json, "__HIT__"))]
        by_hit.otherwise = self._following(table.json, "__MISS__")
        tests_hit = not {"__HIT__", "__MISS__"}.isdisjoint(table.json["next_tables"])

        dispatch = out.current
        for index, action in enumerate(table.actions):
            out.current = out.block(action["name"])
            if index < len(table.actions) - 1:
                dispatch.arms.append((compare(member("table_action"), "==", literal(index)), out.current))
            else:
                dispatch.otherwise = out.current
            self._action(action, self._parameters(action))
            out.jump(by_hit if tests_hit else self._following(table.json, action["name"]))

    def _parameters(self, action: Json) -> list[Integer]:
        """The glue copies an entry's data as the runtime lays it out."""
        layout = parameter_layout(action)
        data = integers.from_words(self._variables.data(max(2 * layout.words, 1)))
        return [integers.field_of(data, 8 * member.offset, member.bits) for member in layout.members]

    def _action(self, action: Json, parameters: list[Integer]) -> None:
        out, code, primitives = (
            self._out,
            Expressions(self._variables, self._out, parameters, valid=self._valid),
            action["primitives"],
        )
        steps = {int(item["parameters"][-1]["value"], 16) for item in primitives if item["op"].startswith("_jump")}
        labels = {step: out.block(f"{action['name']}_step{step}") for step in sorted(steps)}
        for step, primitive in enumerate(primitives):
            if step in labels:
                out.continue_in(labels[step])
            if event := event_of_drop(primitives[step:]):
                Statements(code).name_drop(event)
            if primitive["op"] == "_jump":
                out.jump(labels[int(primitive["parameters"][0]["value"], 16)])
            elif primitive["op"] == "_jump_if_zero":
                test, to = primitive["parameters"]
                out.leave_if(f"(!{code.condition(test)})", labels[int(to["value"], 16)])
            else:
                Statements(code).write(primitive, action["name"])
        if len(primitives) in labels:
            out.continue_in(labels[len(primitives)])
