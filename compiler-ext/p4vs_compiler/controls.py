"""A control as one C function, a label for each node.

Ingress can pause. At a table whose lookup is worth doing for a whole burst together, a *stop*, the
function returns the stop's number. The runtime looks up every packet that waits there, and calls the
function again with that number. Stops are numbered so that a packet only ever moves to a higher one.
"""

from graphlib import TopologicalSorter

from p4vs_compiler import c_text
from p4vs_compiler.errors import CompileError
from p4vs_compiler.expressions import Expressions
from p4vs_compiler.graph import next_nodes, reachable
from p4vs_compiler.primitives import action_name, always_exits, may_exit, parameter_layout
from p4vs_compiler.program import Json
from p4vs_compiler.storage import Storage
from p4vs_compiler.tables import Table


class ControlCompiler:
    def __init__(self, storage: Storage, name: str, tables: dict[str, Table]) -> None:
        self._storage, self._name, self._tables = storage, name, tables
        self._code = Expressions(storage)
        pipeline = storage.program.pipelines[name]
        self._start: str | None = pipeline["init_table"]
        self._nodes = {node["name"]: node for node in (*pipeline["tables"], *pipeline["conditionals"])}
        self._successors = {name: next_nodes(node) for name, node in self._nodes.items()}
        live = reachable(self._successors, [self._start] if self._start else [])
        self._order = [node for node in TopologicalSorter(self._successors).static_order() if node in live][::-1]
        own = [tables[node] for node in self._order if node in tables]
        self.stops = [table for table in own if name == "ingress" and not table.is_quick]
        for table in own:
            if table.hold_mask is not None:
                self._check_repeatable_up_to(table)

    def _check_repeatable_up_to(self, table: Table) -> None:
        """A held packet starts again from the parser, so what it did before must not show."""
        if table not in self.stops:
            raise CompileError(f"table {table.name}: @p4vs_hold_by works only in ingress")
        program = self._storage.program
        successors = dict(self._successors)
        for name, node in self._nodes.items():  # an older p4c gives a successor even to a node that exits
            if "action_ids" in node and all(always_exits(program.actions[number]) for number in node["action_ids"]):
                successors[name] = []
        before = [name for name in self._order if table.name in reachable(successors, successors[name])]
        actions = [program.actions[number] for name in before for number in self._nodes[name].get("action_ids", [])]
        steps = [step for action in actions for step in action["primitives"]]
        steps += [step for state in program.parser["parse_states"] for step in state["parser_ops"]]
        for step in steps:
            step = step["parameters"][0] if step["op"] == "primitive" else step
            writes_header = step["op"] in ("assign", "set") and self._code.header_field(step["parameters"][0])
            if writes_header or step["op"] in ("count", "register_write"):
                raise CompileError(
                    f"table {table.name} has @p4vs_hold_by, so nothing before it may write a header, "
                    "a counter or a register"
                )

    def function(self) -> list[str]:
        if self._name == "ingress":
            head = "P4_FUNCTION unsigned p4_ingress(P4_PACKET, P4_RESUMED_FROM)"
            body = ["struct egress_locals *local P4_UNUSED = NULL;"]
            body += [f"if (stop == {n}) goto {table.c_name}_found;" for n, table in enumerate(self.stops, 1)]
        else:
            head = "P4_FUNCTION unsigned p4_egress(P4_PACKET)"
            body = [
                "struct egress_locals storage = {0}, *local P4_UNUSED = &storage;",
                "const struct p4_entry *entry P4_UNUSED;",
            ]
        body.append(self._goto(self._start))
        for name in self._order:
            body += ["", f"{self._label(name)}:", *self._node(self._nodes[name])]
        return c_text.block(head, body)

    def _label(self, node: str) -> str:
        return self._storage.global_name("at", node)

    def _goto(self, node: str | None) -> str:
        return "return P4_DONE;" if node is None else f"goto {self._label(node)};"

    def _node(self, node: Json) -> list[str]:
        if "expression" in node:
            test = self._code.condition(node["expression"])
            return [f"if ({test}) {self._goto(node['true_next'])}", self._goto(node["false_next"])]
        if node["name"] not in self._tables:
            return self._default_call(node)
        table = self._tables[node["name"]]
        return self._lookup(table) + self._dispatch(table)

    def _call(self, node: Json, action: Json, data: str, hit: bool) -> list[str]:
        following = node["next_tables"]
        by_action = following.get(action["name"], node["base_default_next"])
        call = f"{action_name(self._storage, action)}(p, local, {data})"
        return [
            f"if ({call} == P4_EXIT) return P4_DONE;" if may_exit(action) else f"{call};",
            self._goto(following.get("__HIT__" if hit else "__MISS__", by_action)),
        ]

    def _default_call(self, node: Json) -> list[str]:
        """The default action, when the program has fixed it."""
        default = node["default_entry"]
        action = self._storage.program.actions[default["action_id"]]
        layout = parameter_layout(action)
        data = layout.pack(int(item, 16) for item in default["action_data"])
        array = f"(const u64[]){c_text.words(data, layout.words)}" if layout.members else "NULL"
        return self._call(node, action, array, hit=False)

    def _lookup(self, table: Table) -> list[str]:
        instance = f"&p4_tables[{table.id}]"
        if table.key_is_resident:
            build, key = [], "(const p4_word *)&p->meta"
        elif table in self.stops:
            build, key = (
                [f"p->built_key[{i}] = {w};" for i, w in enumerate(table.key_words(self._code))],
                "p->built_key",
            )
        else:
            build, key = [], f"(const p4_word[]){{{', '.join(table.key_words(self._code)) or 0}}}"
        if table not in self.stops:
            exact = (
                f"p4_table_lookup_exact({instance}, {key}, {table.key.words}, {table.data_words + table.has_counter})"
            )
            return [f"entry = {exact if table.kind == 'EXACT' else f'p4_table_lookup({instance}, {key})'};"]
        skip = c_text.block(f"if (p4_table_is_empty({instance}))", ["entry = NULL;", f"goto {table.c_name}_found;"])
        return [
            *(skip if table.hold_mask is None else []),
            *build,
            f"p->key = {key};",
            f"return {self.stops.index(table) + 1};",
            f"{table.c_name}_found:",
        ]

    def _switch(self, table: Table, hit: bool) -> list[str]:
        cases = []
        for index, action in enumerate(table.actions):
            cases.append("default:" if index == len(table.actions) - 1 else f"case {index}:")
            cases += c_text.indented(self._call(table.json, action, "entry->words", hit))
        return c_text.block("switch (entry->action)", cases)

    def _dispatch(self, table: Table) -> list[str]:
        if table.json["default_entry"].get("action_entry_const"):
            miss = self._default_call(table.json)
        else:
            miss = [f"entry = p4_table_default(&p4_tables[{table.id}]);", *self._switch(table, hit=False)]
        if table.has_counter:
            miss = [f"p4_count(&p4_tables[{table.id}].misses, p->length);", *miss]
        count = [f"p4_count(p4_entry_counter(entry, {table.data_words}), p->length);"]
        return [
            *c_text.block("if (!entry)", miss),
            *(count if table.has_counter else []),
            *self._switch(table, hit=True),
        ]
