"""What an earlier controller left in the target."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from finsy.proto import p4r

from p4vs._cache.datapath import Datapath
from p4vs._p4runtime.schema import Schema

GROUP = "group"  # in place of a key's name, for multicast groups


class Row(NamedTuple):
    """A table entry by P4Info's names. A ternary field's mask is in `masks`."""

    key: dict[str, int]
    masks: dict[str, int]
    arguments: dict[str, int]
    entity: p4r.Entity


class Links(NamedTuple):
    lists: dict[int, dict[str, int]]  # each action list's arguments
    nested: dict[tuple[int, int], int]  # the list that an end's variant leads to


class Leftovers:
    def __init__(self, datapath: Datapath, schema: Schema) -> None:
        request = p4r.ReadRequest()
        request.entities.add().packet_replication_engine_entry.multicast_group_entry.SetInParent()
        self._schema, self._by_table = schema, defaultdict[int, list[p4r.Entity]](list)  # the groups are under 0
        for table in schema.p4info.tables:
            if table.match_fields:
                request.entities.add().table_entry.table_id = table.preamble.id
        for entity in datapath.read_request(request):
            self._by_table[entity.table_entry.table_id].append(entity)

    def entities(self, table: str) -> list[p4r.Entity]:
        return self._by_table[self._schema.table(table).id]

    def rows(self, table: str) -> list[Row]:
        fields = {number: name for name, number in self._schema.table(table).members.items()}
        actions = self._schema.p4info.actions
        parameters = {(action.preamble.id, each.id): each.name for action in actions for each in action.params}
        rows = []
        for entity in self.entities(table):
            matches, call = entity.table_entry.match, entity.table_entry.action.action
            key = {fields[each.field_id]: int.from_bytes(each.exact.value or each.ternary.value) for each in matches}
            masks = {fields[each.field_id]: int.from_bytes(each.ternary.mask) for each in matches if each.ternary.mask}
            arguments = {parameters[call.action_id, each.param_id]: int.from_bytes(each.value) for each in call.params}
            rows.append(Row(key, masks, arguments, entity))
        return rows

    def links(self) -> Links:
        ends = (row for row in self.rows("replica_end") if "action_id" in row.arguments)
        return Links(
            {row.key["action_id"]: row.arguments for row in self.rows("action_list")},
            {(row.key["end_id"], row.key["variant"]): row.arguments["action_id"] for row in ends},
        )

    def by_id(self, name: str) -> dict[int, list[p4r.Entity]]:
        """The entries of every table whose key starts with this field."""
        if name == GROUP:
            groups = self._by_table[0]
            return {
                each.packet_replication_engine_entry.multicast_group_entry.multicast_group_id: [each] for each in groups
            }
        found = defaultdict(list)
        for table in self._schema.p4info.tables:
            if table.match_fields and table.match_fields[0].name == name:
                for entity in self._by_table[table.preamble.id]:
                    found[_key(entity.table_entry)[0][1]].append(entity)
        return dict(found)


def _key(entry: p4r.TableEntry) -> list[tuple[int, int]]:
    return sorted((each.field_id, int.from_bytes(each.exact.value)) for each in entry.match)


def _content(entity: p4r.Entity) -> Hashable:
    if not entity.HasField("table_entry"):
        replicas = entity.packet_replication_engine_entry.multicast_group_entry.replicas
        return tuple((each.egress_port or int.from_bytes(each.port), each.instance) for each in replicas)
    entry, call = entity.table_entry, entity.table_entry.action.action
    arguments = sorted((each.param_id, int.from_bytes(each.value)) for each in call.params)
    return entry.table_id, *_key(entry)[1:], call.action_id, *arguments


def content(entities: Iterable[p4r.Entity]) -> Hashable:
    """Equal for two shared entries that differ only in their ids."""
    return frozenset(map(_content, entities))
