"""What the cache manager needs of a target."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from finsy.proto import p4r, rpc_code

from p4vs._defaults import MOST_COMPILED
from p4vs._errors import P4vsError
from p4vs._p4runtime.counter_cells import cells_of, cells_request
from p4vs._p4runtime.encoding import Entities, Outgoing
from p4vs._p4runtime.schema import Item

INSERT, MODIFY, DELETE = p4r.Update.INSERT, p4r.Update.MODIFY, p4r.Update.DELETE
_FULL = (rpc_code.RESOURCE_EXHAUSTED, rpc_code.UNKNOWN)  # bmv2 reports a full table as UNKNOWN


@dataclass(frozen=True)
class Limits:
    """A target's limits beyond the sizes in its P4Info."""

    megaflows: int = 200_000
    compiled: int = MOST_COMPILED
    multicast_groups: int = 65_535
    replicas: int = 1024
    replicas_a_port: int = 1024
    keeps_replica_order: bool = True  # P4Runtime does not promise it
    packs_counters: bool = False  # it reads many cells as one entity


class Datapath(Protocol):
    def write(self, kind: p4r.Update.Type.ValueType, entities: Entities) -> dict[int, p4r.Error]: ...

    def read_request(self, request: p4r.ReadRequest) -> Iterator[p4r.Entity]: ...

    def send(self, message: Outgoing) -> None: ...


def _refused(error: p4r.Error) -> P4vsError:
    code = rpc_code.Code.Name(rpc_code.Code.ValueType(error.canonical_code))
    return P4vsError(f"the target refused a write with {code} ({error.message}); it may run another P4 program")


def insert(datapath: Datapath, entities: Entities) -> set[int]:
    """Returns the indexes of those that found their table full."""
    failed = datapath.write(INSERT, entities)
    for error in failed.values():
        if error.canonical_code not in _FULL:
            raise _refused(error)
    return set(failed)


def modify(datapath: Datapath, entities: Entities) -> None:
    for error in datapath.write(MODIFY, entities).values():
        raise _refused(error)


def delete(datapath: Datapath, entities: Entities) -> None:
    """One that is not there is as good as deleted."""
    for error in datapath.write(DELETE, entities).values():
        if error.canonical_code != rpc_code.NOT_FOUND:
            raise _refused(error)


def zero_counters(datapath: Datapath, counter_ids: Iterable[int]) -> None:
    entries = (p4r.CounterEntry(counter_id=each, data=p4r.CounterData()) for each in counter_ids)
    modify(datapath, [p4r.Entity(counter_entry=entry) for entry in entries])


def _counter_request(counter: Item, indexes: Iterable[int]) -> p4r.ReadRequest:
    request = p4r.ReadRequest()
    for index in indexes:
        entry = request.entities.add().counter_entry
        entry.counter_id, entry.index.index = counter.id, index
    return request


def read_counters(datapath: Datapath, counter: Item, indexes: Iterable[int]) -> dict[int, p4r.CounterData]:
    request = _counter_request(counter, indexes)
    cells = (entity.counter_entry for entity in datapath.read_request(request)) if request.entities else ()
    return {cell.index.index: cell.data for cell in cells}


def read_cells(
    datapath: Datapath, limits: Limits, counter: Item, indexes: Collection[int]
) -> Iterable[tuple[int, int]]:
    """The packets and bytes at each index, in order."""
    if limits.packs_counters and indexes:
        (answer,) = datapath.read_request(cells_request(counter.id, indexes))
        return cells_of(answer)
    cells = read_counters(datapath, counter, indexes)
    return [(cells[index].packet_count, cells[index].byte_count) for index in indexes]
