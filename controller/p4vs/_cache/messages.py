"""Megaflows and packets as the P4Runtime messages that p4src/ gives meaning to."""

import struct
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from finsy.proto import p4r

from p4vs._ahead.search import LEARNED_PRIORITY
from p4vs._cache.context import CONTEXT_BYTES
from p4vs._cache.key_encoder import KeyEncoder
from p4vs._cache.port_map import NO_PORT, PortMap
from p4vs._flow.port_numbers import NONE
from p4vs._flow.slots import CT_SLOTS, IN_PORT, PACKET_SLOTS, TUNNEL_SOURCE
from p4vs._p4runtime import encoding
from p4vs._p4runtime.encoding import MegaflowEntity, PacketOut, with_head
from p4vs._p4runtime.packet_in import PacketIn
from p4vs._p4runtime.schema import Schema, misfit

_ALL_PORT_BITS = 0xFFFF
_FENCE = struct.Struct("!14xQ?")  # an empty Ethernet header, the token, and whether this is its last trip
_WITH_CONTEXT = 0x80  # in a reason or a mode


class Reason(IntEnum):
    """Why a packet came to the controller."""

    MISS = 0
    PUNT = 6
    FENCE = 7
    UNDERLAY = 8
    NO_NEIGHBOUR = 9
    SAMPLE = 10
    CT_QUESTION = 16  # these two are bmv2's alone
    CT_REPORT = 17


class Mode(IntEnum):
    """What the program does with a packet-out."""

    SEND = 0
    RESUME = 1
    RECEIVE = 2
    AFTER_STAGE = 3
    FENCE = 4
    CT_REPORT = 16  # these three are bmv2's alone
    CT_REFUSE = 17
    CT_WHOLE = 18


class Upcall(NamedTuple):
    frame: bytes
    datapath_port: int
    ticket: bytes
    context: bytes = b""  # empty for a miss in the first pass
    reason: int = Reason.MISS


class StoredMegaflow(NamedTuple):
    value: int
    mask: int
    priority: int
    flow_id: int | None  # None: a hole
    action_id: int | None


class Messages:
    def __init__(self, schema: Schema, ports: PortMap) -> None:
        self.schema, self.ports = schema, ports
        self.megaflows, self.flows = schema.table("megaflow"), schema.counter("flows")
        self.microflows, self.live_flows = schema.table("microflow"), schema.table("live_flow")
        self._set_flow, self._set_actions = schema.action("set_flow"), schema.action("set_actions")
        self.events = schema.counter("events")
        self._hit, self._miss = schema.action("set_flow_and_actions"), schema.action("miss")
        self._flow_id, self._action_id = self._hit.member("flow_id"), self._hit.member("action_id")
        self._in_port = self.megaflows.member("in_port")
        key_slots = (slot for slot in (*PACKET_SLOTS, *CT_SLOTS, TUNNEL_SOURCE) if slot is not IN_PORT)
        self._key = [(self.megaflows.member(slot.name), slot) for slot in key_slots]
        self._slots_by_id = {self._in_port: IN_PORT, **dict(self._key)}
        self._encoders: dict[int, KeyEncoder] = {}
        self._key_starts: dict[tuple[int, int], bytes] = {}
        self._hit_start = p4r.Action(action_id=self._hit.id).SerializeToString()
        self._hit_heads = encoding.parameter_heads(self._flow_id), encoding.parameter_heads(self._action_id)
        self._hole = encoding.table_action(p4r.Action(action_id=self._miss.id).SerializeToString())
        packet_in, packet_out = schema.packet_header("packet_in"), schema.packet_header("packet_out")
        self._upcall_ids = [packet_in.member(name) for name in ("in_port", "ticket", "reason")]
        packet_out_ids = [packet_out.member(name) for name in ("mode", "port", "action_id", "ticket")]
        self._packet_out_heads = list(map(encoding.metadata_heads, packet_out_ids))
        self._before_ticket = lru_cache(maxsize=1024)(self._metadata_start)
        if len(packet_out.members) != len(packet_out_ids):
            raise misfit("packet_out has a field that the controller has no value for")

    def forget_mask(self, mask: int) -> None:
        self._encoders.pop(mask, None)

    def forget_masks(self) -> None:
        self._encoders.clear()
        self._key_starts.clear()

    def _key_start(self, datapath_port: int, priority: int) -> bytes:
        """The table, the priority and the port."""
        heads, tail = encoding.ternary_match(self._in_port, _ALL_PORT_BITS)
        start = p4r.TableEntry(table_id=self.megaflows.id, priority=priority).SerializeToString()
        return start + with_head(heads, datapath_port) + tail

    def _entry(self, flow: int, mask: int, priority: int, action: bytes) -> MegaflowEntity:
        place = self.ports.key_port((flow & IN_PORT.mask) >> IN_PORT.offset), priority
        start = self._key_starts.get(place) or self._key_starts.setdefault(place, self._key_start(*place))
        encoder = self._encoders.get(mask) or self._encoders.setdefault(mask, KeyEncoder(mask, self._key))
        return MegaflowEntity(encoding.table_entity(start + encoder.encode(flow) + action))

    def megaflow_key(self, flow: int, mask: int, priority: int = LEARNED_PRIORITY) -> MegaflowEntity:
        return self._entry(flow, mask, priority, b"")

    def hole(self, flow: int, mask: int, priority: int) -> MegaflowEntity:
        return self._entry(flow, mask, priority, self._hole)

    def megaflow(self, flow: int, mask: int, priority: int, flow_id: int, action_id: int) -> MegaflowEntity:
        flow_ids, action_ids = self._hit_heads
        action = self._hit_start + with_head(flow_ids, flow_id) + with_head(action_ids, action_id)
        return self._entry(flow, mask, priority, encoding.table_action(action))

    def read_megaflow(self, entity: p4r.Entity) -> StoredMegaflow:
        """The inverse of `megaflow`, as far as the key has the flow's bits. A tunnel port reads as the underlay."""
        entry, value, mask = entity.table_entry, 0, 0
        for match in entry.match:
            slot, number = self._slots_by_id[match.field_id], int.from_bytes(match.ternary.value)
            value |= (self.ports.of_key_port(number) or NONE if slot is IN_PORT else number) << slot.offset & slot.mask
            mask |= int.from_bytes(match.ternary.mask) << slot.offset & slot.mask
        arguments = {each.param_id: int.from_bytes(each.value) for each in entry.action.action.params}
        return StoredMegaflow(value, mask, entry.priority, arguments.get(self._flow_id), arguments.get(self._action_id))

    def microflow_key(self, key: Iterable[bytes]) -> p4r.Entity:
        """From the values of its fields, in the table's order."""
        entity = p4r.Entity()
        entry = entity.table_entry
        entry.table_id = self.microflows.id
        for field_id, value in zip(self.microflows.members.values(), key, strict=True):
            entry.match.add(field_id=field_id).exact.value = value
        return entity

    def microflow(self, key: Iterable[bytes], flow_id: int) -> p4r.Entity:
        entity = self.microflow_key(key)
        self._set_flow.call(entity.table_entry, {"flow_id": flow_id})
        return entity

    def live_flow_key(self, flow_id: int) -> p4r.Entity:
        return self.live_flows.exact_entry(flow_id=flow_id)

    def live_flow(self, flow_id: int, action_id: int) -> p4r.Entity:
        entity = self.live_flow_key(flow_id)
        self._set_actions.call(entity.table_entry, {"action_id": action_id})
        return entity

    def upcall(self, packet: PacketIn) -> Upcall:
        (payload, values), (port_id, ticket_id, reason_id) = packet, self._upcall_ids
        port, reason = int.from_bytes(values[port_id]), int.from_bytes(values[reason_id])
        start = CONTEXT_BYTES if reason & _WITH_CONTEXT else 0
        return Upcall(payload[start:], port, values[ticket_id], payload[:start], reason & ~_WITH_CONTEXT)

    def _packet_out(self, payload: bytes, mode: int, port: int, action_id: int = 0, ticket: bytes = b"\0") -> PacketOut:
        return encoding.packet_out(payload, self._before_ticket(mode, port, action_id, len(ticket)) + ticket)

    def _metadata_start(self, mode: int, port: int, action_id: int, ticket_length: int) -> bytes:
        modes, ports, action_ids, tickets = self._packet_out_heads
        return (
            with_head(modes, mode) + with_head(ports, port) + with_head(action_ids, action_id) + tickets[ticket_length]
        )

    def resume(self, upcall: Upcall, action_id: int, mode: Mode = Mode.RESUME) -> PacketOut:
        """Runs an action list on the packet, and releases what waits behind it. Id 0 drops it."""
        frame, port, ticket, context, _ = upcall
        return self._packet_out(context + frame, mode | _WITH_CONTEXT if context else mode, port, action_id, ticket)

    def send(self, frame: bytes, datapath_port: int) -> PacketOut:
        return self._packet_out(frame, Mode.SEND, datapath_port)

    def receive(self, frame: bytes, datapath_port: int) -> PacketOut:
        return self._packet_out(frame, Mode.RECEIVE, datapath_port)

    def fence(self, token: int, last_trip: bool = False) -> PacketOut:
        """When `fence_of` gives the token, all that was under way before this is finished, or came as an upcall.

        A full queue can lose it like any packet, so send it again if it takes long.
        """
        return self._packet_out(_FENCE.pack(token, last_trip), Mode.FENCE, NO_PORT)

    @staticmethod
    def fence_of(upcall: Upcall) -> int | None:
        if upcall.reason != Reason.FENCE:
            return None
        token, last_trip = _FENCE.unpack(upcall.frame)
        return int(token) if last_trip else None

    def fence_again(self, upcall: Upcall) -> list[PacketOut]:
        """A fence makes two trips, since on the first it can overtake what a packet-out beside it released."""
        token, last_trip = _FENCE.unpack(upcall.frame)
        return [] if last_trip else [self.fence(token, last_trip=True)]
