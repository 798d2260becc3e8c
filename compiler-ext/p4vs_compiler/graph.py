"""Walks over the graphs of parser states and control nodes."""

from collections.abc import Iterable, Mapping

from p4vs_compiler.program import Json


def next_nodes(node: Json) -> list[str]:
    """Where a table or a conditional can lead, other than to the end of its control."""
    if "expression" in node:
        return [name for name in (node["true_next"], node["false_next"]) if name]
    return [name for name in (*node["next_tables"].values(), node["base_default_next"]) if name]


def reachable(successors: Mapping[str, Iterable[str]], starts: Iterable[str]) -> set[str]:
    seen, pending = set(), list(starts)
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending += successors[node]
    return seen
