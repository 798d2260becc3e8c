"""Several packets in one stream message. targets/dpdk/p4runtime/packet_batch.h has the format."""

from collections.abc import Callable, Iterator
from queue import SimpleQueue

from finsy.proto import p4r

HEADER = "p4vs-batches"
TYPE = "p4vs/packet-batch.v1"
_MOST_BYTES = 1 << 20


def packet_ins(batch: bytes) -> Iterator[p4r.PacketIn]:
    at = 0
    while at < len(batch):
        start = at + 4
        at = start + int.from_bytes(batch[at:start])
        yield p4r.PacketIn.FromString(batch[start:at])


def coalesced(
    queue: SimpleQueue[p4r.StreamMessageRequest | None], allowed: Callable[[], bool]
) -> Iterator[p4r.StreamMessageRequest]:
    """The queue's messages up to None. Packet-outs that are waiting together go as one, and none waits for more."""
    batch = bytearray()
    while True:
        message = queue.get()
        packet = message.packet if message is not None and message.HasField("packet") and allowed() else None
        if packet is not None:
            encoded = packet.SerializeToString()
            batch += len(encoded).to_bytes(4) + encoded
        if batch and (packet is None or queue.empty() or len(batch) > _MOST_BYTES):
            request = p4r.StreamMessageRequest()
            request.other.type_url, request.other.value = TYPE, bytes(batch)
            batch.clear()
            yield request
        if message is None:
            return
        if packet is None:
            yield message
