"""Random frames that are rich in tags, labels and neighbour discovery, and rewrites by field name."""

import struct

from p4vs._flow.slots import SLOTS
from p4vs._translation.replicas import Rewrite


def writing(**values):
    return Rewrite(
        sum(value << SLOTS[name].offset for name, value in values.items()), sum(SLOTS[name].mask for name in values)
    )


def _nd_option(rng):
    length = rng.choice((1, 1, 1, 1, 1, 2, 0))
    address = rng.choice((rng.randbytes(6), rng.randbytes(6), bytes(6)))
    return bytes([rng.choice((1, 2, 14)), length]) + address + bytes(8 * (length == 2))


def _neighbour_discovery(rng):
    message = bytes([rng.choice((135, 136)), rng.random() < 0.05]) + rng.randbytes(22)
    message += b"".join(_nd_option(rng) for _ in range(rng.choice((0, 1, 1, 1, 2, 2, 3))))
    message = message[: rng.choice((rng.randrange(len(message)), *[len(message)] * 6))]
    return struct.pack("!IHBB", 6 << 28, len(message), 58, 255) + rng.randbytes(32) + message


def _udp(rng):
    return struct.pack("!BxH4xBB", 0x45, 32, 64, 17) + rng.randbytes(22)


def _labels(rng):
    entries = [rng.getrandbits(32) & ~0x100 for _ in range(rng.randint(1, 4))]
    return struct.pack(f"!{len(entries)}I", *entries[:-1], entries[-1] | 0x100) + _udp(rng)


def _arp(rng):
    return bytes.fromhex("0001 0800 0604 0001") + rng.randbytes(20)


def layered_frame(rng):
    eth_type, make = rng.choice(
        (
            (0x86DD, _neighbour_discovery),
            (0x86DD, _neighbour_discovery),
            (0x0800, _udp),
            (0x8847, _labels),
            (0x0806, _arp),
        )
    )
    tags = b"".join(struct.pack("!HH", rng.choice((0x8100, 0x88A8)), 5) for _ in range(rng.choice((0, 0, 1, 2, 2, 3))))
    snap = bytes.fromhex("0040 aaaa03 000000") if rng.random() < 0.1 else b""
    padding = bytes(rng.choice((0, 0, 5)))
    return bytes.fromhex("020000000002 020000000001") + tags + snap + eth_type.to_bytes(2) + make(rng) + padding
