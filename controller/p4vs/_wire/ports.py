"""The messages about ports."""

import struct
from typing import NamedTuple

from p4vs._flow.port_numbers import widen
from p4vs._wire.cursor import ALL_64, as_property, as_text, duration, narrow_port, with_length
from p4vs._wire.errors import Error
from p4vs._wire.messages import Request, message
from p4vs._wire.versions import V10, V13

ADDED, DELETED, MODIFIED = range(3)
_LINK_DOWN, _LIVE, _ADMINISTRATIVELY_DOWN = 1, 4, 1
_ONLY_IN_V10 = 0x12  # no-stp and no-flood
_ETHERNET = 0
_NAME_BYTES = 16


class PortState(NamedTuple):
    number: int
    name: str
    mac: int
    config: int
    link_up: bool
    is_live: bool = True  # as far as the link's protocols know


class PortCounts(NamedTuple):
    rx_packets: int = 0
    tx_packets: int = 0
    rx_bytes: int = 0
    tx_bytes: int = 0
    rx_dropped: int = 0
    tx_dropped: int = 0
    rx_errors: int = 0
    tx_errors: int = ALL_64  # which means that it is not counted


class PortMod(NamedTuple):
    number: int
    mac: int
    config: int
    mask: int


def port_description(port: PortState, version: int) -> bytes:
    mac, name = port.mac.to_bytes(6), as_text(port.name, _NAME_BYTES)
    is_up = port.link_up and not port.config & _ADMINISTRATIVELY_DOWN
    if version == V10:
        return struct.pack("!H6s16sII16x", port.number, mac, name, port.config, 0 if is_up else _LINK_DOWN)
    common = struct.pack(
        "!6s2x16sII", mac, name, port.config & ~_ONLY_IN_V10, _LIVE * port.is_live if is_up else _LINK_DOWN
    )
    if version == V13:
        return struct.pack("!I4x32s24x", widen(port.number), common)
    return struct.pack("!IH2x32s", widen(port.number), 72, common) + as_property(_ETHERNET, bytes(28))


def port_status(port: PortState, reason: int, version: int) -> bytes:
    return message(version, "port_status", struct.pack("!B7x", reason) + port_description(port, version))


def port_statistics(number: int, counts: PortCounts, age: float, version: int) -> bytes:
    unknown = struct.pack("!4Q", *[ALL_64] * 4)
    if version == V10:
        return struct.pack("!H6x8Q", number, *counts) + unknown
    if version == V13:
        return struct.pack("!I4x8Q32sII", widen(number), *counts, unknown, *duration(age))
    return with_length("!2xIII8Q", (widen(number), *duration(age), *counts), as_property(_ETHERNET, bytes(4) + unknown))


def queue_statistics(number: int, queue: int, counts: PortCounts, age: float, version: int) -> bytes:
    common = struct.pack("!I3Q", queue, counts.tx_bytes, counts.tx_packets, counts.tx_dropped)
    if version == V10:
        return struct.pack("!H2x", number) + common
    entry = struct.pack("!I28sII", widen(number), common, *duration(age))
    return entry if version == V13 else with_length("!6x40s", (entry,), b"")


def read_port(request: Request, size: int, error: Error = Error.BAD_PORT) -> tuple[int, bytes]:
    """The port that starts a request of this size, and what follows it."""
    if request.version == V10:
        port, rest = request.cursor().read_all(f"!H{size - 2}s")
        return port, rest
    port, rest = request.cursor().read_all(f"!I{size - 4}s")
    return narrow_port(port, error), rest


def read_port_mod(request: Request) -> PortMod:
    if request.version == V10:
        number, mac, config, mask = request.cursor().read_all("!H6sII8x")
        return PortMod(number, int.from_bytes(mac), config, mask)
    number, mac, config, mask = request.cursor().read("!I4x6s2xII")
    return PortMod(narrow_port(number, Error.BAD_PORT_TO_MODIFY), int.from_bytes(mac), config, mask & ~_ONLY_IN_V10)
