"""The connection to ovsdb-server, through the `ovs` library. It is for one thread at a time."""

import os
import time
from typing import Any, cast
from uuid import UUID

from ovs import jsonrpc, poller, stream
from ovs.db import idl

from p4vs._errors import P4vsError
from p4vs._flow.words import quoted
from p4vs._ovsdb.replica import READ_COLUMNS, Replica
from p4vs._ovsdb.rows import ROOT_TABLE, STATUS_COLUMNS, Configuration, Status

START_SECONDS = 5
_LOCK = "ovs_vswitchd"  # which Open vSwitch takes too, so that the two never serve one database
_LONGEST_BACKOFF_MS = 1000
_FIRST_READING_SECONDS = 55
_BEFORE_INIT = Configuration(UUID(int=0), 0, (), {}, None, {})


def _wait(waiter: Any, seconds: float, descriptors: tuple[int, ...] = ()) -> None:
    waiting = poller.Poller()
    waiter(waiting)
    for descriptor in descriptors:
        waiting.fd_wait(descriptor, poller.POLLIN)
    waiting.timer_wait(int(seconds * 1000) + 1)
    waiting.block()


def _ask_for_schema(address: str, deadline: float) -> dict[str, Any]:
    while True:
        error, opened = stream.Stream.open_block(stream.Stream.open(address), START_SECONDS * 1000)
        if not error:
            break
        if time.monotonic() > deadline:
            raise P4vsError(f"--ovsdb: cannot connect to {address} ({os.strerror(error)}); start ovsdb-server first")
        time.sleep(0.1)
    connection = jsonrpc.Connection(opened)
    try:
        connection.send(jsonrpc.Message.create_request("get_schema", [ROOT_TABLE]))
        while not connection.get_status() and time.monotonic() < deadline:
            connection.run()
            _, reply = connection.recv()
            if reply and reply.type == jsonrpc.Message.T_REPLY and isinstance(reply.result, dict):
                return reply.result
            if reply and reply.type == jsonrpc.Message.T_ERROR:
                break
            _wait(connection.recv_wait, 0.1)
    finally:
        connection.close()
    raise P4vsError(f"--ovsdb: {address} does not serve the {ROOT_TABLE} database; give ovsdb-server's db.sock")


def _wanted_part(schema: dict[str, Any]) -> Any:
    helper = idl.SchemaHelper(schema_json=schema)
    for table, read in READ_COLUMNS.items():
        columns = list(dict.fromkeys((*read, *STATUS_COLUMNS.get(table, ()))))
        if absent := set(columns) - schema["tables"].get(table, {}).get("columns", {}).keys():
            raise P4vsError(
                f"--ovsdb: the table {table} has no column {min(absent)}; "
                "convert the database to the schema of Open vSwitch 2.16 or later"
            )
        helper.register_columns(table, columns)
    return helper


class Database:
    def __init__(self, address: str) -> None:
        if not address.startswith("unix:") or address == "unix:":
            raise P4vsError(f"--ovsdb: {quoted(address)} is not a socket; write unix:/var/run/openvswitch/db.sock")
        self.address, deadline = address, time.monotonic() + START_SECONDS
        self._idl = Replica(address, _wanted_part(_ask_for_schema(address, deadline)))
        self._idl._session.reconnect.set_backoff(_LONGEST_BACKOFF_MS, _LONGEST_BACKOFF_MS)
        for table, columns in STATUS_COLUMNS.items():
            for column in columns:
                self._idl.tables[table].columns[column].alert = False
        self._idl.set_lock(_LOCK)
        self._written: Status = {}

    @property
    def is_ours(self) -> bool:
        """Whether it answers, and no other switch has taken it."""
        return bool(
            self._idl._session.is_connected() and self._idl.has_lock and self._idl.state == idl.Idl.IDL_S_MONITORING
        )

    def wait(self, seconds: float, descriptors: tuple[int, ...] = ()) -> None:
        """Until it has news, one of the descriptors can be read, or that time is over."""
        _wait(self._idl.wait, seconds, descriptors)

    def configuration(self) -> Configuration | None:
        """The same object until the database changes. None while it is not ours, or has no root row."""
        self._idl.run()
        if not self.is_ours or not (root := next(iter(self._idl.tables[ROOT_TABLE].rows.values()), None)):
            self._written = {}  # it may come back with other contents
            return None
        return cast(Configuration, self._idl.value_of(root))

    def first_configuration(self) -> Configuration:
        deadline = time.monotonic() + START_SECONDS
        while not (configuration := self.configuration()) and not self.is_ours:
            if time.monotonic() > deadline and self._idl.is_lock_contended:
                raise P4vsError(f"--ovsdb: another switch serves {self.address}; stop ovs-vswitchd, or the other p4vs")
            if time.monotonic() > deadline + _FIRST_READING_SECONDS:
                raise P4vsError(f"--ovsdb: {self.address} has stopped answering; see that ovsdb-server still runs")
            self.wait(0.1)
        return configuration or _BEFORE_INIT

    def write(self, status: Status) -> bool:
        """Whether it is in the database now. A row that has gone is passed over."""
        transaction, before = idl.Transaction(self._idl), self._written
        for table in STATUS_COLUMNS:
            rows = self._idl.tables[table].rows
            for uuid in status.keys() & rows.keys():
                earlier = before.get(uuid, {})
                for column, value in status[uuid].items():
                    if column not in earlier or earlier[column] != value:
                        setattr(rows[uuid], column, [] if value is None else value)
        is_done = transaction.commit_block() in (transaction.SUCCESS, transaction.UNCHANGED)
        self._written = {uuid: before.get(uuid, {}) | row for uuid, row in status.items()} if is_done else {}
        return is_done
