"""The table entries by which the program finds a connection from either of its tuples."""

from collections.abc import Sequence
from dataclasses import dataclass

from finsy.proto import p4r

from p4vs._cache import datapath as writes
from p4vs._cache.datapath import Datapath
from p4vs._conntrack.table import Tuple
from p4vs._errors import P4vsError
from p4vs._p4runtime.schema import Schema
from p4vs_bmv2.conntrack.ftp import Stream

_SEARCHES = ("find", "recall", "claim")  # in this order, so that what can be claimed can be found


@dataclass(eq=False, slots=True)
class Reservation:
    """What is fixed when a connection is made. The rest is in its record."""

    original: Tuple
    reply: Tuple
    nat: int
    slot: int
    serial: int
    made: int  # by the controller's clock, in microseconds
    safe_until: int  # it cannot time out before this
    helper: str = ""
    streams: Sequence[Stream] = ()  # FTP: one for each direction

    def way(self, direction: int) -> Tuple:
        return self.reply if direction else self.original

    @property
    def tuples(self) -> set[Tuple]:
        return {self.original, self.reply}


def insert(datapath: Datapath, entries: Sequence[p4r.Entity]) -> None:
    if writes.insert(datapath, entries):
        raise P4vsError("the target has no room for a connection; it may run another P4 program")


class Ends:
    def __init__(self, datapath: Datapath, schema: Schema) -> None:
        self._datapath = datapath
        self._copies = [(schema.table(f"ct_ends_to_{each}"), schema.action(f"end_to_{each}")) for each in _SEARCHES]
        self.slots = self._copies[0][0].size // 2
        # An untranslated connection has no choice of reply, so it may hide an older one that has the same.
        self._holders: dict[Tuple, list[Reservation]] = {}

    def holder(self, t: Tuple) -> Reservation | None:
        return self._holders[t][-1] if t in self._holders else None

    def _entries(self, tuples: list[Tuple]) -> list[p4r.Entity]:
        """Bare keys, for tuples that nothing holds."""
        entries = []
        for table, action in self._copies:
            for t in tuples:
                entries.append(entity := table.exact_entry(**t._asdict()))
                if held := self.holder(t):
                    is_reply = t != held.original
                    opposite = held.way(not is_reply)
                    fixed = {"end": 2 * held.slot + is_reply, "connection_serial": held.serial, "nat": held.nat}
                    action.call(entity.table_entry, fixed | opposite._asdict())
        return entries

    def add(self, new: Reservation) -> None:
        for t in new.tuples:
            self._holders.setdefault(t, []).append(new)
        writes.modify(self._datapath, self._entries([t for t in new.tuples if len(self._holders[t]) > 1]))
        insert(self._datapath, self._entries([t for t in new.tuples if len(self._holders[t]) == 1]))

    def remove(self, gone: list[Reservation]) -> None:
        tuples = set()
        for each in gone:
            for t in each.tuples:
                tuples.add(t)
                self._holders[t].remove(each)
                if not self._holders[t]:
                    del self._holders[t]
        writes.delete(self._datapath, self._entries([t for t in tuples if t not in self._holders]))
        writes.modify(self._datapath, self._entries([t for t in tuples if t in self._holders]))
