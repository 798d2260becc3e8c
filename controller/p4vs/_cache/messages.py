"""Megaflows, action lists and packets as the P4Runtime messages that p4src/ gives meaning to."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from finsy.proto import p4r

from p4vs._cache.port_map import PortMap
from p4vs._flow import protocols
from p4vs._flow.slots import IN_PORT, PACKET_SLOTS
from p4vs._p4runtime.schema import Schema, canonical, misfit
from p4vs._translation.replicas import Rewrite

MEGAFLOW_PRIORITY = 1  # learned megaflows agree wherever they overlap
LINK_ONLY = 0  # in place of an Ethernet type, for a rewrite that needs none
_REWRITE_ACTIONS = {
    LINK_ONLY: "rewrite_link",
    protocols.ETH_ARP: "rewrite_arp",
    protocols.ETH_IPV4: "rewrite_ipv4",
    protocols.ETH_IPV6: "rewrite_ipv6",
}
_ALL_PORT_BITS = b"\xff\xff"
_SEND, _RESUME, _RECEIVE = (canonical(mode) for mode in range(3))


class Event(IntEnum):
    """The cells of the program's `events` counter."""

    MICROFLOW_HIT = 0
    MEGAFLOW_HIT = 1
    MISS = 2
    RUNT = 3


class Upcall(NamedTuple):
    frame: bytes
    datapath_port: int
    ticket: bytes


class Messages:
    def __init__(self, schema: Schema, ports: PortMap) -> None:
        self.ports = ports
        self.megaflows, self.flows = schema.table("megaflow"), schema.counter("flows")
        self.action_lists, self.rewrites = schema.table("action_list"), schema.table("rewrite")
        self.microflows, self.live_flows = schema.table("microflow"), schema.table("live_flow")
        self._set_flow, self._set_actions = schema.action("set_flow"), schema.action("set_actions")
        self.events = schema.counter("events")
        self._actions = {name: schema.action(name) for name in ("drop", "output", "replicate")}
        self._rewrite_actions = {eth_type: schema.action(name) for eth_type, name in _REWRITE_ACTIONS.items()}
        self._hit = schema.action("set_flow_and_actions")
        self._flow_id, self._action_id = self._hit.member("flow_id"), self._hit.member("action_id")
        self._in_port = self.megaflows.member("in_port")
        self._key = [
            (self.megaflows.member(slot.name), slot)
            for slot in PACKET_SLOTS
            if slot is not IN_PORT and slot.name in self.megaflows.members
        ]
        self._templates: dict[int, list[tuple[int, int, int, bytes]]] = {}
        packet_in, packet_out = schema.packet_header("packet_in"), schema.packet_header("packet_out")
        self._upcall_ids = packet_in.member("in_port"), packet_in.member("ticket")
        self._packet_out_ids = [packet_out.member(name) for name in ("mode", "port", "action_id", "ticket")]
        if len(packet_out.members) != len(self._packet_out_ids):
            raise misfit("packet_out has a field that the controller has no value for")

    def _template(self, mask: int) -> list[tuple[int, int, int, bytes]]:
        """For each field that the mask touches: its id, its bits in the flow, their offset, and its own mask."""
        if mask not in self._templates:
            self._templates[mask] = [
                (field_id, mask & slot.mask, slot.offset, canonical(slot.get(mask)))
                for field_id, slot in self._key
                if mask & slot.mask
            ]
        return self._templates[mask]

    def forget_mask(self, mask: int) -> None:
        self._templates.pop(mask, None)

    def megaflow_key(self, flow: int, mask: int) -> p4r.Entity:
        entity = p4r.Entity()
        entry = entity.table_entry
        entry.table_id, entry.priority = self.megaflows.id, MEGAFLOW_PRIORITY
        add = entry.match.add
        ternary = add(field_id=self._in_port).ternary
        ternary.value, ternary.mask = canonical(self.ports.to_datapath[IN_PORT.get(flow)]), _ALL_PORT_BITS
        for field_id, bits, offset, field_mask in self._template(mask):
            ternary = add(field_id=field_id).ternary
            ternary.value, ternary.mask = canonical((flow & bits) >> offset), field_mask
        return entity

    def megaflow(self, flow: int, mask: int, flow_id: int, action_id: int) -> p4r.Entity:
        entity = self.megaflow_key(flow, mask)
        action = entity.table_entry.action.action
        action.action_id = self._hit.id
        action.params.add(param_id=self._flow_id, value=canonical(flow_id))
        action.params.add(param_id=self._action_id, value=canonical(action_id))
        return entity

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

    def action_list(self, action_id: int, action: str, **arguments: int) -> p4r.Entity:
        entity = self.action_lists.exact_entry(action_id=action_id)
        self._actions[action].call(entity.table_entry, arguments)
        return entity

    def rewrite(self, rewrite_id: int, variant: int, eth_type: int, rewrite: Rewrite) -> p4r.Entity:
        inner, outer, *_ = (*(tpid << 16 | tci for tpid, tci in reversed(rewrite.push_vlans)), 0, 0)
        arguments = {"pop_vlan": int(rewrite.pop_vlans), "inner_vlan": inner, "outer_vlan": outer}
        for slot in PACKET_SLOTS:
            arguments[slot.name], arguments[f"{slot.name}_mask"] = slot.get(rewrite.value), slot.get(rewrite.mask)
        entity = self.rewrites.exact_entry(rewrite_id=rewrite_id, variant=variant)
        self._rewrite_actions[eth_type].call(entity.table_entry, arguments)
        return entity

    @staticmethod
    def group(group_id: int, replicas: Iterable[tuple[int, int]]) -> p4r.Entity:
        entity = p4r.Entity()
        group = entity.packet_replication_engine_entry.multicast_group_entry
        group.multicast_group_id = group_id
        for port, instance in replicas:
            # The older of the two ways to name a port, which every target and client knows.
            group.replicas.add(egress_port=port, instance=instance)
        return entity

    def flow_counters(self, slots: Iterable[int]) -> p4r.ReadRequest:
        request = p4r.ReadRequest()
        for slot in slots:
            entry = request.entities.add().counter_entry
            entry.counter_id, entry.index.index = self.flows.id, slot
        return request

    def upcall(self, packet: p4r.PacketIn) -> Upcall:
        values = {metadata.metadata_id: metadata.value for metadata in packet.metadata}
        in_port, ticket = self._upcall_ids
        return Upcall(packet.payload, int.from_bytes(values[in_port]), values[ticket])

    def _packet_out(self, frame: bytes, *values: bytes) -> p4r.StreamMessageRequest:
        message = p4r.StreamMessageRequest()
        packet = message.packet
        packet.payload = frame
        for metadata_id, value in zip(self._packet_out_ids, values, strict=True):
            packet.metadata.add(metadata_id=metadata_id, value=value)
        return message

    def resume(self, upcall: Upcall, action_id: int) -> p4r.StreamMessageRequest:
        """Runs an action list on the packet, and releases what waits behind it. Id 0 drops it."""
        port = canonical(upcall.datapath_port)
        return self._packet_out(upcall.frame, _RESUME, port, canonical(action_id), upcall.ticket)

    def send(self, frame: bytes, datapath_port: int) -> p4r.StreamMessageRequest:
        return self._packet_out(frame, _SEND, canonical(datapath_port), b"\0", b"\0")

    def receive(self, frame: bytes, datapath_port: int) -> p4r.StreamMessageRequest:
        return self._packet_out(frame, _RECEIVE, canonical(datapath_port), b"\0", b"\0")
