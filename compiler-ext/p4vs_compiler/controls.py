"""A control as one C function, a label for each node.

At a stop (stops.py), ingress returns the stop's number. The runtime looks up every packet that waits
there, and calls the function again with that number.
"""

from collections.abc import Sequence

from p4vs_compiler import c_text
from p4vs_compiler.expressions import Expressions
from p4vs_compiler.graph import ControlGraph, may_exit
from p4vs_compiler.guards import PARSER, Guards
from p4vs_compiler.primitives import action_name, marking, parameter_layout
from p4vs_compiler.program import Json
from p4vs_compiler.storage import Storage
from p4vs_compiler.tables import Table


class ControlCompiler:
    def __init__(
        self, storage: Storage, name: str, tables: dict[str, Table], guards: Guards, stops: Sequence[str] = ()
    ) -> None:
        self._storage, self._name, self._tables, self._guards = storage, name, tables, guards
        self._code, self._graph = Expressions(storage), ControlGraph(storage.program, name)
        self._stops = {node: number for number, node in enumerate(stops, 1)}

    def function(self) -> list[str]:
        body = ["struct p4_locals storage = {0}, *local P4_UNUSED = &storage;"]
        if self._name == "ingress":
            head = "P4_FUNCTION unsigned p4_ingress(P4_PACKET, P4_RESUMED_FROM)"
            body += [f"if (stop == {number}) goto {self._resumption(node)};" for node, number in self._stops.items()]
        else:
            head = "P4_FUNCTION unsigned p4_egress(P4_PACKET)"
            body.append("const struct p4_entry *entry P4_UNUSED;")
        body.append(self._goto(PARSER, self._graph.start))
        for name in self._graph.order:
            body += ["", f"{self._label(name)}:", *self._node(self._graph.nodes[name])]
        return c_text.block(head, body)

    def _resumption(self, node: str) -> str:
        return self._storage.global_name("resume", node)

    def _stop(self, node: str) -> list[str]:
        give = self._guards.on_the_way(self._name, node, None)
        return [f"{give}return {self._stops[node]};", f"{self._resumption(node)}:"]

    def _label(self, node: str) -> str:
        return self._storage.global_name("at", node)

    def _goto(self, node: str, following: str | None) -> str:
        jump = "return P4_DONE;" if following is None else f"goto {self._label(following)};"
        give = self._guards.on_the_way(self._name, node, following)
        return f"{{ {give}{jump} }}" if give else jump

    def _node(self, node: Json) -> list[str]:
        name = node["name"]
        take = self._guards.before(self._name, name)
        if "expression" in node:
            test = self._code.condition(node["expression"])
            return [*take, f"if ({test}) {self._goto(name, node['true_next'])}", self._goto(name, node["false_next"])]
        if name not in self._tables:
            return (self._stop(name) if name in self._stops else []) + take + self._default_call(node)
        table = self._tables[name]
        return self._lookup(table) + take + self._dispatch(table)

    def _call(self, node: Json, action: Json, data: str, hit: bool) -> list[str]:
        following = node["next_tables"]
        by_action = following.get(action["name"], node["base_default_next"])
        call = f"{action_name(self._storage, action)}(p, local, {data})"
        return [
            f"if ({call} == P4_EXIT) {self._goto(node['name'], None)}" if may_exit(action) else f"{call};",
            self._goto(node["name"], following.get("__HIT__" if hit else "__MISS__", by_action)),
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
        elif table.name in self._stops:
            build, key = (
                [f"p->built_key[{i}] = {w};" for i, w in enumerate(table.key_words(self._code))],
                "p->built_key",
            )
        else:
            build, key = [], f"(const p4_word[]){{{', '.join(table.key_words(self._code)) or 0}}}"
        if table.name not in self._stops:
            exact = (
                f"p4_table_lookup_exact({instance}, {key}, {table.key.words}, {table.data_words + table.has_direct})"
            )
            return [f"entry = {exact if table.kind == 'EXACT' else f'p4_table_lookup({instance}, {key})'};"]
        skip = c_text.block(
            f"if (p4_table_is_empty({instance}))", ["entry = NULL;", f"goto {self._resumption(table.name)};"]
        )
        return [
            *(skip if table.hold_mask is None else []),
            *build,
            *self._stop(table.name),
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
            miss = [f"p4_count_direct(p4_tables[{table.id}].misses, p->length);", *miss]
        hit, direct = [], f"p4_entry_direct(entry, {table.data_words})"
        if table.has_counter:
            hit.append(f"p4_count_direct({direct}->counter, p->length);")
        if table.meter:
            colour = {"type": "field", "value": table.meter["result_target"]}
            hit.append(marking(self._code, table.meter, f"{direct}->meter", colour))
        return [*c_text.block("if (!entry)", miss), *hit, *self._switch(table, hit=True)]
