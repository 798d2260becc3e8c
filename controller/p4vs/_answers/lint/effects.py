"""Runs actions on what is known of a set of flows, to find the tables and groups that they go on to.

Forgetting a bit is always safe: it can cost a finding, and never makes a false one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import or_
from typing import NamedTuple

from p4vs._answers.jumps import Node, actions_of, holders, jumps, node_of, predecessors, reachable, table
from p4vs._answers.lint.cubes import Cube
from p4vs._answers.lint.examples import TTL, ct_state, in_port
from p4vs._answers.lint.writes import EVERYTHING, RECIRCULATION, constant_written, may_write
from p4vs._flow import port_numbers
from p4vs._flow import slots as s
from p4vs._flow.fields import IS_IP
from p4vs._flow.protocols import CT_TRK
from p4vs._rules import actions as a
from p4vs._rules.groups import Bucket
from p4vs._rules.pipeline import Pipeline

_SWAPPED_BY_CT = s.bits_of("nw_src", "nw_dst", "ipv6_src", "ipv6_dst", "nw_proto") | s.TP_BITS
_PARSED = s.PACKET_BITS & ~s.bits_of("in_port", "eth_src", "eth_dst")
_RETURNING = (a.GotoTable, a.Resubmit, a.Output)  # what their tables write stays written
_MAY_STOP = (a.Exit, a.PushMpls, a.PopMpls, a.DecMplsTtl)


class State(NamedTuple):
    known: Cube = Cube()
    changed: int = 0  # bits that actions may have written

    def forgetting(self, bits: int) -> "State":
        return self.after(bits, Cube())

    def writing(self, constant: Cube) -> "State":
        return self.after(constant.mask, constant)

    def after(self, written: int, constant: Cube) -> "State":
        """Of the bits that may be written, those of `constant` are sure."""
        if written & RECIRCULATION and (self.changed | written) & s.VLAN_BITS:
            written |= _PARSED  # with a tag more or fewer, the parser may stop elsewhere
        value, mask = self.known
        return State(Cube(value & ~written | constant.value, mask & ~written | constant.mask), self.changed | written)


UNKNOWN = State(Cube(), EVERYTHING)


class Call(NamedTuple):
    """A visit to a table or a group."""

    node: Node
    state: State
    sure: bool = True  # every flow of the state gets this far
    port: int | None = None  # these two change the lookup, but not the flow that its rule acts on
    ct: bool = False

    @property
    def borrowed(self) -> int:
        return (0 if self.port is None else s.IN_PORT.mask) | (_SWAPPED_BY_CT if self.ct else 0)

    @property
    def seen(self) -> State:
        """The flows as the lookup sees them."""
        state = self.state.forgetting(_SWAPPED_BY_CT) if self.ct else self.state
        return state if self.port is None else state.writing(in_port(self.port))

    def matched(self, match: Cube) -> State:
        return State(self.state.known.within(match.keeping(~self.borrowed)), self.state.changed)


class _Outline(NamedTuple):
    """What an action may do, with all the tables that it calls."""

    has_jumps: bool
    written: int
    may_stop: bool


class Effects:
    def __init__(self, pipeline: Pipeline, successors: Mapping[Node, set[Node]]) -> None:
        self._tables = sorted({table(rule.table) for rule in pipeline.rules})
        # Only a select group recirculates, for its hash.
        self._plain_groups = {number for number, group in pipeline.groups.items() if group.type != "select"}
        self._outlines: dict[tuple[int, int], _Outline] = {}  # by an action's id, and its table
        written: dict[Node, int] = defaultdict(int)
        returning: dict[Node, set[Node]] = defaultdict(set)
        stopping = set()
        for node, actions in {(node_of(holder), actions_of(holder)) for holder in holders(pipeline)}:
            written[node] |= reduce(or_, map(self._may_write, actions), 0)
            for jump in jumps((action for action in actions if isinstance(action, _RETURNING)), node.number):
                returning[node].add(jump.target or node)
            for action in a.walk(actions):
                if _may_stop(action):
                    stopping.add(node)
                elif isinstance(action, a.Learn):
                    written[table(action.table)] |= may_write(action, learned=True)
        self._written = {
            node: reduce(or_, (written.get(each, 0) for each in reachable([node], returning)))
            for node in written
            if node.kind == "table"
        }
        self._stopping = reachable(stopping, predecessors(successors))

    def of_actions(self, actions: Iterable[a.Action], state: State, home: int, sure: bool = True) -> Iterator[Call]:
        for action in actions:
            has_jumps, written, may_stop = self._outlines.get((id(action), home)) or self._outline(action, home)
            if isinstance(action, a.Clone):
                yield from self.of_actions(action.actions, state, home, sure)
            elif has_jumps:
                yield from self._calls(action, state, home, sure)
            if isinstance(action, a.DecTtl):
                state, may_stop = _one_hop_on(state)
            elif written:
                state = state.after(written, constant_written(action, state.known))
            sure &= not may_stop

    def _outline(self, action: a.Action, home: int) -> _Outline:
        targets = [target for kind, target in jumps([action], home) if kind != "learn"]
        written = self._may_write(action)
        if isinstance(action, _RETURNING):
            written = reduce(or_, (self._written.get(target, 0) for target in targets if target), written)
        stops_beyond = not isinstance(action, a.Ct) and not self._stopping.isdisjoint(targets)
        outline = _Outline(bool(targets), written, stops_beyond or any(map(_may_stop, a.walk([action]))))
        return self._outlines.setdefault((id(action), home), outline)

    def of_bucket(self, bucket: Bucket, state: State) -> Iterator[Call]:
        """A bucket is an action set: its edits come first, and then just one of its ways out."""
        sure = sum(isinstance(action, (*_RETURNING, a.Group, a.Ct, a.Controller)) for action in bucket.actions) == 1
        for action in bucket.actions:
            if isinstance(action, a.SetField | a.Load | a.Move):
                state = self._after(action, state)
        for action in bucket.actions:
            if not isinstance(action, a.SetField | a.Load | a.Move | a.Ct):
                state = state.forgetting(self._may_write(action))
                sure &= not _may_stop(action) and not isinstance(action, a.DecTtl)
        for action in bucket.actions:
            yield from self._calls(action, state, None, sure)

    def _calls(self, action: a.Action, state: State, home: int | None, sure: bool) -> Iterator[Call]:
        for kind, target in jumps([action], home):
            if kind == "learn":
                continue
            if target is None or isinstance(action, a.Controller | a.WriteActions | a.Clone):
                yield from (Call(node, UNKNOWN, False) for node in ([target] if target else self._tables))
            elif isinstance(action, a.Resubmit):
                port = None if action.port == port_numbers.IN_PORT else action.port
                yield Call(target, state, sure and not action.ct, port, action.ct)
            elif kind == "ct":
                yield Call(target, self._after(action, state).writing(ct_state(CT_TRK)), sure)
            else:
                yield Call(target, self._after(action, state), sure)

    def _may_write(self, action: a.Action) -> int:
        return 0 if isinstance(action, a.Group) and action.group_id in self._plain_groups else may_write(action)

    def _after(self, action: a.Action, state: State) -> State:
        return state.after(self._may_write(action), constant_written(action, state.known))


def _may_stop(action: a.Action) -> bool:
    """Whether it may keep the actions after it, and those of the rules that led to it, from running."""
    return isinstance(action, _MAY_STOP) or (isinstance(action, a.Controller) and action.pause)


def _one_hop_on(state: State) -> tuple[State, bool]:
    """The state after dec_ttl, and whether the actions may stop there."""
    value, mask = state.known
    if TTL.get(mask) == 0xFF and TTL.get(value) > 1 and IS_IP.holds(value) and mask & IS_IP.mask == IS_IP.mask:
        return state.writing(Cube(TTL.get(value) - 1 << TTL.offset, TTL.mask)), False
    return state.forgetting(TTL.mask), True
