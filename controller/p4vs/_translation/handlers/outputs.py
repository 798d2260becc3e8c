"""Actions that send a packet somewhere."""

from collections.abc import Iterable
from dataclasses import replace

from p4vs._flow import port_numbers as ports
from p4vs._flow import slots as s
from p4vs._learning import lessons
from p4vs._rules import actions as a
from p4vs._translation.drops import Why
from p4vs._translation.frozen import Frozen
from p4vs._translation.handlers.freezing import freeze, left_to_run
from p4vs._translation.handlers.normal import switch_normally
from p4vs._translation.handlers.registry import handles
from p4vs._translation.replicas import IMPLICIT_MISS, NO_COOKIE, NO_REWRITE, Police, Punt, Replica, Through, Truncate
from p4vs._translation.samples import SamplePoint
from p4vs._translation.traversal import Traversal

_QUEUE = s.SLOTS["skb_priority"]
_BUCKET_FRAMES = 2  # its actions, and the end of its scope


def _send_unless_back(state: Traversal, port: int, end: Truncate | None = None) -> None:
    in_port = s.IN_PORT.get(state.flow)
    if port == in_port:
        state.skip(Why.OUTPUT_TO_IN_PORT, "skipping output to the input port")
    else:
        state.send(in_port if port == ports.IN_PORT else port, end)


def send_to(state: Traversal, port: int) -> bool:
    if port < ports.FIRST_RESERVED or port in (ports.LOCAL, ports.IN_PORT):
        _send_unless_back(state, port)
    elif port == ports.NORMAL:
        switch_normally(state)
    elif port in (ports.FLOOD, ports.ALL):
        in_port = s.IN_PORT.get(state.flow)
        state.actions_left -= len(state.bridge.ports)
        state.skipped = Why.NOWHERE_TO_FLOOD, state.frames[-1][2]
        for number in state.bridge.ports:
            if number != in_port and (port == ports.ALL or number not in state.bridge.not_flooded):
                state.send(number)
    elif port == ports.CONTROLLER:
        _controller(state, a.Controller())
    elif port == ports.TABLE:
        if state.needs_parsing:
            return freeze(state, a.Output(port))
        state.resubmit(0)
        return handle_miss(state)
    else:
        state.skip(Why.UNKNOWN_PORT, f"there is no port {ports.format_port(port)}; skipping it")
    return False


@handles(a.Output)
def _output(state: Traversal, action: a.Output) -> bool:
    return send_to(state, action.port)


@handles(a.OutputToField)
def _output_to_field(state: Traversal, action: a.OutputToField) -> bool:
    port = state.read_subfield(action.source)
    if port > ports.NONE:
        state.skip(Why.UNKNOWN_PORT, f"{port} is out of range for a port; skipping it")
        return False
    state.note(f"the port is {ports.format_port(port)}")
    return send_to(state, port)


@handles(a.OutputTruncated)
def _output_truncated(state: Traversal, action: a.OutputTruncated) -> None:
    _send_unless_back(state, action.port, Truncate(action.max_len))


@handles(a.Enqueue)
def _enqueue(state: Traversal, action: a.Enqueue) -> None:
    before = state.flow & _QUEUE.mask
    state.write(action.queue << _QUEUE.offset, _QUEUE.mask)
    _send_unless_back(state, action.port)
    state.write(before, _QUEUE.mask)


def handle_miss(state: Traversal) -> bool:
    """After a lookup that OpenFlow itself makes, as a resubmit's is not."""
    if state.bridge.settings.punts_misses and state.frames and state.steps and state.steps[-1].rule is None:
        state.frames.append((iter((a.Controller(reason=IMPLICIT_MISS),)), state.steps[-1].table, None, 0))
    return True


def _reason(state: Traversal, action: a.Controller) -> str:
    rule = state.frames[-1][2]
    if action.is_output:
        if (
            state.scopes
            and state.scopes[-1].is_bucket
            and len(state.frames) == state.scopes[-1].height + _BUCKET_FRAMES
        ):
            return "group"
        if state.in_action_set:
            return "action_set"
        if rule is None:
            return "packet_out"
    is_table_miss = rule is not None and rule.priority == 0 and not rule.mask
    return "no_match" if action.reason == "action" and is_table_miss else action.reason


@handles(a.Controller)
def _controller(state: Traversal, action: a.Controller) -> bool:
    _, table, rule, _ = state.frames[-1]
    cookie = rule.cookie if rule else NO_COOKIE
    punt = Punt(
        _reason(state, action), action.controller_id, action.max_len, action.userdata, table, cookie, action.pause
    )
    left = tuple(left_to_run(state, ())) if action.pause else ()
    punt = replace(punt, recirc_id=state.frozen_id(None, left, 0, punt))
    if action.meter_id and has_meter(state, action.meter_id):
        meter = Police(state.bridge.meter_key(action.meter_id))
        state.emit(ports.NONE, Through(meter, (Replica(ports.CONTROLLER, NO_REWRITE, punt),)))
    else:
        state.emit(ports.CONTROLLER, punt)
    if action.pause:
        state.note("the packet waits for the controller")
        state.exit()
    return action.pause


def has_meter(state: Traversal, meter_id: int) -> bool:
    state.subjects.append(lessons.meter(meter_id))
    if meter_id not in state.bridge.pipeline.meters:
        state.note(f"there is no meter {meter_id}; skipping it")
    return meter_id in state.bridge.pipeline.meters


def report_spent_ttl(state: Traversal, controller_ids: Iterable[int]) -> bool:
    for controller_id in controller_ids:
        _controller(state, a.Controller(reason="invalid_ttl", controller_id=controller_id))
    state.skip(Why.TTL_EXPIRED, "the TTL has run out; skipping the rest of this rule")
    state.frames.pop()
    return True


@handles(a.Sample)
def _sample(state: Traversal, action: a.Sample) -> None:
    if action.collector_set_id not in state.fabric.collector_sets:
        state.note("there is no collector; skipping this")
        return
    punt = SamplePoint.of_action(action).punt()
    recirc_id = state.fabric.recirculation.id_of(Frozen(None, (), 0, 0, (), (), punt))  # a record needs no metadata
    state.subjects.append(lessons.recirculation(recirc_id))
    state.emit(ports.CONTROLLER, replace(punt, recirc_id=recirc_id))
