"""Packs fields into C structs whose offsets both the generated code and the runtime know."""

from collections.abc import Iterable
from dataclasses import dataclass

from p4vs_compiler import c_text


@dataclass(frozen=True)
class Member:
    name: str
    bits: int
    offset: int
    size: int


@dataclass(frozen=True)
class Layout:
    members: tuple[Member, ...]
    words: int

    def declarations(self) -> list[str]:
        """The members in memory order. Padding is named, so that an initialiser zeroes it."""
        lines, at = [], 0
        for member in sorted(self.members, key=lambda member: member.offset):
            if member.offset > at:
                lines.append(f"u8 padding{at}[{member.offset - at}];")
            lines.append(f"u{8 * member.size} {member.name};")
            at = member.offset + member.size
        end = 8 * max(self.words, 1)
        return lines + ([f"u8 padding{at}[{end - at}];"] if end > at else [])

    def pack(self, values: Iterable[int]) -> int:
        """The struct's bytes as one little-endian integer."""
        pairs = zip(self.members, values, strict=True)
        return sum((value & (1 << member.bits) - 1) << 8 * member.offset for member, value in pairs)


def lay_out(fields: Iterable[tuple[str, int]]) -> Layout:
    """Puts each (name, bits) in the first gap that fits, so that neighbours tend to share a word."""
    members, used = [], 0
    for name, bits in fields:
        size = c_text.storage_bytes(bits, name)
        span, offset = (1 << size) - 1, 0
        while used >> offset & span:
            offset += min(size, 8)
        used |= span << offset
        members.append(Member(name, bits, offset, size))
    return Layout(tuple(members), (used.bit_length() + 7) // 8)
