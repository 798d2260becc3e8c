"""Reads connections' records. bmv2's P4Runtime server cannot read registers, so a packet fetches each."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue
from struct import Struct
from typing import NamedTuple

from p4vs._cache.messages import Messages, Mode, Reason, Upcall
from p4vs._cache.port_map import NO_PORT
from p4vs._errors import LostError, P4vsError
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.packet_in import PacketIn

AT_ONCE = 32  # half of the CPU port's queue
_REPORT = Struct("!QIQQQQ7xB7xB")  # `ct_report_t` of p4src/conntrack/headers_bmv2.p4
_PROBE = Struct("!14xQI")  # an empty Ethernet header, the reading's number, and the slot
_RETRY_SECONDS, _TRIES = 0.5, 120


class Record(NamedTuple):
    timestamp: int  # the target's, in microseconds
    serial: int
    deadline: int
    mark: int
    label_high: int
    label_low: int
    original_progress: int
    reply_progress: int


class RecordReader:
    """For one thread at a time. Reports do not wait in the controller's inbox, so that thread may be any."""

    def __init__(self, client: Client, messages: Messages) -> None:
        self._client, self._messages = client, messages
        self._reports: SimpleQueue[bytes] = SimpleQueue()
        self._readings = count()
        self._pass_on, client.listener = client.listener, self._sort

    def _sort(self, item: PacketIn | P4vsError) -> None:
        if isinstance(item, PacketIn) and (upcall := self._messages.upcall(item)).reason == Reason.CT_REPORT:
            self._reports.put(upcall.frame)
        else:
            self._pass_on(item)

    def read(self, slots: Sequence[int]) -> list[Record]:
        """Of up to AT_ONCE slots. A busy switch may drop a report, so it asks again."""
        reading, records = next(self._readings), dict[int, Record]()
        for _ in range(_TRIES):
            for slot in set(slots) - records.keys():
                probe = Upcall(_PROBE.pack(reading, slot), NO_PORT, b"\0")
                self._client.send(self._messages.resume(probe, slot, Mode.CT_REPORT))
            with suppress(Empty):
                while len(records) < len(slots):
                    report = self._reports.get(timeout=_RETRY_SECONDS)
                    asked_by, slot = _PROBE.unpack_from(report, _REPORT.size)
                    if asked_by == reading:
                        records[slot] = Record(*_REPORT.unpack_from(report))
                return [records[slot] for slot in slots]
        raise LostError("the bmv2 target does not report on its connections; check that it still runs")
