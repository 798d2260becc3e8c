"""The connection table of our runtime, through the commands of targets/dpdk/conntrack/connection_commands.c."""

from collections.abc import Iterator
from struct import Struct

from p4vs._conntrack.table import HELPERS, Connection, ConnectionLimits, Selection, Tuple, Usage, check_table_limit
from p4vs._errors import P4vsError
from p4vs._flow.protocols import TCP
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.libraries import ask_library

MOST_CONNECTIONS = (1 << 22) - 1

_VERSION = 2
_LIST, _FLUSH, _SET_LIMIT, _READ_LIMITS = range(4)
_OF_TABLE, _BY_DEFAULT = -1, -2  # in place of a zone
_UNLIMITED = 0xFFFFFFFF
_REQUEST, _PAGE, _LIMIT = Struct("<HHiII"), Struct("<IIQ"), Struct("<iII")
_TUPLE = Struct("<16s16s3H2B")
_LISTED = Struct(f"<{_TUPLE.size}s{_TUPLE.size}s8QI2H")
_EVERYTHING = Selection()


def _packed(fields: Tuple) -> bytes:
    return _TUPLE.pack(fields.src.to_bytes(16, "little"), fields.dst.to_bytes(16, "little"), *fields[2:])


def _unpacked(packed: bytes) -> Tuple:
    src, dst, *rest = _TUPLE.unpack(packed)
    return Tuple(int.from_bytes(src, "little"), int.from_bytes(dst, "little"), *rest)


def _listed(page: bytes) -> Iterator[Connection]:
    now = _PAGE.unpack_from(page)[2]
    for first, second, deadline, mark, high, low, *peers, helper, origin, answerer in _LISTED.iter_unpack(
        page[_PAGE.size :]
    ):
        original, seconds = _unpacked(first), (deadline - now) // 10**6
        progress = max(peers[1] & 0xFF, peers[3] & 0xFF) if original.protocol == TCP else None
        label, ports = high << 64 | low, (origin, answerer)
        yield Connection(original, _unpacked(second), mark, label, seconds, progress, HELPERS[helper], ports)


class RuntimeTable:
    def __init__(self, client: Client) -> None:
        self._client = client

    def _ask(
        self, operation: int, selection: Selection = _EVERYTHING, zone: int = 0, limit: int = 0, cursor: int = 0
    ) -> bytes:
        patterns = b"".join(_packed(fields) for pattern in selection for fields in pattern)
        request = _REQUEST.pack(_VERSION, operation, zone, limit, cursor) + patterns
        if reply := ask_library(self._client, "conntrack", request):
            return reply
        raise P4vsError("the target's connection table is of another version; start it with this p4vs")

    def _pages(self, operation: int, selection: Selection) -> Iterator[bytes]:
        cursor = 0
        while True:
            yield (page := self._ask(operation, selection, cursor=cursor))
            if not (cursor := _PAGE.unpack_from(page)[0]):
                return

    def connections(self, selection: Selection) -> Iterator[Connection]:
        for page in self._pages(_LIST, selection):
            yield from _listed(page)

    def flush(self, selection: Selection) -> int:
        return sum(_PAGE.unpack_from(page)[1] for page in self._pages(_FLUSH, selection))

    def set_limits(self, limits: ConnectionLimits) -> None:
        check_table_limit(limits, MOST_CONNECTIONS)
        if limits.table is not None:
            self._ask(_SET_LIMIT, zone=_OF_TABLE, limit=limits.table)
        if limits.default_zone is not None:
            self._ask(_SET_LIMIT, zone=_BY_DEFAULT, limit=limits.default_zone or _UNLIMITED)
        for zone, limit in limits.zones.items():
            self._ask(_SET_LIMIT, zone=zone, limit=0 if limit is None else limit or _UNLIMITED)

    def usage(self) -> Usage:
        (_, table, _), (_, default, _), *zones = _LIMIT.iter_unpack(self._ask(_READ_LIMITS))
        limits = {zone: limit % _UNLIMITED for zone, limit, _ in zones if limit}
        return Usage(table, default % _UNLIMITED, limits, {zone: count for zone, _, count in zones})

    def set_time(self, microseconds: int) -> None:
        """Our runtime's frames bring it."""
