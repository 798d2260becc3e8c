"""Actions that decide which actions run."""

from collections.abc import Iterable

from p4vs._flow import fields as f
from p4vs._flow import port_numbers as ports
from p4vs._flow import slots as s
from p4vs._rules import actions as a
from p4vs._translation.handlers.action_sets import in_running_order
from p4vs._translation.handlers.outputs import handle_miss
from p4vs._translation.handlers.registry import handles
from p4vs._translation.levels import labels_of
from p4vs._translation.markers import CLOSE_SCOPE, RUN_ACTION_SET, CloseScope, RunActionSet
from p4vs._translation.traversal import Traversal

_ACTSET_OUTPUT, _PKT_LEN, _CT_PROTOCOL = s.SLOTS["actset_output"], s.SLOTS["pkt_len"], s.SLOTS["ct_nw_proto"]
_TAG_OR_LABEL_BYTES = 4


@handles(a.GotoTable)
def _goto_table(state: Traversal, action: a.GotoTable) -> bool:
    state.resubmit(action.table)
    return handle_miss(state)


@handles(a.Resubmit)
def _resubmit(state: Traversal, action: a.Resubmit) -> bool:
    if action.ct and not (state.meets(f.IS_IP) and state.read(_CT_PROTOCOL.mask)):
        state.note("the packet has no connection; skipping this")
        return False
    table = state.frames[-1][1] if action.table is None else action.table
    port = None if action.port == ports.IN_PORT else action.port
    state.resubmit(table, port, s.ETH_TYPE.get(state.flow) if action.ct else 0)
    return True


@handles(a.Exit)
def _exit(state: Traversal, action: a.Exit) -> bool:
    state.exit()
    return True


@handles(a.Note, a.Conjunction, a.DebugSlow)
def _nothing(state: Traversal, action: a.Action) -> None:
    pass


def _run_on_a_copy(state: Traversal, actions: Iterable[a.Action]) -> bool:
    state.open_scope(is_bucket=False)
    state.run_next((RUN_ACTION_SET, CLOSE_SCOPE))
    state.run_next(actions)
    return True


@handles(a.Clone)
def _clone(state: Traversal, action: a.Clone) -> bool:
    return _run_on_a_copy(state, action.actions)


@handles(CloseScope)
def _close_scope(state: Traversal, action: CloseScope) -> bool:
    state.close_scope()
    return True


def _growth(state: Traversal) -> int:
    """How many bytes the actions so far have added to the frame."""
    words = 0
    if state.own & s.VLAN_BITS != s.VLAN_BITS or state.inner_tag != state.root.inner_tag:
        words += len(state.tags()) - len(state.root.tags())
    return _TAG_OR_LABEL_BYTES * (words + len(labels_of(state.flow)) - len(labels_of(state.view)))


@handles(a.CheckPktLarger)
def _check_pkt_larger(state: Traversal, action: a.CheckPktLarger) -> bool:
    length, most = _PKT_LEN.get(state.flow), action.length - _growth(state)
    is_larger = length > most
    if 0 <= most < _PKT_LEN.mask >> _PKT_LEN.offset:
        # The leading bits that tell this length from the nearest one on the other side.
        free = (length ^ (most if is_larger else most + 1)).bit_length() - 1 + _PKT_LEN.offset
        state.read(_PKT_LEN.mask >> free << free)
    # As in Open vSwitch, the rest of the rule runs as a clone would, and the answer does not outlive it.
    _run_on_a_copy(state, tuple(state.frames[-1][0]))
    state.write_subfield(action.destination, is_larger)
    return True


def _write_output_field(state: Traversal, port: int) -> None:
    state.write(port << _ACTSET_OUTPUT.offset, _ACTSET_OUTPUT.mask)


@handles(a.WriteActions)
def _write_actions(state: Traversal, action: a.WriteActions) -> None:
    state.action_set += action.actions
    state.actions_left -= len(state.action_set)
    for each in state.action_set:
        if isinstance(each, a.Group):
            _write_output_field(state, ports.UNSET)
            return
        if isinstance(each, a.Output | a.Controller):
            _write_output_field(state, each.port if isinstance(each, a.Output) else ports.CONTROLLER)


@handles(a.ClearActions)
def _clear_actions(state: Traversal, action: a.ClearActions) -> None:
    state.action_set = ()
    _write_output_field(state, ports.UNSET)


@handles(RunActionSet)
def _run_action_set(state: Traversal, action: RunActionSet) -> bool:
    if not state.action_set:
        return False
    actions, state.action_set = in_running_order(state.action_set), ()
    state.note("running the action set" if actions else "the action set sends the packet nowhere")
    state.in_action_set = not state.scopes
    state.run_next(actions)
    return True
