"""Headers as t4p4s can handle them: of a fixed size, in no stack, and with no field that a word cannot hold.

A varbit becomes one header for each power of two, of which the parser extracts those that sum to its length.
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
        sizes = [1 << power for power in range((header.max_bytes - header.fixed_bytes).bit_length())]
        self.chunks = {size: f"{name}_chunk{size}" for size in reversed(sizes)}
        self.fixed_part = [name] if fixed else []

    @property
    def instances(self) -> list[str]:
        return [*self.fixed_part, *self.chunks.values()]

    def declarations(self) -> list[str]:
        fields = [f"bit<{piece.bits}> {piece.name};" for pieces in self.pieces.values() for piece in pieces]
        lines = c_text.block(f"header {self.name}_header_t", fields) if fields else []
        for size, name in self.chunks.items():
            step = min(size, _WIDEST_FIELD_BYTES)
            fields = [f"bit<{8 * step}> bytes{at};" for at in range(0, size, step)]
            lines += c_text.block(f"header {name}_header_t", fields)
        return lines
