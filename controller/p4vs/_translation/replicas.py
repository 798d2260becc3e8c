"""What a megaflow does: it sends copies of the frame, each changed in its own way."""

from typing import NamedTuple


class Rewrite(NamedTuple):
    """Changes to the frame as it arrived: the fields are written, then a tag is popped, then tags are pushed."""

    value: int = 0  # in flow layout; never VLAN, in_port or register bits
    mask: int = 0
    pop_vlan: bool = False
    push_vlans: tuple[tuple[int, int], ...] = ()  # at most two of (TPID, TCI as on the wire), outermost first


class Replica(NamedTuple):
    port: int
    rewrite: Rewrite


NO_REWRITE = Rewrite()
