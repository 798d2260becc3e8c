"""A P4Runtime client that goes by P4Info's names. What a test leaves out is zero."""

import ipaddress
import queue
import threading
import time

import grpc
from p4.v1 import p4runtime_pb2 as p4r
from p4.v1 import p4runtime_pb2_grpc

PATIENCE = 20
INSERT, MODIFY, DELETE = p4r.Update.INSERT, p4r.Update.MODIFY, p4r.Update.DELETE


def number(value):
    """From a number, a MAC address or an IP address."""
    if isinstance(value, int):
        return value
    return (
        int(value.replace(":", ""), 16)
        if len(value) == 17 and value.count(":") == 5
        else int(ipaddress.ip_address(value))
    )


def encoded(value):
    value = number(value)
    return value.to_bytes(max(1, (value.bit_length() + 7) // 8), "big")


def named(things, name):
    return next(each for each in things if name in (each.preamble.name, each.preamble.alias))


def _filled(members, values):
    assert values.keys() <= {each.name for each in members}, f"P4Info lacks one of {list(values)}"
    return [(each, values.get(each.name, 0)) for each in members]


class Runtime:
    def __init__(self, address):
        self._channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        self._stub = p4runtime_pb2_grpc.P4RuntimeStub(self._channel)
        self._outgoing, self._incoming = queue.Queue(), queue.Queue()
        self._config = self._stub.GetForwardingPipelineConfig(
            p4r.GetForwardingPipelineConfigRequest(device_id=1), timeout=PATIENCE
        ).config
        self.info = self._config.p4info

    def close(self):
        self._outgoing.put(None)
        self._channel.close()

    def _receive(self, stream):
        try:
            for message in stream:
                self._incoming.put(message)
        except grpc.RpcError:
            pass  # closed, or whoever waits for a message times out

    def take_over(self):
        """Becomes primary, and empties the switch."""
        self._who = {"device_id": 1, "election_id": {"high": 1, "low": time.monotonic_ns()}}
        self._outgoing.put(p4r.StreamMessageRequest(arbitration=self._who))
        stream = self._stub.StreamChannel(iter(self._outgoing.get, None))
        assert next(stream).arbitration.status.code == 0
        threading.Thread(target=self._receive, args=(stream,), daemon=True).start()
        for group in self._read(packet_replication_engine_entry={"multicast_group_entry": {}}):
            self.write(DELETE, group)  # bmv2 would keep its replicas
        request = p4r.SetForwardingPipelineConfigRequest(**self._who, action="VERIFY_AND_COMMIT", config=self._config)
        self._stub.SetForwardingPipelineConfig(request, timeout=PATIENCE)

    def entry(self, table, key, action, /, priority=0, **arguments):
        """A ternary field is (value, mask), or a value to match all its bits."""
        table, action = named(self.info.tables, table), named(self.info.actions, action)
        entry = p4r.TableEntry(table_id=table.preamble.id, priority=priority)
        for field, given in _filled(table.match_fields, key):
            if field.match_type == field.EXACT:
                entry.match.add(field_id=field.id, exact={"value": encoded(given)})
            elif field.name in key:
                value, mask = given if isinstance(given, tuple) else (given, 2**field.bitwidth - 1)
                entry.match.add(field_id=field.id, ternary={"value": encoded(value), "mask": encoded(mask)})
        entry.action.action.action_id = action.preamble.id
        for parameter, value in _filled(action.params, arguments):
            entry.action.action.params.add(param_id=parameter.id, value=encoded(value))
        return p4r.Entity(table_entry=entry)

    def write(self, kind, entity):
        self._stub.Write(p4r.WriteRequest(**self._who, updates=[{"type": kind, "entity": entity}]), timeout=PATIENCE)
        return entity

    def insert(self, *entry, **arguments):
        return self.write(INSERT, self.entry(*entry, **arguments))

    def group(self, group_id, replicas, kind=INSERT):
        """A replica is (port, instance)."""
        listed = [{"egress_port": port, "instance": instance} for port, instance in replicas]
        group = {"multicast_group_entry": {"multicast_group_id": group_id, "replicas": listed}}
        return self.write(kind, p4r.Entity(packet_replication_engine_entry=group))

    def _read(self, **entity):
        responses = self._stub.Read(p4r.ReadRequest(device_id=1, entities=[entity]), timeout=PATIENCE)
        return [each for response in responses for each in response.entities]

    def matches(self, table):
        """For each entry of a ternary table, its (value, mask) by field name."""
        table = named(self.info.tables, table)
        names = {field.id: field.name for field in table.match_fields}
        return [
            {
                names[match.field_id]: tuple(
                    int.from_bytes(each, "big") for each in (match.ternary.value, match.ternary.mask)
                )
                for match in entity.table_entry.match
            }
            for entity in self._read(table_entry={"table_id": table.preamble.id})
        ]

    def counter(self, name, index):
        """Packets and bytes."""
        wanted = {"counter_id": named(self.info.counters, name).preamble.id, "index": {"index": index}}
        data = self._read(counter_entry=wanted)[0].counter_entry.data
        return data.packet_count, data.byte_count

    def packet_out(self, frame, **values):
        fields = _filled(named(self.info.controller_packet_metadata, "packet_out").metadata, values)
        metadata = [{"metadata_id": field.id, "value": encoded(value)} for field, value in fields]
        self._outgoing.put(p4r.StreamMessageRequest(packet={"payload": bytes(frame), "metadata": metadata}))

    def packet_in(self):
        """The frame, and its metadata by name."""
        try:
            message = self._incoming.get(timeout=PATIENCE)
        except queue.Empty:
            raise AssertionError("no packet-in came") from None
        assert message.HasField("packet"), message
        names = {field.id: field.name for field in named(self.info.controller_packet_metadata, "packet_in").metadata}
        values = {names[each.metadata_id]: int.from_bytes(each.value, "big") for each in message.packet.metadata}
        return message.packet.payload, values

    def unread_messages(self):
        return list(self._incoming.queue)
