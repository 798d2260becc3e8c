"""The reply tuples that a new connection may have, best first. The order is targets/dpdk/conntrack/nat_search.c's."""

import secrets
from collections.abc import Iterator
from typing import NamedTuple

from p4vs._conntrack.table import ANSWERS, ASKS, IPV6, Tuple
from p4vs._flow.protocols import SCTP, TCP, UDP

SOURCE, DESTINATION = 0x40, 0x80
_PERSISTENT, _HASH, _RANDOM = 0x01, 0x02, 0x04
_MOST_TRIES, _TRIES_IN_ORDER = 1024, 128
_MOST_ADDRESSES, _LAST_PORT, _WORD = (1 << 32) - 1, 0xFFFF, (1 << 64) - 1
_MIXERS = (
    0x9E3779B97F4A7C15,
    0xBF58476D1CE4E5B9,
    0x94D049BB133111EB,
    0xD6E8FEB86659FD93,
    0xC2B2AE3D27D4EB4F,
    0x165667B19E3779F9,
)


class Binding(NamedTuple):
    """`binding_t` of p4src/conntrack/connection.p4."""

    flags: int = 0
    first_address: int = 0
    last_address: int = 0
    first_port: int = 0
    last_port: int = 0

    @property
    def nat(self) -> int:
        return self.flags & (SOURCE | DESTINATION)


class _Choices(NamedTuple):
    """The values that one field may take, from the one preferred and round to the one before it."""

    first: int
    size: int = 1
    preferred: int = 0

    def nth(self, n: int) -> int:
        return self.first + (self.preferred + n) % self.size


def reverse(t: Tuple) -> Tuple:
    kind = t.kind ^ (ASKS | ANSWERS) if t.kind & (ASKS | ANSWERS) else t.kind
    return Tuple(t.dst, t.src, t.dst_port, t.src_port, t.zone, t.protocol, kind)


def _fold(a: int, b: int) -> int:
    product = (a & _WORD) * (b & _WORD)
    return product & _WORD ^ product >> 64


def _hash(t: Tuple) -> int:
    addresses = _fold(t.src ^ _MIXERS[0], t.dst ^ _MIXERS[1])
    if t.kind & IPV6:
        addresses ^= _fold(t.src >> 64 ^ _MIXERS[2], t.dst >> 64 ^ _MIXERS[3])
    rest = t.src_port | t.dst_port << 16 | t.zone << 32 | t.protocol << 48 | t.kind << 56
    return _fold(addresses ^ _MIXERS[4], rest ^ _MIXERS[5])


def _addresses(original: Tuple, binding: Binding) -> _Choices:
    if not binding.first_address:
        return _Choices(original.src if binding.flags & SOURCE else original.dst)
    client = Tuple(src=original.src, kind=original.kind & IPV6)
    size = min(binding.last_address - binding.first_address + 1, _MOST_ADDRESSES)
    return _Choices(binding.first_address, size, _hash(client if binding.flags & _PERSISTENT else original))


def _ports(original: Tuple, flags: int, own: int, first: int, last: int) -> _Choices:
    preferred = own - first
    if flags & _RANDOM:
        preferred = secrets.randbits(64)
    elif flags & _HASH or not first <= own <= last:
        preferred = _hash(original) >> 32
    return _Choices(first, last - first + 1, preferred)


def _source_ports(original: Tuple, binding: Binding) -> _Choices:
    """With no range given, a port keeps its class, since some servers trust low ports."""
    own, flags = original.src_port, binding.flags if binding.flags & SOURCE else 0
    if original.kind & ASKS:
        return _ports(original, 0, own, 0, _LAST_PORT)
    if flags and binding.first_port:
        return _ports(original, flags, own, binding.first_port, binding.last_port)
    if own < 512:
        return _ports(original, flags, own, 1, 511)
    if own < 1024:
        return _ports(original, flags, own, 512 if own < 600 else 600, 1023)
    return _ports(original, flags, own, 1024, _LAST_PORT)


def translated_replies(original: Tuple, binding: Binding) -> Iterator[Tuple]:
    has_ports, translated = original.protocol in (TCP, UDP, SCTP), "dst" if binding.flags & SOURCE else "src"
    addresses = _addresses(original, binding)
    src_ports = _source_ports(original, binding) if has_ports or original.kind & ASKS else _Choices(original.src_port)
    dst_ports = _Choices(original.dst_port)
    if has_ports and binding.flags & DESTINATION and binding.first_port:
        dst_ports = _ports(original, binding.flags, original.dst_port, binding.first_port, binding.last_port)
    ports = src_ports.size * dst_ports.size
    total = ports * (1 if binding.flags & _PERSISTENT else addresses.size)  # a persistent client is not moved

    plain = reverse(original)
    for tried in range(min(total, _MOST_TRIES)):
        in_order = total <= _MOST_TRIES or tried < _TRIES_IN_ORDER
        n = tried if in_order else _fold(_hash(original) + tried, _MIXERS[0]) % total
        address = {translated: addresses.nth(n // ports)}
        yield plain._replace(src_port=dst_ports.nth(n), dst_port=src_ports.nth(n // dst_ports.size), **address)
