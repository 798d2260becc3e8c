"""Reads and writes the pieces that all messages are made of."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from p4vs._flow import port_numbers as ports
from p4vs._wire.errors import Error, RefusedError, require

Choice = TypeVar("Choice")
ALL_32, ALL_64 = (1 << 32) - 1, (1 << 64) - 1


class Cursor:
    """Reading past the end, or leaving something unread, is the error that it was made with."""

    __slots__ = ("at", "data", "error")

    def __init__(self, data: bytes, error: Error = Error.BAD_LENGTH) -> None:
        self.data, self.error, self.at = data, error, 0

    def __bool__(self) -> bool:
        return self.at < len(self.data)

    def take(self, count: int) -> bytes:
        start, self.at = self.at, self.at + count
        if count < 0 or self.at > len(self.data):
            raise RefusedError(self.error)
        return self.data[start : self.at]

    def take_padded(self, count: int, before: int = 0) -> bytes:
        """And skips to a multiple of 8, counted from `before` bytes earlier."""
        return self.take(count + -(count + before) % 8 if count >= 0 else count)[:count]

    def rest(self) -> bytes:
        return self.take(len(self.data) - self.at)

    def read(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def read_all(self, layout: str) -> tuple[Any, ...]:
        values = self.read(layout)
        require(not self, self.error)
        return values

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def typed(self) -> Iterator[tuple[int, bytes]]:
        """Actions, instructions or bands: a type, a length that is a multiple of 8, and a body."""
        while self:
            kind, length = self.read("!HH")
            require(length >= 8 and not length % 8, self.error)
            yield kind, self.take(length - 4)


def properties(data: bytes) -> Iterator[tuple[int, bytes]]:
    """A type, a length that leaves out the padding, and a body."""
    cursor = Cursor(data, Error.BAD_PROPERTY_LENGTH)
    while cursor:
        kind, length = cursor.read("!HH")
        yield kind, cursor.take_padded(length - 4, before=4)


def property_number(body: bytes, layout: str) -> int:
    """The length of one that is narrower than a word may take in its padding."""
    cursor = Cursor(body, Error.BAD_PROPERTY_LENGTH)
    return int((cursor.read if struct.calcsize(layout) < 4 else cursor.read_all)(layout)[0])


def length_of(data: bytes, more: int = 0) -> int:
    """For a field of 16 bits. What is longer fits in no message, so it is never sent."""
    return min(len(data) + more, 0xFFFF)


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def as_property(kind: int, body: bytes) -> bytes:
    return padded(struct.pack("!HH", kind, length_of(body, 4)) + body)


def as_typed(kind: int, body: bytes) -> bytes:
    body += bytes((4 - len(body)) % 8)
    return struct.pack("!HH", kind, length_of(body, 4)) + body


def with_length(layout: str, values: Sequence[object], tail: bytes = b"") -> bytes:
    """A record that starts with its own length, which the layout leaves out."""
    body = struct.pack(layout, *values) + tail
    return length_of(body, 2).to_bytes(2) + body


def chosen(choices: Sequence[Choice], index: int, error: Error) -> Choice:
    require(index < len(choices), error)
    return choices[index]


def flag_names(names: Sequence[str], bits: int, error: Error) -> tuple[str, ...]:
    require(not bits >> len(names), error)
    return tuple(name for bit, name in enumerate(names) if bits >> bit & 1) if bits else ()


def flag_bits(names: Sequence[str], present: Sequence[str] | frozenset[str]) -> int:
    return sum(1 << bit for bit, name in enumerate(names) if name in present)


def narrow_port(wide: int, error: Error) -> int:
    require(wide < ports.FIRST_RESERVED or wide >= ports.WIDE_OFFSET + ports.FIRST_RESERVED, error)
    return wide & 0xFFFF


def as_text(text: str, size: int) -> bytes:
    """Cut so that a terminator fits, and never inside a character."""
    return text.encode(errors="replace")[: size - 1].decode(errors="ignore").encode()


def duration(seconds: float) -> tuple[int, int]:
    seconds = max(seconds, 0)
    return int(seconds), int(seconds % 1 * 1e9)
