"""Most actions of a long pipeline only set a register or go to a table. The kernel runs those itself."""

import sys
from collections.abc import Callable
from typing import NamedTuple

from p4vs._flow import fields as f
from p4vs._flow import port_numbers as ports
from p4vs._flow import slots as s
from p4vs._rules import actions as a
from p4vs._translation.handlers.outputs import handle_miss
from p4vs._translation.traversal import Traversal

_METADATA = f.FIELDS_BY_NAME["metadata"]
_REGISTERS = s.bits_of("metadata", *(f"reg{number}" for number in range(16)))
_DIGIT = sys.int_info.bits_per_digit


class Write(NamedTuple):
    start: int  # how many digits of the flow lie below these two
    value: int
    bits: int


class Jump(NamedTuple):
    table: int
    on_miss: Callable[[Traversal], object] | None = None


def _write(field: f.Field, value: int, mask: int) -> Write | None:
    if not _REGISTERS >> field.offset & 1:
        return None
    start, shift = divmod(field.offset, _DIGIT)
    return Write(start, (value & mask) << shift, mask << shift)


def shortcut_of(action: a.Action) -> Write | Jump | None:
    if isinstance(action, a.SetField):
        return _write(action.field, action.value, action.mask)
    if isinstance(action, a.Load):
        return _write(action.destination.field, action.value << action.destination.start, action.destination.mask)
    if isinstance(action, a.WriteMetadata):
        return _write(_METADATA, action.value, action.mask)
    if isinstance(action, a.GotoTable):
        return Jump(action.table, handle_miss)
    if isinstance(action, a.Resubmit) and action.table is not None and not action.ct:
        return Jump(action.table) if action.port in (None, ports.IN_PORT) else None
    return None
