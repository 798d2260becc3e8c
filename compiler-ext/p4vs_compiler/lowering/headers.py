"""Headers as t4p4s can handle them: of a fixed size, in no stack, and with no field that a word cannot hold.

A varbit becomes a header of its own, the *tail*, of its greatest size. The glue extracts it, and gives it its length.
"""

from dataclasses import dataclass

from p4vs_compiler import c_text
from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.lowering.words import WORD_BITS
from p4vs_compiler.program import Field, Header

_WIDEST_FIELD_BYTES = 256  # p4c's limit


@dataclass(frozen=True)
class Piece:
    """`bits` bits of a field, from bit `lowest` up."""

    name: str
    lowest: int
    bits: int


def _cut(name: str, field: Field) -> list[Piece]:
    """In wire order. No piece spans two words of the value, or more than four bytes of the frame."""
    spans, left = [], field.bits
    while left:
        bits = min((left - 1) % WORD_BITS + 1, WORD_BITS - (field.offset + field.bits - left) % 8)
        left -= bits
        spans.append((left, bits))
    return [Piece(f"{name}_from{lowest}" if len(spans) > 1 else name, lowest, bits) for lowest, bits in spans]


class LoweredHeader:
    def __init__(self, header: Header, name: str) -> None:
        if sum(field.bits for field in header.fields) % 8:
            raise UnsupportedError("a header that is not whole bytes", header.name)
        self.source, self.name = header, name
        names = c_text.Namespace()
        fixed = [field for field in header.fields if not field.varbit]
        self.pieces = {field.name: _cut(names.name(field.name, f"f_{field.name}"), field) for field in fixed}
        self.tail = f"{name}_tail" if header.has_varbit else None
        self.fixed_part = [name] if fixed else []

    @property
    def instances(self) -> list[str]:
        return [*self.fixed_part, *filter(None, [self.tail])]

    def declarations(self) -> list[str]:
        fields = [f"bit<{piece.bits}> {piece.name};" for pieces in self.pieces.values() for piece in pieces]
        lines = c_text.block(f"header {self.name}_header_t", fields) if fields else []
        if self.tail:
            size, step = self.source.max_bytes - self.source.fixed_bytes, _WIDEST_FIELD_BYTES
            fields = [f"bit<{8 * min(step, size - at)}> bytes{at};" for at in range(0, size, step)]
            lines += c_text.block(f"header {self.tail}_header_t", fields)
        return lines
