"""The connection tracker's actions."""

import struct

from p4vs._flow.field_names import Subfield
from p4vs._rules import actions as a
from p4vs._rules.rule import ALL_TABLES
from p4vs._wire import oxm
from p4vs._wire.actions.registry import (
    Code,
    Context,
    place_of,
    put,
    read_list,
    read_subfield,
    reads,
    simple,
    write_actions,
    writes,
)
from p4vs._wire.cursor import Cursor, flag_bits, flag_names
from p4vs._wire.errors import Error, require

_CT, _NAT = Code(subtype=35), Code(subtype=36)
_HEAD = "!H4sHB3xH"
_COMMIT, _FORCE = 1, 2
_HELPERS = {0: "", 21: "ftp", 69: "tftp"}
_NAT_FLAGS = ("src", "dst", "persistent", "hash", "random")
_RANGES = ((4, 4), (6, 16), (0, 2))  # two bits each, for the first and the last: an IP version or ports, and the size

simple(a.CtClear, Code(subtype=43))


@reads(_CT)
def _read_ct(cursor: Cursor, context: Context) -> a.Action:
    flags, zone_field, zone, table, helper = cursor.read(_HEAD)
    if any(zone_field):
        zone = read_subfield(Cursor(zone_field, cursor.error), zone)
        require(zone.width == 16, Error.BAD_SET_LENGTH)
    require(helper in _HELPERS and flags in (0, _COMMIT, _COMMIT | _FORCE), Error.BAD_ARGUMENT)
    nested = read_list(cursor.rest(), context)
    nats = [at for at, each in enumerate(nested) if isinstance(each, a.Nat)]
    nat = nested.pop(nats[0]) if nats else None
    needs_commit = nested or (nat and nat.kind)
    require(len(nats) <= 1 and (flags or not needs_commit), Error.BAD_ARGUMENT)
    table = None if table == ALL_TABLES else table
    return a.Ct(bool(flags), bool(flags & _FORCE), zone, table, tuple(nested), nat, _HELPERS[helper], sum(nats))


@writes(a.Ct)
def _write_ct(ct: a.Ct, context: Context) -> bytes:
    zone = (oxm.header(ct.zone.field), place_of(ct.zone)) if isinstance(ct.zone, Subfield) else (b"", ct.zone)
    helper = next(port for port, name in _HELPERS.items() if name == ct.alg)
    flags, table = _COMMIT * ct.commit | _FORCE * ct.force, ALL_TABLES if ct.table is None else ct.table
    nested = (*ct.actions[: ct.nat_position], *filter(None, [ct.nat]), *ct.actions[ct.nat_position :])
    return put(_CT, context, struct.pack(_HEAD, flags, *zone, table, helper) + write_actions(nested, context))


@reads(_NAT)
def _read_nat(cursor: Cursor, context: Context) -> a.Nat:
    bits, present = cursor.read("!2xHH")
    flags = set(flag_names(_NAT_FLAGS, bits, Error.BAD_ARGUMENT))
    ranges = {}
    for index, (version, size) in enumerate(_RANGES):
        if ends := present >> 2 * index & 3:
            first = cursor.number(size)
            ranges[version] = first, cursor.number(size) if ends & 2 else first
            require(ends & 1 and first <= ranges[version][1], Error.BAD_ARGUMENT)
    kinds, ports = flags & {"src", "dst"}, ranges.pop(0, None)
    require(len(kinds) <= 1 and len(ranges) <= len(kinds) and not {"hash", "random"} <= flags, Error.BAD_ARGUMENT)
    require(kinds or not ports, Error.BAD_ARGUMENT)
    version, addresses = next(iter(ranges.items()), (0, (0, 0)))
    return a.Nat("".join(kinds), version, addresses, ports if version else None, frozenset(flags - kinds))


@writes(a.Nat)
def _write_nat(nat: a.Nat, context: Context) -> bytes:
    present, body = 0, b""
    for index, (version, size) in enumerate(_RANGES):
        ends = nat.ports if not version else nat.addresses if version == nat.ip_version else None
        for bit, end in enumerate(dict.fromkeys(ends or ())):
            present, body = present | 1 << 2 * index + bit, body + end.to_bytes(size)
    return put(_NAT, context, struct.pack("!2xHH", flag_bits(_NAT_FLAGS, nat.flags | {nat.kind}), present) + body)
