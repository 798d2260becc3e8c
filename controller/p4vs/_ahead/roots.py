"""Where a search starts: a port's first pass, or a later pass that an entry leads to. No two roots overlap."""

from collections.abc import Iterator

from p4vs._ahead.cubes import Cube
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._translation.replicas import Recirculate, Replica, Through, Track

_RECIRC_ID, _ZONE, _TYPE = s.SLOTS["recirc_id"], s.SLOTS["ct_zone"], s.ETH_TYPE.mask
_TRACKED = p.CT_TRK << s.SLOTS["ct_state"].offset
_CONNECTION = _ZONE.mask | _TRACKED
PASS_BITS = s.IN_PORT.mask | _RECIRC_ID.mask


def first_pass(port: int) -> Cube:
    """Fragments, and packets too deep to parse, are in no root, and so are always learned."""
    return Cube(port << s.IN_PORT.offset, PASS_BITS | s.bits_of("nw_frag"))


def later_passes(cube: Cube, replicas: tuple[Replica, ...]) -> Iterator[Cube]:
    """A root may assume anything, since a packet that is otherwise only misses."""
    for _, rewrite, end in replicas:
        after = Cube(cube.value & ~_TYPE, cube.mask & ~_TYPE) if rewrite.labels else cube
        if isinstance(end, Recirculate):
            root, kept = first_pass(s.IN_PORT.get(cube.value)), after.mask & _TYPE
            kept |= _CONNECTION if after.mask & _CONNECTION == _CONNECTION else 0
            yield Cube(root.value | end.recirc_id << _RECIRC_ID.offset | after.value & kept, root.mask | kept)
        elif isinstance(end, Through):
            if isinstance(end.stage, Track):
                value = after.value & ~_CONNECTION | _TRACKED | end.stage.zone << _ZONE.offset
                after = Cube(value, after.mask | _CONNECTION)
            yield from later_passes(after, end.then)
