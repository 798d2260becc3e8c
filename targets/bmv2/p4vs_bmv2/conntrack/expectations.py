"""Connections that a control connection has announced, and the entries that tell the program of them."""

from collections import defaultdict
from typing import NamedTuple

from finsy.proto import p4r

from p4vs._cache import datapath as writes
from p4vs._cache.datapath import Datapath
from p4vs._conntrack.table import HELPERS, Tuple
from p4vs._p4runtime.schema import Schema
from p4vs_bmv2.conntrack.ends import Reservation, insert
from p4vs_bmv2.conntrack.nat_search import DESTINATION, SOURCE

_TIMEOUT, _TIME_TO_CLAIM = 300_000_000, 30_000_000  # microseconds
_MOST_OF_A_PARENT, _PORTS_TRIED, _FIRST_FREE_PORT, _LAST_PORT = 8, 1024, 1024, 0xFFFF


class _Expectation(NamedTuple):
    parent: Reservation
    direction: int  # of the announcement
    own_port: int  # on which its sender waits
    deadline: int  # by the target's clock


class Expectations:
    """Their tuples have no source port."""

    def __init__(self, datapath: Datapath, schema: Schema) -> None:
        self._datapath, self._schema = datapath, schema
        self._expected, self._heirs, self._roles = (
            schema.table(f"ct_{name}") for name in ("expected", "heirs", "roles")
        )
        self._waiting: dict[Tuple, _Expectation] = {}  # the oldest first
        self._of_parent = defaultdict[Reservation, list[Tuple]](list)
        self._entries = defaultdict[Reservation, list[p4r.Entity]](list)  # that go with a connection

    def _call(self, entity: p4r.Entity, action: str, **arguments: int) -> p4r.Entity:
        self._schema.action(action).call(entity.table_entry, arguments)
        return entity

    def _inheriting(self, entity: p4r.Entity, t: Tuple, expectation: _Expectation) -> p4r.Entity:
        """With the translation that takes the connection to its announcer."""
        parent, direction, port, deadline = expectation
        announcer = parent.way(direction)
        nat, address = DESTINATION, announcer.src
        if (t.dst, t.dst_port) == (address, port):
            nat, address, port = SOURCE * (t.src != announcer.dst), announcer.dst, 0
        arguments = {"end": 2 * parent.slot, "deadline": deadline, "nat": nat, "address": address, "port": port}
        return self._call(entity, "inherit", **arguments, **parent.original._asdict())

    def _key(self, t: Tuple) -> p4r.Entity:
        return self._expected.exact_entry(**{name: getattr(t, name) for name in self._expected.members})

    def _remove(self, t: Tuple) -> _Expectation:
        writes.delete(self._datapath, [self._key(t)])
        self._of_parent[self._waiting[t].parent].remove(t)
        return self._waiting.pop(t)

    def expect(self, parent: Reservation, direction: int, own_port: int, port: int, may_move: bool, now: int) -> int:
        """Returns the port that the other side must be told, which is `port` unless that is taken."""
        while oldest := next(iter(self._waiting), None):
            if self._waiting[oldest].deadline > now and len(self._waiting) < self._expected.size:
                break
            self._remove(oldest)
        siblings = self._of_parent[parent]
        if repeated := next((t for t in siblings if self._waiting[t][1:3] == (direction, own_port)), None):
            port = repeated.dst_port
            self._remove(repeated)
        elif len(siblings) == _MOST_OF_A_PARENT:
            self._remove(siblings[0])

        t = parent.way(1 - direction)._replace(src_port=0, dst_port=port)
        for _ in range(1, _PORTS_TRIED if may_move else 0):
            if t not in self._waiting:
                break
            t = t._replace(dst_port=_FIRST_FREE_PORT if t.dst_port == _LAST_PORT else t.dst_port + 1)
        if t in self._waiting:
            self._remove(t)
        self._waiting[t] = _Expectation(parent, direction, own_port, now + _TIMEOUT)
        siblings.append(t)
        insert(self._datapath, [self._inheriting(self._key(t), t, self._waiting[t])])
        return t.dst_port

    def _add_role(self, each: Reservation, action: str, **arguments: int) -> None:
        entry = self._call(self._roles.exact_entry(slot=each.slot), action, **arguments)
        self._entries[each].append(entry)
        insert(self._datapath, [entry])

    def give_helper(self, each: Reservation, helper: str) -> None:
        each.helper = helper
        self._add_role(each, "has_helper", helper=HELPERS.index(helper))

    def fulfil(self, child: Reservation, now: int) -> None:
        """For a new connection that the program has found to be expected."""
        if (t := child.original._replace(src_port=0)) in self._waiting:
            expectation = self._waiting[t]._replace(deadline=now + _TIME_TO_CLAIM)
            heir = self._inheriting(self._heirs.exact_entry(**child.original._asdict()), t, expectation)
            self._entries[child].append(heir)
            insert(self._datapath, [heir])
            self._add_role(child, "is_related", **expectation.parent.original._asdict())
            self._remove(t)

    def forget(self, gone: Reservation) -> None:
        for t in list(self._of_parent.get(gone, ())):
            self._remove(t)
        self._of_parent.pop(gone, None)
        writes.delete(self._datapath, self._entries.pop(gone, []))
