"""Keeps a port within its budget of masks.

A megaflow stays right with any bits added to its mask, since it then takes fewer packets. So a new one can use any
mask that contains its own. The last two places of a budget are kept for masks that contain very many.
"""

from collections.abc import Collection
from functools import reduce
from operator import or_

from p4vs._flow.slots import CT_SLOTS, PACKET_SLOTS, TUNNEL_SOURCE

_KEY_FIELDS = tuple(slot.mask for slot in (*PACKET_SLOTS, *CT_SLOTS, TUNNEL_SOURCE))
_KEY_BITS = sum(_KEY_FIELDS)
KEPT_PLACES = 2


def has_room(masks: Collection[int], budget: int) -> bool:
    return not budget or len(masks) < budget - KEPT_PLACES


def narrowed(mask: int, masks: Collection[int], budget: int) -> int:
    """For a port that has `masks`, and no room for `mask`."""
    # The datapath tells tunnel headers apart by their source alone, so other bits there would only make duplicates.
    fitting = [each for each in masks if each & mask == mask and (each ^ mask) | _KEY_BITS == _KEY_BITS]
    if fitting:
        return min(fitting, key=int.bit_count)
    if budget - len(masks) < KEPT_PLACES:
        return mask | _KEY_BITS
    touched = reduce(or_, masks, mask)
    return mask | sum(field for field in _KEY_FIELDS if field & touched)
