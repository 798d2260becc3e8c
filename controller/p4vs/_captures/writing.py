"""Writes classic pcap: Ethernet, little-endian, in microseconds, which every tool reads."""

import struct

FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262_144, 1)
_RECORD = struct.Struct("<4I")


def pcap_record(nanoseconds: int, frame: bytes) -> bytes:
    return _RECORD.pack(*divmod(nanoseconds // 1000, 10**6), len(frame), len(frame)) + frame
