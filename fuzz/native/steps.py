"""Inputs in the format of steps.h."""

from collections.abc import Iterable
from enum import IntEnum

from finsy.proto import p4r
from google.protobuf.message import Message

Kind = IntEnum("Kind", "FRAME WRITE READ SET_CONFIG GET_CONFIG PRIMARY_STREAM OTHER_STREAM", start=0)
MEND_CHECKSUMS, JOINS_NEXT_FRAME = 1, 2
PORTS = (1, 2, 3, 4, 5, 6, 7, 8)
_ELECTION = p4r.Uint128(high=2)
_KINDS: dict[type[Message], Kind] = {
    p4r.WriteRequest: Kind.WRITE,
    p4r.ReadRequest: Kind.READ,
    p4r.SetForwardingPipelineConfigRequest: Kind.SET_CONFIG,
    p4r.GetForwardingPipelineConfigRequest: Kind.GET_CONFIG,
    p4r.StreamMessageRequest: Kind.PRIMARY_STREAM,
}


def _step(kind: Kind, content: bytes) -> bytes:
    return bytes([kind]) + len(content).to_bytes(3, "little") + content


def frame_steps(traffic: Iterable[tuple[int, bytes]], flags: int = 0) -> bytes:
    """A port that is not among PORTS is the underlay."""
    return b"".join(
        _step(Kind.FRAME, bytes([PORTS.index(port) if port in PORTS else len(PORTS), flags]) + frame)
        for port, frame in traffic
    )


def request_step(request: Message, kind: Kind | None = None) -> bytes:
    """From the harness's primary."""
    if isinstance(request, (p4r.WriteRequest, p4r.SetForwardingPipelineConfigRequest)):
        request.election_id.CopyFrom(_ELECTION)
    return _step(kind or _KINDS[type(request)], request.SerializeToString())
