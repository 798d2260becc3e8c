"""The bits of a flow that each action writes."""

from functools import reduce
from operator import or_

from p4vs._answers.lint.cubes import Cube
from p4vs._flow import slots as s
from p4vs._flow.field_names import Subfield
from p4vs._flow.fields import Field
from p4vs._flow.forms import ones
from p4vs._rules import actions as a

EVERYTHING = -1
RECIRCULATION = s.bits_of("recirc_id")

_METADATA = s.SLOTS["metadata"]
_TAGS = s.VLAN_BITS | s.INNER_VLAN_BITS
_NEW_PASS = RECIRCULATION | s.bits_of("dp_hash", "pkt_len") | s.CT_BITS
_TRANSLATED = s.bits_of("nw_src", "nw_dst", "ipv6_src", "ipv6_dst") | s.TP_BITS
_ALWAYS_WRITTEN: dict[type[a.Action], int] = {
    **dict.fromkeys((a.PushVlan, a.PopVlan, a.ModifyVlan), _TAGS),
    **dict.fromkeys((a.PushMpls, a.PopMpls), s.PACKET_BITS & ~s.IN_PORT.mask | _NEW_PASS),
    **dict.fromkeys((a.Group, a.DebugRecirc), _NEW_PASS),
    **dict.fromkeys((a.WriteActions, a.ClearActions), s.bits_of("actset_output")),
    **dict.fromkeys((a.SetQueue, a.PopQueue), s.bits_of("skb_priority")),
    a.Ct: _NEW_PASS | _TRANSLATED,
    a.CtClear: s.CT_BITS,
    a.DecTtl: s.bits_of("nw_ttl"),
    a.DecMplsTtl: s.MPLS_BITS,
    a.ModifyPort: s.TP_BITS,
    a.SetTunnel: s.bits_of("tun_id"),
}


def may_write(action: a.Action, learned: bool = False) -> int:
    """Without what the tables that it calls may write. With `learned`, what the rules that it learns may."""
    match action:
        case a.Ct(nat=None):
            return _NEW_PASS
        case _ if type(action) in _ALWAYS_WRITTEN:
            return _ALWAYS_WRITTEN[type(action)]
        case a.Controller(pause=True):
            return EVERYTHING  # a controller may resume the packet with any flow
        case a.WriteMetadata(_, mask):
            return mask << _METADATA.offset
        case a.SetField(field, _, mask):
            return _field_bits(field, mask)
        case a.Modify(field=field) | a.DeleteField(field):
            return _field_bits(field, field.stored)
        case a.Learn(specs) if learned:
            return reduce(or_, (_bits(spec.destination) for spec in specs if isinstance(spec, a.LearnLoad)), 0)
        case a.Learn(result_dst=destination):
            return _bits(destination)
    return _bits(getattr(action, "destination", None))


def constant_written(action: a.Action, known: Cube) -> Cube:
    """What it surely leaves in every flow of `known`."""
    match action:
        case a.WriteMetadata(value, mask):
            return Cube((value & mask) << _METADATA.offset, mask << _METADATA.offset)
        case a.SetField(field, value, mask):
            return _placed(field, value, mask, known)
        case a.Modify(_, field, value):
            return _placed(field, value, field.stored, known)
        case a.Load(value, to):
            return _placed(to.field, value << to.start, to.mask, known)
        case a.Move(source, to) if _is_plain(source.field, known):
            value, mask = (source.field.get(part) >> source.start & ones(source.width) for part in known)
            return _placed(to.field, value << to.start, mask << to.start, known)
        case a.CtClear():
            return Cube(0, s.CT_BITS)
    return Cube()


def _bits(subfield: Subfield | None) -> int:
    return _field_bits(subfield.field, subfield.mask) if subfield else 0


def _field_bits(field: Field, mask: int) -> int:
    if field.stored != ones(field.width):
        mask = field.stored  # part of such a field can change the rest
    bits = field.place(0, mask)[1]
    return bits | _TAGS if bits & _TAGS else bits


def _is_plain(field: Field, known: Cube) -> bool:
    """Whether the field surely exists, and is no more than its bits."""
    needs = field.prerequisite
    exists = known.mask & needs.mask == needs.mask and needs.holds(known.value)
    return exists and field.stored == ones(field.width) and not field.place(0, field.stored)[1] & _TAGS


def _placed(field: Field, value: int, mask: int, known: Cube) -> Cube:
    return Cube(*field.place(value, mask)) if _is_plain(field, known) else Cube()
