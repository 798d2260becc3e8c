"""Messages that are put together as bytes must be those that protobuf builds."""

import random

import pytest
from finsy.proto import p4r

from p4vs._cache.messages import Messages, Mode, Upcall
from p4vs._cache.port_map import PortMap
from p4vs._flow.slots import CT_SLOTS, IN_PORT, PACKET_SLOTS
from p4vs._p4runtime.client import write_request
from p4vs._p4runtime.encoding import exact_entity, parsed
from p4vs._p4runtime.packet_in import PacketIn, decode
from p4vs._p4runtime.program import builtin_program
from p4vs._p4runtime.schema import Schema, canonical

SCHEMA = Schema(builtin_program().p4info)
MESSAGES = Messages(SCHEMA, PortMap({1: 1, 300: 300}))
SLOTS = [slot for slot in (*PACKET_SLOTS, *CT_SLOTS) if slot is not IN_PORT]


def of_any_length(rng, width):
    return rng.getrandbits(rng.randint(0, width))


@pytest.mark.parametrize("seed", range(50))
def test_megaflow(seed):
    rng, table = random.Random(seed), SCHEMA.table("megaflow")
    port, priority, flow_id, action_id = rng.choice((1, 300)), *(of_any_length(rng, 30) + 1 for _ in range(3))
    expected, flow, mask = p4r.TableEntry(table_id=table.id, priority=priority), port << IN_PORT.offset, IN_PORT.mask
    expected.match.add(field_id=table.member("in_port"), ternary={"value": canonical(port), "mask": b"\xff\xff"})
    for slot in (slot for slot in SLOTS if rng.random() < seed / 40):
        value, bits = of_any_length(rng, slot.width), of_any_length(rng, slot.width) or 1
        flow, mask = flow | value << slot.offset, mask | bits << slot.offset
        ternary = {"value": canonical(value & bits), "mask": canonical(bits)}
        expected.match.add(field_id=table.member(slot.name), ternary=ternary)
    MESSAGES.megaflow_key(flow ^ rng.getrandbits(rng.choice((8, 150))), mask, priority)  # it must leave no trace
    assert parsed(MESSAGES.megaflow_key(flow, mask, priority)).table_entry == expected
    SCHEMA.action("set_flow_and_actions").call(expected, {"flow_id": flow_id, "action_id": action_id})
    entity = MESSAGES.megaflow(flow, mask, priority, flow_id, action_id)
    assert parsed(entity).table_entry == expected
    updates = write_request(p4r.Update.MODIFY, [entity, p4r.Entity(table_entry={})]).updates
    assert list(updates) == [p4r.Update(type="MODIFY", entity=each) for each in (parsed(entity), {"table_entry": {}})]


@pytest.mark.parametrize("size", [0, 14, 100, 127, 128, 16_383, 16_384, 65_279])
def test_packet_out(size):
    frame, header = random.Random(size).randbytes(size), SCHEMA.packet_header("packet_out")
    values = {"mode": canonical(Mode.RESUME), "port": canonical(300), "action_id": canonical(size), "ticket": b"\1\0\2"}
    metadata = [{"metadata_id": header.member(name), "value": value} for name, value in values.items()]
    expected = p4r.PacketOut(payload=frame, metadata=metadata)
    assert p4r.PacketOut.FromString(MESSAGES.resume(Upcall(frame, 300, values["ticket"]), size)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_exact_entry(seed):
    rng, table, action = random.Random(seed), SCHEMA.table("rewrite"), SCHEMA.action("rewrite_ipv6")
    key, arguments = ({name: of_any_length(rng, 128) for name in each.members} for each in (table, action))
    expected = table.exact_entry(**key)
    action.call(expected.table_entry, arguments)
    assert exact_entity(table, key, action, arguments) == expected


@pytest.mark.parametrize("size", [0, 1, 14, 127, 128, 1514, 16_383, 16_384, 65_279])
def test_packet_in(size):
    rng = random.Random(size)
    for _ in range(200):
        ids = rng.sample((0, 1, 2, 3, 0x12, 127, 128, 0x900, 70_000), rng.randrange(4))
        metadata = {each: rng.randbytes(rng.choice((0, 1, 1, 2, 4, 18, 123, 124, 300))) for each in ids}
        packet = PacketIn(rng.randbytes(size), metadata)
        fields = [{"metadata_id": each, "value": value} for each, value in metadata.items()]
        assert decode(p4r.PacketIn(payload=packet.payload, metadata=fields).SerializeToString()) == packet
