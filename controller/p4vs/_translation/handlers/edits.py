"""Actions that change a packet's headers or its metadata."""

from p4vs._flow import fields as f
from p4vs._flow import port_numbers as ports
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._rules import actions as a
from p4vs._translation.handlers.outputs import report_spent_ttl
from p4vs._translation.handlers.registry import handles
from p4vs._translation.levels import Tag
from p4vs._translation.traversal import Traversal

_METADATA, _TUN_ID, _QUEUE = (s.SLOTS[name] for name in ("metadata", "tun_id", "skb_priority"))
_WIDE_IN_PORT, _VLAN_VID = f.FIELDS_BY_NAME["in_port_oxm"], f.FIELDS_BY_NAME["vlan_vid"]


@handles(a.WriteMetadata)
def _write_metadata(state: Traversal, action: a.WriteMetadata) -> None:
    state.write((action.value & action.mask) << _METADATA.offset, action.mask << _METADATA.offset)


@handles(a.SetField)
def _set_field(state: Traversal, action: a.SetField) -> None:
    field, value = action.field, action.value
    if field is _VLAN_VID:
        value |= p.TCI_PRESENT  # people leave the bit out, and never mean to remove the tag
    elif field is _WIDE_IN_PORT:
        value = ports.widen(value)
    if state.meets(field.prerequisite):
        state.write_field(field, value, action.mask)


@handles(a.Load)
def _load(state: Traversal, action: a.Load) -> None:
    if state.meets(action.destination.field.prerequisite):
        state.write_subfield(action.destination, action.value)


@handles(a.Move)
def _move(state: Traversal, action: a.Move) -> None:
    if state.meets(action.destination.field.prerequisite) and state.meets(action.source.field.prerequisite):
        state.put(action.destination, *state.take(action.source))


@handles(a.Modify, a.ModifyVlan)
def _modify(state: Traversal, action: a.Modify) -> None:
    if state.meets(action.field.prerequisite):
        state.write_field(action.field, action.value, action.field.stored)


@handles(a.ModifyPort)
def _modify_port(state: Traversal, action: a.ModifyPort) -> None:
    if state.meets(f.IS_IP) and not state.read(s.FRAG_LATER):
        state.read(s.NW_PROTO.mask)  # it decides which header is written
        state.write_field(action.field, action.value, action.field.stored)


@handles(a.PushVlan)
def _push_vlan(state: Traversal, action: a.PushVlan) -> None:
    state.set_tags([Tag(action.tpid << s.VLAN_TPID.offset | s.VLAN_PRESENT), *state.tags()])


@handles(a.PopVlan)
def _pop_vlan(state: Traversal, action: a.PopVlan) -> None:
    if tags := state.tags():
        state.set_tags(tags[1:])


@handles(a.DecTtl)
def _dec_ttl(state: Traversal, action: a.DecTtl) -> bool:
    if state.meets(f.IS_IP) and not state.count_down_ttl():
        return report_spent_ttl(state, action.controller_ids or (0,))
    return False


@handles(a.SetTunnel)
def _set_tunnel(state: Traversal, action: a.SetTunnel) -> None:
    state.write(action.tunnel_id << _TUN_ID.offset, _TUN_ID.mask)


@handles(a.DeleteField)
def _delete_field(state: Traversal, action: a.DeleteField) -> None:
    state.write(0, action.field.place(0, action.field.stored)[1])


@handles(a.SetQueue)
def _set_queue(state: Traversal, action: a.SetQueue) -> None:
    state.write(action.queue << _QUEUE.offset, _QUEUE.mask)


@handles(a.PopQueue)
def _pop_queue(state: Traversal, action: a.PopQueue) -> None:
    state.write(state.view & _QUEUE.mask, _QUEUE.mask)


@handles(a.Push)
def _push(state: Traversal, action: a.Push) -> None:
    in_use = state.stack[-1][1] if state.stack else 0
    # Open vSwitch's limit counts a byte for each length too.
    value, copies = state.take(action.source)
    state.stack.append((value, in_use + (action.source.width + 7) // 8 + 1, copies))


@handles(a.Pop)
def _pop(state: Traversal, action: a.Pop) -> None:
    if not state.stack:
        state.note("the stack is empty; skipping this")
        return
    value, _, copies = state.stack.pop()
    if state.meets(action.destination.field.prerequisite):
        state.put(action.destination, value, copies)
