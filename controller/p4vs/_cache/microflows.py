"""Fills the `microflow` table, on a target that reports a sample of its megaflow hits.

A microflow names a flow id, and forwards only while `live_flow` has that id. So the invariant is
about `live_flow` alone: each of its entries is an installed megaflow's, with that megaflow's actions.
A sample names the id that was hit, and ids are not used again, so one that comes late does no harm.
"""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from itertools import islice

from finsy.proto import p4r

from p4vs._cache import datapath as writes
from p4vs._cache.datapath import Datapath
from p4vs._cache.megaflows import Megaflow, Megaflows
from p4vs._cache.messages import Messages

SAMPLE_DIGEST = "microflow_sample"  # the fields of microflow's key, and then the flow id
_SAMPLING = p4r.DigestEntry.Config(max_timeout_ns=20_000_000, max_list_size=64, ack_timeout_ns=1_000_000_000)

Key = tuple[bytes, ...]


class Microflows:
    def __init__(self, datapath: Datapath, messages: Messages, megaflows: Megaflows) -> None:
        self._datapath, self._messages, self._megaflows = datapath, messages, megaflows
        self._size = min(messages.microflows.size, messages.live_flows.size)
        self._owners: OrderedDict[Key, Megaflow] = OrderedDict()  # the oldest first
        self._live: dict[Megaflow, set[Key]] = {}

    def __len__(self) -> int:
        return len(self._owners)

    def ask_for_samples(self, digest_id: int) -> None:
        entry = p4r.DigestEntry(digest_id=digest_id, config=_SAMPLING)
        writes.insert(self._datapath, [p4r.Entity(digest_entry=entry)])

    def take_samples(self, samples: p4r.DigestList) -> None:
        wanted: dict[Key, Megaflow] = {}
        for sample in samples.data:
            *values, flow_id = (member.bitstring for member in sample.struct.members)
            key, megaflow = tuple(values), self._megaflows.by_id.get(int.from_bytes(flow_id))
            if megaflow and key not in self._owners and len(wanted) < self._size:
                wanted[key] = megaflow
        # Microflows have no counters of their own. A busy one that is pushed out is soon sampled again.
        self._remove(list(islice(self._owners, max(len(self) + len(wanted) - self._size, 0))))
        self._add(wanted)
        done = p4r.DigestListAck(digest_id=samples.digest_id, list_id=samples.list_id)
        self._datapath.send(p4r.StreamMessageRequest(digest_ack=done))

    def _live_flows(self, megaflows: Iterable[Megaflow]) -> list[p4r.Entity]:
        return [self._messages.live_flow(megaflow.id, megaflow.actions.id) for megaflow in megaflows]

    def _add(self, wanted: dict[Key, Megaflow]) -> None:
        new = [megaflow for megaflow in dict.fromkeys(wanted.values()) if megaflow not in self._live]
        full = writes.insert(self._datapath, self._live_flows(new))
        self._live.update((megaflow, set()) for index, megaflow in enumerate(new) if index not in full)
        pairs = [(key, megaflow) for key, megaflow in wanted.items() if megaflow in self._live]
        full = writes.insert(self._datapath, [self._messages.microflow(key, megaflow.id) for key, megaflow in pairs])
        for index, (key, megaflow) in enumerate(pairs):
            if index not in full:
                self._owners[key] = megaflow
                self._live[megaflow].add(key)

    def _remove(self, keys: Sequence[Key]) -> None:
        emptied = []
        for key in keys:
            megaflow = self._owners.pop(key)
            self._live[megaflow].remove(key)
            if not self._live[megaflow]:
                emptied.append(megaflow)
        self.retire(emptied)
        writes.delete(self._datapath, [self._messages.microflow_key(key) for key in keys])

    def retire(self, megaflows: Iterable[Megaflow]) -> None:
        """For megaflows that are going. The first write stops their microflows; the second only makes room."""
        gone = {megaflow.id: self._live.pop(megaflow) for megaflow in megaflows if megaflow in self._live}
        keys = [key for owned in gone.values() for key in owned]
        for key in keys:
            del self._owners[key]
        if gone:
            writes.delete(self._datapath, [self._messages.live_flow_key(flow_id) for flow_id in gone])
            writes.delete(self._datapath, [self._messages.microflow_key(key) for key in keys])

    def repoint(self, megaflows: Iterable[Megaflow]) -> None:
        """For megaflows that have another action list now."""
        if live := [megaflow for megaflow in megaflows if megaflow in self._live]:
            writes.modify(self._datapath, self._live_flows(live))
