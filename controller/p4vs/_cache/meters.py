"""Keeps the program's meters (p4src/meters.p4) the same as the pipeline's, and reads their statistics."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import count

from finsy.proto import p4r

from p4vs._cache import datapath as writes
from p4vs._cache.datapath import Datapath, read_counters
from p4vs._cache.leftovers import Leftovers, Row
from p4vs._errors import P4vsError
from p4vs._p4runtime.schema import Schema
from p4vs._rules.meters import Band, Meter

log = logging.getLogger(__name__)

_PUNT_METER, _SAMPLE_METER = 0, 0xFFFF_FFFF  # which OpenFlow does not give out
_MILLIONTHS = 1_000_000

Count = tuple[int, int]  # packets and bytes


@dataclass
class _Installed:
    meter: Meter
    slot: int
    before: list[Count] = field(default_factory=list)  # counters run on when a slot changes hands

    @property
    def order(self) -> list[int]:
        """The bands' indexes as the program has them. Of those exceeded its last counts the drop: the fastest."""
        bands = self.meter.bands
        return sorted(range(len(bands)), key=lambda index: (bands[index].rate, -index))


class Meters:
    def __init__(self, datapath: Datapath, schema: Schema) -> None:
        self._datapath, self._schema = datapath, schema
        self._table, self._set_bands = schema.table("meters"), schema.action("set_bands")
        self._input, self._drops = schema.counter("meter_input"), schema.counter("band_drops")
        self.most_bands = self._drops.size // self._input.size
        self.most_meters = self._table.size - 1  # one limits the punts
        self._installed: dict[int, _Installed] = {}
        self._of_pipeline: dict[int, Meter] = {}
        self._for_punts: dict[int, Meter] = {}
        self._freed_slots: list[int] = []
        self._versions, self._fresh_slots = count(1), count()
        self._leftovers: dict[int, Row] = {}

    def inherit(self, leftovers: Leftovers) -> None:
        """An earlier controller's meters go on policing. One that is set again as it was keeps its buckets."""
        rows = leftovers.rows("meters")
        by_slot = {row.arguments["slot"]: row for row in rows if row.arguments["slot"] < self._table.size}
        writes.delete(self._datapath, [row.entity for row in rows if by_slot.get(row.arguments["slot"]) is not row])
        self._leftovers = {row.key["meter_id"]: row for row in by_slot.values()}
        self._freed_slots = [slot for slot in range(max(by_slot, default=0)) if slot not in by_slot]
        self._fresh_slots = count(max(by_slot, default=-1) + 1)
        self._versions = count(max((row.arguments["version"] for row in rows), default=0) % (1 << 31) + 1)

    def remove_leftovers(self) -> None:
        writes.delete(self._datapath, [row.entity for row in self._leftovers.values()])
        self._freed_slots += (row.arguments["slot"] for row in self._leftovers.values())
        self._leftovers = {}

    def check(self, meters: Mapping[int, Meter]) -> None:
        if len(meters) > self.most_meters:
            raise P4vsError(f"there are {len(meters)} meters, and a switch can have {self.most_meters}")
        for meter in meters.values():
            if len(meter.bands) > self.most_bands:
                where = f"{meter.file}:{meter.line}: " if meter.file else ""
                raise P4vsError(
                    f"{where}meter {meter.meter_id} has {len(meter.bands)} bands; give {self.most_bands} at most"
                )

    def set(self, meters: Mapping[int, Meter]) -> None:
        """A meter that is new or changed starts with full buckets and no statistics."""
        self.check(meters)
        self._of_pipeline = dict(meters)
        self._write(self._of_pipeline | self._for_punts)

    def limit_punts(self, packets_a_second: int, burst: int) -> None:
        """Until this is called, and with a rate of 0, no packet goes to the OpenFlow controller."""
        self._limit(_PUNT_METER, packets_a_second, burst)

    def limit_samples(self, packets_a_second: int) -> None:
        """Likewise for flow logs."""
        self.most_meters = self._table.size - 2
        self.check(self._of_pipeline)
        self._limit(_SAMPLE_METER, packets_a_second, max(packets_a_second // 4, 1))

    def _limit(self, meter_id: int, packets_a_second: int, burst: int) -> None:
        self._for_punts.pop(meter_id, None)
        if packets_a_second:
            self._for_punts[meter_id] = Meter(meter_id, frozenset({"pktps"}), (Band("drop", packets_a_second, burst),))
        self._write(self._of_pipeline | self._for_punts)

    def _write(self, meters: Mapping[int, Meter]) -> None:
        gone = [self._installed.pop(number) for number in self._installed.keys() - meters.keys()]
        writes.delete(self._datapath, [self._table.exact_entry(meter_id=each.meter.meter_id) for each in gone])
        self._freed_slots += (each.slot for each in gone)
        if self._leftovers and len(self._leftovers.keys() | meters.keys()) > self._table.size:
            self.remove_leftovers()
        added: list[p4r.Entity] = []
        changed: list[p4r.Entity] = []
        in_used_slots = []
        for number, meter in meters.items():
            if (old := self._installed.get(number)) and old.meter == meter:
                continue
            if leftover := self._leftovers.pop(number, None):
                new = self._installed[number] = _Installed(meter, leftover.arguments["slot"])
                if (arguments := self._arguments(new)) | {"version": 0} != leftover.arguments | {"version": 0}:
                    changed.append(self._entry(number, arguments))
                continue
            used_slot = old.slot if old else self._freed_slots.pop() if self._freed_slots else None
            slot = next(self._fresh_slots) if used_slot is None else used_slot
            new = self._installed[number] = _Installed(meter, slot)
            (changed if old else added).append(self._entry(number, self._arguments(new)))
            if used_slot is not None:
                in_used_slots.append(new)
        for each, counts in zip(in_used_slots, self._read(in_used_slots), strict=True):
            each.before = counts
        writes.modify(self._datapath, changed)
        if writes.insert(self._datapath, added):
            raise P4vsError("the target has no room for the meters; it may run another P4 program")

    def _arguments(self, installed: _Installed) -> dict[str, int]:
        meter = installed.meter
        arguments = dict.fromkeys(self._set_bands.members, 0)
        arguments.update(slot=installed.slot, version=next(self._versions), in_kilobits="pktps" not in meter.flags)
        for place, band in enumerate(meter.bands[index] for index in installed.order):
            if band.type == "drop":
                arguments[f"rate{place}"] = band.rate
                arguments[f"capacity{place}"] = (band.burst_size or band.rate) * _MILLIONTHS
            else:
                log.warning("meter %d has a %s band, which does nothing here; use type=drop", meter.meter_id, band.type)
        return arguments

    def _entry(self, meter_id: int, arguments: Mapping[str, int]) -> p4r.Entity:
        entity = self._table.exact_entry(meter_id=meter_id)
        self._set_bands.call(entity.table_entry, arguments)
        return entity

    def _read(self, meters: Collection[_Installed]) -> list[list[Count]]:
        """For each meter, what came to it and then what each band dropped."""
        cells = [
            [each.slot * self.most_bands + each.order.index(band) for band in range(len(each.order))] for each in meters
        ]
        inputs = read_counters(self._datapath, self._input, (each.slot for each in meters))
        drops = read_counters(self._datapath, self._drops, (cell for own in cells for cell in own))
        return [
            [(data.packet_count, data.byte_count) for data in (inputs[each.slot], *(drops[cell] for cell in own))]
            for each, own in zip(meters, cells, strict=True)
        ]

    def counts(self) -> dict[int, list[Count]]:
        """By meter: what came to it, and then what each band dropped."""
        meters, result = [self._installed[number] for number in self._of_pipeline], {}
        for each, counts in zip(meters, self._read(meters), strict=True):
            pairs = zip(counts, each.before or [(0, 0)] * len(counts), strict=True)
            result[each.meter.meter_id] = [(now[0] - then[0], now[1] - then[1]) for now, then in pairs]
        return result

    def statistics(self) -> dict[int, dict[str, object]]:
        result: dict[int, dict[str, object]] = {}
        for meter_id, counts in self.counts().items():
            total, *bands = ({"packets": packets, "bytes": size} for packets, size in counts)
            result[meter_id] = {**total, "bands": bands}
        return result

    def set_time(self, microseconds: int) -> None:
        """From now on the meters go by these calls, and not by the target's clock."""
        if self._installed:
            entity = self._schema.default_entry("meter_clock", "set_time", microseconds=microseconds)
            writes.modify(self._datapath, [entity])
