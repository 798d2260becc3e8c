"""Walks over the graphs of parser states and control nodes."""

from collections.abc import Iterable, Mapping


def reachable(successors: Mapping[str, Iterable[str]], starts: Iterable[str]) -> set[str]:
    seen, pending = set(), list(starts)
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending += successors[node]
    return seen
