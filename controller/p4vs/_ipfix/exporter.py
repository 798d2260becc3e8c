"""Gathers samples into flows, and sends each flow's record about a second after its first sample."""

import logging
import socket
import time
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import islice

from p4vs._flow import slots as s
from p4vs._ipfix.collectors import Collector
from p4vs._ipfix.records import KEY_BITS, Counts, Record, bodies, message, record
from p4vs._translation.samples import ALWAYS, SamplePoint

log = logging.getLogger(__name__)

_GATHER_MILLISECONDS, _TEND_SECONDS = 1000, 0.1
_MOST_FLOWS, _FLOWS_A_PIECE = 8192, 256
_MOST_DOMAINS = 65536  # whose sequence numbers are kept
_TCP_FLAGS, _PKT_LEN = s.SLOTS["tcp_flags"], s.SLOTS["pkt_len"]
_ETHERNET_BYTES, _TAG_BYTES = 14, 4


class Exporter(ExitStack):
    def __init__(self, collectors: Sequence[Collector]) -> None:
        super().__init__()
        self._collectors = collectors
        families = {each.family for each in collectors}
        self._sockets = {family: self.enter_context(socket.socket(family, socket.SOCK_DGRAM)) for family in families}
        self._flows = OrderedDict[tuple[SamplePoint, int], Counts]()  # the oldest first
        self._sequences: dict[tuple[int, int], int] = {}  # by set and domain; the one used longest ago first
        self._due = 0.0
        self.counts = Counter(samples=0, records=0, messages=0, send_errors=0)
        self.callback(lambda: self._export(len(self._flows)))

    def take(self, point: SamplePoint, flow: int, length: int) -> None:
        self.counts["samples"] += 1
        now, key = time.time_ns() // 10**6, (point, flow & KEY_BITS)
        ip_bytes = _PKT_LEN.get(flow) - _ETHERNET_BYTES - _TAG_BYTES * bool(flow & s.VLAN_PRESENT)
        start, _, packets, frames, ip, flags = self._flows.get(key) or (now, now, 0, 0, 0, 0)
        flags |= _TCP_FLAGS.get(flow)
        self._flows[key] = Counts(start, now, packets + 1, frames + length, ip + max(ip_bytes, 0), flags)
        if len(self._flows) > _MOST_FLOWS:
            self._export(_FLOWS_A_PIECE)

    def tend(self, now: float) -> float:
        """Does a bounded piece. Returns how soon it must be called again."""
        if not self._flows:
            return float("inf")
        if now >= self._due:
            clock = time.time_ns() // 10**6
            oldest = islice(self._flows.values(), _FLOWS_A_PIECE)
            ripe = sum(abs(clock - each.start) >= _GATHER_MILLISECONDS for each in oldest)  # a clock can be set back
            self._export(ripe)
            self._due = now + _TEND_SECONDS * (ripe < _FLOWS_A_PIECE)
        return self._due - now

    def _export(self, count: int) -> None:
        by_domain = defaultdict[tuple[int, int], list[Record]](list)
        for (point, flow), seen in (self._flows.popitem(last=False) for _ in range(count)):
            # As in Open vSwitch, the counts are estimates for all the packets that met the action.
            packets, frames, ip = (round(each * ALWAYS / point.probability) for each in seen[2:5])
            estimate = seen._replace(packets=packets, frame_bytes=frames, ip_bytes=ip)
            by_domain[point.collector_set, point.domain].append(record(point, flow, estimate))
        for (collector_set, domain), records in by_domain.items():
            sequence = self._sequences.pop((collector_set, domain), 0)
            for body, carried in bodies(records):
                self._send(collector_set, message(body, int(time.time()), sequence, domain))
                sequence += carried
            self._sequences[collector_set, domain] = sequence
            if len(self._sequences) > _MOST_DOMAINS:
                del self._sequences[next(iter(self._sequences))]
        self.counts["records"] += count

    def _send(self, collector_set: int, data: bytes) -> None:
        for _, family, address in (each for each in self._collectors if each.collector_set == collector_set):
            try:
                self._sockets[family].sendto(data, socket.MSG_DONTWAIT, address)
                self.counts["messages"] += 1
            except OSError as error:
                if not self.counts["send_errors"]:
                    log.warning("cannot send IPFIX to %s (%s); `ipfix/show` counts more", address[0], error.strerror)
                self.counts["send_errors"] += 1
