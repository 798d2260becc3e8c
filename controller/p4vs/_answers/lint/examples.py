"""Which flows a packet can have, and examples of them."""

from collections.abc import Iterable
from itertools import islice

from p4vs._answers.bits import members
from p4vs._answers.ct_states import EXCLUSIVE
from p4vs._answers.lint.cubes import Cube, Obstacles, among, search
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.match import meaningful_bits
from p4vs._flow.match_text import format_match

TTL = s.SLOTS["nw_ttl"]
USUAL_TTL = Cube(64 << TTL.offset, TTL.mask)
_PORTS_TRIED = 8


def ct_state(set_flags: int, clear_flags: int = 0) -> Cube:
    offset = s.SLOTS["ct_state"].offset
    return Cube(set_flags << offset, (set_flags | clear_flags) << offset)


def _each_bit(bits: int) -> list[int]:
    return [1 << place for place in members(bits)]


# What ovs-fields(7) rules out. No action can write these fields.
IMPOSSIBLE = (
    *(ct_state(flag, p.CT_TRK) for flag in _each_bit(0xFF ^ p.CT_TRK)),
    *map(ct_state, EXCLUSIVE),
    Cube(s.FRAG_LATER, s.FRAG_LATER | s.FRAG_ANY),
)
# No frame arrives like this, though a rule could make it so.
_UNNATURAL = (
    *(Cube(bit, bit | s.VLAN_PRESENT) for bit in _each_bit(s.VLAN_TCI.mask ^ s.VLAN_PRESENT)),
    *(Cube(bit | s.FRAG_LATER, bit | s.FRAG_LATER) for bit in _each_bit(s.L4_BITS)),
)
_NO_EXAMPLES = among(IMPOSSIBLE + _UNNATURAL)


def in_port(number: int) -> Cube:
    return Cube(number << s.IN_PORT.offset, s.IN_PORT.mask)


def find_example(cube: Cube, obstacles: Obstacles, ports: Iterable[int]) -> int | None:
    """A flow of the cube that no obstacle holds, from one of the ports if it can be."""
    if cube.value & s.CT_BITS:  # only a tracked packet has a zone, a mark or a label
        if not cube.meets(ct_state(p.CT_TRK)):
            return None
        cube = cube.within(ct_state(p.CT_TRK))
    parts = [] if cube.mask & s.IN_PORT.mask else [cube.within(in_port(n)) for n in islice(ports, _PORTS_TRIED)]
    usual = USUAL_TTL.value | in_port(1).value
    flow = search(cube, obstacles, _NO_EXAMPLES, usual=usual).flow
    if flow is None:
        return None
    from_ports = (search(part, obstacles, _NO_EXAMPLES, usual=usual).flow for part in parts)
    flow = next((each for each in from_ports if each is not None), flow)
    return flow & (meaningful_bits(flow) | cube.mask)


def format_example(flow: int) -> str:
    """As `trace` takes it, where a field that is left out is zero."""
    return format_match(flow, sum(slot.mask for slot in s.SLOTS.values() if flow & slot.mask))
