"""One packet on its way through the tables: what is left to run, what it was sent to, and what that rests on."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from p4vs._classifier.classifier import Witness
from p4vs._classifier.flow_table import FlowTable
from p4vs._flow import slots as s
from p4vs._flow.port_numbers import NONE, format_port
from p4vs._learning import lessons
from p4vs._learning.lessons import Lesson, Subject
from p4vs._rules.actions import Action
from p4vs._rules.ports import Port
from p4vs._rules.rule import Rule
from p4vs._translation.bridge import Bridge
from p4vs._translation.copies import Copies
from p4vs._translation.drops import Why
from p4vs._translation.frozen import Frozen
from p4vs._translation.levels import Level
from p4vs._translation.markers import Departed, SendByWiring
from p4vs._translation.original_direction import exchanged
from p4vs._translation.packet import Packet, Snapshot
from p4vs._translation.replicas import NO_REWRITE, Encapsulate, End, Police, Punt, Replica, Track, Truncate

MAX_DEPTH = 64
MAX_RESUBMITS = 4096
MAX_REPLICAS = 8191  # Open vSwitch stops resubmitting after 64 kB of actions
MAX_STACK_BYTES = 65536
MAX_BUCKETS = 65536
MAX_ACTIONS = 500_000
MAX_STAGES = 64  # one after another

_IN_PORT = s.IN_PORT.mask
_HEADERS = s.PACKET_BITS & ~s.bits_of("in_port", "dp_hash")
_GIVEN_IN_A_TRACE = (s.CT_BITS, s.SLOTS["dp_hash"].mask)
_NOT_PLAIN = s.CT_BITS | s.TUNNEL_BITS | s.SLOTS["dp_hash"].mask

Frame = tuple[Iterator[Action], int, Rule | None, int]  # actions left to run, their table, rule and depth
Stack = list[tuple[int, int, Copies]]  # each value, the bytes in use up to it, and what it is a copy of


class Step(NamedTuple):
    """One table lookup, and the flow that it saw: the packet's in the `own` bits, and `constants` elsewhere."""

    table: int
    rule: Rule | None
    own: int
    constants: int
    exchanged: int = 0  # the Ethernet type, if the lookup then took the connection's tuple for the packet's
    undecided: int = 0  # derived bits, which are neither: they may have had any value


@dataclass(slots=True)
class Scope:
    """A clone or a bucket: what its actions do to the packet ends with them."""

    height: int  # of the frames outside it
    packet: Snapshot
    is_bucket: bool
    stack: Stack
    action_set: tuple[Action, ...]


def _own_metadata(bridge: Bridge, flow: int) -> int:
    own = bridge.tunnel_bits if bridge.tunnels and s.IN_PORT.get(flow) in bridge.tunnels else 0
    if flow & _NOT_PLAIN:
        own |= sum(bits for bits in _GIVEN_IN_A_TRACE if flow & bits)
        own |= bridge.tunnel_bits if flow & s.TUNNEL_BITS else 0
    return own


class Traversal(Packet):
    handlers: Mapping[type[Action], Callable[..., bool | None]]
    witness: Witness | None = None
    skipped: tuple[Why, Rule | None] | None = None  # the last thing that kept the packet from going on
    mirrored = 0  # a bit for each of the bridge's mirrors that has had its copy
    mirror_copies: tuple[tuple[Level, range], ...] = ()  # where among the replicas those are

    def __init__(self, fabric: Bridge, flow: int, frozen: Frozen | None = None) -> None:
        self.fabric, self.arrived = fabric, flow
        bridge, flow = fabric.localized(flow, frozen) if fabric.is_fabric else (fabric, flow)
        self.bridge = bridge
        self.frames: list[Frame] = []  # ours and not Python's, since resubmits can nest thousands deep
        self.scopes: list[Scope] = []
        self.stack: Stack = []
        self.action_set: tuple[Action, ...] = ()
        self.steps: list[Step] = []
        self.subjects: list[Subject] = []
        self.lessons: dict[Subject, Lesson] = {}
        self.buckets: list[Subject] = []  # and their groups, and tunnel ports: each counts the packet
        self.actions_left = MAX_ACTIONS  # an action that goes through a list pays for each member
        self.in_action_set = False
        self.error: str | None = None
        if frozen is None:
            super().__init__(flow, bridge.pipeline.vlan_limit, _own_metadata(bridge, flow))
            if bridge is not fabric:
                self.own &= ~_IN_PORT  # the packet has the port's label
        else:
            super().__init__(flow & (_HEADERS | frozen.own) | frozen.constants, bridge.pipeline.vlan_limit, frozen.own)
            self.own &= frozen.own | _HEADERS
            self.stack, self.action_set = [(*each, ()) for each in frozen.stack], frozen.action_set
            self.mirrored = frozen.mirrored
            if tunnel := fabric.tunnels.get(s.IN_PORT.get(flow)):
                tunnel.pin(self._read_as_arrived)
        if not bridge.refinements.megaflows:
            self.unread &= ~_HEADERS

    def _read_as_arrived(self, bits: int) -> int:
        self.pin(bits)
        return self.arrived & bits

    def note(self, remark: str) -> None:
        """Something that a trace should say."""

    def skip(self, why: Why, remark: str) -> None:
        """If nothing else sends the packet anywhere, this names its drop."""
        self.skipped = why, self.frames[-1][2] if self.frames else None
        self.note(remark)

    def is_live(self, port: int) -> bool:
        self.subjects.append(lessons.link(port))
        return self.bridge.is_live(port)

    def teach(self, lesson: Lesson) -> None:
        number = self.bridge.number
        self.lessons[self.in_bridge(lesson.subject)] = lesson._replace(bridge=number) if number else lesson
        self.subjects.append(lesson.subject)

    def in_bridge(self, subject: Subject) -> Subject:
        """Told apart from those of other bridges. Dependencies need not be, since one too many does no harm."""
        return (self.bridge.number, *subject) if self.bridge.number else subject

    def run_next(self, actions: Iterable[Action], deeper: int = 0) -> None:
        _, table, rule, depth = self.frames[-1]
        self.frames.append((iter(actions), table, rule, depth + deeper))

    def open_scope(self, is_bucket: bool) -> None:
        self.scopes.append(Scope(len(self.frames), self.snapshot(), is_bucket, self.stack, self.action_set))
        if not is_bucket:
            self.stack = self.stack.copy()

    def close_scope(self) -> Scope:
        scope = self.scopes.pop()
        del self.frames[scope.height :]
        self.restore(scope.packet)
        if not scope.is_bucket:
            self.stack, self.action_set = scope.stack, scope.action_set
        return scope

    def exit(self) -> None:
        """Runs nothing more, or in a bucket, nothing more of that bucket."""
        while self.scopes:
            if self.close_scope().is_bucket:
                return
        self.frames.clear()

    def fail(self, error: str) -> None:
        if not self.error:
            self.error, self.skipped = error, (Why.TRANSLATION_LIMIT, self.frames[-1][2] if self.frames else None)
        self.scopes.clear()
        self.frames.clear()

    def may_go_deeper(self) -> bool:
        if self.frames[-1][3] >= MAX_DEPTH:
            self.fail(f"resubmits nest more than {MAX_DEPTH} deep")
        elif len(self.steps) > MAX_RESUBMITS:
            self.fail(f"more than {MAX_RESUBMITS} resubmits")
        elif len(self.buckets) > MAX_BUCKETS:
            self.fail(f"more than {MAX_BUCKETS} buckets")
        elif len(self.level.replicas) > MAX_REPLICAS:
            self.note(f"more than {MAX_REPLICAS} outputs; stopping")
            self.exit()
        elif self.stack and self.stack[-1][1] >= MAX_STACK_BYTES:
            self.fail(f"more than {MAX_STACK_BYTES} bytes on the stack")
        else:
            return True
        return False

    def for_the_kernel(self) -> tuple[dict[int, FlowTable] | None, list[Step], Copies, int]:
        """The tables unless a lookup needs Python, the steps, the copies, and the TTL's bits if that has lost hops."""
        is_usual = self.rests_on_type and not self.flow & s.FRAG_ANY
        has_room = len(self.buckets) <= MAX_BUCKETS and len(self.level.replicas) <= MAX_REPLICAS
        has_stack = not self.stack or self.stack[-1][1] < MAX_STACK_BYTES
        tables = self.bridge.memory.tables if is_usual and has_room and has_stack else None
        return tables, self.steps, self.copies, self.hops and s.NW_TTL.mask

    def resubmit(self, table: int, in_port: int | None = None, exchange: int = 0) -> None:
        if self.may_go_deeper():
            # Going on to a later table cannot loop, so it does not count as depth.
            _, current_table, _, depth = self.frames[-1]
            self.enter(table, depth + (table <= current_table), in_port, exchange)

    def enter(self, table: int, depth: int, in_port: int | None = None, exchange: int = 0) -> None:
        """Looks the flow up in a table, and makes the rule's actions the next to run."""
        flow, own, derived = self.flow, self.own, self.derived
        if in_port is not None:
            flow, own = flow & ~_IN_PORT | in_port << s.IN_PORT.offset, own & ~_IN_PORT
        if flow & s.FRAG_ANY and self.bridge.settings.fragments != "nx-match":
            # All fragments of a packet must go the same way, so rules see the ports of none.
            ports = exchanged(s.TP_BITS, exchange) if exchange else s.TP_BITS
            flow, own, derived = flow & ~ports, own & ~ports, derived & ~ports
        rule = None
        if flow_table := self.bridge.memory.tables.get(table):
            unread = self.unread & own
            self.rests_on_type |= flow_table.reads_type
            if matched := derived and derived & (exchanged(flow_table.bits, exchange) if exchange else flow_table.bits):
                unread |= matched & self.undecided()
            if exchange:
                rule, left = flow_table.lookup(exchanged(flow, exchange), exchanged(unread, exchange), self.witness)
                left = exchanged(left, exchange)
            else:
                rule, left = flow_table.lookup(flow, unread, self.witness)
            if matched:
                self.pin_proof(self.sources_of(decided := matched & ~left))
                derived ^= decided
                self.unread &= ~((unread ^ left) & own)
            else:
                self.unread ^= unread ^ left
        if not self.rests_on_type:
            own |= s.TYPED_BITS  # the megaflow may come to take packets of any type
        self.steps.append(Step(table, rule, own, flow ^ flow & (own | derived), exchange, derived))
        if rule is not None:
            self.frames.append((iter(rule.actions), table, rule, depth))

    def emit(self, port: int, end: End | None) -> None:
        self.level.replicas.append(Replica(port, self.rewrite(), end))

    def send(self, number: int, end: Truncate | None = None) -> None:
        if plain := self.bridge.plain.get(number):
            rewrite = self.rewrite()
            self.level.replicas.append(plain if rewrite is NO_REWRITE and not end else Replica(plain[0], rewrite, end))
            return
        port, count = self.bridge.ports.get(number), len(self.level.replicas)
        if port is None:
            self.skip(Why.UNKNOWN_PORT, f"there is no port {format_port(number)}; skipping it")
        elif number in self.bridge.not_sending:
            self.skip(Why.PORT_NOT_FORWARDING, f"port {format_port(number)} is set not to forward; skipping it")
        elif self.is_shielded(port):
            both = f"ports {format_port(s.IN_PORT.get(self.flow))} and {format_port(number)}"
            self.skip(Why.PROTECTED_PORTS, f"{both} are both protected; skipping it")
        elif port.is_wired:
            self.handlers[SendByWiring](self, SendByWiring(number, end))
        elif number not in self.bridge.tunnels:
            self.emit(port.label or number, end)
        elif isinstance(tunnel := self.bridge.tunnels[number].send(self.read, self.arrived), str):
            self.skip(Why.TUNNEL_NO_DESTINATION, tunnel)
        else:
            self.buckets.append(lessons.sent(port.label or number))
            self.emit(port.label or number, Encapsulate(tunnel))
        if number in self.bridge.links.mirrored_outputs and len(self.level.replicas) > count:
            self.handlers[Departed](self, Departed(number))

    def is_shielded(self, port: Port) -> bool:
        source = self.bridge.ports.get(s.IN_PORT.get(self.flow)) if port.protected else None
        return source is not None and source.protected

    def pass_through(self, stage: Track | Police) -> bool:
        """What is sent from here on has been through the stage. False if translation had to give up."""
        level, depth = self.level, self.level.depth + 1
        if depth > MAX_STAGES:
            self.fail(f"more than {MAX_STAGES} meters and ct actions in a row")
            return False
        self.emit(NONE, None)
        level.stages.append((len(level.replicas) - 1, stage, self.begin_level()))
        self.level.depth = depth
        return True

    def frozen_id(self, table: int | None, actions: tuple[Action, ...], carried: int, punt: Punt | None = None) -> int:
        """The id of the present state, in which the datapath will have set the `carried` bits anew."""
        own = self.own & ~_HEADERS | carried
        constants = self.flow & ~(_HEADERS | own)
        if self.copies:
            self.read(self.derived & ~_HEADERS)
        if punt and not punt.pause:
            state = Frozen(None, (), constants, own, (), (), punt)
        else:
            for _, _, copies in self.stack:
                self.pin_sources(copies)
            stack = tuple((value, in_use) for value, in_use, _ in self.stack)
            state = Frozen(table, actions, constants, own, stack, self.action_set, punt, self.mirrored)
        recirc_id = self.fabric.recirculation.id_of(state)
        self.subjects.append(lessons.recirculation(recirc_id))
        return recirc_id
