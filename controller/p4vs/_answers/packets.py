"""The packets that a user asks about, and a switch to ask."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from p4vs._classifier.refinements import Refinements
from p4vs._errors import P4vsError
from p4vs._flow import slots as s
from p4vs._flow.frame import extract
from p4vs._flow.port_numbers import format_port, is_real
from p4vs._flow.words import quoted
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.ports import Port
from p4vs._translation.translator import Translator

SHORTEST_FRAME = 14

_FROM_THE_FRAME = s.PACKET_BITS & ~s.bits_of("in_port", "recirc_id", "dp_hash")
# The offset that `tcpdump -xx` starts a line with, a C prefix, and what may stand between bytes.
_NOT_THE_BYTES = re.compile(r"0x[0-9a-f]{4}:|0x|\\x|[\s:.,-]", re.IGNORECASE)


class Packet(NamedTuple):
    flow: int
    frame: bytes | None = None
    seconds: float = 0  # since the first frame of its captures


def framed(frame: bytes, metadata: int) -> Packet:
    """`metadata` is a flow with what the frame cannot say, such as its port."""
    if len(frame) < SHORTEST_FRAME:
        raise P4vsError(f"the frame has {len(frame)} bytes; an Ethernet header alone has {SHORTEST_FRAME}")
    if metadata & _FROM_THE_FRAME:
        raise P4vsError("the frame gives the headers; beside it give only in_port and other metadata")
    return Packet(extract(frame, 0) | metadata, frame)


def parse_hex(text: str) -> bytes:
    digits = _NOT_THE_BYTES.sub("", text)
    if other := re.search("[^0-9a-fA-F]", digits):
        raise P4vsError(f"the frame has {quoted(other[0])}, which is not a hex digit; write its bytes in hex")
    if len(digits) % 2:
        raise P4vsError(f"the frame has {len(digits)} hex digits; write two for each byte")
    return bytes.fromhex(digits)


def new_translator(pipeline: Pipeline, packets: Iterable[Packet], refinements: Refinements | None = None) -> Translator:
    """One that has learned nothing. With no ports file, a port that one of the packets comes in on exists."""
    if not pipeline.declared_ports:
        numbers = filter(is_real, {s.IN_PORT.get(packet.flow) for packet in packets})
        pipeline = replace(pipeline, ports={n: Port(n, format_port(n)) for n in numbers} | pipeline.ports)
    return Translator(pipeline, refinements or Refinements())
