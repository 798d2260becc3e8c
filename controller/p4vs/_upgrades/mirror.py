"""What a target holds that the cache has no record of in this form, so that another can be given it."""

from collections.abc import Hashable, Iterable, Iterator

from finsy.proto import p4r


def _key(entity: p4r.Entity) -> Hashable:
    if entity.HasField("table_entry"):
        entry = entity.table_entry
        return entry.table_id, entry.priority, *sorted(match.SerializeToString() for match in entry.match)
    return entity.packet_replication_engine_entry.multicast_group_entry.multicast_group_id


class Mirror:
    def __init__(self) -> None:
        self._entries: dict[Hashable, bytes] = {}
        self._defaults: dict[int, p4r.Entity] = {}
        self._cells: dict[tuple[int, int], tuple[int, int]] = {}

    def note_write(self, kind: p4r.Update.Type.ValueType, entities: Iterable[p4r.Entity]) -> None:
        for entity in entities:
            if entity.table_entry.is_default_action:
                self._defaults[entity.table_entry.table_id] = entity
            elif kind == p4r.Update.DELETE:
                self._entries.pop(_key(entity), None)
            else:
                self._entries[_key(entity)] = entity.SerializeToString()

    def entries(self) -> Iterator[p4r.Entity]:
        return map(p4r.Entity.FromString, self._entries.values())

    def defaults(self) -> list[p4r.Entity]:
        return list(self._defaults.values())

    def note_counters(self, answers: Iterable[p4r.Entity]) -> None:
        for entry in (answer.counter_entry for answer in answers):
            if entry.data.packet_count:
                cell, counts = (entry.counter_id, entry.index.index), (entry.data.packet_count, entry.data.byte_count)
                self._cells[cell] = max(counts, self._cells.get(cell, counts))  # another thread may have read later

    def counter(self, counter_id: int, index: int) -> p4r.Entity:
        """As it was last read."""
        packets, size = self._cells.get((counter_id, index), (0, 0))
        data = p4r.CounterData(packet_count=packets, byte_count=size)
        return p4r.Entity(
            counter_entry=p4r.CounterEntry(counter_id=counter_id, index=p4r.Index(index=index), data=data)
        )

    def counters(self) -> list[p4r.Entity]:
        return [self.counter(*cell) for cell in list(self._cells)]
