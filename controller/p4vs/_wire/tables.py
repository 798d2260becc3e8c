"""The messages about tables, and about the map of tunnel options."""

import struct
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from p4vs._rules.rule import LAST_TABLE
from p4vs._rules.tunnel_options import TunnelOption
from p4vs._wire import oxm
from p4vs._wire.actions import standard_types
from p4vs._wire.cursor import ALL_64, Cursor, as_property, as_text, chosen, properties, with_length
from p4vs._wire.errors import Error, require
from p4vs._wire.instructions import GOTO_TABLE, METER, RUNNING_ORDER
from p4vs._wire.match10 import ALL_WILDCARDS
from p4vs._wire.messages import Request
from p4vs._wire.versions import V10, V14, V15

OPTION_FIELDS, OPTION_BYTES = 64, 256
_NAME_BYTES = 32
_INSTRUCTIONS, _NEXT_TABLES, _WRITE_ACTIONS, _APPLY_ACTIONS = 0, 2, 4, 6
_MATCH, _WILDCARDS, _WRITE_FIELDS, _APPLY_FIELDS = 8, 10, 12, 14
_DEPRECATED_CONFIG, _EVICTS, _TELLS_VACANCY = 0b0011, 0b0100, 0b1000
_EVICTION, _VACANCY, _ALL_WAYS_TO_EVICT = 2, 3, 0b111
_OPTION = "!HBBH2x"


class TableConfig(NamedTuple):
    evicts: bool = False
    vacancy: tuple[int, int] | None = None  # the lower and the upper threshold, in percent


def table_statistics(number: int, name: str, most: int, counts: tuple[int, int, int], version: int) -> bytes:
    """`counts` has its rules, lookups and matches."""
    if version == V10:
        return struct.pack("!B3x32sIIIQQ", number, as_text(name, _NAME_BYTES), ALL_WILDCARDS, most, *counts)
    return struct.pack("!B3xIQQ", number, *counts)


def _types(numbers: Iterable[int]) -> bytes:
    return b"".join(struct.pack("!HH", number, 4) for number in numbers)


def table_features(names: Mapping[int, str], most: int, version: int) -> Iterable[bytes]:
    fields, actions = oxm.WIRE_FIELDS, _types(standard_types(version))
    written = b"".join(oxm.header(field, version) for field in fields if field.writable)
    shared = {
        _WRITE_ACTIONS: actions,
        _APPLY_ACTIONS: actions,
        _MATCH: b"".join(oxm.header(field, version, field.maskable) for field in fields),
        _WILDCARDS: b"".join(oxm.header(field, version) for field in fields),
        _WRITE_FIELDS: written,
        _APPLY_FIELDS: written,
    }
    for number in range(LAST_TABLE + 1):
        lacking = (GOTO_TABLE * (number == LAST_TABLE), METER * (version >= V15))
        own = {
            _INSTRUCTIONS: _types(sorted(set(RUNNING_ORDER) - set(lacking))),
            _NEXT_TABLES: bytes(range(number + 1, LAST_TABLE + 1)),
        }
        tail = b"".join(as_property(*each) for each in (own | shared).items())
        yield with_length(
            "!B5x32sQQII", (number, as_text(names.get(number, ""), _NAME_BYTES), ALL_64, ALL_64, 0, most), tail
        )


def read_table_mod(request: Request) -> tuple[int, TableConfig]:
    cursor = request.cursor()
    table, bits = cursor.read("!B3xI")
    known = _DEPRECATED_CONFIG | (_EVICTS | _TELLS_VACANCY) * (request.version >= V14)
    require(not bits & ~known, Error.BAD_TABLE_CONFIG)
    given = dict(properties(cursor.rest()))
    require(given.keys() <= {_EVICTION, _VACANCY}, Error.BAD_PROPERTY)
    down, up = Cursor(given.get(_VACANCY, bytes(4)), Error.BAD_PROPERTY_LENGTH).read_all("!BB2x")
    require(down <= up <= 100, Error.BAD_PROPERTY_VALUE)
    return table, TableConfig(bool(bits & _EVICTS), (down, up) if bits & _TELLS_VACANCY else None)


def table_description(number: int, config: TableConfig, percent_free: int) -> bytes:
    tail = as_property(_EVICTION, _ALL_WAYS_TO_EVICT.to_bytes(4))
    if config.vacancy:
        tail += as_property(_VACANCY, struct.pack("!BBBx", *config.vacancy, percent_free))
    return with_length("!BxI", (number, _EVICTS * config.evicts | _TELLS_VACANCY * bool(config.vacancy)), tail)


def read_option_mod(request: Request) -> tuple[str, list[tuple[int, TunnelOption]]]:
    cursor, mappings = request.cursor(), []
    command = chosen(("add", "delete", "clear"), cursor.read("!H6x")[0], Error.BAD_OPTION_COMMAND)
    while cursor:
        *option, index = cursor.read(_OPTION)
        mappings.append((index, TunnelOption(*option)))
    return command, mappings


def option_table(tlv_map: Mapping[int, TunnelOption]) -> bytes:
    mappings = (struct.pack(_OPTION, *option, index) for index, option in sorted(tlv_map.items()))
    return struct.pack("!IH10x", OPTION_BYTES, OPTION_FIELDS) + b"".join(mappings)
