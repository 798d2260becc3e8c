"""A pipeline's tables and groups, and the jumps between them, as data, DOT or SVG."""

import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass

from p4vs._answers.jumps import Holder, Link, Node, links, table
from p4vs._answers.wording import counted, shortened
from p4vs._errors import P4vsError
from p4vs._flow.words import printable
from p4vs._rules.pipeline import Pipeline

_LONGEST_NAME = 60
_LAYOUT_SECONDS = 120
_PREAMBLE = """digraph pipeline {
  graph [fontname="sans-serif", nodesep=0.3, ranksep=0.3];
  node [fontname="sans-serif", fontsize=11, shape=box, style="filled,rounded", color="#5b6b7f", fillcolor="#e8f0fb"];
  edge [fontname="sans-serif", fontsize=9, arrowsize=0.7];"""
_EDGE_STYLES = {
    "goto": ("#39424e", "solid"),
    "resubmit": ("#2a64b8", "solid"),
    "ct": ("#b4500f", "bold"),
    "group": ("#7443b0", "solid"),
    "learn": ("#1c7a45", "dashed"),
    "controller": ("#6b7280", "dotted"),
}


@dataclass(frozen=True)
class _Box:
    nodes: tuple[Node, ...]
    lines: tuple[str, ...]
    empty: bool


class Graph:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._rule_counts = Counter(rule.table for rule in pipeline.rules)
        self._edges: list[tuple[Node, Node, str, list[Holder]]] = []
        for (source, (kind, target)), takers in sorted(links(pipeline).items(), key=_edge_order):
            if target:
                self._edges.append((source, target, kind, takers))
        self._learned = {target for _, target, kind, _ in self._edges if kind == "learn"}
        nodes = {table(0), *map(table, self._rule_counts), *(Node("group", number) for number in pipeline.groups)}
        self._nodes = sorted(nodes | {target for _, target, _, _ in self._edges})

    def as_data(self) -> dict[str, object]:
        return {
            "nodes": [{"id": str(node), **node._asdict(), **self._details(node)} for node in self._nodes],
            "edges": [
                {
                    "from": str(source),
                    "to": str(target),
                    "kind": kind,
                    "rules": [{"file": taker.file, "line": taker.line} for taker in takers],
                }
                for source, target, kind, takers in self._edges
            ],
        }

    def as_dot(self) -> str:
        lines = [_PREAMBLE]
        names: dict[Node, str] = {}
        for box in self._boxes():
            first = box.nodes[0]
            names |= dict.fromkeys(box.nodes, f"{first.kind}{first.number}")
            look = ', shape=ellipse, fillcolor="#f1eafa"' if first.kind == "group" else ""
            look += ', style="dashed,rounded"' if box.empty else ""
            lines.append(f"  {names[first]} [label={_label(*box.lines)}{look}];")
        weights: Counter[tuple[str, str, str]] = Counter()
        for source, target, kind, takers in self._edges:
            weights[names[source], names[target], kind] += len(takers)
        for (tail, head, kind), count in weights.items():
            colour, style = _EDGE_STYLES[kind]
            label = _label(f" {kind} \N{MULTIPLICATION SIGN}{count:,}" if count > 1 else f" {kind}")
            lines.append(f'  {tail} -> {head} [label={label}, color="{colour}", fontcolor="{colour}", style={style}];')
        return "\n".join([*lines, "}", ""])

    def as_svg(self) -> str:
        if not (dot := shutil.which("dot")):
            raise P4vsError("SVG needs Graphviz; install it with `sudo apt install graphviz`, or use --format dot")
        try:
            done = subprocess.run(
                [dot, "-Tsvg"], input=self.as_dot(), capture_output=True, encoding="utf-8", timeout=_LAYOUT_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise P4vsError(f"Graphviz did not lay the graph out in {_LAYOUT_SECONDS} s; use --format dot") from None
        if done.returncode:
            raise P4vsError(f"Graphviz failed ({printable(done.stderr.strip())}); use --format dot")
        return done.stdout

    def _details(self, node: Node) -> dict[str, object]:
        if node.kind == "table":
            name = self._pipeline.table_names.get(node.number)
            return {"name": name, "rules": self._rule_counts[node.number], "learned": node in self._learned}
        group = self._pipeline.groups.get(node.number)
        return {"type": group and group.type, "buckets": len(group.buckets) if group else 0}

    def _boxes(self) -> list[_Box]:
        """Groups of one type with the same neighbours share a box, since a load balancer has thousands."""
        neighbours: dict[Node, set[object]] = {node: set() for node in self._nodes}
        for source, target, kind, _ in self._edges:
            neighbours[source].add((kind, target))
            neighbours[target].add((source, kind))
        alike: dict[object, list[Node]] = {}
        for node in self._nodes:
            if node.kind == "group":
                alike.setdefault((self._details(node)["type"], frozenset(neighbours[node])), []).append(node)
        tables = (self._table_box(node) for node in self._nodes if node.kind == "table")
        return [*tables, *map(self._group_box, alike.values())]

    def _table_box(self, node: Node) -> _Box:
        count, learned = self._rule_counts[node.number], node in self._learned
        name = shortened(self._pipeline.table_names.get(node.number, ""), _LONGEST_NAME)
        size = counted(count, "rule") + (", and learned ones" if learned else "")
        return _Box((node,), (f"{node}: {name}" if name else str(node), size), not count and not learned)

    def _group_box(self, nodes: list[Node]) -> _Box:
        group = self._pipeline.groups.get(nodes[0].number)
        title = str(nodes[0]) + (f" and {len(nodes) - 1:,} more" if len(nodes) > 1 else "")
        return _Box(tuple(nodes), (title, group.type if group else "missing"), group is None)


def _edge_order(item: tuple[Link, list[Holder]]) -> tuple[Node, Node, str]:
    source, (kind, target) = item[0]
    return source, target or source, kind


def _label(*lines: str) -> str:
    """In a DOT string a backslash starts a substitution, and an ampersand an entity."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'
