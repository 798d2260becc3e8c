"""Compares entries of exact tables, and multicast groups, with what the target has."""

from collections.abc import Iterable, Set

from finsy.proto import p4r

from p4vs._cache.datapath import Datapath
from p4vs._p4runtime.schema import Schema


def differences(datapath: Datapath, schema: Schema, written: list[p4r.Entity], table_ids: Set[int]) -> list[str]:
    """Reads the groups, these tables, and any other that `written` has an entry of."""
    request = p4r.ReadRequest()
    request.entities.add().packet_replication_engine_entry.multicast_group_entry.SetInParent()
    for table_id in sorted({*table_ids, *(each.table_entry.table_id for each in written)} - {0}):
        request.entities.add().table_entry.table_id = table_id
    ours, theirs = _described(schema, written), _described(schema, datapath.read_request(request))
    return [
        f"{name} should be {ours.get(name, 'absent')}, and is {theirs.get(name, 'absent')}"
        for name in sorted(ours.keys() | theirs.keys())
        if ours.get(name) != theirs.get(name)
    ]


def _described(schema: Schema, entities: Iterable[p4r.Entity]) -> dict[str, str]:
    """Each one's content by its key, in words that do not depend on how a target orders or pads them."""
    tables = {table.preamble.id: table for table in schema.p4info.tables}
    actions = {action.preamble.id: action for action in schema.p4info.actions}
    described = {}
    for entity in entities:
        if entity.HasField("table_entry"):
            entry, call = entity.table_entry, entity.table_entry.action.action
            table, action = tables[entry.table_id], actions[call.action_id]
            key = {match.field_id: match.exact.value for match in entry.match}
            arguments = {each.param_id: each.value for each in call.params}
            name = _call(table.preamble.alias, ((each.name, key[each.id]) for each in table.match_fields))
            described[name] = _call(action.preamble.alias, ((each.name, arguments[each.id]) for each in action.params))
        else:
            group = entity.packet_replication_engine_entry.multicast_group_entry
            replicas = sorted((each.egress_port or int.from_bytes(each.port), each.instance) for each in group.replicas)
            described[f"multicast group {group.multicast_group_id}"] = str(replicas)
    return described


def _call(name: str, arguments: Iterable[tuple[str, bytes]]) -> str:
    return f"{name}({', '.join(f'{member}={int.from_bytes(value):#x}' for member, value in arguments)})"
