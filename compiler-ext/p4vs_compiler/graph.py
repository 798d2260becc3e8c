"""Walks over the graphs of parser states and control nodes."""

from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter

from p4vs_compiler.program import Json, Program


def has_branches(steps: list[Json]) -> bool:
    return any(step["op"].startswith("_jump") for step in steps)


def may_exit(action: Json) -> bool:
    return any(step["op"] == "exit" for step in action["primitives"])


def reachable(successors: Mapping[str, Iterable[str]], starts: Iterable[str]) -> set[str]:
    seen, pending = set(), list(starts)
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending += successors[node]
    return seen


class ControlGraph:
    """A control's tables and conditionals by name. None stands for its end."""

    def __init__(self, program: Program, control: str) -> None:
        self._program, pipeline = program, program.pipelines[control]
        self.start: str | None = pipeline["init_table"]
        self.nodes: dict[str, Json] = {node["name"]: node for node in (*pipeline["tables"], *pipeline["conditionals"])}
        self.successors = {name: list(filter(None, self.ways_on(name))) for name in self.nodes}
        live = reachable(self.successors, filter(None, [self.start]))
        # The nodes within reach, each before those that it leads to.
        self.order = [name for name in TopologicalSorter(self.successors).static_order() if name in live][::-1]

    def actions(self, name: str) -> list[Json]:
        return [self._program.actions[number] for number in self.nodes[name].get("action_ids", [])]

    def ways_on(self, name: str) -> list[str | None]:
        node = self.nodes[name]
        if "expression" in node:
            return [node["true_next"], node["false_next"]]
        exits = [None] if any(map(may_exit, self.actions(name))) else []
        return [*node["next_tables"].values(), node["base_default_next"], *exits]
