"""Our end of the socket that carries a target's frames without loss (targets/dpdk/io/frame_stream.h)."""

import socket
import struct
from collections.abc import Iterable, Iterator

from p4vs._captures.reading import Arrival

SYNC = 0xFFFF  # in place of a port
_RECORD = struct.Struct("=QII")
_CHUNK_BYTES = 1 << 16


def send_frames(stream: socket.socket, arrivals: Iterable[Arrival]) -> None:
    """Sends frames, by datapath port, and then a SYNC, which comes back when they are all finished."""
    chunk = bytearray()
    for time, port, frame in arrivals:
        chunk += _RECORD.pack(time, len(frame), port)
        chunk += frame
        if len(chunk) >= _CHUNK_BYTES:
            stream.sendall(chunk)
            chunk.clear()
    stream.sendall(chunk + _RECORD.pack(0, 0, SYNC))


def received_frames(stream: socket.socket) -> Iterator[Arrival]:
    """What leaves each datapath port, and each SYNC, until the socket closes."""
    with stream.makefile("rb", buffering=_CHUNK_BYTES) as reader:
        while len(header := reader.read(_RECORD.size)) == _RECORD.size:
            time, length, port = _RECORD.unpack(header)
            yield time, port, reader.read(length)
