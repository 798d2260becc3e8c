"""Where in ingress a packet waits for the rest of its burst.

A *stop* is a table whose lookup is worth doing for a whole burst together, a table at which the miss queue can
hold the packet, or a call of `p4vs_pause()`. Between stops a packet runs alone.
"""

from p4vs_compiler.annotations import Annotations
from p4vs_compiler.errors import CompileError
from p4vs_compiler.graph import ControlGraph, reachable
from p4vs_compiler.layout import lay_out
from p4vs_compiler.program import PAUSE, Json, Program, walk


def _is_quick(program: Program, table: Json) -> bool:
    """A lookup this small costs less than waiting."""
    targets = [part["target"] for part in table["key"]]
    widths = (1 if field == "$valid$" else program.headers[header].field(field).bits for header, field in targets)
    exact = all(part["match_type"] == "exact" for part in table["key"])
    return exact and lay_out((table["name"], bits) for bits in widths).words <= 1


def _registers(code: Json) -> set[str]:
    return {item["value"] for item in walk(code) if item.get("type") == "register_array"}


def stops_of(program: Program, annotations: Annotations) -> list[str]:
    """The names of the nodes, in an order in which a packet only ever moves to a later one."""
    graph = ControlGraph(program, "ingress")
    for name in annotations.hold_by.keys() - graph.nodes.keys():
        raise CompileError(f"table {name}: @p4vs_hold_by works only in ingress")
    used = {name: _registers(graph.actions(name)) for name in graph.order}
    before = {name: _registers(program.parser) for name in graph.order[:1]}
    for name in graph.order:
        for following in graph.successors[name]:
            before.setdefault(following, set()).update(before[name], used[name])

    def is_stop(name: str) -> bool:
        node = graph.nodes[name]
        if name in annotations.hold_by or node.get(PAUSE):
            return True
        if "expression" in node or _is_quick(program, node):
            return False
        # Otherwise another packet could come between a register's read and its write.
        return all(before[name].isdisjoint(used[later]) for later in reachable(graph.successors, [name]))

    return [name for name in graph.order if is_stop(name)]
