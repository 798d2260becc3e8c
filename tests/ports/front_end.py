"""A vhost-user front end and its guest's driver, from the two specifications. It writes whatever a test asks."""

import mmap
import os
import socket
import struct
from contextlib import ExitStack
from typing import NamedTuple

from tests.ports.support import eventually

CSUM, GUEST_CSUM, GUEST_TSO4, GUEST_TSO6, GUEST_ECN, HOST_TSO4, HOST_TSO6, MRG_RXBUF, MQ = (
    1 << bit for bit in (0, 1, 7, 8, 9, 11, 12, 15, 22)
)
LOG_ALL, INDIRECT_DESC, EVENT_IDX, PROTOCOL_FEATURES, VERSION_1 = (1 << bit for bit in (26, 28, 29, 30, 32))
PLAIN = VERSION_1 | MRG_RXBUF | INDIRECT_DESC
OFFLOADS = PLAIN | CSUM | GUEST_CSUM | GUEST_TSO4 | GUEST_TSO6 | GUEST_ECN | HOST_TSO4 | HOST_TSO6
NEXT, WRITE, INDIRECT = 1, 2, 4
GET_FEATURES, SET_FEATURES, SET_OWNER, SET_MEM_TABLE, SET_LOG_BASE = 1, 2, 3, 5, 6
SET_VRING_NUM, SET_VRING_ADDR, SET_VRING_BASE, GET_VRING_BASE, SET_VRING_KICK, SET_VRING_CALL = range(8, 14)
SET_PROTOCOL_FEATURES, SET_VRING_ENABLE = 16, 18
_MQ_LOG_SHMFD_AND_REPLY_ACK = 0b1011

MEMORY_BYTES, PAGE_BYTES, SIZE, BUFFER_BYTES = 16 << 20, 4096, 256, 2048
SEAM = MEMORY_BYTES // 2  # where the second region starts
_QUEUE_BYTES, _FRONT_END_ADDRESS = 1 << 20, 1 << 40


class Request(NamedTuple):
    """A virtio-net header."""

    flags: int = 0
    gso_type: int = 0
    hdr_len: int = 0
    gso_size: int = 0
    csum_start: int = 0
    csum_offset: int = 0

    def packed(self):
        return struct.pack("<BB4H", *self)


NO_REQUEST = Request()


class Queue:
    def __init__(self, memory, number):
        self.memory, self.number = memory, number
        self.descriptors = (number + 1) * _QUEUE_BYTES
        self.available, self.used, self.buffers = (self.descriptors + page * PAGE_BYTES for page in (1, 2, 3))
        self.offered = self.seen = 0
        self.kick, self.call = os.eventfd(0, os.EFD_NONBLOCK), os.eventfd(0, os.EFD_NONBLOCK)

    def describe(self, index, address, length, flags=0, following=0, table=None):
        struct.pack_into(
            "<QIHH", self.memory, (table or self.descriptors) + 16 * index, address, length, flags, following
        )

    def put16(self, address, value):
        memoryview(self.memory)[address : address + 2].cast("H")[0] = value % 65536  # in one store

    def offer(self, head):
        self.put16(self.available + 4 + 2 * (self.offered % SIZE), head)
        self.offered += 1
        self.put16(self.available + 2, self.offered)

    def used_count(self):
        return struct.unpack_from("<H", self.memory, self.used + 2)[0]

    def await_all(self):
        eventually(lambda: self.used_count() == self.offered % 65536)

    def next_used(self):
        eventually(lambda: self.used_count() != self.seen % 65536)
        self.seen += 1
        return struct.unpack_from("<II", self.memory, self.used + 4 + 8 * ((self.seen - 1) % SIZE))

    def buffer(self, index):
        return self.buffers + index * BUFFER_BYTES

    def was_called(self):
        try:
            return bool(os.eventfd_read(self.call))
        except BlockingIOError:
            return False


class Guest(ExitStack):
    """Its even queues receive, and its odd ones send."""

    def __init__(self, features=PLAIN, pairs=1):
        super().__init__()
        self.features = features | PROTOCOL_FEATURES | MQ * (pairs > 1)
        self.header_bytes = 12 if features & (VERSION_1 | MRG_RXBUF) else 10
        self._file = os.memfd_create("guest")
        os.ftruncate(self._file, MEMORY_BYTES)
        self.memory = mmap.mmap(self._file, MEMORY_BYTES)
        self.queues = [Queue(self.memory, number) for number in range(2 * pairs)]
        for fd in (self._file, *(fd for queue in self.queues for fd in (queue.kick, queue.call))):
            self.callback(os.close, fd)
        for queue in self.queues[::2]:
            for index in range(SIZE):
                queue.describe(index, queue.buffer(index), BUFFER_BYTES, WRITE)
                queue.offer(index)

    def ask(self, request, payload=b"", fds=()):
        """Returns the answer, which for most requests is 0 if it went well."""
        socket.send_fds(self.socket, [struct.pack("<III", request, 0b1001, len(payload)) + payload], fds)
        size = struct.unpack("<III", self.socket.recv(12, socket.MSG_WAITALL))[2]
        return int.from_bytes(self.socket.recv(size, socket.MSG_WAITALL) if size else b"", "little")

    def tell(self, request, layout, *values, fds=()):
        assert self.ask(request, struct.pack(f"<{layout}", *values), fds) == 0

    def connect(self, path):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(path))
        return self.start(connection)

    def start(self, connection):
        self.socket = self.enter_context(connection)
        connection.settimeout(60)
        assert self.ask(GET_FEATURES) & self.features == self.features
        self.tell(SET_PROTOCOL_FEATURES, "Q", _MQ_LOG_SHMFD_AND_REPLY_ACK)
        self.tell(SET_OWNER, "")
        self.tell(SET_FEATURES, "Q", self.features)
        self.share_memory()
        for queue in self.queues:
            self.tell(SET_VRING_NUM, "II", queue.number, SIZE)
            self.tell(SET_VRING_BASE, "II", queue.number, queue.used_count())
            rings = (_FRONT_END_ADDRESS + each for each in (queue.descriptors, queue.used, queue.available))
            self.tell(SET_VRING_ADDR, "II4Q", queue.number, 1, *rings, queue.used)
            self.tell(SET_VRING_CALL, "Q", queue.number, fds=[queue.call])
            self.tell(SET_VRING_KICK, "Q", queue.number, fds=[queue.kick])
            self.tell(SET_VRING_ENABLE, "II", queue.number, 1)
        self.ask(GET_FEATURES)  # all before it has then taken effect
        return self

    def share_memory(self, starts=(0, SEAM)):
        regions = [value for start in starts for value in (start, SEAM, _FRONT_END_ADDRESS + start, start)]
        self.tell(SET_MEM_TABLE, f"Q{len(regions)}Q", len(starts), *regions, fds=[self._file] * len(starts))

    def send(self, frame, request=NO_REQUEST, pair=0, cuts=(), indirect=False):
        """`cuts` are where one descriptor ends and the next starts. The buffer lies across the two regions."""
        queue, data = self.queues[2 * pair + 1], request.packed().ljust(self.header_bytes, b"\0") + frame
        start = SEAM - 100 if cuts else queue.buffers
        self.memory[start : start + len(data)] = data
        table = queue.buffers if indirect else None
        for index, (first, end) in enumerate(zip((0, *cuts), (*cuts, len(data)), strict=True)):
            queue.describe(index, start + first, end - first, NEXT * (index < len(cuts)), index + 1, table)
        if indirect:
            queue.describe(0, table, 16 * (len(cuts) + 1), INDIRECT)
        queue.offer(0)
        queue.await_all()

    def receive(self, pair=0):
        """The next request and frame."""
        queue, data, count = self.queues[2 * pair], [], 1
        while len(data) < count:
            head, length = queue.next_used()
            data.append(self.memory[queue.buffer(head) : queue.buffer(head) + length])
            count = struct.unpack_from("<H", data[0], 10)[0] if self.features & MRG_RXBUF else 1
            queue.offer(head)
        return Request(*struct.unpack_from("<BB4H", data[0])), b"".join(data)[self.header_bytes :]

    def passes_to(self, other, frame):
        self.send(frame)
        return other.receive() == (NO_REQUEST, frame)
