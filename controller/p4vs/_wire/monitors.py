"""The messages of flow monitors: Nicira's in OpenFlow 1.0, ONF's in 1.3, and the standard's from 1.4."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from p4vs._learning.life import Life
from p4vs._rules.rule import Rule
from p4vs._wire.cursor import chosen, flag_names, narrow_port, padded, with_length
from p4vs._wire.errors import Error, require
from p4vs._wire.flows import Selection, instructions_of, read_nxm, removal_reason
from p4vs._wire.matches import entries, oxm_match, read_oxm_match
from p4vs._wire.messages import Request, message, parts
from p4vs._wire.versions import NICIRA, V10

# OpenFlow 1.4 means the last for "only my own changes", but ovs-ofctl sets it for the one before, and sees them all.
_FLAGS = ("initial", "added", "removed", "modified", "actions", "own_in_full", "own_in_full")
_EVENTS = ("initial", "added", "removed", "modified", "abbreviated", "paused", "resumed")


class Monitor(NamedTuple):
    monitor_id: int
    flags: tuple[str, ...]
    selection: Selection


def read_monitors(request: Request) -> Iterator[tuple[str, Monitor]]:
    """Each with its command."""
    cursor = request.cursor()
    while cursor:
        command = 0
        if request.vendor == NICIRA:
            monitor_id, flags, port, length, table = cursor.read("!IHHHB5x")
            selection = Selection(table, read_nxm(cursor, length, with_cookie=False), port)
        elif request.vendor:
            monitor_id, flags, port, table = cursor.read("!IH2xIB3x")
            selection = Selection(table, read_oxm_match(cursor), narrow_port(port, Error.BAD_OUT_PORT))
        else:
            monitor_id, port, group, flags, table, command = cursor.read("!IIIHBB")
            selection = Selection(table, read_oxm_match(cursor), narrow_port(port, Error.BAD_OUT_PORT), group)
        name = chosen(("add", "modify", "delete"), command, Error.BAD_MONITOR_COMMAND)
        names = flag_names(_FLAGS[: -1 if request.vendor else None], flags, Error.BAD_MONITOR_FLAGS)
        require(name == "delete" or set(names) & set(_EVENTS[1:4]), Error.BAD_MONITOR_FLAGS)
        yield name, Monitor(monitor_id, names, selection)


def _event(request: Request, kind: str) -> int:
    """The extensions count from "added", which also stands for "initial"."""
    return max(_EVENTS.index(kind) - bool(request.vendor), 0)


def update(request: Request, kind: str, rule: Rule, life: Life, reason: str, with_actions: bool) -> bytes:
    """In the form of the request that set a monitor up."""
    version, event = request.version, _event(request, kind)
    why = removal_reason(reason, version) if reason else 0
    tail = instructions_of(rule, version) if with_actions else b""
    match = (
        entries(rule.value, rule.mask, V10) if request.vendor == NICIRA else oxm_match(rule.value, rule.mask, version)
    )
    if request.vendor:
        length = len(match) if request.vendor == NICIRA else int.from_bytes(match[2:4])
        values = event, why, rule.priority, life.idle, life.hard, length, rule.table, rule.cookie
        return with_length("!6HBxQ", values, padded(match) + tail)
    values14 = event, rule.table, why, life.idle, life.hard, rule.priority, rule.cookie
    return with_length("!HBBHHH4xQ", values14, match + tail)


def abbreviation(request: Request, xid: int) -> bytes:
    return struct.pack("!HHI", 8, _event(request, "abbreviated"), xid)


def notice(request: Request, kind: str) -> bytes:
    """That updates are "paused" or "resumed"."""
    if request.vendor:
        return message(request.version, f"monitor_{kind}", vendor=request.vendor)
    return b"".join(parts(request, [struct.pack("!HH4x", 8, _event(request, kind))]))
