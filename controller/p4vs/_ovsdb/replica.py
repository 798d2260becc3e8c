"""The library's replica of the database, read into values. A row is read again only when it has changed."""

from collections import defaultdict
from dataclasses import fields
from typing import Any
from uuid import UUID

from ovs.db import idl

from p4vs._ovsdb.rows import ROW_CLASSES, STATUS_COLUMNS, Row

READ_COLUMNS = {table: [each.name for each in fields(kind)[1:]] for table, kind in ROW_CLASSES.items()}


class Replica(idl.Idl):  # type: ignore[misc]
    def __init__(self, address: str, schema: Any) -> None:
        super().__init__(address, schema, probe_interval=0)
        self._values: dict[UUID, Row] = {}
        self._holders: defaultdict[UUID, set[UUID]] = defaultdict(set)  # the rows whose values contain each

    def notify(self, event: str, row: Any, updates: Any = None) -> None:
        if event != idl.ROW_UPDATE or updates._data.keys() - STATUS_COLUMNS.get(row._table.name, ()):
            self._forget(row.uuid)

    def _forget(self, uuid: UUID) -> None:
        self._values.pop(uuid, None)
        for holder in self._holders.pop(uuid, ()):
            self._forget(holder)

    def value_of(self, row: Any) -> Row:
        if row.uuid not in self._values:
            table = row._table
            columns = (self._column(row, table.columns[name]) for name in READ_COLUMNS[table.name])
            self._values[row.uuid] = ROW_CLASSES[table.name](row.uuid, *columns)
        return self._values[row.uuid]

    def _atom(self, holder: Any, atom: Any) -> object:
        if not isinstance(atom, idl.Row):
            return atom
        self._holders[atom.uuid].add(holder.uuid)
        return self.value_of(atom)

    def _column(self, row: Any, column: Any) -> object:
        stored = getattr(row, column.name)
        if isinstance(stored, dict):
            return {key: self._atom(row, each) for key, each in stored.items()}
        if not isinstance(stored, list):
            return self._atom(row, stored)
        members = tuple(self._atom(row, each) for each in stored)
        return next(iter(members), None) if column.type.is_optional() else members
