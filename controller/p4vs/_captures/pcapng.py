"""Writes pcapng: Ethernet, little-endian, in nanoseconds, with a name for each port and a direction for each frame."""

import struct

INBOUND, OUTBOUND = 1, 2

_SECTION, _INTERFACE, _STATISTICS, _PACKET = 0x0A0D0D0A, 1, 5, 6
_COMMENT, _APPLICATION, _NAME, _RESOLUTION, _FLAGS, _LOST_BY_THE_SYSTEM = 1, 4, 2, 9, 2, 7
_ETHERNET, _NANOSECONDS = 1, b"\x09"
_PACKET_HEAD = struct.Struct("<5I")


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _options(*options: tuple[int, bytes]) -> bytes:
    return b"".join(struct.pack("<HH", code, len(value)) + _padded(value) for code, value in (*options, (0, b"")))


def _block(kind: int, body: bytes) -> bytes:
    length = (len(body) + 12).to_bytes(4, "little")
    return kind.to_bytes(4, "little") + length + body + length


def section() -> bytes:
    return _block(_SECTION, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1) + _options((_APPLICATION, b"p4vs")))


def interface(name: str, snap_length: int) -> bytes:
    """They are numbered from 0 as they come."""
    options = _options((_NAME, name.encode(errors="replace")[:1024]), (_RESOLUTION, _NANOSECONDS))
    return _block(_INTERFACE, struct.pack("<H2xI", _ETHERNET, snap_length) + options)


def packet_options(direction: int, comment: str = "") -> bytes:
    return _options((_FLAGS, direction.to_bytes(4, "little")), *[(_COMMENT, comment.encode())] * bool(comment))


def packet(interface_number: int, nanoseconds: int, data: bytes, length: int, options: bytes) -> bytes:
    head = _PACKET_HEAD.pack(interface_number, *divmod(nanoseconds, 1 << 32), len(data), length)
    return _block(_PACKET, head + _padded(data) + options)


def losses(nanoseconds: int, lost: int) -> bytes:
    """Of the whole capture, though the format has them under an interface."""
    head = struct.pack("<3I", 0, *divmod(nanoseconds, 1 << 32))
    return _block(_STATISTICS, head + _options((_LOST_BY_THE_SYSTEM, lost.to_bytes(8, "little"))))
