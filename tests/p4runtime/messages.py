"""Messages for program/features.p4, built by name. Numbers are made canonical; bytes go as they are."""

from pathlib import Path

from finsy.proto import p4r

from p4vs_compiler.p4c import saved_output

SOURCE = Path(__file__).parent / "program" / "features.p4"
PROGRAM = saved_output(SOURCE, SOURCE.parent / "generated")
assert PROGRAM, f"run `python -m p4vs_compiler {SOURCE}`"
INFO = PROGRAM.p4info
CPU_PORT = 510
# What a packet-out's `choice` selects.
CHOICES = ("plain", "prefixes", "ranked", "counted", "ageing", "fixed", "keyless", "cells", "memory", "group")
INSERT, MODIFY, DELETE = p4r.Update.INSERT, p4r.Update.MODIFY, p4r.Update.DELETE
UNKNOWN_TABLE = 0x02ABCDEF


def encoded(value):
    return value if isinstance(value, bytes) else value.to_bytes(max(1, (value.bit_length() + 7) // 8))


def declared(name):
    everything = (*INFO.tables, *INFO.actions, *INFO.counters, *INFO.registers, *INFO.controller_packet_metadata)
    return next(each for each in everything if each.preamble.name == name)


def id_of(name):
    return declared(name).preamble.id


def exact(value, field=1):
    return {"field_id": field, "exact": {"value": encoded(value)}}


def lpm(value, length):
    return {"field_id": 1, "lpm": {"value": encoded(value), "prefix_len": length}}


def ternary(value, mask, field=1):
    return {"field_id": field, "ternary": {"value": encoded(value), "mask": encoded(mask)}}


def optional(value):
    return {"field_id": 2, "optional": {"value": encoded(value)}}


def call(name, *values):
    params = [{"param_id": number, "value": encoded(value)} for number, value in enumerate(values, 1)]
    return {"action": {"action_id": id_of(name), "params": params}}


def answer(value):
    return call("answer", value)


def entry(table, *match, **fields):
    return p4r.Entity(table_entry={"table_id": id_of(table), "match": match, **fields})


def plain(key, value=7, **fields):
    return entry("plain", exact(key), action=answer(value), **fields)


def default(table, **fields):
    return entry(table, is_default_action=True, **fields)


def counts(packets, size):
    return {"packet_count": packets, "byte_count": size}


def _index(index):
    return {} if index is None else {"index": {"index": index}}


def cell(index=None, **fields):
    return p4r.Entity(counter_entry={"counter_id": id_of("cells"), **_index(index), **fields})


def register(index=None, value=None):
    data = {} if value is None else {"data": {"bitstring": encoded(value)}}
    return p4r.Entity(register_entry={"register_id": id_of("memory"), **_index(index), **data})


def direct_counter(of, **fields):
    return p4r.Entity(direct_counter_entry={"table_entry": of.table_entry, **fields})


def group(number, *replicas, **fields):
    """A replica is (port, instance). A port in bytes uses the newer of the two fields."""
    listed = [{"port" if isinstance(port, bytes) else "egress_port": port, "instance": n} for port, n in replicas]
    content = {"multicast_group_id": number, "replicas": listed, **fields}
    return p4r.Entity(packet_replication_engine_entry={"multicast_group_entry": content})


def packet_out(choice, probe=0, small=0, payload=bytes(20)):
    values = enumerate((CHOICES.index(choice), small, probe), 1)
    metadata = [{"metadata_id": number, "value": encoded(value)} for number, value in values]
    return p4r.StreamMessageRequest(packet={"payload": payload, "metadata": metadata})


def unordered(entities):
    """For comparing, since a server may reorder entities, and the repeated fields in them."""
    copies = [p4r.Entity.FromString(each.SerializeToString()) for each in entities]
    for each in copies:
        if each.table_entry.match:
            each.table_entry.match.sort(key=lambda match: match.field_id)
        if replicas := each.packet_replication_engine_entry.multicast_group_entry.replicas:
            replicas.sort(key=str)
    return sorted(copies, key=lambda each: each.SerializeToString())
