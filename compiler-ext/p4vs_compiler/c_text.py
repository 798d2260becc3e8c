"""Small pieces of C text: names, types, literals and blocks."""

import re
from collections.abc import Hashable, Iterable

from p4vs_compiler.errors import UnsupportedError

MAX_BITS = 128


def identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_") or "unnamed"


def string(text: str) -> str:
    """Any byte that could end the literal, or start an escape or a trigraph, is written in octal."""
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in text.encode(errors="replace"))
    return f'"{"".join(plain)}"'


def storage_bytes(bits: int, what: str) -> int:
    """The size of the smallest C integer that holds `bits`."""
    if bits > MAX_BITS:
        raise UnsupportedError(f"a value wider than {MAX_BITS} bits", what)
    return next(size for size in (1, 2, 4, 8, 16) if bits <= 8 * size)


def unsigned_type(bits: int) -> str:
    return f"u{8 * storage_bytes(bits, 'an expression')}"


def literal(value: int, width: int) -> str:
    value &= (1 << width) - 1
    if value >> 64:
        return f"U128({value >> 64:#x}, {value & (1 << 64) - 1:#x})"
    return f"(u{width}){value if value < 10 else hex(value)}"


def words(value: int, count: int) -> str:
    """An initialiser for `count` 64-bit words that hold `value`, lowest first."""
    return "{" + ", ".join(hex(value >> 64 * i & (1 << 64) - 1) for i in range(max(count, 1))) + "}"


def indented(lines: Iterable[str]) -> list[str]:
    return [line if not line or re.fullmatch(r"(?!default)\w+:", line) else f"    {line}" for line in lines]


def block(head: str, body: Iterable[str], tail: str = "}") -> list[str]:
    return [f"{head} {{".lstrip(), *indented(body), tail]


class Namespace:
    """Gives each thing one C name, which no other thing has."""

    def __init__(self) -> None:
        self._names: dict[Hashable, str] = {}
        self._taken: set[str] = set()

    def name(self, thing: Hashable, wish: str) -> str:
        if thing not in self._names:
            name = identifier(wish)
            while name in self._taken:
                name += "_"
            self._taken.add(name)
            self._names[thing] = name
        return self._names[thing]
