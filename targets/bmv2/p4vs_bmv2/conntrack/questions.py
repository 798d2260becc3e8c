"""Answers a packet that the tracker could not finish by itself (p4src/conntrack/questions_bmv2.p4)."""

from collections.abc import Iterator
from enum import IntEnum
from struct import Struct
from typing import NamedTuple

from p4vs._cache.context import CT_FIELDS, changed_context, context_field
from p4vs._cache.events import Event
from p4vs._cache.messages import Messages, Mode, Upcall
from p4vs._cache.port_map import NO_PORT
from p4vs._conntrack.table import HELPERS, Tuple
from p4vs._flow.protocols import CT_DNAT, CT_INV, CT_REL, CT_SNAT, CT_TRK
from p4vs._p4runtime.encoding import PacketOut
from p4vs._p4runtime.schema import canonical
from p4vs._translation.checksums import set_sctp_ports
from p4vs_bmv2.conntrack.datagrams import Datagrams
from p4vs_bmv2.conntrack.fragments import joined, read_fragment, split
from p4vs_bmv2.conntrack.helpers import PROTOCOLS, Helpers
from p4vs_bmv2.conntrack.nat_search import Binding
from p4vs_bmv2.conntrack.packets import Packet
from p4vs_bmv2.conntrack.store import Store

_QUESTION = Struct("!BQIIBB 16s16s3H2B B16s16s2H")  # `ct_question_t` of p4src/conntrack/headers_bmv2.p4
_NO_PACKET = Upcall(bytes(14), NO_PORT, b"\0")

Answers = Iterator[PacketOut]


class Topic(IntEnum):
    SLOT = 0
    CHECKSUM = 1
    SCTP_PORTS = 2
    HOLD = 3
    SPLIT = 4
    HELP = 5


class Question(NamedTuple):
    upcall: Upcall  # without the question's header
    about: Tuple
    binding: Binding
    topic: int
    now: int
    datagram: int
    end: int
    helper: int
    translating: int

    @property
    def state(self) -> int:
        return context_field(self.upcall.context, "ct_state")

    def changed(self, frame: bytes | None = None, **context: int) -> "Question":
        old = self.upcall
        return self._replace(
            upcall=old._replace(frame=frame or old.frame, context=changed_context(old.context, **context))
        )


def _parsed(upcall: Upcall) -> Question:
    values = [int.from_bytes(each) if isinstance(each, bytes) else each for each in _QUESTION.unpack_from(upcall.frame)]
    bare = upcall._replace(frame=upcall.frame[_QUESTION.size :])
    return Question(bare, Tuple(*values[6:13]), Binding(*values[13:]), *values[:6])


class Questions:
    def __init__(self, messages: Messages, store: Store) -> None:
        self._messages, self._store, self._datagrams = messages, store, Datagrams()
        self._by_topic = {
            Topic.SLOT: self._reserve,
            Topic.CHECKSUM: self._verify,
            Topic.SCTP_PORTS: self._set_sctp_ports,
            Topic.HOLD: self._hold,
            Topic.SPLIT: self._go_on,
            Topic.HELP: self._help,
        }

    def answer(self, upcall: Upcall) -> Answers:
        question = _parsed(upcall)
        yield from self._by_topic[Topic(question.topic)](question)
        drops, self._datagrams.drops = self._datagrams.drops, []
        yield from map(self._count_drop, drops)

    def _count_drop(self, reason: Event) -> PacketOut:
        return self._messages.resume(_NO_PACKET, reason, Mode.CT_REFUSE)

    def _resume(self, upcall: Upcall, mode: Mode) -> PacketOut:
        return self._messages.resume(upcall, context_field(upcall.context, "action_id"), mode)

    def _go_on(self, question: Question) -> Answers:
        """With what follows the `ct` action."""
        frames = [question.upcall.frame]
        if question.datagram:
            fragments = self._datagrams.release(question.datagram)
            frames = list(split(Packet(frames[0]), fragments)) if fragments else []
        for frame in frames:
            yield self._resume(question.upcall._replace(frame=frame), Mode.AFTER_STAGE)

    def _track(self, question: Question) -> Answers:
        upcall = question.upcall._replace(ticket=canonical(question.datagram))
        yield self._resume(upcall, Mode.CT_WHOLE if question.datagram else Mode.RESUME)

    def _track_again(self, question: Question) -> Answers:
        """Being tracked and nothing else, it has no connection yet, and its checksums pass for right."""
        return self._track(question.changed(ct_state=CT_TRK, connection_memo=0))

    def _reserve(self, question: Question) -> Answers:
        expected_at = question.now if question.state & CT_REL else None
        if refusal := self._store.reserve(question.about, question.binding, expected_at):
            if question.datagram:
                self._datagrams.release(question.datagram)
            yield self._count_drop(refusal)
        else:
            yield from self._track_again(question)

    def _verify(self, question: Question) -> Answers:
        packet = Packet(question.upcall.frame)
        is_right = any(packet.segment) and packet.checksum_of(packet.segment) == 0
        return self._track_again(question) if is_right else self._go_on(question)

    def _set_sctp_ports(self, question: Question) -> Answers:
        packet, frame, about = Packet(question.upcall.frame), bytearray(question.upcall.frame), question.about
        set_sctp_ports(frame, packet.transport, packet.end, about.src_port.to_bytes(2) + about.dst_port.to_bytes(2))
        return self._go_on(question.changed(bytes(frame)))

    def _hold(self, question: Question) -> Answers:
        packet, zone = Packet(question.upcall.frame), question.about.zone
        if not (fragment := read_fragment(packet) if packet.start else None):
            invalid = dict.fromkeys(CT_FIELDS, 0) | {"ct_state": CT_TRK | CT_INV, "ct_zone": zone}
            yield from self._go_on(question.changed(None, connection_memo=0, **invalid))
        elif whole := self._datagrams.add(fragment, zone, question.now):
            number, fragments = whole
            yield from self._track(question.changed(joined(fragments, packet))._replace(datagram=number))

    def _help(self, question: Question) -> Answers:
        packet, state, helper = Packet(question.upcall.frame), question.state, HELPERS[question.helper]
        with self._store.holding(question.end // 2) as control:
            if control and control.original.protocol == PROTOCOLS[helper]:
                if not control.helper:
                    self._store.expectations.give_helper(control, helper)
                # If an earlier action has translated it, the helper has read it there.
                if question.translating or not state & (CT_SNAT | CT_DNAT):
                    helpers = Helpers(self._store.expectations, control, question.end % 2, question.now)
                    if helper == "tftp":
                        helpers.tftp(packet)
                    else:
                        frame, is_valid = helpers.ftp(packet, not state & CT_INV, bool(question.translating))
                        question = question.changed(frame, ct_state=state if is_valid else state | CT_INV)
        return self._go_on(question)
