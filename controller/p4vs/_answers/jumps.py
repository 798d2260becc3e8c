"""Where a pipeline's actions can send a packet, read from the rules alone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from p4vs._flow import port_numbers
from p4vs._rules import actions as a
from p4vs._rules.groups import Group
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.rule import Rule

Holder = Rule | Group  # what holds actions

# OVN gives its controller actions to run, as userdata. This is a resubmit's wire form, up to its table.
_ENCODED_RESUBMIT = re.compile(rb"\xff\xff\x00\x10\x00\x00\x23\x20\x00\x0e..([^\xff])", re.DOTALL)


class Node(NamedTuple):
    kind: str  # "table" or "group"
    number: int

    def __str__(self) -> str:
        return f"{self.kind} {self.number}"


class Jump(NamedTuple):
    kind: str  # "goto", "resubmit", "ct", "group", "controller", or "learn", which moves no packet
    target: Node | None  # None: whichever table is current when a bucket or the action set runs


class Link(NamedTuple):
    source: Node
    jump: Jump


def table(number: int) -> Node:
    return Node("table", number)


def node_of(holder: Holder) -> Node:
    return table(holder.table) if isinstance(holder, Rule) else Node("group", holder.group_id)


def actions_of(holder: Holder) -> tuple[a.Action, ...]:
    if isinstance(holder, Rule):
        return holder.actions
    return tuple(action for bucket in holder.buckets for action in bucket.actions)


def holders(pipeline: Pipeline) -> list[Holder]:
    return [*pipeline.rules, *pipeline.groups.values()]


def jumps(actions: Iterable[a.Action], home: int | None) -> Iterator[Jump]:
    """`home` is the table that a resubmit means when it names none."""
    for action in actions:
        match action:
            case a.GotoTable(number):
                yield Jump("goto", table(number))
            case a.Resubmit(_, named):
                meant = home if named is None else named
                yield Jump("resubmit", None if meant is None else table(meant))
            case a.Output(port_numbers.TABLE):
                yield Jump("resubmit", table(0))
            case a.Ct(table=int(number)):
                yield Jump("ct", table(number))
            case a.Group(number):
                yield Jump("group", Node("group", number))
            case a.Learn(table=number):
                yield Jump("learn", table(number))
            case a.Controller(userdata=userdata):
                yield from (Jump("controller", table(byte[0])) for byte in _ENCODED_RESUBMIT.findall(userdata))
            case a.Clone(nested):
                yield from jumps(nested, home)
            case a.WriteActions(nested):
                yield from jumps(nested, None)


def links(pipeline: Pipeline) -> dict[Link, list[Holder]]:
    """Each way from one table or group to another, with the rules or groups that take it."""
    found: dict[Link, list[Holder]] = defaultdict(list)
    for holder in holders(pipeline):
        home = holder.table if isinstance(holder, Rule) else None
        for jump in dict.fromkeys(jumps(actions_of(holder), home)):
            found[Link(node_of(holder), jump)].append(holder)
    return dict(found)


def reachable(starts: Iterable[Node], successors: Mapping[Node, Iterable[Node]]) -> set[Node]:
    """The starts, and all that follows from them."""
    seen = set(starts)
    waiting = list(seen)
    while waiting:
        new = set(successors.get(waiting.pop(), ())) - seen
        seen |= new
        waiting += new
    return seen


def predecessors(successors: Mapping[Node, Iterable[Node]]) -> dict[Node, set[Node]]:
    found: dict[Node, set[Node]] = defaultdict(set)
    for node, after in successors.items():
        for each in after:
            found[each].add(node)
    return dict(found)


def leading_to_circles(successors: Mapping[Node, set[Node]]) -> set[Node]:
    """What is left when dead ends are pruned, again and again."""
    before = predecessors(successors)
    ways_on = {node: len(after) for node, after in successors.items()}
    dead_ends = [node for node in before if not ways_on.get(node)]
    while dead_ends:
        for node in before.get(dead_ends.pop(), ()):
            ways_on[node] -= 1
            if not ways_on[node]:
                dead_ends.append(node)
    return {node for node, ways in ways_on.items() if ways}
