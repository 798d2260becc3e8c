"""Large segments as a guest sends them, and what a network card makes of them."""

import random
import struct
from ipaddress import ip_address

from tests.ports.front_end import Request

TCP, UDP = 6, 17
_FIN_AND_PSH, _CWR = 0x09, 0x80


def _sum(data):
    return int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF or 0xFFFF


def large_segment(size, mss=1400, six=False, protocol=TCP, flags=0x18, sequence=1000, source_port=999):
    """Its request and its frame, from host 1 to host 2. With an `mss` of 0, only the checksum is left to do."""
    payload = random.Random(size).randbytes(size)
    addresses = b"".join(ip_address(f"fd00::{host}" if six else f"10.0.0.{host}").packed for host in (1, 2))
    length = size + (20 if protocol == TCP else 8)
    partial = _sum(addresses + struct.pack("!HH", protocol, length))
    if protocol == TCP:
        transport = struct.pack("!HHIIBBHHH", source_port, 80, sequence, 1, 0x50, flags, 65535, partial, 0)
    else:
        transport = struct.pack("!4H", source_port, 80, length, partial)
    if six:
        network = struct.pack("!HIHBB", 0x86DD, 6 << 28, length, protocol, 64) + addresses
    else:
        network = bytearray(struct.pack("!HBxHHHBB2x", 0x800, 0x45, 20 + length, 7, 0x4000, 64, protocol) + addresses)
        network[12:14] = (0xFFFF - _sum(network[2:])).to_bytes(2)
    before = bytes.fromhex("020000000002 020000000001") + network
    kind = ((4 if six else 1) | flags & _CWR) * bool(mss)
    return Request(1, kind, 0, mss, len(before), 16 if protocol == TCP else 6), before + transport + payload


def _with_checksum(request, frame):
    at, checksum = request.csum_start + request.csum_offset, 0xFFFF - _sum(frame[request.csum_start :])
    return bytes(frame[:at] + (checksum or 0xFFFF * (request.csum_offset == 6)).to_bytes(2) + frame[at + 2 :])


def on_the_wire(request, frame):
    if not request.gso_type:
        return [_with_checksum(request, frame) if request.flags else frame]
    six, tcp = request.gso_type & 4, request.csum_start
    ip, payload, frames = tcp - (40 if six else 20), frame[tcp + 20 :], []
    for number, offset in enumerate(range(0, len(payload), request.gso_size)):
        piece = bytearray(frame[: tcp + 20] + payload[offset : offset + request.gso_size])

        def add(layout, at, amount, modulus, piece=piece):
            struct.pack_into(layout, piece, at, (struct.unpack_from(layout, piece, at)[0] + amount) % modulus)

        add("!H", ip + (4 if six else 2), len(piece) - len(frame), 1 << 16)
        if not six:
            add("!H", ip + 4, number, 1 << 16)
            piece[ip + 10 : ip + 12] = (0xFFFF - _sum(piece[ip : ip + 10] + piece[ip + 12 : tcp])).to_bytes(2)
        add("!I", tcp + 4, offset, 1 << 32)
        add("!H", tcp + 16, len(piece) - len(frame), 0xFFFF)
        piece[tcp + 13] &= ~(_CWR * bool(offset) | _FIN_AND_PSH * (offset + request.gso_size < len(payload)))
        frames.append(_with_checksum(request, piece))
    return frames
