"""The wire form of the messages that every upcall needs. Parsing these bytes is much faster than setting fields."""

from collections.abc import Iterable
from functools import cache, lru_cache

from finsy.proto import p4r

from p4vs._p4runtime.schema import canonical

_LENGTH_DELIMITED = 2
_LONGEST_NUMBER = 16
_ENTRY_TAG, _PACKET_TAG, _UPDATE_TAG = (
    bytes((field << 3 | _LENGTH_DELIMITED,))
    for field in (
        p4r.Entity.TABLE_ENTRY_FIELD_NUMBER,
        p4r.StreamMessageRequest.PACKET_FIELD_NUMBER,
        p4r.WriteRequest.UPDATES_FIELD_NUMBER,
    )
)
_PAYLOAD_TAG = bytes((p4r.PacketOut.PAYLOAD_FIELD_NUMBER << 3 | _LENGTH_DELIMITED,))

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


def table_action(action: bytes) -> bytes:
    """The part of a table entry that calls this action, which is under 126 bytes."""
    return b"%c%c%c%c%b" % (
        p4r.TableEntry.ACTION_FIELD_NUMBER << 3 | _LENGTH_DELIMITED,
        len(action) + 2,
        p4r.TableAction.ACTION_FIELD_NUMBER << 3 | _LENGTH_DELIMITED,
        len(action),
        action,
    )


def table_entity(entry: bytes) -> p4r.Entity:
    return p4r.Entity.FromString(_ENTRY_TAG + _varint(len(entry)) + entry)


def packet_out(payload: bytes, metadata: bytes) -> p4r.StreamMessageRequest:
    packet = _PAYLOAD_TAG + _varint(len(payload)) + payload + metadata
    return p4r.StreamMessageRequest.FromString(_PACKET_TAG + _varint(len(packet)) + packet)


def updates(kind: p4r.Update.Type.ValueType, entities: Iterable[p4r.Entity]) -> bytes:
    """That part of a WriteRequest."""
    start = p4r.Update(type=kind, entity=p4r.Entity()).SerializeToString()[:-1]  # less the entity's length
    parts: list[bytes] = []
    for entity in entities:
        encoded = entity.SerializeToString()
        head = start + _varint(len(encoded))
        parts += _UPDATE_TAG, _varint(len(head) + len(encoded)), head, encoded
    return b"".join(parts)
