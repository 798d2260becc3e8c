"""Gives a bridge's interfaces their OpenFlow numbers."""

from collections.abc import Collection, Sequence
from uuid import UUID

from p4vs._flow.port_numbers import FIRST_RESERVED, LOCAL
from p4vs._ovsdb.rows import InterfaceRow

_LAST_CHOSEN = 32767  # as in Open vSwitch, higher ones are left for controllers to ask for


class Numbering:
    def __init__(self, local_name: str) -> None:
        self._local_name = local_name
        self._numbers: dict[UUID, int] = {}
        self._latest = 0

    def assign(self, rows: Sequence[InterfaceRow], unopened: Collection[UUID] = ()) -> dict[UUID, int]:
        """A request displaces an interface that made none.

        Otherwise each keeps its number, across restarts too, and while it is `unopened`, as when its device has gone.
        """
        numbers = {row.uuid: LOCAL for row in rows if row.name == self._local_name}
        taken = set(numbers.values())
        had = {row.uuid: self._numbers.get(row.uuid, row.ofport) for row in rows}
        requests = sorted(rows, key=lambda row: row.ofport_request != had[row.uuid])
        claims = [*((row.uuid, row.ofport_request) for row in requests), *had.items()]
        for uuid, number in claims:
            if uuid not in numbers and number and 0 < number < FIRST_RESERVED and number not in taken:
                numbers[uuid] = number
                taken.add(number)
        for row in rows:
            if row.uuid not in numbers:
                numbers[row.uuid] = self._next_free(taken.union(self._numbers.values()))
                taken.add(numbers[row.uuid])
        self._numbers = {u: n for u, n in self._numbers.items() if u in unopened and n not in taken} | numbers
        return numbers

    def _next_free(self, taken: set[int]) -> int:
        """It goes round, so that rules for a port that has just gone do not meet another."""
        while True:
            self._latest = self._latest % _LAST_CHOSEN + 1
            if self._latest not in taken:
                return self._latest
