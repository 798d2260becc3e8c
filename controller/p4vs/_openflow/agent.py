"""What the connections of one bridge share: it commits their changes, and tells them what happens in the switch."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from p4vs._flow.slots import BRIDGE, IN_PORT, PACKET_BITS
from p4vs._learning.change import RuleEvent
from p4vs._learning.lessons import Subject
from p4vs._openflow.continuations import continuation_of
from p4vs._openflow.session import Session, Step
from p4vs._openflow.switch import Switch, Work
from p4vs._openflow.transactions import Transaction
from p4vs._rules.rule import Rule
from p4vs._translation.editing import Edit
from p4vs._translation.frozen import Frozen
from p4vs._translation.replicas import IMPLICIT_MISS, Punt
from p4vs._translation.settings import PortConfig, Settings
from p4vs._wire import flows, packets, ports
from p4vs._wire.errors import Error, RefusedError
from p4vs._wire.messages import Request
from p4vs._wire.tables import TableConfig
from p4vs._wire.versions import V10

log = logging.getLogger(__name__)

_NO_MATCH = 0
_LONGEST_BURST = 1000  # of packet-ins, which share the datapath's queue with misses
_NO_ROOM = {
    "flow_mod": Error.TABLE_FULL,
    "group_mod": Error.OUT_OF_GROUPS,
    "meter_mod": Error.OUT_OF_METERS,
    "option_mod": Error.OPTIONS_FULL,
}


class Saver(Protocol):
    def save(self, edit: Edit) -> bool: ...

    def sync(self) -> None: ...


class FailedStepError(Exception):
    def __init__(self, request: Request, refusal: RefusedError) -> None:
        super().__init__(refusal)
        self.request, self.refusal = request, refusal


class Agent:
    def __init__(self, switch: Switch, first: "Agent | None" = None) -> None:
        """A member of a fabric has the fabric's own agent as its `first`."""
        self.switch, self.sessions, self._first = switch, list[Session](), first or self
        self.family: dict[int, Agent] = first.family if first else {}  # by the bridge's number
        self.family[switch.bridge.number] = self
        self.on_sessions: Callable[[], None] = lambda: None  # of the first, when a controller's standing has changed
        self.on_port_switched: Callable[[int, bool], None] = lambda _number, _is_up: None  # by a port_mod
        self.generation: int | None = None  # the latest that came with a role
        self.started = switch.clock()
        self.table_configs: dict[int, TableConfig] = {}
        self._created: dict[Subject, float] = {}  # groups and meters that are younger than the switch
        self.drops: Counter[str] = first.drops if first else Counter(packet_in_unread=0)
        self._ports = dict(switch.ports.states())
        self._own_xids: dict[Session, dict[Rule, int]] = {}
        self._overwritten: set[Rule] = set()
        self._takes_punts = False
        self.saver: Saver | None = None
        self.changes = 0  # that were committed. The first counts them for all.
        if not first:
            switch.cache.on_rule_events = self._share_rule_events

    def all_sessions(self) -> list[Session]:
        return [session for agent in self.family.values() for session in agent.sessions]

    def join(self, session: Session) -> None:
        self.sessions.append(session)
        self.follow_sessions()

    def leave(self, session: Session) -> None:
        self.sessions.remove(session)
        if session.is_controller:
            self._first.on_sessions()
        self.follow_sessions()

    def follow_sessions(self) -> None:
        """For when what they want may have changed: the datapath sends up only what someone will take."""
        cache, limit = self.switch.cache, self.switch.packet_in_limit
        takers = [session for session in self.sessions if session.wants("packet_in")]
        if (takes_punts := any(each.wants("packet_in") for each in self.all_sessions())) != self._first._takes_punts:
            self._first._takes_punts = takes_punts
            cache.meters.limit_punts(limit * takes_punts, burst=min(limit, _LONGEST_BURST))
        if any(session.is_controller for session in self.sessions):
            self._first.on_sessions()
        expects_misses = any(
            each.version == V10 and each.wants("packet_in", _NO_MATCH) and not each.controller_id for each in takers
        )
        self.configure(replace(self.switch.bridge.settings, punts_misses=expects_misses))

    def configure(self, settings: Settings) -> None:
        if settings != self.switch.bridge.settings:
            edit = Edit(self.switch.bridge, self.switch.clock())
            edit.configure(settings)
            self.switch.cache.commit(edit)

    def commit(self, session: Session, steps: Sequence[tuple[Request, Step]], atomic: bool = False) -> None:
        cache, transaction = self.switch.cache, Transaction(self.switch, session)
        cache.set_clock(transaction.now)
        for request, step in steps:
            try:
                transaction.run(request, step)
            except RefusedError as refusal:
                cache.abandon(transaction)
                raise FailedStepError(request, refusal) from None
            except Exception:
                cache.abandon(transaction)
                raise
        if transaction.changes_anything:
            if self.saver and not self.saver.save(transaction):
                cache.abandon(transaction)
                request = steps[-1][0]
                raise FailedStepError(request, RefusedError(_NO_ROOM.get(request.kind, Error.NOT_PERMITTED)))
            self._first.changes += 1
        if transaction.xids:
            self._own_xids.setdefault(session, {}).update(transaction.xids)
        self._overwritten.update(transaction.overwritten)
        cache.commit(transaction, atomic)
        for action in transaction.afterwards:
            action()

    def barrier(self) -> Work:
        if self.saver:
            self.saver.sync()
        return self.switch.barrier()

    def note_age(self, subject: Subject, exists: bool) -> None:
        self._created.pop(subject, None)
        if exists:
            self._created[subject] = self.switch.clock()

    def age(self, subject: Subject) -> float:
        return self.switch.clock() - self._created.get(subject, self.started)

    def wanting(self, event: str, reason: int) -> Iterator[Session]:
        return (session for session in self.sessions if session.wants(event, reason))

    def tell_ports(self) -> None:
        """Of each port that is not as they were last told."""
        before, self._ports = self._ports, dict(self.switch.ports.states())
        for number, port in (before | self._ports).items():
            if before.get(number) != self._ports.get(number):
                reason = (
                    ports.ADDED if number not in before else ports.MODIFIED if number in self._ports else ports.DELETED
                )
                for session in self.wanting("port_status", reason):
                    session.peer.send(ports.port_status(port, reason, session.version))

    def _share_rule_events(self, events: list[RuleEvent]) -> None:
        by_bridge: defaultdict[int, list[RuleEvent]] = defaultdict(list)
        for event in events:
            by_bridge[event.life.bridge].append(event)
        for number, agent in self.family.items():
            agent._tell_rule_events(by_bridge[number])

    def _tell_rule_events(self, events: list[RuleEvent]) -> None:
        own_xids, self._own_xids, now = self._own_xids, {}, self.switch.clock()
        if overwritten := self._overwritten:  # the tables change such a rule in place, but to a monitor it is new
            events = [e._replace(kind="added") if e.before and e.before[0] in overwritten else e for e in events]
            self._overwritten = set()
        removals = [
            each for each in events if each.reason in flows.REMOVAL_REASONS and "send_flow_rem" in each.rule.flags
        ]
        for session in self.sessions:
            if session.monitors:
                session.monitors.tell(events, own_xids.get(session, {}))
            for _, rule, life, reason, _ in removals:
                if session.wants("flow_removed", flows.removal_reason(reason, session.version)):
                    session.peer.send(flows.flow_removed(session.version, session.uses_nxm, rule, life, reason, now))

    def packet_in(self, frame: bytes, flow: int) -> None:
        """To the controllers of the bridge that sent it up."""
        frozen = self.switch.cache.translator.frozen_state(flow)
        if frozen and frozen.punt and (agent := self.family.get(BRIDGE.get(frozen.constants))):
            agent._send_up(frame, flow, frozen, frozen.punt)

    def _send_up(self, frame: bytes, arrived: int, frozen: Frozen, punt: Punt) -> None:
        flow = arrived & (frozen.own | PACKET_BITS ^ IN_PORT.mask) | frozen.constants
        if self.switch.bridge.settings.ports.get(IN_PORT.get(flow), 0) & PortConfig.NO_PACKET_IN:
            return
        is_implicit = punt.reason == IMPLICIT_MISS
        continuation = continuation_of(frozen) if punt.pause else None
        reason = "no_match" if is_implicit else punt.reason
        packet = packets.PacketIn(frame, flow, reason, punt.table, punt.cookie, punt.userdata, continuation)
        for session in self.sessions:
            is_addressed = session.controller_id == punt.controller_id and (session.version == V10 or not is_implicit)
            if is_addressed and session.wants("packet_in", packets.reason_number(reason, session.version)):
                if session.peer.is_behind:
                    self.drops["packet_in_unread"] += 1
                    cache = self.switch.cache
                    cache.upcalls.ledger.made["copies"] += 1  # each controller's is one
                    cache.upcalls.ledger.drop(cache.messages.ports.key_port(IN_PORT.get(arrived)), "packet_in_unread")
                else:
                    session.peer.send(packets.packet_in(packet, session.packet_in_format, session.version))
