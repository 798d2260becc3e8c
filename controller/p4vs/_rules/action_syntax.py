"""Reads an action list."""

import re
from collections.abc import Callable
from functools import partial

from p4vs._errors import P4vsError
from p4vs._flow import port_numbers as ports
from p4vs._flow.field_names import find_field, is_field_name, parse_subfield
from p4vs._flow.fields import FIELDS_BY_NAME, Field
from p4vs._flow.forms import HEX, parse_number
from p4vs._flow.match import parse_field_value
from p4vs._flow.port_numbers import PortNames
from p4vs._flow.protocols import VLAN_TPIDS
from p4vs._flow.words import quoted, unknown, unsupported
from p4vs._rules import actions as a
from p4vs._rules.rule import ALL_TABLES
from p4vs._rules.tokens import split_argument, split_words

# Open vSwitch 3.1 has these actions and we do not.
_NOT_YET = re.compile(
    r"""normal | controller | group | enqueue | bundle(_load)? | multipath | output_(reg|trunc) | sample | meter
      | push | pop | clone | learn | fin_timeout | conjunction | check_pkt_larger | delete_field
      | ct | ct_clear | nat | set_tunnel(64)? | (set|pop)_queue | (clear|write)_actions
      | set_mpls_(label|tc|ttl) | dec_(mpls|nsh)_ttl | (push|pop)_mpls | encap | decap
      | debug_(recirc|slow) | unroll_xlate""",
    re.VERBOSE,
)
_TABLE = re.compile(r"[0-9]{1,3}")
_NOTE = re.compile(r"(?:\.*[0-9a-fA-F]{2})*\.*")
_MOST_NOTE_BYTES = 65000


def parse_actions(text: str, names: PortNames) -> tuple[a.Action, ...]:
    words = split_words(text)
    actions = tuple(_parse_action(word, names) for word in words if word.lower() != "drop")
    if actions and len(actions) < len(words):
        raise P4vsError(f"'drop' cannot go with {quoted(str(actions[0]))}; it must be a rule's only action")
    return actions


def parse_table(text: str) -> int:
    if not _TABLE.fullmatch(text) or int(text) > ALL_TABLES:
        raise P4vsError(f"{quoted(text)} is not a table; write a number from 0 to 253")
    return int(text)


def _parse_action(word: str, names: PortNames) -> a.Action:
    name, argument = split_argument(word)
    if parser := _PARSERS.get(name.lower()):
        try:
            return parser(argument, names)
        except P4vsError as error:
            raise P4vsError(f"{name}: {error}") from None
    if _NOT_YET.fullmatch(name.lower()):
        raise unsupported("action", name)
    if not argument and ports.find_port(name, names) is not None:
        return _output(name, names)
    choices = (*_PARSERS, "drop", "in_port", "local", "flood", "all", *names)
    raise unknown("action", name or word, choices, "docs/rules.md lists the actions")


def _output(text: str, names: PortNames) -> a.Action:
    port = ports.find_port(text, names)
    if port is None:
        if "max_len" in text:
            raise unsupported("truncating output", text)
        if "[" in text or is_field_name(text):
            source = parse_subfield(text)
            if source.width > 64:
                raise P4vsError(f"{quoted(text)} is too wide for a port; give at most 64 bits")
            return a.OutputToField(source)
        port = ports.parse_port(text, names)
    if port in (ports.NORMAL, ports.CONTROLLER):
        raise unsupported("action", ports.format_port(port))
    if ports.FIRST_RESERVED <= port <= ports.UNSET or port == ports.NONE:
        raise P4vsError(f"nothing can be sent to {quoted(text)}; write a port, in_port, local, flood or all")
    return a.Output(port)


def _resubmit(text: str, names: PortNames) -> a.Action:
    port_text, table_text, rest = (*(part.strip() for part in text.split(",", 2)), "", "")[:3]
    if rest.lower() == "ct":
        raise unsupported("argument", rest)
    port = ports.parse_port(port_text, names) if port_text else ports.IN_PORT
    table = parse_table(table_text) if table_text else ALL_TABLES
    if rest or (port == ports.IN_PORT and table == ALL_TABLES):
        raise P4vsError(f"{quoted(text)} must be a port, a table or both; write resubmit:PORT or resubmit(PORT,TABLE)")
    return a.Resubmit(None if port == ports.IN_PORT else port, None if table == ALL_TABLES else table)


def _arrow(text: str, example: str) -> tuple[str, str]:
    left, _, right = text.partition("->")
    if not left or not right:
        raise P4vsError(f"{quoted(text)} needs something on each side of '->'; write it like {example}")
    return left, right


def _writable(field: Field) -> Field:
    if not field.writable:
        instead = {"dl_vlan": "use mod_vlan_vid", "dl_vlan_pcp": "use mod_vlan_pcp"}
        raise P4vsError(
            f"{quoted(field.name)} is read-only; {instead.get(field.name, 'it can only be matched or copied')}"
        )
    return field


def _fitting(field: Field, value: int, text: str) -> int:
    if value & ~field.stored:
        raise P4vsError(f"{quoted(text)} is not a value of {field.name}; only the bits {field.stored:#x} may be set")
    return value


def _set_field(text: str, names: PortNames) -> a.Action:
    value_text, name = _arrow(text, "set_field:10.0.0.1->ip_dst")
    field = _writable(find_field(name))
    value, mask = parse_field_value(field, value_text, names)
    return a.SetField(field, _fitting(field, value, value_text), mask)


def _load(text: str, names: PortNames) -> a.Action:
    value_text, name = _arrow(text, "load:1->reg0[0..3]")
    destination = parse_subfield(name)
    _writable(destination.field)
    return a.Load(parse_number(value_text, destination.width), destination)


def _move(text: str, names: PortNames) -> a.Action:
    source, destination = map(parse_subfield, _arrow(text, "move:eth_src[]->eth_dst[]"))
    _writable(destination.field)
    if source.width != destination.width:
        raise P4vsError(f"{quoted(text)} copies {source.width} bits into {destination.width}; make the widths equal")
    return a.Move(source, destination)


def _modify(kind: type[a.Modify], name: str, field_name: str, text: str, names: PortNames) -> a.Action:
    field = FIELDS_BY_NAME[field_name]
    return kind(name, field, _fitting(field, field.form.parse_value(text, field.text_width), text))


def _push_vlan(text: str, names: PortNames) -> a.Action:
    tpid = parse_number(text, 16)
    if tpid not in VLAN_TPIDS:
        raise P4vsError(f"{quoted(text)} is not a VLAN type; write 0x8100 or 0x88a8")
    return a.PushVlan(tpid)


def _write_metadata(text: str, names: PortNames) -> a.Action:
    return a.WriteMetadata(*HEX.parse(text, 64, names))


def _dec_ttl(text: str, names: PortNames) -> a.Action:
    return a.DecTtl(tuple(parse_number(word, 16) for word in text.replace(",", " ").split()))


def _note(text: str, names: PortNames) -> a.Action:
    if len(text) > 3 * _MOST_NOTE_BYTES or not _NOTE.fullmatch(text):
        raise P4vsError(f"{quoted(text)} is not a note; write up to {_MOST_NOTE_BYTES} hex bytes, like 00.1f")
    return a.Note(bytes.fromhex(text.replace(".", "")))


def _bare(action: a.Action, text: str, names: PortNames) -> a.Action:
    if text:
        raise P4vsError(f"it takes no argument; remove {quoted(text)}")
    return action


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
}
_PARSERS: dict[str, Callable[[str, PortNames], a.Action]] = {
    "output": _output,
    "goto_table": lambda text, _: a.GotoTable(parse_table(text)),
    "resubmit": _resubmit,
    "write_metadata": _write_metadata,
    "set_field": _set_field,
    "load": _load,
    "move": _move,
    "push_vlan": _push_vlan,
    "pop_vlan": partial(_bare, a.PopVlan("pop_vlan")),
    "strip_vlan": partial(_bare, a.PopVlan("strip_vlan")),
    "dec_ttl": _dec_ttl,
    "note": _note,
    "exit": partial(_bare, a.Exit()),
    **{name: partial(_modify, kind, name, field) for name, (kind, field) in _MODIFIERS.items()},
}
