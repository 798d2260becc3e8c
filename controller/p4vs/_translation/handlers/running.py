"""A packet's start in a bridge, and the loop that runs its actions."""

from p4vs import _kernel
from p4vs._flow.port_numbers import NORMAL
from p4vs._flow.slots import FRAG_ANY, IN_PORT
from p4vs._learning import lessons
from p4vs._rules.actions import Output, Resubmit
from p4vs._translation.drops import Why
from p4vs._translation.handlers import link_protocols
from p4vs._translation.handlers.labels import waits_for_parsing
from p4vs._translation.handlers.mirrors import mirror_arrival
from p4vs._translation.handlers.outputs import handle_miss
from p4vs._translation.handlers.shortcuts import shortcut_of
from p4vs._translation.links import NO_LINKS
from p4vs._translation.replicas import Police
from p4vs._translation.traversal import MAX_ACTIONS, MAX_DEPTH, MAX_RESUBMITS, Step, Traversal


def _refusal(state: Traversal, in_port: int) -> tuple[Why, str] | None:
    """Why a packet that has just arrived goes no further."""
    bridge = state.bridge
    if in_port in bridge.not_receiving:
        return Why.PORT_NOT_RECEIVING, "the input port is set not to receive"
    if bridge.settings.fragments == "drop" and state.read(FRAG_ANY):
        return Why.FRAGMENTS_REFUSED, "the switch is set to drop fragments"
    if in_port not in bridge.tunnels:
        return None
    state.buckets.append(lessons.received(bridge.label(in_port)))
    remark = bridge.tunnels[in_port].receive(state.read, state.write)
    return (Why.TUNNEL_ECN, remark) if remark else None


def _ends_at_its_port(state: Traversal, in_port: int) -> bool:
    if link_protocols.takes(state, in_port):
        mirror_arrival(state)
        return True
    if is_reserved := in_port in state.bridge.links.reserved:
        state.skip(Why.PORT_NOT_RECEIVING, "the input port is a mirror's output")
    return is_reserved


def look_up_first(state: Traversal, table: int) -> None:
    state.enter(table, state.frames[-1][3])
    if state.steps[-1].rule is None:
        handle_miss(state)


def arrive(state: Traversal) -> None:
    bridge, in_port = state.bridge, IN_PORT.get(state.flow)
    if refusal := _refusal(state, in_port):
        state.skip(*refusal)
        return
    if bridge.links is not NO_LINKS and _ends_at_its_port(state, in_port):
        return
    for index in range(bridge.policer_counts.get(in_port, 0)):
        if not state.pass_through(Police(bridge.meter_key((in_port, index)))):
            return
    if bridge.links.mirrors:
        mirror_arrival(state)
    if bridge.settings.standalone:
        state.run_next((Output(NORMAL),))
    elif state.needs_parsing:  # from a patch port. As an action, the lookup waits for another pass.
        state.run_next((Resubmit(None, 0),))
    else:
        look_up_first(state, 0)


def run_frames(state: Traversal) -> None:
    if (kernel := _kernel.loaded) and type(state) is Traversal:  # a subclass must see each lookup and write
        kernel.walk(state, shortcut_of, Step, MAX_DEPTH, MAX_RESUBMITS)
    frames, handlers = state.frames, state.handlers
    while frames:
        for action in frames[-1][0]:
            state.actions_left -= 1
            if state.actions_left < 0:
                state.fail(f"more than {MAX_ACTIONS} actions")
                break
            if (state.needs_parsing and waits_for_parsing(state, action)) or handlers[type(action)](state, action):
                break
        else:
            frames.pop()
