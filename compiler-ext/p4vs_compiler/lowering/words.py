"""P4 expressions of type bit<32>. Each knows which bits it can have set, so that idle masks are left out."""

from dataclasses import dataclass, replace

WORD_BITS = 32
ALL_ONES = (1 << WORD_BITS) - 1


@dataclass(frozen=True)
class Word:
    text: str
    ones: int = ALL_ONES  # the bits that may be set
    is_constant: bool = False  # then `ones` is its value

    def __and__(self, other: "Word") -> "Word":
        if self.is_constant and other.is_constant:
            return literal(self.ones & other.ones)
        for value, mask in ((self, other), (other, self)):
            if mask.is_constant and not value.ones & ~mask.ones:
                return value
        return _combined(self, "&", other, self.ones & other.ones)

    def __or__(self, other: "Word") -> "Word":
        return self._merged("|", other, self.ones | other.ones, self.ones | other.ones)

    def __xor__(self, other: "Word") -> "Word":
        return self._merged("^", other, self.ones ^ other.ones, self.ones | other.ones)

    def __add__(self, other: "Word") -> "Word":
        total = self.ones + other.ones
        return self._merged("+", other, total, (1 << total.bit_length()) - 1)

    def __sub__(self, other: "Word") -> "Word":
        if other.is_constant:
            return self + literal(-other.ones)
        return _combined(self, "-", other, ALL_ONES)

    def __mul__(self, other: "Word") -> "Word":
        if ONE in (self, other):
            return other if self == ONE else self
        return _combined(self, "*", other, (1 << (self.ones * other.ones).bit_length()) - 1)

    def __invert__(self) -> "Word":
        return self ^ literal(ALL_ONES)

    def __lshift__(self, count: int) -> "Word":
        return self._shifted("<<", count, self.ones << count)

    def __rshift__(self, count: int) -> "Word":
        return self._shifted(">>", count, self.ones >> count)

    def shifted_by(self, op: str, count: "Word") -> "Word":
        """`count` must be below 32."""
        return _combined(self, op, count, ALL_ONES if self.ones else 0)

    def _merged(self, op: str, other: "Word", folded: int, ones: int) -> "Word":
        """For an operator that zero does not change."""
        if self.is_constant and other.is_constant:
            return literal(folded)
        if ZERO in (self, other):
            return other if self == ZERO else self
        return _combined(self, op, other, ones)

    def _shifted(self, op: str, count: int, ones: int) -> "Word":
        if self.is_constant:
            return literal(ones)
        # With untyped counts, p4c joins two shifts into one whose count t4p4s cannot read.
        return _combined(self, op, literal(count), ones) if count else self


def literal(number: int) -> Word:
    number &= ALL_ONES
    return Word(f"32w{number if number < 1024 else hex(number)}", number, is_constant=True)


ZERO, ONE = literal(0), literal(1)


def _combined(left: Word, op: str, right: Word, ones: int) -> Word:
    return Word(f"({left.text} {op} {right.text})", ones & ALL_ONES) if ones & ALL_ONES else ZERO


def low_bits(count: int) -> Word:
    return literal((1 << max(count, 0)) - 1)


def words_for(bits: int) -> int:
    return max(1, -(-bits // WORD_BITS))


def compare(left: Word, op: str, right: Word) -> str:
    return f"({left.text} {op} {right.text})"


def choose(condition: str, then: Word, otherwise: Word) -> Word:
    """Not `?:`, whose result p4c would put in a local variable."""
    holds = Word(f"(bit<32>)(bit<1>){condition}", 1)
    if then.is_constant and otherwise.is_constant:
        chosen = otherwise ^ holds * (then ^ otherwise)
    else:
        chosen = holds * then | (holds ^ ONE) * otherwise
    return replace(chosen, ones=chosen.ones & (then.ones | otherwise.ones))


def all_of(conditions: list[str]) -> str:
    return conditions[0] if len(conditions) == 1 else f"({' && '.join(conditions) or 'true'})"
