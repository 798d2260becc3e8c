"""Many cells of one counter in one entity, which only our own server offers. docs/p4runtime.md has the format."""

import struct
from collections.abc import Collection, Iterator

from finsy.proto import p4r

_EXTERN_TYPE = 0x83
_CELL = struct.Struct("<QQ")


def cells_request(counter_id: int, indexes: Collection[int]) -> p4r.ReadRequest:
    request = p4r.ReadRequest()
    entry = request.entities.add().extern_entry
    entry.extern_type_id, entry.extern_id = _EXTERN_TYPE, counter_id
    entry.entry.value = struct.pack(f"<{len(indexes)}I", *indexes)
    return request


def cells_of(answer: p4r.Entity) -> Iterator[tuple[int, int]]:
    """Packets and bytes, in the order of the request."""
    return _CELL.iter_unpack(answer.extern_entry.entry.value)
