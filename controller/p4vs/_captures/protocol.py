"""What `p4vs capture` and the running switch say to each other, as JSON on the control socket."""

import struct
from enum import IntFlag
from typing import TypedDict

START, READ, RENEW, CLOSE, STOP = (f"capture/{name}" for name in ("start", "read", "renew", "close", "stop"))
ALL_DROPS = "all"
LONGEST_FRAME = 65535

RECORD = struct.Struct("<QIIHHHH")  # `struct capture_record` of targets/dpdk/io/capture.h


class Kind(IntFlag):
    IN = 1
    OUT = 2
    DROPS = 4


class Request(TypedDict):
    kinds: int
    ports: list[str]  # none: all
    drops: list[str]
    snap_length: int
    filter: str  # classic BPF, in base64
    match: str


class Started(TypedDict):
    id: int
    ports: list[tuple[int, int, str]]  # each port's number in the P4 program, its number in OpenFlow, and its name
    reasons: list[str]  # by the number that records have
    match: tuple[int, int]  # the value and the mask


class Piece(TypedDict):
    lost: int  # so far
    records: str  # in base64
