"""Most actions of a long pipeline only write a register or go to a table. The kernel runs those itself."""

import sys
from collections.abc import Callable
from typing import NamedTuple

from p4vs._flow import fields as f
from p4vs._flow import port_numbers as ports
from p4vs._flow import slots as s
from p4vs._flow.field_names import Subfield
from p4vs._rules import actions as a
from p4vs._translation.handlers.outputs import handle_miss
from p4vs._translation.traversal import Traversal

_METADATA = f.FIELDS_BY_NAME["metadata"]
_REGISTERS = s.bits_of("metadata", *(f"reg{number}" for number in range(16)))
_PLAIN = _REGISTERS | s.bits_of("eth_src", "eth_dst")  # a write to these needs nothing, and changes nothing else
_DIGIT = sys.int_info.bits_per_digit


class Write(NamedTuple):
    start: int  # how many digits of the flow lie below these two
    value: int
    bits: int


class Jump(NamedTuple):
    table: int
    on_miss: Callable[[Traversal], object] | None = None


class Move(NamedTuple):
    """Between registers. The kernel leaves it to the handler unless the source is a constant."""

    start: int
    source: int  # its bits in the flow
    bits: int  # as in Write
    distance: int  # how many places higher the source lies


def _write(field: f.Field, value: int, mask: int) -> Write | None:
    if not _PLAIN >> field.offset & 1:
        return None
    start = field.offset // _DIGIT
    return Write(start, *(each >> start * _DIGIT for each in field.place(value, mask)))


def _move(source: Subfield, destination: Subfield) -> Move | None:
    bits = source.mask << source.field.offset
    if not bits & _REGISTERS or not (write := _write(destination.field, 0, destination.mask)):
        return None
    distance = source.field.offset + source.start - destination.field.offset - destination.start
    return Move(write.start, bits, write.bits, distance)


def shortcut_of(action: a.Action) -> Write | Move | Jump | None:
    if isinstance(action, a.SetField):
        return _write(action.field, action.value, action.mask)
    if isinstance(action, a.Load):
        return _write(action.destination.field, action.value << action.destination.start, action.destination.mask)
    if isinstance(action, a.Move):
        return _move(action.source, action.destination)
    if isinstance(action, a.WriteMetadata):
        return _write(_METADATA, action.value, action.mask)
    if isinstance(action, a.GotoTable):
        return Jump(action.table, handle_miss)
    if isinstance(action, a.Resubmit) and action.table is not None and not action.ct:
        return Jump(action.table) if action.port in (None, ports.IN_PORT) else None
    return None
