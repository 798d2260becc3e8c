"""Several packets in one stream message. targets/dpdk/p4runtime/packet_batch.h has the format."""

from collections.abc import Callable, Iterator
from queue import SimpleQueue

from finsy.proto import p4r

from p4vs._p4runtime.encoding import Outgoing
from p4vs._p4runtime.packet_in import PacketIn, decode

HEADER = "p4vs-batches"
TYPE = "p4vs/packet-batch.v1"
_MOST_BYTES = 1 << 20


def packet_ins(batch: bytes) -> Iterator[PacketIn]:
    at = 0
    while at < len(batch):
        start = at + 4
        at = start + int.from_bytes(batch[at:start])
        yield decode(batch[start:at])


def coalesced(queue: SimpleQueue[Outgoing | None], allowed: Callable[[], bool]) -> Iterator[p4r.StreamMessageRequest]:
    """The queue's messages up to None. Packet-outs that are waiting together go as one, and none waits for more."""
    batch = bytearray()
    while True:
        message = queue.get()
        if isinstance(message, bytes):
            if allowed():
                batch += len(message).to_bytes(4) + message
            else:
                message = p4r.StreamMessageRequest(packet=p4r.PacketOut.FromString(message))
        if batch and (not isinstance(message, bytes) or queue.empty() or len(batch) > _MOST_BYTES):
            request = p4r.StreamMessageRequest()
            request.other.type_url, request.other.value = TYPE, bytes(batch)
            batch.clear()
            yield request
        if message is None:
            return
        if not isinstance(message, bytes):
            yield message
