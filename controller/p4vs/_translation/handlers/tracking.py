"""The stages that the datapath runs with state of its own: connection tracking and meters."""

from p4vs._flow import slots as s
from p4vs._flow.port_numbers import NONE
from p4vs._rules import actions as a
from p4vs._translation.handlers.freezing import then_look_up
from p4vs._translation.handlers.outputs import has_meter
from p4vs._translation.handlers.registry import HANDLERS, handles
from p4vs._translation.replicas import Police, Recirculate, Track
from p4vs._translation.traversal import Traversal

_MARK, _LABEL = s.SLOTS["ct_mark"], s.SLOTS["ct_label"]
_CLEARED = s.SLOTS["ct_cleared"].mask


def _stage(state: Traversal, action: a.Ct) -> Track:
    zone = action.zone if isinstance(action.zone, int) else state.read_subfield(action.zone)
    state.written &= ~s.CT_BITS
    for nested in action.actions:
        HANDLERS[type(nested)](state, nested)
    mark, label = ((slot.get(state.flow & state.written), slot.get(state.written)) for slot in (_MARK, _LABEL))
    return Track(zone, action.commit, action.force, mark, label, action.nat, action.alg, bool(state.flow & _CLEARED))


@handles(a.Ct)
def _ct(state: Traversal, action: a.Ct) -> bool:
    stage = _stage(state, action)
    state.write(0, s.CT_BITS | _CLEARED)
    if action.table is None:
        return not state.pass_through(stage)
    recirc_id = state.frozen_id(action.table, (), s.CT_BITS)
    state.note(f"a tracked copy goes on at table {action.table}, as recirc_id={recirc_id:#x}")
    if action.nat is None and not action.commit:
        # Neither the frame nor its connection changes, so later actions need not wait for this pass.
        state.emit(NONE, then_look_up(stage, recirc_id))
    elif state.pass_through(stage):
        state.emit(NONE, Recirculate(recirc_id))
    else:
        return True
    return False


@handles(a.CtClear)
def _ct_clear(state: Traversal, action: a.CtClear) -> None:
    if state.own & s.CT_BITS:
        state.write(_CLEARED, s.CT_BITS | _CLEARED)


@handles(a.Meter)
def _meter(state: Traversal, action: a.Meter) -> bool:
    return has_meter(state, action.meter_id) and not state.pass_through(Police(state.bridge.meter_key(action.meter_id)))
