"""The table entries that tell p4src/conntrack/track.p4 what one `ct` action is to do."""

from finsy.proto import p4r

from p4vs._conntrack.table import HELPERS
from p4vs._p4runtime.schema import Schema
from p4vs._translation.replicas import Nat, Track

_COMMIT, _FORCE, _NAT, _AFRESH, _MARKS = 0x01, 0x02, 0x04, 0x08, 0x10
_ROLE_SHIFT = 5
_BINDING_FLAGS = {"persistent": 0x01, "hash": 0x02, "random": 0x04, "src": 0x40, "dst": 0x80}


def _binding(nat: Nat) -> dict[str, int]:
    first_port, last_port = nat.ports or (0, 0)
    return {
        "nat_flags": sum(_BINDING_FLAGS[name] for name in (nat.kind, *nat.flags)),
        "first_address": nat.addresses[0],
        "last_address": nat.addresses[1],
        "first_port": max(first_port, 1) if last_port else 0,  # no connection has port 0
        "last_port": last_port,
    }


def track_entries(schema: Schema, track_id: int, track: Track) -> list[p4r.Entity]:
    def entry(table: str, action: str, **arguments: int) -> p4r.Entity:
        entity = schema.table(table).exact_entry(track_id=track_id)
        schema.action(action).call(entity.table_entry, arguments)
        return entity

    (mark, mark_mask), (label, label_mask) = track.mark, track.label
    marks = bool(mark_mask or label_mask)
    flags = _COMMIT * track.commit | _FORCE * track.force | _AFRESH * track.afresh | _MARKS * marks
    flags |= HELPERS.index(track.helper) * track.commit << _ROLE_SHIFT
    entries = [entry("ct_tracks", "track_in", ct_zone=track.zone, ct_flags=flags | _NAT * (track.nat is not None))]
    if marks:
        values = {"mark": mark & mark_mask, "label": label & label_mask}
        entries.append(entry("ct_marks", "set_marks", mark_mask=mark_mask, label_mask=label_mask, **values))
    if track.nat and track.nat.kind:
        entries.append(entry("ct_bindings", "bind", **_binding(track.nat)))
    return entries
