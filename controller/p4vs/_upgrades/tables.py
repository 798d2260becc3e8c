"""Gives a new datapath its entries."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from finsy.proto import p4i, p4r, rpc_code

from p4vs._cache.cache import Cache
from p4vs._cache.datapath import DELETE, INSERT, MODIFY
from p4vs._errors import P4vsError
from p4vs._p4runtime.client import UPDATES_A_REQUEST, Client
from p4vs._p4runtime.encoding import Entities, parsed
from p4vs._upgrades.fit import check_room
from p4vs._upgrades.lasting_client import Journal
from p4vs._upgrades.mirror import Mirror

Item = TypeVar("Item")

_OTHER_KIND = {(INSERT, rpc_code.ALREADY_EXISTS): MODIFY, (MODIFY, rpc_code.NOT_FOUND): INSERT}


class Filling:
    def __init__(self, client: Client, p4info: p4i.P4Info) -> None:
        self._client, self._p4info = client, p4info

    def write(self, kind: p4r.Update.Type.ValueType, entities: Entities, again: bool = True) -> None:
        """The target may have had this write already, or a later one."""
        redone: dict[p4r.Update.Type.ValueType, list[p4r.Entity]] = {}
        for index, error in self._client.write(kind, entities).items():
            if again and (other := _OTHER_KIND.get((kind, error.canonical_code))):  # type: ignore[arg-type]
                redone.setdefault(other, []).append(parsed(entities[index]))
            elif (kind, error.canonical_code) != (DELETE, rpc_code.NOT_FOUND):
                names = {table.preamble.id: f" of table {table.preamble.name}" for table in self._p4info.tables}
                place = names.get(parsed(entities[index]).table_entry.table_id, "")
                raise P4vsError(f"the new datapath refused an entry{place}: {error.message}")
        for other, some in redone.items():
            self.write(other, some, again=False)

    def from_records(self, cache: Cache, mirror: Mirror) -> None:
        """With the cache settled."""
        for entries in _batches(mirror.entries()):
            self.write(INSERT, entries)
        self.write(MODIFY, mirror.defaults())
        for megaflows in _batches(cache.megaflows):
            self.write(INSERT, cache.entities(megaflows))
        for places in _batches(cache.megaflows.compiled):
            self.write(INSERT, cache.compiled_entities(places))

    def from_target(self, old: Client, old_p4info: p4i.P4Info) -> None:
        """With what other clients wrote. A table or meter that the new program lacks is left behind."""
        request = p4r.ReadRequest()
        request.entities.add().packet_replication_engine_entry.multicast_group_entry.SetInParent()
        tables = {each.preamble.id for each in self._p4info.tables if not each.is_const_table}
        for table in old_p4info.tables:
            if table.preamble.id in tables and not table.is_const_table:
                entry = request.entities.add().table_entry
                entry.table_id = table.preamble.id
                if table.direct_resource_ids:
                    entry.counter_data.SetInParent()
                    entry.meter_config.SetInParent()
        entries = list(old.read_request(request))
        check_room(self._p4info, Counter(each.table_entry.table_id for each in entries))
        self.write(INSERT, entries)
        meters = {each.preamble.id for each in self._p4info.meters} & {each.preamble.id for each in old_p4info.meters}
        cells = old.read(p4r.Entity(meter_entry=p4r.MeterEntry(meter_id=each)) for each in meters) if meters else ()
        self.write(MODIFY, [each for each in cells if each.meter_entry.HasField("config")])

    def catch_up(self, journal: Journal) -> int:
        """With the writes that it has now. Returns how many entries they had."""
        total = 0
        for kind, entities in (journal.popleft() for _ in range(len(journal))):
            self.write(kind, entities)
            total += len(entities)
        return total


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    rest = iter(items)
    while batch := list(islice(rest, UPDATES_A_REQUEST)):
        yield batch
