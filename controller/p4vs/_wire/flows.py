"""The messages about rules: flow mods, their statistics, and their removal."""

import struct
from typing import NamedTuple

from p4vs._flow import port_numbers as ports
from p4vs._learning.life import Life
from p4vs._rules.consistency import promise_of
from p4vs._rules.rule import ALL_TABLES, Rule
from p4vs._wire.cursor import (
    ALL_32,
    ALL_64,
    Cursor,
    chosen,
    duration,
    flag_bits,
    flag_names,
    narrow_port,
    padded,
    with_length,
)
from p4vs._wire.errors import Error, require
from p4vs._wire.instructions import instructions, read_instructions
from p4vs._wire.match10 import match10, read_match10
from p4vs._wire.matches import Match, entries, oxm_match, read_entries, read_oxm_match
from p4vs._wire.messages import Request, message
from p4vs._wire.versions import NICIRA, V10, V13, V14, V15

COMMANDS = ("add", "modify", "modify_strict", "delete", "delete_strict")
FLAGS = ("send_flow_rem", "check_overlap", "reset_counts", "no_packet_counts", "no_byte_counts")
REMOVAL_REASONS = ("idle_timeout", "hard_timeout", "delete", "group_delete", "meter_delete", "eviction")
_HIGHEST_PRIORITY, _LONGEST_AGE = 0xFFFF, 0xFFFE
_STATISTIC_CLASS = 0x8002
_DURATION, _IDLE_TIME, _FLOW_COUNT, _PACKET_COUNT, _BYTE_COUNT = 0, 1, 3, 4, 5


class Selection(NamedTuple):
    """The rules that a request means."""

    table: int
    match: Match
    out_port: int = ports.NONE
    out_group: int = ALL_32


class FlowMod(NamedTuple):
    command: str
    rule: Rule
    selection: Selection
    sets_cookie: bool  # for a modify, which then also adds the rule if there is none


def read_nxm(cursor: Cursor, length: int, with_cookie: bool = True) -> Match:
    return read_entries(cursor.take_padded(length), with_cookie=with_cookie)


def _read_oxm(cursor: Cursor, cookie: int, cookie_mask: int) -> Match:
    match = read_oxm_match(cursor)
    return Match(match.value, match.mask, cookie & cookie_mask, cookie_mask)


def read_flow_mod(request: Request, table_in_command: bool) -> FlowMod:
    cursor, group, importance = request.cursor(), ALL_32, 0
    if is_old := request.version == V10 or request.vendor:
        match, is_exact = (Match(), False) if request.vendor else read_match10(cursor)
        cookie, command, idle, hard, priority, buffer, port, flags = cursor.read("!QHHHHIHH")
        if request.vendor:
            match = read_nxm(cursor, *cursor.read("!H6x"))
        table, command = divmod(command, 256) if table_in_command else (ALL_TABLES, command)
        priority = _HIGHEST_PRIORITY if is_exact else priority
    else:
        cookie, cookie_mask, table, command, idle, hard, priority, buffer, *rest = cursor.read("!QQBBHHHIIIHH")
        port, group, flags, importance = rest
        match = _read_oxm(cursor, cookie, cookie_mask)
    name = chosen(COMMANDS, command, Error.BAD_FLOW_COMMAND)
    names = flag_names(FLAGS[: 2 if request.version == V10 else None], flags, Error.BAD_FLOW_FLAGS)
    if name.startswith("delete"):
        selection = Selection(table, match, port if is_old else narrow_port(port, Error.BAD_OUT_PORT), group)
        return FlowMod(name, Rule(table, priority, match.value, match.mask, ()), selection, False)
    require(buffer == ALL_32, Error.BUFFER_UNKNOWN)
    require(is_old or table != ALL_TABLES, Error.BAD_FLOW_TABLE)
    actions = read_instructions(cursor.rest(), request.version)
    if request.version == V10 and name == "add":
        names += ("reset_counts",)
    importance *= request.version >= V14
    rule = Rule(table % ALL_TABLES, priority, *match[:2], actions, "OpenFlow", 0, cookie, importance, names, idle, hard)
    return FlowMod(name, rule, Selection(table, match), bool(is_old) and cookie != ALL_64)


def read_selection(request: Request) -> Selection:
    """Of a request for the rules or their sum."""
    cursor = request.cursor()
    if request.vendor:
        port, length, table = cursor.read("!HHB3x")
        selection = Selection(table, read_nxm(cursor, length), port)
    elif request.version == V10:
        match, _ = read_match10(cursor)
        table, port = cursor.read("!BxH")
        selection = Selection(table, match, port)
    else:
        table, port, group, cookie, cookie_mask = cursor.read("!B3xII4xQQ")
        match = _read_oxm(cursor, cookie, cookie_mask)
        selection = Selection(table, match, narrow_port(port, Error.BAD_OUT_PORT), group)
    require(not cursor, Error.BAD_LENGTH)
    return selection


def instructions_of(rule: Rule, version: int) -> bytes:
    return instructions(rule.actions, promise_of(rule.value, rule.mask), version)


def _counts(rule: Rule, life: Life) -> tuple[int, int]:
    return (
        ALL_64 if "no_packet_counts" in rule.flags else life.packets,
        ALL_64 if "no_byte_counts" in rule.flags else life.bytes,
    )


def _statistics(values: dict[int, bytes]) -> bytes:
    """As OpenFlow 1.5 lists them."""
    body = b"".join(
        struct.pack("!HBB", _STATISTIC_CLASS, kind << 1, len(value)) + value for kind, value in values.items()
    )
    return padded(struct.pack("!2xH", 4 + len(body)) + body)


def _rule_statistics(rule: Rule, life: Life, now: float) -> bytes:
    times = {_DURATION: now - life.created, _IDLE_TIME: now - life.used}
    values = {kind: struct.pack("!II", *duration(seconds)) for kind, seconds in times.items()}
    packets, size = _counts(rule, life)
    return _statistics(values | {_PACKET_COUNT: packets.to_bytes(8), _BYTE_COUNT: size.to_bytes(8)})


def flow_entry(request: Request, rule: Rule, life: Life, now: float) -> bytes:
    version, age, tail = request.version, duration(now - life.created), instructions_of(rule, request.version)
    timing, counts = (rule.priority, life.idle, life.hard), (rule.cookie, *_counts(rule, life))
    if request.vendor:
        match = entries(rule.value, rule.mask, V10)
        ages = (min(int(now - then), _LONGEST_AGE) + 1 for then in (life.used, life.modified))
        return with_length("!BxII6HQQQ", (rule.table, *age, *timing, len(match), *ages, *counts), padded(match) + tail)
    if version == V10:
        return with_length(
            "!Bx40sIIHHH6xQQQ", (rule.table, match10(rule.value, rule.mask), *age, *timing, *counts), tail
        )
    match, flags = oxm_match(rule.value, rule.mask, version), flag_bits(FLAGS, rule.flags)
    if version < V15:
        importance = rule.importance * (version >= V14)
        return with_length("!BxII5H2xQQQ", (rule.table, *age, *timing, flags, importance, *counts), match + tail)
    match += _rule_statistics(rule, life, now)
    if request.kind == "flow_statistics":
        return with_length("!2xBxH", (rule.table, rule.priority), match)
    return with_length("!2xBx5HQ", (rule.table, *timing, flags, rule.importance, rule.cookie), match + tail)


def aggregate(version: int, packets: int, size: int, rules: int) -> bytes:
    if version < V15:
        return struct.pack("!QQI4x", packets, size, rules)
    return _statistics(
        {_FLOW_COUNT: rules.to_bytes(4), _PACKET_COUNT: packets.to_bytes(8), _BYTE_COUNT: size.to_bytes(8)}
    )


def removal_reason(reason: str, version: int) -> int:
    """One that the version lacks counts as a plain delete."""
    number = REMOVAL_REASONS.index(reason)
    return number if number <= {V10: 2, V13: 3}.get(version, number) else REMOVAL_REASONS.index("delete")


def flow_removed(version: int, uses_nxm: bool, rule: Rule, life: Life, reason: str, now: float) -> bytes:
    number, age, counts = removal_reason(reason, version), duration(now - life.created), _counts(rule, life)
    if version >= V15:
        body = struct.pack("!BBHHHQ", rule.table, number, rule.priority, life.idle, life.hard, rule.cookie)
        return message(
            version,
            "flow_removed",
            body + oxm_match(rule.value, rule.mask, version) + _rule_statistics(rule, life, now),
        )

    def fixed_part(table: int, word: int) -> bytes:
        return struct.pack("!QHBBIIHHQQ", rule.cookie, rule.priority, number, table, *age, life.idle, word, *counts)

    if version != V10:
        return message(
            version, "flow_removed", fixed_part(rule.table, life.hard) + oxm_match(rule.value, rule.mask, version)
        )
    if uses_nxm:
        match = entries(rule.value, rule.mask, V10)
        return message(version, "flow_removed", fixed_part(rule.table + 1, len(match)) + padded(match), NICIRA)
    return message(version, "flow_removed", match10(rule.value, rule.mask) + fixed_part(0, 0))
