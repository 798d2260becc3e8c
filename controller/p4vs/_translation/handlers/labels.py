"""MPLS. The key ends at the labels, so what lay under the last one is unknown until the frame is parsed again."""

from p4vs._flow import fields as f
from p4vs._flow import port_numbers as ports
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._rules import actions as a
from p4vs._translation.handlers.freezing import freeze
from p4vs._translation.handlers.outputs import report_spent_ttl
from p4vs._translation.handlers.registry import handles
from p4vs._translation.levels import labels_of
from p4vs._translation.markers import Marker
from p4vs._translation.traversal import Traversal

_TTL, _DSCP = s.SLOTS["nw_ttl"], f.FIELDS_BY_NAME["ip_dscp"]
_DEFAULT_TTL, _IPV6_NULL_LABEL = 64, 2
_ABOVE_ETHERNET = s.PACKET_BITS & ~s.L2_BITS
_NEED_NO_PAYLOAD = (Marker, a.Output, a.OutputTruncated, a.OutputToField, a.Enqueue, a.Group, a.SetTunnel, a.SetQueue)


def waits_for_parsing(state: Traversal, action: a.Action) -> bool:
    """Ends the pass, unless the action can run without what the pop uncovered."""
    if isinstance(action, a.SetField | a.Load | a.Modify):
        field = action.destination.field if isinstance(action, a.Load) else action.field
        can_run = not 1 << field.offset & _ABOVE_ETHERNET
    elif isinstance(action, a.Controller):
        can_run = action.is_output
    else:
        resubmits = isinstance(action, a.Output) and action.port == ports.TABLE
        can_run = isinstance(action, _NEED_NO_PAYLOAD) and not resubmits
    return not can_run and freeze(state, action)


def _labels(state: Traversal) -> list[int]:
    state.read(s.MPLS_BITS)
    return labels_of(state.flow)


def _set_labels(state: Traversal, labels: list[int], eth_type: int) -> None:
    value = sum(label << slot.offset for label, slot in zip(labels, s.MPLS_SLOTS, strict=False))
    state.write(value | eth_type << s.ETH_TYPE.offset, s.MPLS_BITS | s.ETH_TYPE.mask)


def _too_many(state: Traversal) -> bool:
    error = f"more than {len(s.MPLS_SLOTS)} MPLS labels"
    if any(scope.is_bucket for scope in state.scopes):
        state.note(f"{error}; leaving this bucket")
        state.exit()
    else:
        state.fail(error)
    return True


def _first_label(state: Traversal) -> int:
    if not state.meets(f.IS_IP):
        return p.MPLS_BOS | _DEFAULT_TTL
    label = _IPV6_NULL_LABEL if state.meets(f.IS_IPV6) else 0
    traffic_class, ttl = state.read_field(_DSCP, 0b111), _TTL.get(state.read(_TTL.mask))
    return label << p.MPLS_LABEL_SHIFT | traffic_class << p.MPLS_TC_SHIFT | p.MPLS_BOS | (ttl or _DEFAULT_TTL)


@handles(a.PushMpls)
def _push_mpls(state: Traversal, action: a.PushMpls) -> bool:
    labels = _labels(state)
    if len(labels) == len(s.MPLS_SLOTS):
        return _too_many(state)
    if labels:
        _set_labels(state, [labels[0] & ~p.MPLS_BOS, *labels], action.eth_type)
    else:
        label = _first_label(state)
        state.bury_headers()
        _set_labels(state, [label], action.eth_type)
    return False


@handles(a.PopMpls)
def _pop_mpls(state: Traversal, action: a.PopMpls) -> bool:
    labels = _labels(state)
    if len(labels) == len(s.MPLS_SLOTS) and not labels[-1] & p.MPLS_BOS:
        return _too_many(state)
    if labels:
        _set_labels(state, labels[1:], action.eth_type)
        state.needs_parsing = action.eth_type not in p.MPLS_TYPES
    return False


@handles(a.DecMplsTtl)
def _dec_mpls_ttl(state: Traversal, action: a.DecMplsTtl) -> bool:
    if not state.meets(f.IS_MPLS):
        return report_spent_ttl(state, ())
    top = s.MPLS_SLOTS[0]
    label = top.get(state.read(s.MPLS_BITS))
    if label & p.MPLS_TTL <= 1:
        return report_spent_ttl(state, (0,))
    state.write(label - 1 << top.offset, top.mask)
    return False
