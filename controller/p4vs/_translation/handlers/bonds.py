"""A bond in NORMAL: which member a frame leaves by, and which frames its members take in."""

from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.port_numbers import NONE, format_port
from p4vs._learning import lessons
from p4vs._translation.drops import Why
from p4vs._translation.frozen import ALL_MIRRORS, Frozen
from p4vs._translation.handlers.freezing import then_look_up
from p4vs._translation.handlers.registry import handles
from p4vs._translation.links import Admits, BondView
from p4vs._translation.markers import Departed, SendByHash
from p4vs._translation.replicas import Hash, Truncate
from p4vs._translation.traversal import Traversal

_DP_HASH, _QUEUE = s.SLOTS["dp_hash"], s.SLOTS["skb_priority"].mask
_SOURCE, _DESTINATION = s.SLOTS["eth_src"], s.SLOTS["eth_dst"]
_SENDER, _TARGET = s.SLOTS["nw_src"], s.SLOTS["nw_dst"]
_MULTICAST = 1 << 40 << _DESTINATION.offset
_ARP_REQUEST, _ARP_REPLY = 1, 2


def _send_share(state: Traversal, bond: BondView, share: int, end: Truncate | None) -> None:
    state.subjects.append(subject := lessons.share(bond.home, share))
    if (member := bond.shares[share]) is None:
        state.skip(Why.NO_LIVE_BUCKET, "the bond has no member to send on")
        return
    state.note(f"the bond's member is port {format_port(member)}")
    if len(bond.shares) > 1:
        state.buckets.append(state.in_bridge(subject))
    state.send(member, end)


def _hash_first(state: Traversal, bond: BondView, end: Truncate | None) -> None:
    """The next pass knows nothing of this one, so all that leave by the bond share its few megaflows."""
    constants = NONE << s.IN_PORT.offset | state.bridge.in_flow | state.read(_QUEUE)
    frozen = Frozen(None, (SendByHash(bond.home, end),), constants, _DP_HASH.mask, (), (), None, ALL_MIRRORS)
    recirc_id = state.fabric.recirculation.id_of(frozen)
    state.subjects.append(lessons.recirculation(recirc_id))
    state.note(f"a hash chooses the bond's member, as recirc_id={recirc_id:#x}")
    state.emit(NONE, then_look_up(Hash(bond.basis, symmetric=False), recirc_id))
    state.handlers[Departed](state, Departed(bond.home))


def send_to_bond(state: Traversal, bond: BondView, vid: int, end: Truncate | None) -> None:
    state.subjects.append(lessons.bond(bond.home))
    if len(bond.shares) == 1:
        _send_share(state, bond, 0, end)
    elif not bond.by_flow:
        _send_share(state, bond, bond.share_of(_SOURCE.get(state.read(_SOURCE.mask)), vid), end)
    elif state.is_shielded(state.bridge.ports[bond.home]):
        state.send(bond.home)  # which refuses it
    else:
        _hash_first(state, bond, end)


@handles(SendByHash)
def _send_by_hash(state: Traversal, action: SendByHash) -> None:
    state.subjects.append(lessons.bond(action.port))
    if bond := state.bridge.links.bonds.get(action.port):
        _send_share(state, bond, _DP_HASH.get(state.read(len(bond.shares) - 1 << _DP_HASH.offset)), action.end)
    else:
        state.skip(Why.UNKNOWN_PORT, "the bond has gone")


def _is_gratuitous_arp(state: Traversal) -> bool:
    if state.read(_DESTINATION.mask) != _DESTINATION.mask or s.ETH_TYPE.get(state.read(s.ETH_TYPE.mask)) != p.ETH_ARP:
        return False
    operation = s.NW_PROTO.get(state.read(s.NW_PROTO.mask))
    if operation != _ARP_REQUEST:
        return operation == _ARP_REPLY
    return _SENDER.get(state.read(_SENDER.mask)) == _TARGET.get(state.read(_TARGET.mask))


def _is_reflection(state: Traversal, bond: BondView, vlan: int) -> bool:
    """An address that is ours moves to the bond only by a gratuitous ARP, and not by one that we just sent there."""
    state.subjects.append(station := lessons.station(vlan, _SOURCE.get(state.read(_SOURCE.mask))))
    macs = state.bridge.memory.macs
    return macs.ports.get(station, bond.home) != bond.home and (station in macs.locked or not _is_gratuitous_arp(state))


def refusal(state: Traversal, in_port: int, vlan: int) -> str | None:
    """Why NORMAL does not take the frame, in a bridge that has bonds."""
    links = state.bridge.links
    if not (bond := links.bonds.get(in_port)):
        if state.read(_DESTINATION.mask) == _DESTINATION.mask:
            state.subjects.append(lessons.REFLECTIONS)
            if links.fears_reflections and _is_gratuitous_arp(state):
                state.teach(lessons.Announcement(vlan, _SOURCE.get(state.read(_SOURCE.mask))))
        return None
    state.subjects.append(lessons.admission(in_port))
    admits = bond.admits[in_port]
    if admits == Admits.NOTHING or (admits == Admits.UNICAST_FROM_STRANGERS and state.read(_MULTICAST)):
        return "the bond does not take this on that member"
    if admits != Admits.ALL and _is_reflection(state, bond, vlan):
        return "the source is on another port, so the frame has come back round the bond"
    return None
