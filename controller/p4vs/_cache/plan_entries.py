"""Plans and their parts as the table entries and multicast groups that p4src/ gives meaning to."""

from collections.abc import Mapping
from typing import NamedTuple

from finsy.proto import p4r

from p4vs._cache.events import Event
from p4vs._cache.plans import Ends, Group, Plan, PlannedEnd, Relabels, Rewrites
from p4vs._cache.port_map import DROP_PORT
from p4vs._cache.tunnels import encapsulation_entries
from p4vs._conntrack.tracks import track_entries
from p4vs._flow import protocols
from p4vs._flow.slots import ND_BITS, SLOTS
from p4vs._p4runtime.encoding import exact_entity
from p4vs._p4runtime.schema import Item, Schema
from p4vs._translation.copies import DATAPATH_COPIES
from p4vs._translation.drops import Why
from p4vs._translation.replicas import NO_REWRITE, SAMPLE, Hash, Police, Punt, Recirculate, Rewrite, Track, Truncate
from p4vs._translation.samples import ALWAYS, SamplePoint
from p4vs._tunnels.encapsulation import Encapsulation
from p4vs._tunnels.wire import Drop

_REWRITE_ACTIONS = {
    protocols.ETH_ARP: "rewrite_arp",
    protocols.ETH_IPV4: "rewrite_ipv4",
    protocols.ETH_IPV6: "rewrite_ipv6",
}
_TABLES = ("action_list", "rewrite", "nd_rewrite", "relabel", "replica_end")
_ACTIONS = (
    *("drop", "output", "replicate", "compound", "rewrite_link", *_REWRITE_ACTIONS.values(), "rewrite_nd"),
    *("change_labels", "cut", "look_up", "continue_with", "encapsulate", "discard", "drop_as", "sample"),
)
_NO_STAGE, _TRACK, _POLICE, _HASH, _SYMMETRIC_HASH, _PUNT, _SAMPLE = range(7)
_LAST_DRAW = 0xFFFF_FFFF


class PartIds(NamedTuple):
    """0 for a part that the plan lacks."""

    group: int
    rewrite_id: int
    relabel_id: int
    end_id: int
    track_id: int


class PlanEntries:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._tables = {name: schema.table(name) for name in _TABLES}
        self.table_ids = {table.id for table in self._tables.values()}
        self._actions = {name: schema.action(name) for name in _ACTIONS}

    def _entry(self, table: str, key: Mapping[str, int], action: str, arguments: Mapping[str, int]) -> p4r.Entity:
        return exact_entity(self._tables[table], key, self._actions[action], arguments)

    def action_list(self, plan: Plan, action_id: int, parts: PartIds) -> p4r.Entity:
        arguments = parts._asdict() | {"port": plan.outputs[0][0] if plan.outputs else DROP_PORT}
        if plan.stage or plan.relabels or plan.ends:
            action = "compound"
            arguments["stage"], arguments["stage_argument"] = _stage(plan.stage, parts.track_id)
        elif plan.drop:
            action, arguments["event"] = "drop_as", Event[plan.drop.why.name]
        else:
            action = "replicate" if plan.group else "output" if plan.outputs else "drop"
        return self._entry("action_list", {"action_id": action_id}, action, arguments)

    @staticmethod
    def group(group: Group, group_id: int) -> list[p4r.Entity]:
        entity = p4r.Entity()
        entry = entity.packet_replication_engine_entry.multicast_group_entry
        entry.multicast_group_id = group_id
        for port, instance in group:
            # The older of the two ways to name a port, which every target and client knows.
            entry.replicas.add(egress_port=port, instance=instance)
        return [entity]

    def rewrites(self, rewrites: Rewrites, rewrite_id: int) -> list[p4r.Entity]:
        entities, action = [], _REWRITE_ACTIONS.get(rewrites.eth_type, "rewrite_link")
        for variant, rewrite in enumerate(rewrites.variants):
            key = {"rewrite_id": rewrite_id, "variant": variant}
            if rewrite != NO_REWRITE:
                entities.append(self._entry("rewrite", key, action, _writes(rewrite, self._actions[action])))
            if rewrite.mask & ND_BITS and rewrites.eth_type == protocols.ETH_IPV6:
                entities.append(
                    self._entry("nd_rewrite", key, "rewrite_nd", _writes(rewrite, self._actions["rewrite_nd"]))
                )
        return entities

    def relabels(self, relabels: Relabels, relabel_id: int) -> list[p4r.Entity]:
        entities = []
        for variant, labels in enumerate(relabels):
            if labels:
                arguments = {"pops": labels.pops, "pushes": len(labels.pushes), "eth_type": labels.eth_type}
                arguments |= {f"entry{index}": entry for index, entry in enumerate((*labels.pushes, 0, 0, 0))}
                key = {"relabel_id": relabel_id, "variant": variant}
                entities.append(self._entry("relabel", key, "change_labels", arguments))
        return entities

    def ends(self, ends: Ends, end_id: int, action_ids: Mapping[Plan, int]) -> list[p4r.Entity]:
        entities = []
        for variant, end in enumerate(ends):
            key = {"end_id": end_id, "variant": variant}
            if end:
                entities.append(self._entry("replica_end", key, *_end(end, action_ids)))
            if isinstance(end, Encapsulation):
                entities += encapsulation_entries(self._schema, key, end)
        return entities

    def track(self, track: Track, track_id: int) -> list[p4r.Entity]:
        return track_entries(self._schema, track_id, track)


def _stage(stage: Track | Police | Hash | Punt | None, track_id: int) -> tuple[int, int]:
    match stage:
        case Track():
            return _TRACK, track_id
        case Police(meter):
            return _POLICE, meter
        case Hash(basis, symmetric):
            return _SYMMETRIC_HASH if symmetric else _HASH, basis
        case Punt():
            return _SAMPLE if stage.reason == SAMPLE else _PUNT, stage.recirc_id
    return _NO_STAGE, 0


def _writes(rewrite: Rewrite, action: Item) -> dict[str, int]:
    inner, outer, *_ = (*(tpid << 16 | tci for tpid, tci in reversed(rewrite.push_vlans)), 0, 0)
    arguments = {"pop_vlan": int(rewrite.pop_vlans), "inner_vlan": inner, "outer_vlan": outer}
    arguments |= {"dec_ttl": rewrite.hops, "copies": sum(1 << DATAPATH_COPIES.index(pair) for pair in rewrite.copies)}
    for name in action.members:
        if slot := SLOTS.get(name):
            arguments[name], arguments[f"{name}_mask"] = slot.get(rewrite.value), slot.get(rewrite.mask)
    return arguments


def _end(end: PlannedEnd, action_ids: Mapping[Plan, int]) -> tuple[str, dict[str, int]]:
    match end:
        case Truncate(max_len):
            return "cut", {"max_len": max_len}
        case Recirculate(recirc_id):
            return "look_up", {"recirc_id": recirc_id}
        case Plan(stage=Punt() as punt) if punt.reason == SAMPLE:
            threshold = SamplePoint.of_punt(punt).probability * _LAST_DRAW // ALWAYS
            return "sample", {"threshold": threshold, "action_id": action_ids[end]}
        case Plan():
            return "continue_with", {"action_id": action_ids[end]}
        case Encapsulation():
            return "encapsulate", {}
        case Drop() | Why():
            return "discard", {"event": Event[end.upper()]}
