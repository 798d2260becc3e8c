"""The hashes that choose links, members and buckets. They equal Open vSwitch's, so that each flow goes the same way.

They are MurmurHash3 and lookup3, over little-endian words, each with a variant ending.
"""

import struct
from collections.abc import Iterable

_WORD = 0xFFFFFFFF


def _rotated(word: int, count: int) -> int:
    word &= _WORD
    return (word << count | word >> 32 - count) & _WORD


def words_of(data: bytes, multiple: int = 4) -> tuple[int, ...]:
    data += bytes(-len(data) % multiple)
    return struct.unpack(f"<{len(data) // 4}I", data)


def murmur(words: Iterable[int], seed: int, ending: int) -> int:
    state = seed
    for word in words:
        state = _rotated(state ^ _rotated(word * 0xCC9E2D51, 15) * 0x1B873593, 13) * 5 + 0xE6546B64 & _WORD
    state ^= ending
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ state >> shift) * factor & _WORD
    return state


def of_bytes(data: bytes, seed: int) -> int:
    return murmur(words_of(data), seed, len(data))


def of_pair(first: int, second: int) -> int:
    return murmur((0, second), first, 8)


def of_truth(truth: bool, seed: int) -> int:
    return of_pair(1 if truth else 2, 0) ^ _rotated(seed, 1)


def lookup3(data: bytes, seed: int) -> int:
    a = b = c = 0xDEADBEEF + len(data) + seed & _WORD
    words = words_of(data, 12)
    for at in range(0, len(words), 3):
        a, b, c = a + words[at], b + words[at + 1], c + words[at + 2]
        if (at + 3) * 4 <= len(data):
            for count in (4, 6, 8, 16, 19, 4):
                a, b, c = b, c + b, (a - c) ^ _rotated(c, count)
        else:
            for count in (14, 11, 25, 16, 4, 14, 24):
                a, b, c = b, (c ^ b) - _rotated(b, count), a
            return b & _WORD
    return c & _WORD
