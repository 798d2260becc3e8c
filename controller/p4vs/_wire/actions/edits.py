"""Actions that change a packet's headers or its metadata."""

import struct
from collections.abc import Iterator
from functools import partial

from p4vs._flow import fields as f
from p4vs._flow import protocols as p
from p4vs._flow import slots as s
from p4vs._flow.field_names import Subfield
from p4vs._flow.forms import ones
from p4vs._rules import actions as a
from p4vs._wire import oxm
from p4vs._wire.actions.registry import (
    Code,
    Context,
    number_in,
    place_of,
    put,
    put_number,
    read_subfield,
    reads,
    simple,
    subfield,
    write_actions,
    writes,
)
from p4vs._wire.cursor import Cursor
from p4vs._wire.errors import Error, require
from p4vs._wire.versions import ONF, V10, V15

_NAMED = f.FIELDS_BY_NAME
_SET_FIELD, _COPY_FIELD, _ONF_COPY_FIELD = Code(later=25), Code(later=28), Code(subtype=3200, vendor=ONF)
_MOVE, _LOAD, _LOAD2, _PUSH, _POP, _DELETE, _CHECK_LENGTH = (Code(subtype=n) for n in (6, 7, 33, 27, 28, 50, 49))
_PUSH_VLAN, _POP_VLAN, _PUSH_MPLS = Code(later=17), Code(3, 18), Code(None, 19, 23)
_DEC_TTL, _DEC_TTL_FOR, _TUNNEL, _TUNNEL64 = Code(None, 24, 18), Code(subtype=21), Code(subtype=2), Code(subtype=9)

# Each with its class, its field, and its code. Later versions set most of these fields with set_field.
_MODIFIERS: dict[str, tuple[type[a.Modify], str, Code]] = {
    "mod_vlan_vid": (a.ModifyVlan, "dl_vlan", Code(1)),
    "mod_vlan_pcp": (a.ModifyVlan, "dl_vlan_pcp", Code(2)),
    "mod_dl_src": (a.Modify, "eth_src", Code(4)),
    "mod_dl_dst": (a.Modify, "eth_dst", Code(5)),
    "mod_nw_src": (a.Modify, "ip_src", Code(6)),
    "mod_nw_dst": (a.Modify, "ip_dst", Code(7)),
    "mod_nw_tos": (a.Modify, "nw_tos", Code(8)),
    "mod_tp_src": (a.ModifyPort, "tp_src", Code(9)),
    "mod_tp_dst": (a.ModifyPort, "tp_dst", Code(10)),
    "mod_nw_ttl": (a.Modify, "nw_ttl", Code(later=23)),
    "set_mpls_label": (a.Modify, "mpls_label", Code(subtype=30)),
    "set_mpls_tc": (a.Modify, "mpls_tc", Code(subtype=31)),
    "set_mpls_ttl": (a.Modify, "mpls_ttl", Code(None, 15, 25)),
}
_CODES = {_NAMED[name]: code for _, name, code in _MODIFIERS.values()}
_SPELLED_BEFORE = {"vlan_vid": "dl_vlan", "vlan_pcp": "dl_vlan_pcp", "udp_src": "tp_src", "udp_dst": "tp_dst"}
_TRANSPORTS = {p.TCP: "tcp", p.UDP: "udp", p.SCTP: "sctp"}

simple(a.PopMpls, Code(None, 20, 24), "eth_type", 2)
simple(a.DecMplsTtl, Code(None, 16, 26))


def _read_modifier(name: str, cursor: Cursor, context: Context) -> a.Action:
    kind, field = _MODIFIERS[name][0], _NAMED[_MODIFIERS[name][1]]
    size = field.text_width // 8
    value = int.from_bytes(*cursor.read_all("!6s6x")) if size == 6 else number_in(cursor, size)
    require(not value & ~field.stored, Error.BAD_ARGUMENT)
    return kind(name, field, value)


for _name, _modifier_row in _MODIFIERS.items():
    reads(_modifier_row[2])(partial(_read_modifier, _name))


def _modifier(field: f.Field, value: int, context: Context) -> bytes:
    size = field.text_width // 8
    return (
        put(_CODES[field], context, value.to_bytes(6)) if size == 6 else put_number(_CODES[field], context, value, size)
    )


@writes(a.Modify, a.ModifyPort, a.ModifyVlan)
def _write_modifier(action: a.Modify, context: Context) -> bytes:
    field, value, before = action.field, action.value, b""
    code = _CODES.get(field)
    if code and (code.v10 or code.subtype if context.version == V10 else code.later):
        return _modifier(field, value, context)
    if isinstance(action, a.ModifyVlan):
        if action.name.startswith("mod_") and not context.promise & s.VLAN_PRESENT:
            before = _write_push_vlan(a.PushVlan(p.ETH_VLAN), context)
        field, value = (_NAMED["vlan_vid"], value | p.TCI_PRESENT) if field.width == 12 else (_NAMED["vlan_pcp"], value)
    elif isinstance(action, a.ModifyPort):
        field = _NAMED[_TRANSPORTS.get(s.NW_PROTO.get(context.promise), "tcp") + field.name[-4:]]
    elif field.name == "nw_tos":
        field, value = _NAMED["ip_dscp"], value >> 2
    return before + _write_set_field(a.SetField(field, value, ones(field.text_width)), context)


@reads(_SET_FIELD, _LOAD2)
def _read_set_field(cursor: Cursor, context: Context) -> a.Action:
    field, value, mask = oxm.read_entry(cursor, Error.BAD_SET_TYPE)
    require(len(padding := cursor.rest()) < 8 and not any(padding), Error.BAD_SET_LENGTH)
    require(field.writable and not value & ~field.stored, Error.BAD_SET_ARGUMENT)
    require(field.name != "vlan_vid" or value & p.TCI_PRESENT, Error.BAD_SET_ARGUMENT)
    return a.SetField(field, value, mask)


def _runs(mask: int) -> Iterator[tuple[int, int]]:
    """The start and width of each run of ones, cut to what one load takes."""
    while mask:
        start = (mask & -mask).bit_length() - 1
        width = min((~(mask >> start) & (mask >> start) + 1).bit_length() - 1, 64)
        yield start, width
        mask ^= ones(width) << start


def _loads(field: f.Field, value: int, mask: int, context: Context) -> bytes:
    if field.option is not None or not oxm.has_short_header(field):
        return put(_LOAD2, context, oxm.entry(field, value, mask, V10))
    parts = (Subfield(field, *run) for run in _runs(mask & ones(field.width)))
    bodies = (
        struct.pack("!H4sQ", place_of(part), oxm.header(field), (value & part.mask) >> part.start) for part in parts
    )
    return b"".join(put(_LOAD, context, body) for body in bodies)


@writes(a.SetField)
def _write_set_field(action: a.SetField, context: Context) -> bytes:
    field, value, mask = action.field, action.value, action.mask
    is_whole = mask & field.stored == field.stored
    if field.name == "vlan_tci" and is_whole:
        context.promise = context.promise & ~s.VLAN_PRESENT | value << field.offset & s.VLAN_PRESENT
    if context.version >= V15 or (context.version != V10 and is_whole):
        present = p.TCI_PRESENT * (field.name == "vlan_vid")
        return put(_SET_FIELD, context, oxm.entry(field, value | present, mask | present, context.version))
    if field.name == "ip_dscp" and is_whole:
        field, value = _NAMED["nw_tos"], value << 2
    older = _NAMED[_SPELLED_BEFORE.get(field.name, field.name)]
    if context.version == V10 and is_whole and older in _CODES and _CODES[older].v10:
        return _modifier(older, value & older.stored, context)
    return _loads(field, value, mask, context)


@reads(_LOAD)
def _read_load(cursor: Cursor, context: Context) -> a.Action:
    destination = read_subfield(cursor, cursor.number(2), written=True)
    (value,) = cursor.read_all("!Q")
    require(not value >> destination.width, Error.BAD_ARGUMENT)
    return a.Load(value, destination)


@writes(a.Load)
def _write_load(action: a.Load, context: Context) -> bytes:
    field, value, mask = action.destination.field, action.value << action.destination.start, action.destination.mask
    if context.version >= V15:
        return _write_set_field(a.SetField(field, value, mask), context)
    return _loads(field, value, mask, context)


def _read_move(layout: str, cursor: Cursor, context: Context) -> a.Action:
    width, source_start, start = cursor.read(layout)
    source = subfield(oxm.read_field(cursor), source_start, width)
    return a.Move(source, subfield(oxm.read_field(cursor), start, width, written=True))


for _code, _layout in ((_MOVE, "!HHH"), (_COPY_FIELD, "!HHH2x"), (_ONF_COPY_FIELD, "!2xHHH2x")):
    reads(_code)(partial(_read_move, _layout))


@writes(a.Move)
def _write_move(action: a.Move, context: Context) -> bytes:
    source, destination, is_standard = action.source, action.destination, context.version >= V15
    body = struct.pack("!HHH2x" if is_standard else "!HHH", source.width, source.start, destination.start)
    body += b"".join(oxm.header(part.field, V15 if is_standard else V10) for part in (source, destination))
    return put(_COPY_FIELD if is_standard else _MOVE, context, body)


def _read_stacked(cursor: Cursor, written: bool) -> Subfield:
    start, field = cursor.number(2), oxm.read_field(cursor)
    return subfield(field, start, cursor.number(2), written=written)


def _stacked(part: Subfield) -> bytes:
    return (part.start.to_bytes(2) + oxm.header(part.field) + part.width.to_bytes(2)).ljust(14, b"\0")


reads(_PUSH)(lambda cursor, _: a.Push(_read_stacked(cursor, written=False)))
reads(_POP)(lambda cursor, _: a.Pop(_read_stacked(cursor, written=True)))
writes(a.Push)(lambda action, context: put(_PUSH, context, _stacked(action.source)))
writes(a.Pop)(lambda action, context: put(_POP, context, _stacked(action.destination)))


def _ethernet_type(cursor: Cursor, choices: tuple[int, ...]) -> int:
    require((eth_type := number_in(cursor, 2)) in choices, Error.BAD_ARGUMENT)
    return eth_type


reads(_PUSH_VLAN)(lambda cursor, _: a.PushVlan(_ethernet_type(cursor, p.VLAN_TPIDS)))
reads(_POP_VLAN)(lambda _, context: a.PopVlan("strip_vlan" if context.version == V10 else "pop_vlan"))
reads(_PUSH_MPLS)(lambda cursor, _: a.PushMpls(_ethernet_type(cursor, p.MPLS_TYPES)))
writes(a.PushMpls)(lambda action, context: put_number(_PUSH_MPLS, context, action.eth_type, 2))


@writes(a.PushVlan)
def _write_push_vlan(action: a.PushVlan, context: Context) -> bytes:
    context.promise |= s.VLAN_PRESENT
    return put_number(_PUSH_VLAN, context, action.tpid, 2)


@writes(a.PopVlan)
def _write_pop_vlan(action: a.PopVlan, context: Context) -> bytes:
    context.promise &= ~s.VLAN_PRESENT
    return put(_POP_VLAN, context)


reads(_DEC_TTL)(lambda *_: a.DecTtl())
reads(_DEC_TTL_FOR)(lambda cursor, _: a.DecTtl(cursor.read(f"!{cursor.read('!H4x')[0]}H")))


@writes(a.DecTtl)
def _write_dec_ttl(action: a.DecTtl, context: Context) -> bytes:
    ids = action.controller_ids
    return (
        put(_DEC_TTL_FOR, context, struct.pack(f"!H4x{len(ids)}H", len(ids), *ids)) if ids else put(_DEC_TTL, context)
    )


reads(_TUNNEL)(lambda cursor, _: a.SetTunnel(number_in(cursor, 4)))
reads(_TUNNEL64)(lambda cursor, _: a.SetTunnel(number_in(cursor, 8), "set_tunnel64"))


@writes(a.SetTunnel)
def _write_set_tunnel(action: a.SetTunnel, context: Context) -> bytes:
    if context.version != V10:
        return write_actions((a.SetField(_NAMED["tun_id"], action.tunnel_id, ones(64)),), context)
    is_wide = action.tunnel_id >> 32 or action.name == "set_tunnel64"
    return put_number(_TUNNEL64 if is_wide else _TUNNEL, context, action.tunnel_id, 8 if is_wide else 4)


@reads(_DELETE)
def _read_delete_field(cursor: Cursor, context: Context) -> a.Action:
    field = oxm.read_field(cursor)
    require(field.option is not None, Error.BAD_ARGUMENT)
    return a.DeleteField(field)


writes(a.DeleteField)(lambda action, context: put(_DELETE, context, oxm.header(action.field).ljust(14, b"\0")))


@reads(_CHECK_LENGTH)
def _read_check_length(cursor: Cursor, context: Context) -> a.Action:
    length, start = cursor.read("!HH")
    return a.CheckPktLarger(length, subfield(oxm.read_field(cursor), start, 1, written=True))


@writes(a.CheckPktLarger)
def _write_check_length(action: a.CheckPktLarger, context: Context) -> bytes:
    bit = action.destination
    return put(_CHECK_LENGTH, context, struct.pack("!HH10s", action.length, bit.start, oxm.header(bit.field)))
