"""The classifier's refinements. They change masks and speed, never which rule wins."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Refinements:
    priority_sorting: bool = True  # stop when no subtable that is left can win
    staged_lookup: bool = True  # a miss in the outer headers leaves the inner ones unread
    prefix_tracking: bool = True  # read only the leading bits that tell an address or port from the rules'
    partitioning: bool = True  # skip subtables that hold no rule for the packet's metadata
    megaflows: bool = True  # without them, an entry is exact in every header field
