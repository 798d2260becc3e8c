"""Parses the actions that change a packet's headers or its metadata."""

from functools import partial

from p4vs._errors import P4vsError
from p4vs._flow.field_names import find_field, parse_subfield
from p4vs._flow.fields import FIELDS_BY_NAME, Field
from p4vs._flow.forms import HEX, parse_number
from p4vs._flow.match import parse_field_value
from p4vs._flow.protocols import MPLS_TYPES, VLAN_TPIDS
from p4vs._flow.words import quoted
from p4vs._rules import actions as a
from p4vs._rules.action_syntax import common
from p4vs._rules.action_syntax.common import Parser, Scope, bare, simple, split_arrow
from p4vs._rules.tokens import decimal, number


def _fitting(field: Field, value: int, text: str) -> int:
    if value & ~field.stored:
        raise P4vsError(f"{quoted(text)} is not a value of {field.name}; only the bits {field.stored:#x} may be set")
    return value


def _set_field(text: str, scope: Scope) -> a.Action:
    value_text, name = split_arrow(text, "set_field:10.0.0.1->ip_dst")
    field = common.writable(find_field(name))
    value, mask = parse_field_value(field, value_text, scope.names.ports)
    return a.SetField(field, _fitting(field, value, value_text), mask)


def _load(text: str, scope: Scope) -> a.Action:
    value_text, name = split_arrow(text, "load:1->reg0[0..3]")
    destination = common.destination(name)
    return a.Load(parse_number(value_text, destination.width), destination)


def _move(text: str, scope: Scope) -> a.Action:
    source, name = split_arrow(text, "move:eth_src[]->eth_dst[]")
    destination = common.destination(name)
    return a.Move(common.source_for(destination, source), destination)


def _modify(kind: type[a.Modify], name: str, field_name: str, text: str, scope: Scope) -> a.Action:
    field = FIELDS_BY_NAME[field_name]
    return kind(name, field, _fitting(field, field.form.parse_value(text, field.text_width), text))


def _ethernet_type(what: str, choices: tuple[int, ...], text: str) -> int:
    if (eth_type := parse_number(text, 16)) not in choices:
        raise P4vsError(f"{quoted(text)} is not {what} type; write {' or '.join(map(hex, choices))}")
    return eth_type


def _dec_ttl(text: str, scope: Scope) -> a.Action:
    return a.DecTtl(tuple(map(decimal(16), text.replace(",", " ").split())))


def _delete_field(text: str, scope: Scope) -> a.Action:
    field = find_field(text)
    if field.option is None:
        raise P4vsError(f"{quoted(text)} cannot be deleted; only tun_metadata0 to tun_metadata63 can")
    return a.DeleteField(field)


def _check_pkt_larger(text: str, scope: Scope) -> a.Action:
    length, name = split_arrow(text, "check_pkt_larger(1500)->reg0[0]")
    return a.CheckPktLarger(parse_number(length.removesuffix(")"), 16), common.destination_bit(name))


_MODIFIERS: dict[str, tuple[type[a.Modify], str]] = {
    "mod_dl_src": (a.Modify, "eth_src"),
    "mod_dl_dst": (a.Modify, "eth_dst"),
    "mod_nw_src": (a.Modify, "ip_src"),
    "mod_nw_dst": (a.Modify, "ip_dst"),
    "mod_nw_tos": (a.Modify, "nw_tos"),
    "mod_nw_ecn": (a.Modify, "nw_ecn"),
    "mod_nw_ttl": (a.Modify, "nw_ttl"),
    "set_nw_ttl": (a.Modify, "nw_ttl"),
    "mod_tp_src": (a.ModifyPort, "tp_src"),
    "mod_tp_dst": (a.ModifyPort, "tp_dst"),
    "mod_vlan_vid": (a.ModifyVlan, "dl_vlan"),
    "set_vlan_vid": (a.ModifyVlan, "dl_vlan"),
    "mod_vlan_pcp": (a.ModifyVlan, "dl_vlan_pcp"),
    "set_vlan_pcp": (a.ModifyVlan, "dl_vlan_pcp"),
    "set_mpls_label": (a.Modify, "mpls_label"),
    "set_mpls_tc": (a.Modify, "mpls_tc"),
    "set_mpls_ttl": (a.Modify, "mpls_ttl"),
}
PARSERS: dict[str, Parser] = {
    "write_metadata": lambda text, _: a.WriteMetadata(*HEX.parse(text, 64, {})),
    "set_field": _set_field,
    "load": _load,
    "move": _move,
    **{name: partial(_modify, kind, name, field) for name, (kind, field) in _MODIFIERS.items()},
    "push_vlan": simple(a.PushVlan, partial(_ethernet_type, "a VLAN", VLAN_TPIDS)),
    "pop_vlan": bare(a.PopVlan("pop_vlan")),
    "strip_vlan": bare(a.PopVlan("strip_vlan")),
    "dec_ttl": _dec_ttl,
    "push_mpls": simple(a.PushMpls, partial(_ethernet_type, "an MPLS", MPLS_TYPES)),
    "pop_mpls": simple(a.PopMpls, number(16)),
    "dec_mpls_ttl": bare(a.DecMplsTtl()),
    "set_tunnel": simple(a.SetTunnel, number(64)),
    "set_tunnel64": simple(partial(a.SetTunnel, name="set_tunnel64"), number(64)),
    "push": lambda text, _: a.Push(parse_subfield(text)),
    "pop": lambda text, _: a.Pop(common.destination(text)),
    "delete_field": _delete_field,
    "check_pkt_larger": _check_pkt_larger,
}
