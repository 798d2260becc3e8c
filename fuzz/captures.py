"""Any bytes are refused with a P4vsError, or give frames that are in them, at times that pcap can write."""

import struct
from contextlib import suppress

from p4vs._captures.reading import SECOND, records
from p4vs._errors import P4vsError

_FRAME = bytes(range(20))
WORDS = ("\n\r\r\n", "\x1a+<M", "M<+\x1a")


def _pcap(order: str, magic: int) -> bytes:
    return struct.pack(f"{order}IHHiIII4I", magic, 2, 4, 0, 0, 65535, 1, 1, 2, len(_FRAME), len(_FRAME)) + _FRAME


def _pcapng(order: str) -> bytes:
    blocks = (
        (0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1)),
        (1, struct.pack(f"{order}H2xIHHB3xHHq", 1, 0, 9, 1, 9, 14, 8, 5)),
        (6, struct.pack(f"{order}5I", 0, 0, 1, len(_FRAME), len(_FRAME)) + _FRAME),
        (2, struct.pack(f"{order}2H4I", 0, 0, 0, 2, len(_FRAME), len(_FRAME)) + _FRAME),
        (3, struct.pack(f"{order}I", len(_FRAME)) + _FRAME),
    )
    word = struct.Struct(f"{order}I").pack
    return b"".join(word(kind) + word(len(body) + 12) + body + word(len(body) + 12) for kind, body in blocks)


SEEDS = tuple(seed for order in "<>" for seed in (_pcap(order, 0xA1B2C3D4), _pcap(order, 0xA1B23C4D), _pcapng(order)))


def check(data: bytes) -> None:
    with suppress(P4vsError):
        for time, frame, _ in records(data, "input"):
            assert frame in data and 0 <= time < SECOND << 32
