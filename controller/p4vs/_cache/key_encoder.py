"""The match fields of the megaflows that share a mask, as bytes."""

from collections.abc import Iterable

from p4vs._flow.slots import Slot
from p4vs._p4runtime.encoding import ternary_match, with_head


class KeyEncoder:
    """One megaflow mostly differs from the one before in a field or two, so only those are encoded anew."""

    __slots__ = ("_fields", "_latest")

    def __init__(self, mask: int, key: Iterable[tuple[int, Slot]]) -> None:
        """`key` has each field's id and slot."""
        touched = ((field_id, slot) for field_id, slot in key if mask & slot.mask)
        self._fields = [
            (mask & slot.mask, index, slot.offset, *ternary_match(field_id, slot.get(mask)))
            for index, (field_id, slot) in enumerate(touched)
        ]
        self._latest = 0, [with_head(heads, 0) + tail for *_, heads, tail in self._fields]

    def encode(self, flow: int) -> bytes:
        before, parts = self._latest
        changed, parts = flow ^ before, parts.copy()  # an upgrade's thread encodes too
        for bits, index, offset, heads, tail in self._fields:
            if changed & bits:
                parts[index] = with_head(heads, (flow & bits) >> offset) + tail
        self._latest = flow, parts
        return b"".join(parts)
