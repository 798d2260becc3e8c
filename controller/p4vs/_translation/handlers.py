"""What each action does to a traversal. A handler returns True if it changed which actions run next."""

from collections.abc import Callable, Mapping
from typing import Any

from p4vs._flow import fields as f
from p4vs._flow import port_numbers as ports
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.field_names import Subfield
from p4vs._rules import actions as a
from p4vs._translation.traversal import Traversal

Handler = Callable[[Traversal, Any], bool | None]

_TTL, _METADATA = s.SLOTS["nw_ttl"], s.SLOTS["metadata"]
_WIDE_IN_PORT, _VLAN_VID = f.FIELDS_BY_NAME["in_port_oxm"], f.FIELDS_BY_NAME["vlan_vid"]
_NO_TAG = (0, s.VLAN_BITS)


def run(state: Traversal, handlers: Mapping[type[a.Action], Handler]) -> None:
    """Starts at table 0. The stack is ours and not Python's, since resubmits can nest thousands deep."""
    state.enter(0, None, 0)
    stack = state.stack
    while stack:
        for action in stack[-1][0]:
            if handlers[type(action)](state, action):
                break
        else:
            stack.pop()


def _read_subfield(state: Traversal, source: Subfield) -> int:
    field = source.field
    state.read((source.mask & field.stored) << field.offset)
    value = field.get(state.flow)
    return ((ports.widen(value) if field is _WIDE_IN_PORT else value) & source.mask) >> source.start


def _write_field(state: Traversal, field: f.Field, value: int, mask: int) -> None:
    if field is _WIDE_IN_PORT:
        value, mask = ports.narrow(ports.widen(field.get(state.flow)) & ~mask | value), field.stored
    value, mask = field.place(value, mask)
    if not mask & s.VLAN_BITS:
        state.write(value, mask)
        return
    state.read(s.VLAN_PRESENT)
    state.write(value, mask)
    if not state.flow & s.VLAN_TPID.mask:
        state.write(p.ETH_VLAN << s.VLAN_TPID.offset, s.VLAN_TPID.mask)


def _send_to(state: Traversal, port: int) -> bool:
    in_port = s.IN_PORT.get(state.flow)
    if port < ports.FIRST_RESERVED or port == ports.LOCAL:
        if port == in_port:
            state.note("skipping output to the input port")
        else:
            state.send(port)
    elif port == ports.IN_PORT:
        state.send(in_port)
    elif port in (ports.FLOOD, ports.ALL):
        for other in state.ports:
            if other != in_port:
                state.send(other)
    elif port == ports.TABLE:
        state.resubmit(0)
        return True
    elif port == ports.NORMAL:  # only a field can name it; a rule that does is refused
        state.fail("output to NORMAL is not supported yet")
        return True
    else:
        state.note(f"there is no port {ports.format_port(port)}; skipping it")
    return False


def _output(state: Traversal, action: a.Output) -> bool:
    return _send_to(state, action.port)


def _output_to_field(state: Traversal, action: a.OutputToField) -> bool:
    return _send_to(state, _read_subfield(state, action.source))


def _goto_table(state: Traversal, action: a.GotoTable) -> bool:
    state.resubmit(action.table)
    return True


def _resubmit(state: Traversal, action: a.Resubmit) -> bool:
    state.resubmit(state.stack[-1][1] if action.table is None else action.table, action.port)
    return True


def _write_metadata(state: Traversal, action: a.WriteMetadata) -> None:
    state.write((action.value & action.mask) << _METADATA.offset, action.mask << _METADATA.offset)


def _set_field(state: Traversal, action: a.SetField) -> None:
    field, value = action.field, action.value
    if field is _VLAN_VID:
        value |= p.TCI_PRESENT  # people leave the bit out, and never mean to remove the tag
    elif field is _WIDE_IN_PORT:
        value = ports.widen(value)
    if state.meets(field.prerequisite):
        _write_field(state, field, value, action.mask)


def _load(state: Traversal, action: a.Load) -> None:
    destination = action.destination
    if state.meets(destination.field.prerequisite):
        _write_field(state, destination.field, action.value << destination.start, destination.mask)


def _move(state: Traversal, action: a.Move) -> None:
    source, destination = action.source, action.destination
    if state.meets(destination.field.prerequisite) and state.meets(source.field.prerequisite):
        _write_field(state, destination.field, _read_subfield(state, source) << destination.start, destination.mask)


def _modify(state: Traversal, action: a.Modify) -> None:
    if state.meets(action.field.prerequisite):
        _write_field(state, action.field, action.value, action.field.stored)


def _modify_port(state: Traversal, action: a.ModifyPort) -> None:
    if state.meets(f.IS_IP) and not state.read(s.FRAG_LATER):
        state.read(s.NW_PROTO.mask)  # it decides which header is written
        _write_field(state, action.field, action.value, action.field.stored)


def _push_vlan(state: Traversal, action: a.PushVlan) -> None:
    state.read(s.VLAN_PRESENT)
    state.inner_tag = (state.flow & s.VLAN_BITS, state.fixed & s.VLAN_BITS)
    state.write(action.tpid << s.VLAN_TPID.offset | s.VLAN_PRESENT, s.VLAN_BITS)


def _pop_vlan(state: Traversal, action: a.PopVlan) -> None:
    if not state.read(s.VLAN_PRESENT):
        return
    tag, fixed = _NO_TAG
    if state.inner_tag[0] & s.VLAN_PRESENT:
        (tag, fixed), state.inner_tag = state.inner_tag, _NO_TAG
    # What was the packet's own in the uncovered tag is its own again.
    state.flow = state.flow & ~s.VLAN_BITS | tag
    state.fixed = state.fixed & ~s.VLAN_BITS | fixed


def _dec_ttl(state: Traversal, action: a.DecTtl) -> bool:
    if not state.meets(f.IS_IP):
        return False
    ttl = state.read(_TTL.mask) >> _TTL.offset
    if ttl > 1:
        state.write(ttl - 1 << _TTL.offset, _TTL.mask)
        return False
    state.note("the TTL has run out; skipping the rest of this rule")
    state.stack.pop()
    return True


def _note(state: Traversal, action: a.Note) -> None:
    pass


def _exit(state: Traversal, action: a.Exit) -> bool:
    state.stack.clear()
    return True


HANDLERS: dict[type[a.Action], Handler] = {
    a.Output: _output,
    a.OutputToField: _output_to_field,
    a.GotoTable: _goto_table,
    a.Resubmit: _resubmit,
    a.WriteMetadata: _write_metadata,
    a.SetField: _set_field,
    a.Load: _load,
    a.Move: _move,
    a.Modify: _modify,
    a.ModifyPort: _modify_port,
    a.ModifyVlan: _modify,
    a.PushVlan: _push_vlan,
    a.PopVlan: _pop_vlan,
    a.DecTtl: _dec_ttl,
    a.Note: _note,
    a.Exit: _exit,
}
