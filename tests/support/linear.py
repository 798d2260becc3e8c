"""A plain interpreter of OpenFlow tables: the right answer for the classifier and the translator.

It tries every rule, runs actions on one concrete packet, and knows nothing of masks. It shares
only the parsed rules and the field table with the code that it checks.
"""

import sys
from dataclasses import dataclass, field

from p4vs._flow import port_numbers as ports
from p4vs._flow.field_names import Subfield
from p4vs._flow.fields import Field
from p4vs._flow.slots import PACKET_SLOTS, SLOTS
from p4vs._rules import actions as a
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.rule import Rule
from p4vs._translation.replicas import Replica

IPV4, IPV6, ARP = 0x0800, 0x86DD, 0x0806
TAGGED = 0x1000
NOT_HEADERS = ("in_port", "recirc_id", "vlan_tpid", "vlan_tci")


@dataclass
class Sent:
    port: int
    headers: dict[str, int]
    tags: list[tuple[int, int]]  # (TPID, TCI), outermost first


@dataclass
class Outcome:
    visits: list[tuple[int, Rule | None]] = field(default_factory=list)
    sent: list[Sent] = field(default_factory=list)
    failed: bool = False


class _Exit(Exception):
    pass


class _Failure(Exception):
    pass


def interpret(pipeline: Pipeline, flow: int) -> Outcome:
    run = _Run(pipeline, flow)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 20_000)
    try:
        run.table(0, run.get("in_port"), 0)
    except _Exit:
        pass
    except _Failure:
        run.outcome.sent, run.outcome.failed = [], True
    finally:
        sys.setrecursionlimit(limit)
    return run.outcome


def sent_by(replicas: tuple[Replica, ...], flow: int) -> list[Sent]:
    """What a megaflow's replicas make of a packet, in the form that `interpret` gives."""
    sent = []
    for port, rewrite, _ in (replica for replica in replicas if replica.port != ports.CONTROLLER):
        tci = SLOTS["vlan_tci"].get(flow)
        kept = [(SLOTS["vlan_tpid"].get(flow), tci ^ TAGGED)] if tci & TAGGED and not rewrite.pop_vlans else []
        sent.append(Sent(port, _headers(rewrite.applied_to(flow)), [*rewrite.push_vlans, *kept]))
    return sent


def best_rule(rules: list[Rule], flow: int) -> Rule | None:
    """Of equal priorities, that whose mask has the highest priority anywhere, or else reached it first."""

    def rank(rule: Rule) -> tuple[int, tuple[int, int]]:
        return rule.priority, max((other.priority, -at) for at, other in enumerate(rules) if other.mask == rule.mask)

    return max((rule for rule in rules if flow & rule.mask == rule.value), key=rank, default=None)


def _headers(flow: int) -> dict[str, int]:
    return {slot.name: slot.get(flow) for slot in PACKET_SLOTS if slot.name not in NOT_HEADERS}


def _with(flow: int, name: str, value: int) -> int:
    return flow & ~SLOTS[name].mask | value << SLOTS[name].offset


class _Run:
    def __init__(self, pipeline: Pipeline, flow: int) -> None:
        self.pipeline = pipeline
        self.original = self.flow = flow
        self.inner = (0, 0)
        self.stack: list[int] = []
        self.outcome = Outcome()

    def get(self, name: str) -> int:
        return SLOTS[name].get(self.flow)

    def set(self, name: str, value: int) -> None:
        self.flow = _with(self.flow, name, value)

    def outer(self) -> tuple[int, int]:
        return self.get("vlan_tpid"), self.get("vlan_tci")

    def set_outer(self, tpid: int, tci: int) -> None:
        self.set("vlan_tpid", tpid)
        self.set("vlan_tci", tci)

    def table(self, table: int, in_port: int, depth: int) -> None:
        seen = _with(self.flow, "in_port", in_port)
        if self.get("nw_frag") & 1:
            seen = _with(_with(seen, "tp_src", 0), "tp_dst", 0)
        rule = best_rule([rule for rule in self.pipeline.rules if rule.table == table], seen)
        self.outcome.visits.append((table, rule))
        self.run(rule.actions if rule else (), table, depth)

    def run(self, actions: tuple[a.Action, ...], table: int, depth: int) -> None:
        for action in actions:
            if isinstance(action, a.DecTtl) and self.is_ip() and self.get("nw_ttl") <= 1:
                return
            self.act(action, table, depth)

    def resubmit(self, target: int, in_port: int | None, table: int, depth: int) -> None:
        if depth >= 64 or len(self.outcome.visits) - 1 >= 4096:
            raise _Failure
        self.table(target, self.get("in_port") if in_port is None else in_port, depth if target > table else depth + 1)

    def is_ip(self) -> bool:
        return self.get("eth_type") in (IPV4, IPV6)

    def act(self, action: a.Action, table: int, depth: int) -> None:
        match action:
            case a.Output(port):
                self.output(port, table, depth)
            case a.OutputToField(source):
                self.output(self.read(source), table, depth)
            case a.GotoTable(target):
                self.resubmit(target, None, table, depth)
            case a.Resubmit(port, target):
                self.resubmit(table if target is None else target, port, table, depth)
            case a.WriteMetadata(value, mask):
                self.set("metadata", self.get("metadata") & ~mask | value & mask)
            case a.SetField(target, value, _) if target.name == "in_port_oxm":
                self.set("in_port", value)
            case a.SetField(target, value, mask) if self.has(target):
                self.write(target, value | TAGGED if target.name == "vlan_vid" else value, mask)
            case a.Load(value, destination) if self.has(destination.field):
                self.write(destination.field, value << destination.start, destination.mask)
            case a.Move(source, destination) if self.has(source.field) and self.has(destination.field):
                self.write(destination.field, self.read(source) << destination.start, destination.mask)
            case a.Push(source):
                self.stack.append(self.read(source))
            case a.Pop(destination) if self.stack:
                value = self.stack.pop()
                if self.has(destination.field):
                    self.write(destination.field, value << destination.start, destination.mask)
            case a.Clone(actions):
                before = self.flow, self.inner, self.stack.copy()
                self.run(actions, table, depth)
                self.flow, self.inner, self.stack = before
            case a.ModifyPort(_, target, value):
                if self.is_ip() and not self.get("nw_frag") & 2:
                    self.write(target, value, 0xFFFF)
            case a.Modify(_, target, value) if self.has(target):
                self.write(target, value, target.stored)
            case a.PushVlan(tpid):
                self.inner = self.outer()
                self.set_outer(tpid, TAGGED)
            case a.PopVlan() if self.get("vlan_tci") & TAGGED:
                if self.inner[1] & TAGGED:
                    self.set_outer(*self.inner)
                    self.inner = (0, 0)
                else:
                    self.set_outer(0, 0)
            case a.DecTtl() if self.is_ip():
                self.set("nw_ttl", self.get("nw_ttl") - 1)
            case a.Exit():
                raise _Exit

    def has(self, target: Field) -> bool:
        return target.prerequisite.holds(self.flow)

    def whole(self, source: Field) -> int:
        value = source.get(self.flow)
        return ports.widen(value) if source.name == "in_port_oxm" else value

    def read(self, source: Subfield) -> int:
        return (self.whole(source.field) >> source.start) % (1 << source.width)

    def write(self, target: Field, value: int, mask: int) -> None:
        new = self.whole(target) & ~mask | value & mask
        new = ports.narrow(new) if target.name == "in_port_oxm" else new & target.stored
        self.flow = self.flow & ~(target.stored << target.offset) | new << target.offset
        self.flow = self.flow & ~target.implied_mask | target.implied_value
        if "vlan" in target.name and not self.get("vlan_tpid"):
            self.set("vlan_tpid", 0x8100)

    def output(self, port: int, table: int, depth: int) -> None:
        in_port = self.get("in_port")
        if port == ports.TABLE:
            self.resubmit(0, None, table, depth)
        elif port == ports.NORMAL:
            raise _Failure
        elif port == ports.IN_PORT:
            self.send(in_port)
        else:
            for each in sorted(self.pipeline.ports) if port in (ports.FLOOD, ports.ALL) else [port]:
                if each != in_port:
                    self.send(each)

    def send(self, port: int) -> None:
        if port not in self.pipeline.ports:
            return
        headers, arrived = _headers(self.flow), _headers(self.original)
        kind = (headers["eth_type"], headers["nw_proto"])
        if kind[0] not in (IPV4, IPV6, ARP):
            headers = arrived | {name: headers[name] for name in ("eth_src", "eth_dst")}
        for name in ("tp_src", "tp_dst"):
            if kind in ((IPV4, 1), (IPV6, 58)) and not headers["nw_frag"] & 2:
                headers[name] %= 256
            elif kind[1] not in (6, 17, 132):
                headers[name] = arrived[name]
        tags = []
        for tpid, tci in (self.outer(), self.inner):
            if not tci & TAGGED:
                break
            tags.append((tpid, tci ^ TAGGED))
        self.outcome.sent.append(Sent(port, headers, tags))
