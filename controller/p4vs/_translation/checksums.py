"""The Internet checksum's incremental update, and SCTP's CRC32c."""

import struct


def adjust(checksum: int, old: bytes, new: bytes) -> int:
    """RFC 1624, equation 3, for each word that differs. A wrong checksum stays wrong."""
    words = f"!{len(old) // 2}H"
    total = checksum ^ 0xFFFF
    for before, after in zip(struct.unpack(words, old), struct.unpack(words, new), strict=True):
        if before != after:
            total += (before ^ 0xFFFF) + after
    while total > 0xFFFF:
        total = (total & 0xFFFF) + (total >> 16)
    return total ^ 0xFFFF


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


_CRC_TABLE = tuple(map(_crc_of_byte, range(256)))


def _crc32c_change(difference: bytes) -> int:
    """What to XOR into a message's CRC32c when `difference`, of the same length, is XORed into the message."""
    crc = 0
    for byte in difference:
        crc = crc >> 8 ^ _CRC_TABLE[(crc ^ byte) & 0xFF]
    return crc


def set_sctp_ports(frame: bytearray, start: int, end: int, ports: bytes) -> None:
    """In the SCTP packet that lies between these offsets. A wrong checksum stays wrong."""
    difference = (int.from_bytes(frame[start : start + 4]) ^ int.from_bytes(ports)).to_bytes(4)
    change = _crc32c_change(difference.ljust(end - start, b"\0"))
    checksum = int.from_bytes(frame[start + 8 : start + 12], "little") ^ change
    frame[start : start + 4], frame[start + 8 : start + 12] = ports, checksum.to_bytes(4, "little")
