"""Reads pcap and pcapng, of either byte order and any time unit."""

import heapq
import logging
import mmap
import struct
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path

from p4vs._errors import P4vsError

log = logging.getLogger(__name__)

MAX_FRAME_BYTES = 65_279
MAX_PIPED_BYTES = 1 << 30
SECOND = 10**9

Data = bytes | mmap.mmap
Record = tuple[int, bytes, int]  # nanoseconds, the frame, its length on the wire
Arrival = tuple[int, int, bytes]  # nanoseconds, port, frame

_ETHERNET = 1
_PCAP_TICKS = {0xA1B2C3D4: 1000, 0xA1B23C4D: 1}  # nanoseconds in a tick, by magic number
_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_BYTE_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
_TIME_RESOLUTION, _TIME_OFFSET = 9, 14


class _DamageError(Exception):
    pass


_CUT_SHORT = "the file ends in the middle of it; repair the capture with `editcap`"


def _require_ethernet(link_type: int) -> None:
    if link_type != _ETHERNET:
        raise _DamageError(f"its link type is {link_type}, not Ethernet (1); capture on one interface, not on `any`")


def _frame(data: Data, start: int, length: int, end: int) -> bytes:
    if length > MAX_FRAME_BYTES:
        raise _DamageError(f"it has {length:,} bytes, and the most is {MAX_FRAME_BYTES:,}")
    if start + length > end:
        raise _DamageError(_CUT_SHORT)
    return data[start : start + length]


def _pcap_records(data: Data, order: str, tick: int) -> Iterator[Record]:
    (link,) = struct.unpack_from(f"{order}I", data, 20)
    _require_ethernet(link & 0xFFFF)
    checksum_bytes = 2 * (link >> 28) if link & 1 << 26 else 0
    header, at, end = struct.Struct(f"{order}4I"), 24, len(data)
    while at < end:
        seconds, ticks, length, on_the_wire = header.unpack_from(data, at)
        frame = _frame(data, at + 16, length, end)
        if checksum_bytes:
            on_the_wire = max(on_the_wire - checksum_bytes, 0)
            frame = frame[:on_the_wire]
        yield seconds * SECOND + ticks * tick, frame, on_the_wire
        at += 16 + length


def _interface(body: bytes, order: str) -> tuple[int, int, int]:
    """Its link type, its ticks in a second, and the seconds to add to its times."""
    (link_type,), ticks, offset, at = struct.unpack_from(f"{order}H", body), 10**6, 0, 8
    while at + 4 <= len(body):
        code, length = struct.unpack_from(f"{order}HH", body, at)
        if code == _TIME_RESOLUTION:
            (power,) = struct.unpack_from("B", body, at + 4)
            ticks = 2 ** (power & 0x7F) if power & 0x80 else 10**power
        elif code == _TIME_OFFSET:
            (offset,) = struct.unpack_from(f"{order}q", body, at + 4)
        at += 4 + -(-length // 4) * 4
    return link_type, ticks, offset


def _pcapng_records(data: Data) -> Iterator[Record]:
    at, order, time = 0, "<", 0
    interfaces: list[tuple[int, int, int]] = []
    while at < len(data):
        if struct.unpack_from("<I", data, at)[0] == _SECTION:
            order, interfaces = _BYTE_ORDERS.get(data[at + 8 : at + 12], ""), []
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if not order or size < 12 or size % 4:
            raise _DamageError(f"the block at byte {at} is damaged; repair the capture with `editcap`")
        if at + size > len(data):
            raise _DamageError(_CUT_SHORT)
        if kind == _INTERFACE:
            interfaces.append(_interface(data[at + 8 : at + size - 4], order))
        elif kind in (_PACKET, _OLD_PACKET, _SIMPLE_PACKET):
            number = 0 if kind == _SIMPLE_PACKET else struct.unpack_from(order + "IH"[kind != _PACKET], data, at + 8)[0]
            if number >= len(interfaces):
                raise _DamageError(f"it names interface {number}, which the capture does not describe")
            link_type, ticks, offset = interfaces[number]
            _require_ethernet(link_type)
            if kind == _SIMPLE_PACKET:  # it has no time, so it keeps that of the frame before
                (on_the_wire,) = struct.unpack_from(f"{order}I", data, at + 8)
                start, length = at + 12, min(on_the_wire, size - 16)
            else:
                high, low, length, on_the_wire = struct.unpack_from(f"{order}4I", data, at + 12)
                start, time = at + 28, (high << 32 | low) * SECOND // ticks + offset * SECOND
            yield time, _frame(data, start, length, at + size - 4), on_the_wire
        at += size


def records(data: Data, name: str) -> Iterator[Record]:
    readers = [_pcapng_records(data)] if data[:4] == _SECTION.to_bytes(4) else []
    for order, magic in (("<", int.from_bytes(data[:4], "little")), (">", int.from_bytes(data[:4]))):
        if magic in _PCAP_TICKS:
            readers.append(_pcap_records(data, order, _PCAP_TICKS[magic]))
    if not readers:
        advice = "unpack it with `gunzip`" if data[:2] == b"\x1f\x8b" else "give a pcap or pcapng file"
        raise P4vsError(f"{name}: this is not a capture; {advice}")
    count = 0
    try:
        for record in readers[0]:
            if not 0 <= record[0] < SECOND << 32:
                raise _DamageError("its time is not between the years 1970 and 2106")
            yield record
            count += 1
    except (_DamageError, struct.error) as error:
        reason = _CUT_SHORT if isinstance(error, struct.error) else error
        raise P4vsError(f"{name}: frame {count + 1}: {reason}") from None


def _contents(path: Path) -> Data:
    try:
        with path.open("rb") as file:
            if path.is_file() and path.stat().st_size:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            data = file.read(4)
            if (
                data == _SECTION.to_bytes(4)
                or {int.from_bytes(data), int.from_bytes(data, "little")} & _PCAP_TICKS.keys()
            ):
                data += file.read(MAX_PIPED_BYTES)
    except OSError as error:
        raise P4vsError(f"{path}: cannot read it ({error.strerror}); name a pcap or pcapng file") from None
    if len(data) > MAX_PIPED_BYTES:
        raise P4vsError(f"{path}: a piped capture can have {MAX_PIPED_BYTES >> 20} MiB; save it to a file first")
    return data


class Capture:
    """One file's frames, all checked when it is opened, arriving on one port."""

    def __init__(self, path: Path, port: int) -> None:
        self.path, self.port, self._data = path, port, _contents(path)
        self.count, self._in_order = 0, True
        latest = cut = 0
        for time, frame, on_the_wire in records(self._data, str(self.path)):
            self.count += 1
            self._in_order &= time >= latest
            latest = time
            cut += len(frame) < on_the_wire
        if cut:
            log.warning("%s: %d frames were cut short when captured, and go in as they are", path, cut)

    def in_file_order(self) -> Iterator[Arrival]:
        return ((time, self.port, frame) for time, frame, _ in records(self._data, str(self.path)))

    def __iter__(self) -> Iterator[Arrival]:
        arrivals = self.in_file_order()
        return arrivals if self._in_order else iter(sorted(arrivals, key=itemgetter(0)))


def in_time_order(captures: Iterable[Capture]) -> Iterator[Arrival]:
    """Frames of one time keep the order of their captures, and their order within each."""
    return iter(heapq.merge(*captures, key=itemgetter(0)))
