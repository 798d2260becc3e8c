"""All that our runtime knows of a connection, as targets/dpdk/conntrack/packed_connections.h lays it out."""

from collections.abc import Iterator
from struct import Struct
from typing import NamedTuple

from p4vs._conntrack.table import HELPERS, Connection, Tuple
from p4vs._flow.protocols import TCP

ROLES = (*HELPERS, "related")
MOST_STEPS = MOST_EXPECTED = 8
TUPLE = Struct("<16s16s3H2B")

_SHARES = 2
_HEAD = Struct(f"<4x4B2H4x{TUPLE.size}s{TUPLE.size}s4Q")
_PEER, _ANSWERED = Struct("<IIBBH4x"), Struct("<?31x")
_STREAM, _EXPECTED = Struct(f"<2I{2 * MOST_STEPS}I3I4x"), Struct("<Q3H2x")


class Peer(NamedTuple):
    """One side of a TCP connection, as in p4src/conntrack/tcp.p4."""

    limit: int
    sent: int
    progress: int
    scale: int
    window: int


class Stream(NamedTuple):
    """One direction of an FTP control connection."""

    before_steps: int = 0
    steps: tuple[tuple[int, ...], ...] = ()  # from which byte on the receiver counts how many more
    mid_line: tuple[int, ...] = ()


class Expected(NamedTuple):
    microseconds_left: int
    direction: int  # whose sender is to get the connection
    own_port: int
    port: int


class Packed(NamedTuple):
    original: Tuple
    reply: Tuple
    ports: tuple[int, ...]  # where each direction comes in
    nat: int
    microseconds_left: int
    mark: int
    label: int
    peers: tuple[Peer, ...] = ()  # for TCP
    answered: bool = False  # for the rest
    role: str = ""
    parent: Tuple = Tuple()
    streams: tuple[Stream, ...] = (Stream(), Stream())
    expected: tuple[Expected, ...] = ()

    def listed(self) -> Connection:
        progress = max((peer.progress for peer in self.peers), default=None)
        helper, seconds = self.role if self.role in HELPERS else "", self.microseconds_left // 10**6
        return Connection(self.original, self.reply, self.mark, self.label, seconds, progress, helper, self.ports)


def pack_tuple(fields: Tuple) -> bytes:
    return TUPLE.pack(fields.src.to_bytes(16, "little"), fields.dst.to_bytes(16, "little"), *fields[2:])


def unpack_tuple(packed: bytes) -> Tuple:
    src, dst, *rest = TUPLE.unpack(packed)
    return Tuple(int.from_bytes(src, "little"), int.from_bytes(dst, "little"), *rest)


def _pack_stream(stream: Stream) -> bytes:
    steps = [number for step in stream.steps for number in step] + [0, 0] * (MOST_STEPS - len(stream.steps))
    mid_line = (*stream.mid_line, 0, 0)[:2]
    return _STREAM.pack(len(stream.steps), stream.before_steps, *steps, len(stream.mid_line), *mid_line)


def _unpack_stream(numbers: tuple[int, ...]) -> Stream:
    count, before, *steps, mid_line_count, latest, earlier = numbers
    return Stream(before, tuple(zip(steps[::2], steps[1::2], strict=True))[:count], (latest, earlier)[:mid_line_count])


def pack(each: Packed, shares_a_tuple: bool = False) -> bytes:
    kinds = each.nat, ROLES.index(each.role), len(each.expected), _SHARES * shares_a_tuple
    words = each.microseconds_left, each.mark, *divmod(each.label, 1 << 64)
    parts = [_HEAD.pack(*kinds, *each.ports, pack_tuple(each.original), pack_tuple(each.reply), *words)]
    parts += [_PEER.pack(*peer) for peer in each.peers] or [_ANSWERED.pack(each.answered)]
    if each.role:
        parts += pack_tuple(each.parent), *map(_pack_stream, each.streams)
        parts += (_EXPECTED.pack(*expected) for expected in each.expected)
    return b"".join(parts)


def unpack_all(data: bytes) -> Iterator[Packed]:
    at = 0

    def take(size: int) -> bytes:
        nonlocal at
        at += size
        return data[at - size : at]

    while at < len(data):
        nat, role, expected, _, *ports, first, second, left, mark, high, low = _HEAD.unpack(take(_HEAD.size))
        original, state = unpack_tuple(first), take(_ANSWERED.size)
        peers = tuple(map(Peer._make, _PEER.iter_unpack(state))) if original.protocol == TCP else ()
        answered = not peers and _ANSWERED.unpack(state)[0]
        each = Packed(original, unpack_tuple(second), tuple(ports), nat, left, mark, high << 64 | low, peers, answered)
        if role:
            each = each._replace(
                role=ROLES[role],
                parent=unpack_tuple(take(TUPLE.size)),
                streams=tuple(map(_unpack_stream, _STREAM.iter_unpack(take(2 * _STREAM.size)))),
                expected=tuple(map(Expected._make, _EXPECTED.iter_unpack(take(expected * _EXPECTED.size)))),
            )
        yield each
