"""NORMAL: a learning switch with VLANs."""

from itertools import takewhile

from p4vs._flow import port_numbers as ports
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._learning import lessons
from p4vs._learning.lessons import SeenStation
from p4vs._rules.ports import Port
from p4vs._translation.drops import Why
from p4vs._translation.handlers import bonds
from p4vs._translation.levels import NO_TAG, Tag
from p4vs._translation.links import NO_LINKS
from p4vs._translation.replicas import Truncate
from p4vs._translation.traversal import Traversal

_SOURCE, _DESTINATION = s.SLOTS["eth_src"], s.SLOTS["eth_dst"]
_VID, _PCP, _TPID = p.TCI_VID << s.VLAN_TCI.offset, p.TCI_PCP << s.VLAN_TCI.offset, s.VLAN_TPID.mask
_DOT1Q = p.ETH_VLAN << s.VLAN_TPID.offset
_MULTICAST = 1 << 40
_NATIVE = ("native-tagged", "native-untagged")
# A bridge does not forward what is addressed to bridges: IEEE's range, then Extreme's and Cisco's.
_RESERVED = frozenset(
    (
        *range(0x0180C2000000, 0x0180C2000010),
        *(0x00E02B000000, 0x00E02B000004, 0x00E02B000006),
        *(0x01000C000000, 0x01000CCCCCCC, 0x01000CCCCCCD, 0x01000CCDCDCD, *range(0x01000CCCCCC0, 0x01000CCCCCC8)),
    )
)


def _trunks(port: Port, vid: int) -> bool:
    if port.vlan_mode in _NATIVE and vid in (0, port.tag):
        return vid == port.tag
    return port.trunks is None or vid in port.trunks


def _admits(port: Port, vid: int) -> bool:
    if port.vlan_mode == "dot1q-tunnel":
        return port.cvlans is None or vid in port.cvlans
    if vid == 0 and port.vlan_mode != "trunk":
        return True
    return port.vlan_mode != "access" and _trunks(port, vid)


def carries(port: Port, vlan: int, inner_vid: int) -> bool:
    if port.vlan_mode == "access":
        return vlan == port.tag and inner_vid == 0
    if port.vlan_mode == "dot1q-tunnel":
        return vlan == port.tag and (port.cvlans is None or inner_vid in port.cvlans)
    return _trunks(port, vlan)


def _tags_inside(port: Port, tags: list[Tag]) -> list[Tag]:
    """The tags that a frame from this port has within the switch. The first names its VLAN."""
    first = tags[0] if tags else Tag(_DOT1Q)
    vid = s.VLAN_PRESENT | (port.tag or 0) << s.VLAN_TCI.offset
    if port.vlan_mode == "dot1q-tunnel":
        return [Tag(port.qinq_ethtype << s.VLAN_TPID.offset | vid), *tags[:1]]
    if port.vlan_mode == "trunk" or first.vid:
        return tags
    own_vlan = Tag(first.bits & (_TPID | _PCP) | vid, first.own & (_TPID | _PCP))
    return [own_vlan] if port.vlan_mode == "access" else [own_vlan, *tags[1:]]


def _tags_outside(state: Traversal, port: Port, inside: list[Tag]) -> list[Tag]:
    tags = inside
    if port.vlan_mode == "access":
        tags = []
    elif port.vlan_mode == "dot1q-tunnel" or (port.vlan_mode == "native-untagged" and tags and tags[0].vid == port.tag):
        tags = tags[1:]
    if port.priority_tags != "never":
        first = tags[0] if tags else NO_TAG
        priority = state.read(_PCP)
        if tags or priority:
            bits = (first.bits or _DOT1Q | s.VLAN_PRESENT) & ~_PCP | priority
            tags = [Tag(bits, first.own & ~_PCP), *tags[1:]]
    if port.priority_tags == "always":
        return tags
    for tag in tags:
        if not tag.vid:
            state.pin(tag.own & _PCP)
    return list(takewhile(lambda tag: tag.bits & (_VID | _PCP), tags))


def _pinned_tags(state: Traversal) -> list[Tag]:
    tags = state.tags()
    for tag in tags:
        state.pin(tag.own & _VID)
    return tags


def tags_if_admitted(state: Traversal, port: Port) -> list[Tag] | None:
    """Those that the packet has within the switch, if the port takes it in as it is now."""
    tags = _pinned_tags(state)
    return _tags_inside(port, tags) if _admits(port, tags[0].vid if tags else 0) else None


def vlans_of(inside: list[Tag]) -> tuple[int, int]:
    return inside[0].vid if inside else 0, inside[1].vid if len(inside) > 1 else 0


def in_vlan(inside: list[Tag], vlan: int) -> list[Tag]:
    first = inside[0] if inside else Tag(_DOT1Q | s.VLAN_PRESENT)
    return [Tag(first.bits & ~_VID | vlan << s.VLAN_TCI.offset, first.own & ~_VID), *inside[1:]]


def is_for_bridges(state: Traversal) -> bool:
    return _DESTINATION.get(state.read(_DESTINATION.mask)) in _RESERVED


def send(state: Traversal, targets: list[Port], inside: list[Tag], end: Truncate | None = None) -> None:
    before, untouched = state.snapshot(), state.level.untouched_tags
    tags, bonded = state.tags(), state.bridge.links.bonds
    for port in targets:
        outside = _tags_outside(state, port, inside)
        if is_retagged := outside != tags:
            state.set_tags(outside)
        if port.number in bonded:
            bonds.send_to_bond(state, bonded[port.number], vlans_of(inside)[0], end)
        else:
            state.send(port.number, end)
        if is_retagged:
            state.restore(before)
            state.level.untouched_tags = untouched


def _learn(state: Traversal, vlan: int, in_port: int) -> None:
    source = _SOURCE.get(state.read(_SOURCE.mask))
    if not source & _MULTICAST:
        state.teach(SeenStation(vlan, source, in_port))


def _learned_port(state: Traversal, vlan: int, destination: int) -> int | None:
    if destination & _MULTICAST:
        return None
    station = lessons.station(vlan, destination)
    state.subjects.append(station)
    lesson = state.lessons.get(state.in_bridge(station))
    return lesson.port if isinstance(lesson, SeenStation) else state.bridge.memory.macs.ports.get(station)


def switch_normally(state: Traversal) -> None:
    in_port, all_ports = s.IN_PORT.get(state.flow), state.bridge.ports
    source = all_ports.get(in_port)
    if source is None and in_port not in (ports.CONTROLLER, ports.NONE):
        return state.skip(Why.UNKNOWN_PORT, f"there is no input port {ports.format_port(in_port)}; dropping")
    tags = _pinned_tags(state)
    if not tags and s.ETH_TYPE.get(state.read(s.ETH_TYPE.mask)) in p.VLAN_TPIDS:
        return state.skip(Why.VLAN_TRUNCATED, "the frame ends inside its VLAN tag; dropping")
    vid = tags[0].vid if tags else 0
    if source and not _admits(source, vid):
        return state.skip(Why.VLAN_NOT_ALLOWED, f"port {ports.format_port(in_port)} does not take VLAN {vid}; dropping")
    destination = _DESTINATION.get(state.read(_DESTINATION.mask))
    if source and destination in _RESERVED and not state.bridge.settings.forwards_reserved:
        return state.skip(Why.RESERVED_DESTINATION, "the destination is reserved for bridges; dropping")
    inside = _tags_inside(source, tags) if source else tags
    vlan, inner_vid = vlans_of(inside)
    links = state.bridge.links
    if source and links is not NO_LINKS:
        if in_port in links.reserved:
            return state.skip(Why.PORT_NOT_RECEIVING, "the input port is a mirror's output; dropping")
        if links.bonds and (refusal := bonds.refusal(state, in_port, vlan)):
            return state.skip(Why.PORT_NOT_RECEIVING, f"{refusal}; dropping")
        in_port = links.home_of(in_port)
    learned = None
    if vlan not in links.flood_vlans:
        if source:
            _learn(state, vlan, in_port)
        learned = _learned_port(state, vlan, destination)
    if learned == in_port:
        state.skip(Why.DESTINATION_ON_IN_PORT, "the destination is on the input port; dropping")
    elif learned is not None:
        state.note(f"the destination is on port {ports.format_port(learned)}")
        send(state, [all_ports[learned]], inside)
    else:
        state.skip(Why.NOWHERE_TO_FLOOD, f"the destination is unknown; flooding VLAN {vlan}")
        state.actions_left -= len(all_ports)
        unwanted = state.bridge.not_flooded_normally
        others = (port for number, port in all_ports.items() if number != in_port and number not in unwanted)
        send(state, [port for port in others if carries(port, vlan, inner_vid)], inside)
    return None
