"""The connection table of our runtime, through the commands of targets/dpdk/conntrack/connection_commands.c."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import IntEnum
from struct import Struct
from typing import NamedTuple

from p4vs._conntrack.packed import TUPLE, Packed, pack_tuple, unpack_all, unpack_tuple
from p4vs._conntrack.table import HELPERS, Connection, ConnectionLimits, Selection, Usage, check_table_limit
from p4vs._errors import DownError, P4vsError
from p4vs._flow.protocols import TCP
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.libraries import ask_library

MOST_CONNECTIONS = (1 << 22) - 1

_VERSION = 2
_LIST, _FLUSH, _SET_LIMIT, _READ_LIMITS, _SET_PORT_BUDGET, _READ_PORTS = range(6)
_OF_TABLE, _BY_DEFAULT = -1, -2  # in place of a zone
_UNLIMITED = 0xFFFFFFFF
_REQUEST, _PAGE, _LIMIT = Struct("<HHiII"), Struct("<IIQ"), Struct("<iII")
_EXPORT, _IMPORTS_A_REQUEST, _OUTCOME = 16, 512, Struct("<II")
_LISTED = Struct(f"<{TUPLE.size}s{TUPLE.size}s8QI2H")
_PORT_SHARE = Struct("<II")
_EVERYTHING = Selection()


class Step(IntEnum):
    """Of an import."""

    CHECK = 17
    ADD = 18
    REMOVE = 19


class PortShare(NamedTuple):
    """Of the connections that were committed on a port."""

    connections: int
    budget: int  # 0: none


def _listed(page: bytes) -> Iterator[Connection]:
    now = _PAGE.unpack_from(page)[2]
    for first, second, deadline, mark, high, low, *peers, helper, origin, answerer in _LISTED.iter_unpack(
        page[_PAGE.size :]
    ):
        original, seconds = unpack_tuple(first), (deadline - now) // 10**6
        progress = max(peers[1] & 0xFF, peers[3] & 0xFF) if original.protocol == TCP else None
        label, ports = high << 64 | low, (origin, answerer)
        yield Connection(original, unpack_tuple(second), mark, label, seconds, progress, HELPERS[helper], ports)


class RuntimeTable:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._settings: dict[tuple[int, int], int] = {}  # by the operation, and what it is for
        self._last_answers: dict[int, bytes] = {}

    def _ask(
        self,
        operation: int,
        selection: Selection = _EVERYTHING,
        zone: int = 0,
        limit: int = 0,
        cursor: int = 0,
        more: bytes = b"",
    ) -> bytes:
        patterns = b"".join(pack_tuple(fields) for pattern in selection for fields in pattern)
        request = _REQUEST.pack(_VERSION, operation, zone, limit, cursor) + patterns + more
        if reply := ask_library(self._client, "conntrack", request):
            return reply
        raise P4vsError("the target's connection table is of another version; start it with this p4vs")

    def _set(self, operation: int, subject: int, limit: int) -> None:
        self._settings[operation, subject] = limit
        with suppress(DownError):
            self._ask(operation, zone=subject, limit=limit)

    def recall_settings(self) -> None:
        """Those that earlier controllers left in the target. They set the budgets by port anew."""
        for subject, limit, _ in _LIMIT.iter_unpack(self._read(_READ_LIMITS)):
            if limit or subject == _OF_TABLE:
                self._settings.setdefault((_SET_LIMIT, subject), limit)

    def give_settings(self, client: Client, given: dict[tuple[int, int], int]) -> None:
        """To a target that will take this one's place, and has those that are `given`."""
        other = RuntimeTable(client)
        for key, limit in self._settings.copy().items():
            if given.get(key) != limit:
                other._set(*key, limit)
        given.update(other._settings)

    def _read(self, operation: int) -> bytes:
        """While there is no target, the last answer stands."""
        try:
            self._last_answers[operation] = self._ask(operation)
        except DownError:
            if operation not in self._last_answers:
                raise
        return self._last_answers[operation]

    def _pages(self, operation: int, selection: Selection, port: int = 0) -> Iterator[bytes]:
        cursor, term = 0, self._client.term
        while True:
            page = self._ask(operation, selection, limit=port, cursor=cursor)
            if cursor and self._client.term != term:
                raise P4vsError("the datapath was replaced while its connections were being read; try again")
            term = self._client.term
            yield page
            if not (cursor := _PAGE.unpack_from(page)[0]):
                return

    def connections(self, selection: Selection) -> Iterator[Connection]:
        for page in self._pages(_LIST, selection):
            yield from _listed(page)

    def flush(self, selection: Selection) -> int:
        with suppress(DownError):
            return sum(_PAGE.unpack_from(page)[1] for page in self._pages(_FLUSH, selection))
        return 0

    def export(self, selection: Selection, port: int = 0) -> Iterator[Packed]:
        """With a port, it leaves out those that come in by two others."""
        for page in self._pages(_EXPORT, selection, port):
            yield from unpack_all(page[_PAGE.size :])

    def take(self, step: Step, packed: Sequence[bytes]) -> tuple[int, int]:
        """Stops at one that is refused. Returns how many came before, and the refusal or 0."""
        for start in range(0, len(packed), _IMPORTS_A_REQUEST):
            done, refusal = _OUTCOME.unpack(self._ask(step, more=b"".join(packed[start : start + _IMPORTS_A_REQUEST])))
            if refusal:
                return start + done, refusal
        return len(packed), 0

    def set_limits(self, limits: ConnectionLimits) -> None:
        check_table_limit(limits, MOST_CONNECTIONS)
        if limits.table is not None:
            self._set(_SET_LIMIT, _OF_TABLE, limits.table)
        if limits.default_zone is not None:
            self._set(_SET_LIMIT, _BY_DEFAULT, limits.default_zone or _UNLIMITED)
        for zone, limit in limits.zones.items():
            self._set(_SET_LIMIT, zone, 0 if limit is None else limit or _UNLIMITED)

    def usage(self) -> Usage:
        (_, table, _), (_, default, _), *zones = _LIMIT.iter_unpack(self._read(_READ_LIMITS))
        limits = {zone: limit % _UNLIMITED for zone, limit, _ in zones if limit}
        return Usage(table, default % _UNLIMITED, limits, {zone: count for zone, _, count in zones})

    def set_port_budget(self, datapath_port: int, budget: int) -> None:
        self._set(_SET_PORT_BUDGET, datapath_port, budget)

    def port_shares(self) -> list[PortShare]:
        """By the datapath's port."""
        return list(map(PortShare._make, _PORT_SHARE.iter_unpack(self._read(_READ_PORTS))))

    def set_time(self, microseconds: int) -> None:
        """Our runtime's frames bring it."""
