"""Ingress or egress as blocks. A table becomes a call to the glue and a branch to each action, inlined."""

from p4vs_compiler.lowering import integers
from p4vs_compiler.lowering.blocks import Block, Writer
from p4vs_compiler.lowering.expressions import Expressions
from p4vs_compiler.lowering.integers import Integer
from p4vs_compiler.lowering.keys import key_words
from p4vs_compiler.lowering.statements import Statements
from p4vs_compiler.lowering.variables import Variables, assignment
from p4vs_compiler.lowering.words import ONE, compare, literal
from p4vs_compiler.primitives import parameter_layout
from p4vs_compiler.program import Json
from p4vs_compiler.tables import Table


class ControlLowering:
    def __init__(self, variables: Variables, name: str, tables: dict[str, Table]) -> None:
        self._variables, self._tables, self._out = variables, tables, Writer()
        self._pipeline = variables.program.pipelines[name]
        self._nodes = [*self._pipeline["tables"], *self._pipeline["conditionals"]]
        self._blocks = {node["name"]: self._out.block(node["name"]) for node in self._nodes}

    def graph(self) -> Block:
        self._out.jump(self._blocks.get(self._pipeline["init_table"]))
        for node in self._nodes:
            self._out.current = self._blocks[node["name"]]
            if "expression" in node:
                condition = Expressions(self._variables).condition(node["expression"])
                self._out.leave_if(condition, self._blocks.get(node["true_next"]))
                self._out.jump(self._blocks.get(node["false_next"]))
            elif node["name"] in self._tables:
                self._table(self._tables[node["name"]])
            else:
                self._plain_call(node)
        return self._out.start

    def _following(self, node: Json, outcome: str) -> Block | None:
        return self._blocks.get(node["next_tables"].get(outcome, node["base_default_next"]))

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
            out.leave_if(compare(member("held"), "==", ONE), None)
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
        out, code, primitives = self._out, Expressions(self._variables, parameters), action["primitives"]
        steps = {int(item["parameters"][-1]["value"], 16) for item in primitives if item["op"].startswith("_jump")}
        labels = {step: out.block(f"{action['name']}_step{step}") for step in sorted(steps)}
        for step, primitive in enumerate(primitives):
            if step in labels:
                out.continue_in(labels[step])
            if primitive["op"] == "_jump":
                out.jump(labels[int(primitive["parameters"][0]["value"], 16)])
            elif primitive["op"] == "_jump_if_zero":
                test, to = primitive["parameters"]
                out.leave_if(f"(!{code.condition(test)})", labels[int(to["value"], 16)])
            else:
                Statements(out, code).write(primitive, action["name"])
        if len(primitives) in labels:
            out.continue_in(labels[len(primitives)])
