"""Tells the frames of LACP and BFD from the traffic, before the rules see them.

Such a frame has a lesson that is never known, so no megaflow takes it, and it comes up in its port's turn.
"""

from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.fields import Prerequisite
from p4vs._learning import lessons
from p4vs._translation.drops import Why
from p4vs._translation.links import BfdFilter
from p4vs._translation.traversal import Traversal


def _is(slot: s.Slot, value: int) -> Prerequisite:
    return Prerequisite("", slot.mask, frozenset((value << slot.offset,)))


_SLOW, _IPV4, _UDP = _is(s.ETH_TYPE, p.ETH_SLOW), _is(s.ETH_TYPE, p.ETH_IPV4), _is(s.NW_PROTO, p.UDP)
_PORT = s.SLOTS["tp_dst"]
_PORT_BITS = tuple(1 << _PORT.offset + bit for bit in reversed(range(_PORT.width)))


def _has(state: Traversal, name: str, value: int) -> bool:
    return s.SLOTS[name].get(state.read(s.SLOTS[name].mask)) == value


def _is_bfd(state: Traversal, wanted: BfdFilter) -> bool:
    """Reads the UDP port up to the first bit that differs, so that each client's port needs no megaflow."""
    if not (state.meets(_IPV4) and state.meets(_UDP)) or state.read(s.FRAG_LATER):
        return False
    if any(state.read(bit) != p.BFD_PORT << _PORT.offset & bit for bit in _PORT_BITS):
        return False
    given = {"eth_dst": wanted.mac, "nw_dst": wanted.address}
    if not all(_has(state, name, value) for name, value in given.items() if value):
        return False
    return not wanted.checks_key or _has(state, "tun_id", 0)


def takes(state: Traversal, in_port: int) -> bool:
    links = state.bridge.links
    bfd = links.bfd.get(in_port)
    if bfd and _is_bfd(state, bfd):
        state.teach(lessons.Heard("BFD", in_port))
    elif in_port in links.lacp and state.meets(_SLOW):
        state.teach(lessons.Heard("LACP", in_port))
    else:
        if bfd and bfd.counts_others:
            state.buckets.append(state.in_bridge(lessons.traffic(in_port)))
        return False
    state.skip(Why.SPENT_COPY, "the switch takes the frame itself, for the link's protocol")
    return True
