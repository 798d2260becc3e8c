"""Follows a packet into its later passes with no datapath, for `trace` and `translate`.

There is no connection table here. Each `ct` gives the next state that the user named, and NAT takes
the first address and port of its range.
"""

from collections.abc import Iterator
from typing import NamedTuple

from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.frame import extract
from p4vs._translation import hashes
from p4vs._translation.execute import apply_rewrite
from p4vs._translation.levels import labels_of
from p4vs._translation.masks import transport_bits
from p4vs._translation.original_direction import exchanged
from p4vs._translation.replicas import NO_REWRITE, Hash, Nat, Recirculate, Replica, Rewrite, Through, Track

FIRST_PACKET = p.CT_TRK | p.CT_NEW
MAX_PASSES = 9  # one after another, as in the datapath
MAX_PASSES_IN_ALL = 1000

_CARRIED = ~s.PACKET_BITS | s.bits_of("in_port", "dp_hash")
_ABOVE_ETHERNET = s.PACKET_BITS & ~s.L2_BITS
_TAGS_AND_TYPES = s.VLAN_BITS | s.INNER_VLAN_BITS | s.ETH_TYPE.mask
_TUPLE = s.TP_BITS | s.bits_of("nw_proto", "nw_src", "nw_dst", "ipv6_src", "ipv6_dst")
_IP_TYPES = (p.ETH_IPV4, p.ETH_IPV6)
_STATE, _ZONE, _MARK, _LABEL = (s.SLOTS[f"ct_{name}"] for name in ("state", "zone", "mark", "label"))
_UNTRACKED = ~s.CT_BITS


class Pass(NamedTuple):
    flow: int
    frame: bytes | None = None  # without it, nothing is known of what lies under a popped label
    number: int = 1  # how many passes the packet has made with this one


def _with(flow: int, name: str, value: int) -> int:
    slot = s.SLOTS[name]
    return flow & ~slot.mask | value << slot.offset & slot.mask


def _rewritten_flow(flow: int, rewrite: Rewrite) -> int:
    if not (rewrite.pop_vlans or rewrite.push_vlans or rewrite.labels):
        return rewrite.applied_to(flow)
    eth_type = s.network_type(flow)
    tags = [(s.VLAN_TPID.get(flow), s.VLAN_TCI.get(flow)), (s.ETH_TYPE.get(flow), s.INNER_VLAN_TCI.get(flow))]
    tags = [*rewrite.push_vlans, *[tag for tag in tags if tag[1] & p.TCI_PRESENT][rewrite.pop_vlans :]]
    flow = rewrite.applied_to(flow) & ~_TAGS_AND_TYPES
    if rewrite.labels:
        labels = [*rewrite.labels.pushes, *labels_of(_with(flow, "eth_type", eth_type))[rewrite.labels.pops :]]
        flow, eth_type = flow & ~_ABOVE_ETHERNET, rewrite.labels.eth_type
        if eth_type in p.MPLS_TYPES:
            flow |= sum(label << slot.offset for label, slot in zip(labels, s.MPLS_SLOTS, strict=False))
    words = [*(word for tpid, tci in tags for word in (tpid, tci | p.TCI_PRESENT)), eth_type]
    names = ("vlan_tpid", "vlan_tci", "eth_type", "inner_vlan_tci", "inner_eth_type") if tags else ("eth_type",)
    for name, word in zip(names, words, strict=False):
        flow = _with(flow, name, word)
    return flow


def _rewritten(packet: Pass, rewrite: Rewrite) -> Pass:
    if packet.frame is None:
        return packet if rewrite is NO_REWRITE else Pass(_rewritten_flow(packet.flow, rewrite), None, packet.number)
    frame = apply_rewrite(packet.frame, rewrite)
    return Pass(extract(frame, 0) | packet.flow & _CARRIED, frame, packet.number)


def _translation_of(flow: int, nat: Nat) -> Rewrite:
    family = "nw" if nat.ip_version == 4 else "ipv6"
    writes = {f"{family}_{nat.kind}": nat.addresses[0]}
    if nat.ports and transport_bits(flow) & s.TP_BITS == s.TP_BITS:
        writes[f"tp_{nat.kind}"] = nat.ports[0]
    return Rewrite(sum(_with(0, name, value) for name, value in writes.items()), s.bits_of(*writes))


def _tracked(packet: Pass, track: Track, state: int) -> Pass:
    flow, eth_type = packet.flow, s.network_type(packet.flow)
    tracked = flow & _UNTRACKED | state << _STATE.offset & _STATE.mask | track.zone << _ZONE.offset & _ZONE.mask
    if eth_type not in _IP_TYPES or state & p.CT_INV:
        return packet._replace(flow=tracked)
    tracked |= track.mark[0] << _MARK.offset | track.label[0] << _LABEL.offset
    packet = Pass(tracked | exchanged(flow & _TUPLE, eth_type) & s.CT_BITS, packet.frame, packet.number)
    if track.nat and track.nat.ip_version == (4 if eth_type == p.ETH_IPV4 else 6):
        return _rewritten(packet, _translation_of(flow, track.nat))
    return packet


def _hashed(packet: Pass, stage: Hash) -> Pass:
    data = (packet.flow & _TUPLE).to_bytes(_TUPLE.bit_length() // 8 + 1)
    return packet._replace(flow=_with(packet.flow, "dp_hash", hashes.of_bytes(data, stage.basis) or 1))


def _is_looked_up(replicas: tuple[Replica, ...]) -> bool:
    return any(isinstance(replica.end, Recirculate) for replica in replicas)


def next_passes(packet: Pass, replicas: tuple[Replica, ...], ct_states: Iterator[int]) -> Iterator[Pass]:
    """The copies that these replicas send round again."""
    for _, rewrite, end in replicas:
        if isinstance(end, Recirculate) and packet.number < MAX_PASSES:
            copy = _rewritten(packet, rewrite)
            yield Pass(_with(copy.flow, "recirc_id", end.recirc_id), copy.frame, copy.number + 1)
        elif isinstance(end, Through):
            copy = _rewritten(packet, rewrite)
            if isinstance(end.stage, Track):
                state = next(ct_states, FIRST_PACKET) if _is_looked_up(end.then) else FIRST_PACKET
                copy = _tracked(copy, end.stage, state)
            elif isinstance(end.stage, Hash):
                copy = _hashed(copy, end.stage)
            yield from next_passes(copy, end.then, ct_states)
