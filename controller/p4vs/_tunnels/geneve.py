"""Geneve's options, to and from a flow's tun_metadata slots."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from p4vs._tunnels import slots
from p4vs._tunnels.wire import Drop

TlvMap = Mapping[int, tuple[int, int, int]]  # by the N of tun_metadataN: class, type and length in bytes

MOST_BYTES = 252
_HEADER = struct.Struct("!HBB")  # class, type, and length in words
_CRITICAL, _LENGTH = 0x80, 0x1F


class Packed(NamedTuple):
    options: bytes
    critical: bool


class Unpacked(NamedTuple):
    flow: int | Drop
    mask: bytes  # the bits of the options that decided this


def pack(flow: int, tlv_map: TlvMap) -> Packed:
    options, critical = b"", False
    for number in slots.options_in(flow):
        if number in tlv_map:
            option_class, option_type, length = tlv_map[number]
            value = slots.option_slot(number).get(flow) % (1 << 8 * length)
            options += _HEADER.pack(option_class, option_type, length // 4) + value.to_bytes(length)
            critical |= bool(option_type & _CRITICAL)
    return Packed(options, critical)


def unpack(options: bytes, tlv_map: TlvMap) -> Unpacked:
    """`options` is whole words. One that the map lacks is passed over, unless it is critical."""
    known = {(option_class, kind): (number, length) for number, (option_class, kind, length) in tlv_map.items()}
    values: dict[int, int] = {}
    mask = b""
    while len(mask) < len(options):
        option_class, option_type, words = _HEADER.unpack_from(options, len(mask))
        mask += _HEADER.pack(0xFFFF, 0xFF, _LENGTH)
        length = (words & _LENGTH) * 4
        data = options[len(mask) : len(mask) + length]
        number, mapped_length = known.get((option_class, option_type), (None, length))
        if not len(data) == length == mapped_length:
            return Unpacked(Drop.BAD_OPTION_LENGTH, mask)
        if number is not None:
            values[number] = int.from_bytes(data)
        elif option_type & _CRITICAL:
            return Unpacked(Drop.UNKNOWN_CRITICAL_OPTION, mask)
        mask += (b"\0" if number is None else b"\xff") * length
    flow = sum(slots.put(slots.option_slot(n), value) | slots.put(slots.OPTIONS, 1 << n) for n, value in values.items())
    return Unpacked(flow, mask)
