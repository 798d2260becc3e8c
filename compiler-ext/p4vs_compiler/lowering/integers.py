"""The unbounded integers of p4c's JSON, computed a 32-bit word at a time.

Only the words that an assignment or a comparison asks for are ever written out.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

from p4vs_compiler.errors import UnsupportedError
from p4vs_compiler.lowering.words import (
    ONE,
    WORD_BITS,
    ZERO,
    Word,
    all_of,
    choose,
    compare,
    literal,
    low_bits,
    words_for,
)


@dataclass(frozen=True)
class Integer:
    bits: int | None  # it is below 2 ** bits; None if it may be negative
    compute: Callable[[int], Word]  # a word of its two's complement, lowest first

    def word(self, index: int) -> Word:
        past_the_end = self.bits is not None and WORD_BITS * index >= self.bits
        return ZERO if index < 0 or past_the_end else self.compute(index)

    def words(self, count: int) -> list[Word]:
        return [self.word(index) for index in range(count)]

    def unsigned_bits(self) -> int:
        if self.bits is None:
            raise UnsupportedError("a signed comparison or shift")
        return self.bits

    def as_constant(self) -> int | None:
        words = self.words(words_for(self.unsigned_bits()))
        if not all(word.is_constant for word in words):
            return None
        return sum(word.ones << WORD_BITS * index for index, word in enumerate(words))


def constant(number: int) -> Integer:
    return Integer(number.bit_length() if number >= 0 else None, lambda index: literal(number >> WORD_BITS * index))


def from_words(words: Sequence[Word]) -> Integer:
    return Integer(WORD_BITS * (len(words) - 1) + words[-1].ones.bit_length(), words.__getitem__)


def from_condition(condition: str) -> Integer:
    return from_words([choose(condition, ONE, ZERO)])


def _wider(left: Integer, right: Integer, extra: int = 0) -> int | None:
    return None if left.bits is None or right.bits is None else max(left.bits, right.bits) + extra


def _below(left: list[Word], right: list[Word]) -> str:
    below = compare(left[0], "<", right[0])
    for ours, theirs in zip(left[1:], right[1:], strict=True):
        below = f"({compare(ours, '<', theirs)} || ({compare(ours, '==', theirs)} && {below}))"
    return below


def comparison(left: Integer, op: str, right: Integer) -> str:
    count = words_for(max(left.unsigned_bits(), right.unsigned_bits()))
    ours, theirs = left.words(count), right.words(count)
    if count == 1:
        return compare(ours[0], op, theirs[0])
    if op in ("==", "!="):
        condition = all_of([compare(a, "==", b) for a, b in zip(ours, theirs, strict=True)])
    else:
        condition = _below(ours, theirs) if op in ("<", ">=") else _below(theirs, ours)
    return condition if op in ("==", "<", ">") else f"(!{condition})"


def bitwise_and(left: Integer, right: Integer) -> Integer:
    bits = min((side.bits for side in (left, right) if side.bits is not None), default=None)
    return Integer(bits, lambda index: left.word(index) & right.word(index))


def bitwise_or(left: Integer, right: Integer) -> Integer:
    return Integer(_wider(left, right), lambda index: left.word(index) | right.word(index))


def bitwise_xor(left: Integer, right: Integer) -> Integer:
    return Integer(_wider(left, right), lambda index: left.word(index) ^ right.word(index))


def complement(value: Integer) -> Integer:
    return Integer(None, lambda index: ~value.word(index))


def add(left: Integer, right: Integer) -> Integer:
    def word(index: int) -> Word:
        carry = choose(_below(complement(left).words(index), right.words(index)), ONE, ZERO) if index else ZERO
        return left.word(index) + right.word(index) + carry

    return Integer(_wider(left, right, 1), word)


def subtract(left: Integer, right: Integer) -> Integer:
    def word(index: int) -> Word:
        borrow = choose(_below(left.words(index), right.words(index)), ONE, ZERO) if index else ZERO
        return left.word(index) - right.word(index) - borrow

    return Integer(None, word)


def _high_half(left: Word, right: Word) -> Word:
    """The upper word of the product, from the products of 16-bit halves."""
    half = low_bits(16)
    low = (left >> 16) * (right & half) + ((left & half) * (right & half) >> 16)
    middle = (left & half) * (right >> 16) + (low & half)
    return (left >> 16) * (right >> 16) + (low >> 16) + (middle >> 16)


def multiply(left: Integer, right: Integer) -> Integer:
    def word(index: int) -> Word:
        if index > 1:
            raise UnsupportedError("a product wider than 64 bits")
        if index == 0:
            return left.word(0) * right.word(0)
        return _high_half(left.word(0), right.word(0)) + left.word(0) * right.word(1) + left.word(1) * right.word(0)

    return Integer(None if left.bits is None or right.bits is None else left.bits + right.bits, word)


def either(condition: str, then: Integer, otherwise: Integer) -> Integer:
    return Integer(_wider(then, otherwise), lambda index: choose(condition, then.word(index), otherwise.word(index)))


def shifted(value: Integer, up: int) -> Integer:
    """`value << up`, or `value >> -up`."""

    def word(index: int) -> Word:
        first, offset = divmod(WORD_BITS * index - up, WORD_BITS)
        return value.word(first) >> offset | (value.word(first + 1) << WORD_BITS - offset if offset else ZERO)

    return Integer(None if value.bits is None else max(value.bits + up, 0), word)


def field_of(value: Integer, lowest: int, bits: int) -> Integer:
    return bitwise_and(shifted(value, -lowest), constant((1 << bits) - 1))


def _shift(value: Integer, op: str, count: Integer) -> Integer:
    """A variable count picks one of the shifts by whole words, each of which is then shifted by the rest."""
    way = 1 if op == "<<" else -1
    if (number := count.as_constant()) is not None:
        return shifted(value, way * number)
    if count.unsigned_bits() > WORD_BITS:
        raise UnsupportedError(f"a shift by a variable of more than {WORD_BITS} bits")
    rest, whole = count.word(0) & literal(WORD_BITS - 1), count.word(0) >> 5

    def moved(index: int) -> Word:
        near, far = value.word(index), value.word(index - way)
        spilt = far.shifted_by(">>" if op == "<<" else "<<", rest ^ literal(WORD_BITS - 1))
        return near.shifted_by(op, rest) | (spilt >> 1 if op == "<<" else spilt << 1)

    def word(index: int) -> Word:
        reach = index + 1 if op == "<<" else words_for(value.unsigned_bits()) - index
        choices = (choose(compare(whole, "==", literal(n)), moved(index - way * n), ZERO) for n in range(reach))
        return reduce(operator.or_, choices, ZERO)

    return Integer(None if op == "<<" else value.bits, word)


BINARY: dict[str, Callable[[Integer, Integer], Integer]] = {
    "&": bitwise_and,
    "|": bitwise_or,
    "^": bitwise_xor,
    "+": add,
    "-": subtract,
    "*": multiply,
    "<<": lambda value, count: _shift(value, "<<", count),
    ">>": lambda value, count: _shift(value, ">>", count),
}
