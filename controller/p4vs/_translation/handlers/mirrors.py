"""Mirrors: a copy of the packet as it is when it first comes in by, or leaves by, a selected port."""

from p4vs._flow import slots as s
from p4vs._learning import lessons
from p4vs._translation.handlers import normal
from p4vs._translation.handlers.registry import handles
from p4vs._translation.levels import Tag
from p4vs._translation.links import Mirror
from p4vs._translation.markers import Departed
from p4vs._translation.replicas import Truncate
from p4vs._translation.traversal import Traversal


def _copy(state: Traversal, mirror: Mirror, inside: list[Tag]) -> None:
    ports, (vlan, inner_vid) = state.bridge.ports, normal.vlans_of(inside)
    if mirror.port is not None:
        targets = [ports[mirror.port]]
    elif vlan == mirror.vlan or normal.is_for_bridges(state):
        return
    else:
        state.actions_left -= len(ports)
        inside, unwanted = normal.in_vlan(inside, mirror.vlan), state.bridge.links.not_switched
        targets = [
            port for n, port in ports.items() if n not in unwanted and normal.carries(port, mirror.vlan, inner_vid)
        ]
    if mirror.snap_length:
        normal.send(state, [port for port in targets if port.peer is None], inside, Truncate(mirror.snap_length))
    else:
        normal.send(state, targets, inside)


def _mirror(state: Traversal, port: int, is_arrival: bool) -> None:
    """A frame that leaves a port is in the VLAN that it would be in if it came back."""
    mirrors = state.bridge.links.mirrors
    chosen = [at for at, each in enumerate(mirrors) if port in (each.sources if is_arrival else each.destinations)]
    if all(state.mirrored >> at & 1 for at in chosen):
        return
    if (inside := normal.tags_if_admitted(state, state.bridge.ports[port])) is None:
        return
    level, first, skipped = state.level, len(state.level.replicas), state.skipped
    for at in chosen:
        mirror = mirrors[at]
        if state.mirrored >> at & 1 or (mirror.vlans and normal.vlans_of(inside)[0] not in mirror.vlans):
            continue
        alike = (n for n, each in enumerate(mirrors) if (each.port, each.vlan) == (mirror.port, mirror.vlan))
        state.mirrored |= sum(1 << n for n in alike)  # each destination gets one copy
        state.note("a mirror takes a copy")
        state.buckets.append(state.in_bridge(lessons.mirror(mirror.key)))
        _copy(state, mirror, inside)
    state.mirror_copies += ((level, range(first, len(level.replicas))),)
    if not state.error:
        state.skipped = skipped


def mirror_arrival(state: Traversal) -> None:
    _mirror(state, s.IN_PORT.get(state.flow), is_arrival=True)


@handles(Departed)
def _departed(state: Traversal, action: Departed) -> None:
    _mirror(state, action.port, is_arrival=False)
