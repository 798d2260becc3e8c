"""A packet-in as plain values, which are far cheaper to read than a protobuf message's fields."""

from typing import NamedTuple, Self

from finsy.proto import p4r

_PAYLOAD_TAG, _VALUE_TAG = 0x0A, 0x12
_MORE = 0x80  # in a byte of a varint


class PacketIn(NamedTuple):
    payload: bytes
    metadata: dict[int, bytes]  # by id

    @classmethod
    def of(cls, message: p4r.PacketIn) -> Self:
        return cls(message.payload, {each.metadata_id: each.value for each in message.metadata})


def _decode_usual(wire: bytes) -> PacketIn | None:
    """A payload of under 16 kB, and then metadata whose ids and lengths take one byte."""
    if wire[0] != _PAYLOAD_TAG or wire[1] & wire[2] & _MORE:
        return None
    start, length = (2, wire[1]) if wire[1] < _MORE else (3, wire[1] - _MORE | wire[2] << 7)
    at, metadata = start + length, {}
    while at < len(wire):
        end = at + 2 + (size := wire[at + 1])
        if size >= _MORE or size != wire[at + 5] + 4 or wire[at + 4] != _VALUE_TAG:
            return None
        metadata[wire[at + 3]], at = wire[at + 6 : end], end
    return PacketIn(wire[start : start + length], metadata)


def decode(wire: bytes) -> PacketIn:
    """One that a protobuf library wrote."""
    try:
        usual = _decode_usual(wire)
    except IndexError:
        usual = None
    return usual or PacketIn.of(p4r.PacketIn.FromString(wire))
