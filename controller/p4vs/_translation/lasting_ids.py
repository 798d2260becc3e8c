"""Recirculation ids that follow from what they stand for, so that they mean the same to the next controller."""

from collections.abc import Set
from hashlib import blake2b
from itertools import count

from p4vs._translation.frozen import Frozen, RecirculationIds

# Below are the ids that are counted up, which entries from `translate` have. Above are those of _cache/upcalls.py.
_FIRST_ID, _END_OF_IDS = 0x0100_0000, 0xFFFF_0000


def _meaning(state: Frozen) -> str:
    stack = [f"{value:x}/{in_use}" for value, in_use in state.stack]
    text = f"{state.table} {state.actions} {state.constants:x} {state.own:x} {stack} {state.action_set} {state.punt}"
    return f"{text} {state.mirrored}" if state.mirrored else text


class LastingIds(RecirculationIds):
    def __init__(self, shunned: Set[int] = frozenset()) -> None:
        super().__init__()
        self.shunned = shunned
        self.contested: set[int] = set()  # by two states: an earlier controller may have given it to the other

    def _new_id(self, state: Frozen) -> int:
        meaning = _meaning(state)
        for attempt in count():
            digest = blake2b(f"{attempt} {meaning}".encode(), digest_size=8).digest()
            recirc_id = _FIRST_ID + int.from_bytes(digest) % (_END_OF_IDS - _FIRST_ID)
            if holder := self.states.get(recirc_id):
                if _meaning(holder) != meaning:
                    self.contested.add(recirc_id)
            elif recirc_id not in self.shunned:
                break
        return recirc_id

    def _free(self, recirc_id: int) -> None:
        self.contested.discard(recirc_id)
