"""The constructs in workout/, against values that Python computes from seeded inputs."""

import operator
import random
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import product

import pytest
from finsy.proto import p4r
from scapy.utils import checksum

from tests.compiler.harness import Datapath, committed, running

ARITHMETIC, LOOKUPS, HASHES, STACKS, VARBITS, UNIONS, TUNNEL = PORTS = range(1, 8)
TYPES = ("u1", "u7", "u13", "u32", "u63", "u64", "u65", "u100", "s3", "s32", "s64", "s65", "u128", "s128")
Fields = list[tuple[int, int]]  # each value with its width


@pytest.fixture(scope="module")
def workout() -> Iterator[Datapath]:
    with running(committed("workout"), PORTS) as datapath:
        yield datapath


def packed(fields: Iterable[tuple[int, int]]) -> bytes:
    bits = "".join(f"{value % 2**width:0{width}b}" for value, width in fields)
    return int(bits, 2).to_bytes(len(bits) // 8)


def arithmetic_case(kind: str, rng: random.Random) -> tuple[bytes, bytes]:
    """One type's header, before and after."""
    width = int(kind[1:])
    low = -(2 ** (width - 1)) if kind[0] == "s" else 0
    high = low + 2**width - 1

    def wrap(value: int, low: int = low) -> int:
        return (value - low) % 2**width + low

    a, b = (
        wrap(rng.choice([low, high, 0, 1, -1, high - 1, *(rng.getrandbits(width) for _ in range(5))])) for _ in "ab"
    )
    n = rng.choice([0, 1, width - 1, width, 63, 64, 127, 128, 255, rng.randrange(width)])
    order = (a < b) << 2 | (a == b) << 1 | (wrap(a + b) >= b)
    results = [a + b, a - b, a * b, -a, ~a, (a & b) ^ (a | ~b), a << n, a >> n, min(a, b)]
    results += [wrap(a + b) >> 1, wrap(a * a - b) >> (n & 3), n]
    results += [min(max(value, low), high) if width < 128 else 0 for value in (a + b, a - b)]
    operands = [(a, width), (b, width), (n, 8)]
    casts = [(wrap(a, -(2 ** (width - 1))), 128), ((a - b) % 2**width, 5)]
    return (
        packed([(0, 3), *operands, (0, len(results) * width + 128 + 5)]),
        packed([(order, 3), *operands, *((result, width) for result in results), *casts]),
    )


def test_arithmetic_at_every_width(workout: Datapath) -> None:
    rng = random.Random(3)
    cases = [[arithmetic_case(kind, rng) for kind in TYPES] for _ in range(400)]
    answers = workout.answers(ARITHMETIC, (b"".join(before for before, _ in case) for case in cases))
    for case, answer in zip(cases, answers, strict=True):
        for kind, (_, after) in zip(TYPES, case, strict=True):
            assert answer[: len(after)].hex() == after.hex(), kind
            answer = answer[len(after) :]


def constant_results(narrow: int) -> Fields:
    """The first entry that matches, and then the longest prefix."""
    optional = narrow >> 4 & 3
    first = 1 if narrow & 1 and optional == 2 else 2 if narrow & 2 else 4 if optional == 0 else 5
    return [(first, 8), (min(f"{narrow:012b}0".index("0"), 3), 8)]


def test_priorities_constant_entries_and_direct_counters(workout: Datapath) -> None:
    rng = random.Random(4)
    masks = [sum(1 << bit for bit in rng.sample(range(112), 6)) | 1 << rng.randrange(100, 112) for _ in range(15)]
    rules = {priority: (rng.getrandbits(112), rng.choice(masks)) for priority in rng.sample(range(1, 9999), 200)}
    for priority, (value, mask) in rules.items():
        key = {"narrow": (value >> 100, mask >> 100), "wide": (value % 2**100, mask % 2**100)}
        workout.insert(workout.entry("written", key, "set_written", priority, value=priority))
    keys = [rng.getrandbits(112) for _ in range(1500)]
    matches = [[priority for priority, (value, mask) in rules.items() if not (key ^ value) & mask] for key in keys]
    assert min(map(len, matches)) == 0 and max(map(len, matches)) > 3
    winners = [max(priorities, default=0xFFFF) for priorities in matches]

    assert workout.answers(LOOKUPS, (packed([(key, 112), (0, 32)]) for key in keys)) == [
        packed([(key, 112), (winner, 16), *constant_results(key >> 100)])
        for key, winner in zip(keys, winners, strict=True)
    ]
    every = p4r.Entity(direct_counter_entry={"table_entry": {"table_id": workout.schema.table("written").id}})
    cells = [entity.direct_counter_entry for entity in workout.client.read([every])]
    hits = Counter(winners)
    assert {cell.table_entry.priority: (cell.data.packet_count, cell.data.byte_count) for cell in cells} == {
        priority: (hits[priority], 18 * hits[priority]) for priority in rules
    }


def crc16(data: bytes) -> int:
    """CRC-16/ARC, by long division of the reflected bits."""
    rest = int("".join(f"{byte:08b}"[::-1] for byte in data), 2) << 16
    while rest >> 16:
        rest ^= 0x18005 << rest.bit_length() - 17
    return int(f"{rest:016b}"[::-1], 2)


def test_hashes(workout: Datapath) -> None:
    assert crc16(b"123456789") == 0xBB3D
    rng = random.Random(5)
    inputs = [bytes(13), b"\xff" * 13, *(rng.randbytes(13) for _ in range(100))]
    for data, answer in zip(inputs, workout.answers(HASHES, (data + bytes(16) for data in inputs)), strict=True):
        xor16 = reduce(operator.xor, (int.from_bytes((data + b"\0")[at : at + 2]) for at in range(0, 13, 2)))
        results = [(crc16(data), 16), (zlib.crc32(data), 32), (checksum(data), 16), (xor16, 16)]
        results += [(int.from_bytes(data[9:]), 32), (1000 + zlib.crc32(data[9:] + b"\x5a") % 37, 16)]
        assert answer == data + packed(results)


def shuffled(labels: list[int], operation: int, index: int) -> list[int]:
    if operation == 0:
        return [0x1234 << 1, *labels[:3]]
    if operation == 1:
        return labels[2:]
    if operation == 2:
        return labels[1:3] + labels[1:2]
    return [label + 2 * (at == index) for at, label in enumerate(labels)]


def test_stacks(workout: Datapath) -> None:
    rng = random.Random(6)
    frames, expected = [], []
    for _ in range(500):
        depth, operation, index = rng.randint(1, 4), rng.randrange(4), rng.randrange(6)
        labels = [rng.getrandbits(15) << 1 | (at == depth - 1) for at in range(depth)]
        start, payload = [(operation, 4), (index, 4), (0, 8)], rng.randbytes(rng.randrange(9))
        frames.append(packed([*start, *((label, 16) for label in labels)]) + payload)
        expected.append(packed([*start, *((label, 16) for label in shuffled(labels, operation, index))]) + payload)
    assert workout.answers(STACKS, frames) == expected


def test_parser_errors_reach_ingress(workout: Datapath) -> None:
    too_deep, too_short = b"\x10\x20" * 6, b"\x10\x20\x30"
    assert workout.answers(STACKS, [b"\0\0" + too_deep, b"\0\0" + too_short]) == [
        b"\0\1" + too_deep,
        b"\0\2" + too_short,
    ]


def test_an_empty_stack_has_no_last(workout: Datapath) -> None:
    assert workout.answers(STACKS, [b"\xf0\0\0\1"]) == [b"\xf0\1\0\1"]


def test_varbits(workout: Datapath) -> None:
    bodies = [b"", b"\0", b"\0\0", b"\0\1", b"12345678"]
    for a, b in product(bodies, repeat=2):
        after = (len(a), *a, 7, len(b), *b, 4) if a == b else (len(a), *b, 3, len(b), *a, 3)
        assert workout.answers(VARBITS, [bytes((len(a), *a, 3, len(b), *b, 4, 9))]) == [bytes((*after, 9))]


def test_unions(workout: Datapath) -> None:
    for first, second in product([b"\x11", b"\x82\x33"], [b"\x44", b"\x85\x66"]):
        assert workout.answers(UNIONS, [first + second + b"rest"]) == [2 * first + second.rjust(2, b"\0") + b"rest"]


def test_an_invalid_header_keeps_its_values_for_one_packet(workout: Datapath) -> None:
    assert workout.answers(TUNNEL, [b"\x20\0\0rest"] * 40) == [b"\x21rest"] * 40


@pytest.mark.parametrize("size", [0, 1500, 9000])
def test_headers_may_outgrow_the_headroom(workout: Datapath, size: int) -> None:
    payload = random.Random(size).randbytes(size)
    assert workout.answers(TUNNEL, [b"\x20\7\0" + payload]) == [b"\7" + bytes(199) + b"\x21" + payload]
