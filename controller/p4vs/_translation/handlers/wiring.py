"""Outputs that are more than a device: patch ports, queues, and the host's port at which tunnels end."""

from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.port_numbers import UNSET
from p4vs._learning import lessons
from p4vs._rules.ports import Port, TunnelHost
from p4vs._translation.drops import Why
from p4vs._translation.handlers.registry import handles
from p4vs._translation.handlers.running import arrive, run_frames
from p4vs._translation.markers import RUN_ACTION_SET, SendByWiring
from p4vs._translation.replicas import Truncate
from p4vs._translation.traversal import Traversal
from p4vs._tunnels.wire import GRE

_QUEUE, _CLEARED = s.SLOTS["skb_priority"], s.SLOTS["ct_cleared"].mask
# A patch port is a cable: only what the kernel would keep with a packet crosses it.
_LEFT_BEHIND = s.PIPELINE_BITS & ~s.bits_of("pkt_mark", "skb_priority", "packet_type", "ct_cleared") | s.IN_PORT.mask
_NO_OUTPUT = UNSET << s.SLOTS["actset_output"].offset
_ARP_REPLY = 2
_DSCP = 0xFC << s.SLOTS["nw_tos"].offset


def _value(state: Traversal, name: str) -> int:
    return s.SLOTS[name].get(state.read(s.SLOTS[name].mask))


def _cross(state: Traversal, port: Port) -> None:
    """The other bridge's rules run to their end here, so that whoever sends to several ports can go on to the next."""
    peer, number = state.fabric.place_of(port.peer or 0)
    if not port.peer or number not in peer.ports:
        return state.skip(Why.UNKNOWN_PORT, f"patch port {port.name} has no peer; skipping it")
    packet, depth = state.snapshot(), state.frames[-1][3]
    outside = state.bridge, state.frames, state.scopes, state.stack, state.action_set, state.in_action_set
    state.note(f"crossing to bridge {peer.name}, by its port {peer.ports[number].name}")
    state.buckets += lessons.sent(port.label), lessons.received(port.peer)
    if state.own & s.CT_BITS:
        state.write(_CLEARED, s.CT_BITS | _CLEARED)
    state.write(number << s.IN_PORT.offset | peer.in_flow | _NO_OUTPUT, _LEFT_BEHIND | state.bridge.tunnel_bits)
    mirrored, state.mirrored = state.mirrored, state.mirrored if peer is state.bridge else 0
    state.bridge, state.frames, state.scopes = peer, [(iter((RUN_ACTION_SET,)), 0, None, depth + 1)], []
    state.stack, state.action_set, state.in_action_set, state.skipped = [], (), False, None
    if state.may_go_deeper():
        arrive(state)
        run_frames(state)
    state.bridge, state.frames, state.scopes, state.stack, state.action_set, state.in_action_set = outside
    if peer is not state.bridge:
        state.mirrored = mirrored
    state.restore(packet)
    if state.error:
        state.actions_left = 0  # which ends the run at its next action
    return None


def _ends_here(state: Traversal, host: TunnelHost, eth_type: int) -> bool:
    if eth_type not in (p.ETH_IPV4, p.ETH_IPV6):
        return False
    protocol = _value(state, "nw_proto")
    udp_port = _value(state, "tp_dst") if protocol == p.UDP else 0
    if not (udp_port or protocol == GRE) or udp_port not in host.udp_ports:
        return False
    return (eth_type, _value(state, "nw_dst" if eth_type == p.ETH_IPV4 else "ipv6_dst")) in host.addresses


def _names_a_neighbour(state: Traversal, host: TunnelHost, eth_type: int) -> bool:
    """An answer, an announcement, or a question about one of our addresses."""
    if eth_type == p.ETH_ARP:
        if _value(state, "nw_proto") == _ARP_REPLY:
            return True
        target = _value(state, "nw_dst")
        return (p.ETH_IPV4, target) in host.addresses or _value(state, "nw_src") == target
    if eth_type != p.ETH_IPV6 or _value(state, "nw_proto") != p.ICMPV6:
        return False
    kind = _value(state, "tp_src")
    return kind == p.ND_ADVERT or (kind == p.ND_SOLICIT and (eth_type, _value(state, "nd_target")) in host.addresses)


def _send_to_host(state: Traversal, port: Port, host: TunnelHost) -> None:
    eth_type = 0 if state.tags() else _value(state, "eth_type")
    if _ends_here(state, host, eth_type):
        state.note("the packet is a tunnel's, and goes to have its outer headers taken off")
        state.emit(host.label, None)
        return
    state.emit(port.label, None)
    if _names_a_neighbour(state, host, eth_type):
        state.emit(host.label, None)


def _enqueue(state: Traversal, port: Port, end: Truncate | None) -> None:
    queue, packet = port.queues.get(_QUEUE.get(state.flow)), state.snapshot()
    if queue and queue.dscp is not None and _value(state, "eth_type") in (p.ETH_IPV4, p.ETH_IPV6):
        state.write(queue.dscp << 2 + s.SLOTS["nw_tos"].offset, _DSCP)
    state.emit(queue.label if queue and queue.label else port.label, end)
    state.restore(packet)


@handles(SendByWiring)
def _send_by_wiring(state: Traversal, action: SendByWiring) -> None:
    port = state.bridge.ports[action.port]
    if port.peer is not None and action.end:
        state.skip(Why.UNKNOWN_PORT, f"patch port {port.name} cannot take a truncated packet; skipping it")
    elif port.peer is not None:
        _cross(state, port)
    elif port.host and not action.end:
        _send_to_host(state, port, port.host)
    else:
        _enqueue(state, port, action.end)
