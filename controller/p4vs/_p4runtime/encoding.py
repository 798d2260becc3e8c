"""The wire form of the messages that every upcall needs. Joining bytes is much faster than setting fields."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import NewType

from finsy.proto import p4r

from p4vs._p4runtime.schema import Item, canonical


def _tag(field: int) -> bytes:
    """For one that has a length."""
    return bytes((field << 3 | 2,))


_LONGEST_NUMBER = 16
_ENTRY_TAG, _UPDATE_TAG = _tag(p4r.Entity.TABLE_ENTRY_FIELD_NUMBER), _tag(p4r.WriteRequest.UPDATES_FIELD_NUMBER)
_PAYLOAD_TAG = _tag(p4r.PacketOut.PAYLOAD_FIELD_NUMBER)

PacketOut = NewType("PacketOut", bytes)
MegaflowEntity = NewType("MegaflowEntity", bytes)
Entities = Sequence[p4r.Entity | MegaflowEntity]
Outgoing = p4r.StreamMessageRequest | PacketOut

Heads = list[bytes]  # all that precedes a value, by the value's length


@lru_cache(maxsize=4096)
def _varint(number: int) -> bytes:
    return bytes((number,)) if number < 0x80 else bytes((number & 0x7F | 0x80,)) + _varint(number >> 7)


def _heads(messages: Iterable[p4r.TableEntry | p4r.Action | p4r.PacketOut], tail: int = 0) -> Heads:
    """Each message ends in a value one byte longer than the one before, and then `tail` bytes."""
    encoded = (message.SerializeToString() for message in messages)
    return [b"", *(each[: len(each) - tail - length] for length, each in enumerate(encoded, 1))]


def _values(longest: int = _LONGEST_NUMBER) -> list[bytes]:
    return [bytes(length) for length in range(1, longest + 1)]


@cache
def parameter_heads(number: int) -> Heads:
    return _heads(p4r.Action(params=[p4r.Action.Param(param_id=number, value=value)]) for value in _values())


@cache
def _exact_heads(number: int) -> Heads:
    matches = (p4r.FieldMatch(field_id=number, exact=p4r.FieldMatch.Exact(value=value)) for value in _values())
    return _heads(p4r.TableEntry(match=[each]) for each in matches)


@cache
def metadata_heads(number: int) -> Heads:
    return _heads(p4r.PacketOut(metadata=[p4r.PacketMetadata(metadata_id=number, value=each)]) for each in _values())


def with_head(heads: Heads, number: int) -> bytes:
    length = number.bit_length() + 7 >> 3 or 1
    return heads[length] + number.to_bytes(length)


@cache
def _ternary_heads(field_id: int, mask_length: int) -> Heads:
    ternaries = (p4r.FieldMatch.Ternary(value=value, mask=bytes(mask_length)) for value in _values(mask_length))
    entries = (p4r.TableEntry(match=[p4r.FieldMatch(field_id=field_id, ternary=each)]) for each in ternaries)
    return _heads(entries, len(p4r.FieldMatch.Ternary(mask=bytes(mask_length)).SerializeToString()))


def ternary_match(field_id: int, mask: int) -> tuple[Heads, bytes]:
    """What goes before the value, and what goes after it."""
    encoded = canonical(mask)
    return _ternary_heads(field_id, len(encoded)), p4r.FieldMatch.Ternary(mask=encoded).SerializeToString()


@lru_cache(maxsize=1024)
def _action_head(length: int) -> bytes:
    head = _tag(p4r.TableAction.ACTION_FIELD_NUMBER) + _varint(length)
    return _tag(p4r.TableEntry.ACTION_FIELD_NUMBER) + _varint(len(head) + length) + head


def table_action(action: bytes) -> bytes:
    """The part of a table entry that calls this action."""
    return _action_head(len(action)) + action


def table_entity(entry: bytes) -> bytes:
    return _ENTRY_TAG + _varint(len(entry)) + entry


@cache
def _starts(table_id: int, action_id: int) -> tuple[bytes, bytes]:
    return p4r.TableEntry(table_id=table_id).SerializeToString(), p4r.Action(action_id=action_id).SerializeToString()


def exact_entity(table: Item, key: Mapping[str, int], action: Item, arguments: Mapping[str, int]) -> p4r.Entity:
    """As `exact_entry` and `call` make it, from numbers of up to 128 bits."""
    entry, call = _starts(table.id, action.id)
    for name, value in key.items():
        entry += with_head(_exact_heads(table.member(name)), value)
    for number, value in action.parameters(arguments):
        call += with_head(parameter_heads(number), value)
    return p4r.Entity.FromString(table_entity(entry + table_action(call)))


def parsed(entity: p4r.Entity | MegaflowEntity) -> p4r.Entity:
    return p4r.Entity.FromString(entity) if isinstance(entity, bytes) else entity


def packet_out(payload: bytes, metadata: bytes) -> PacketOut:
    return PacketOut(_PAYLOAD_TAG + _varint(len(payload)) + payload + metadata)


@lru_cache(maxsize=4096)
def _update_head(kind: p4r.Update.Type.ValueType, entity_length: int) -> bytes:
    head = p4r.Update(type=kind, entity=p4r.Entity()).SerializeToString()[:-1] + _varint(entity_length)
    return _UPDATE_TAG + _varint(len(head) + entity_length) + head


def updates(kind: p4r.Update.Type.ValueType, entities: Entities) -> bytes:
    """That part of a WriteRequest."""
    encoded = [each if isinstance(each, bytes) else each.SerializeToString() for each in entities]
    return b"".join([_update_head(kind, len(each)) + each for each in encoded])
