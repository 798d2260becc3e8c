"""Each action's numbers in each version, and the functions that read and write it."""

import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from p4vs._flow.field_names import Subfield
from p4vs._flow.fields import Field
from p4vs._rules.actions import Action
from p4vs._rules.tokens import MAX_NESTING
from p4vs._wire import oxm
from p4vs._wire.cursor import Cursor, as_typed
from p4vs._wire.errors import Error, RefusedError, require
from p4vs._wire.versions import EXPERIMENTER, NICIRA, ONF, V10, V15, VERSIONS

_FIRST_OF_V15 = 28


class Code(NamedTuple):
    """An action's type in OpenFlow 1.0, its type in later versions, and its subtype as an extension."""

    v10: int | None = None
    later: int | None = None
    subtype: int | None = None
    vendor: int = NICIRA


@dataclass(slots=True)
class Context:
    version: int
    promise: int = 0  # when writing: what the match and the actions so far say of the packet
    depth: int = 0


Reader = Callable[[Cursor, Context], Any]
Writer = Callable[[Any, Context], bytes]

_READERS: dict[tuple[int, int, int], Reader] = {}  # by version, vendor and number
_WRITERS: dict[type, Writer] = {}


def reads(*codes: Code) -> Callable[[Reader], Reader]:
    def register(reader: Reader) -> Reader:
        for code in codes:
            for version in VERSIONS:
                if (number := code.v10 if version == V10 else code.later) is not None:
                    _READERS[version, 0, number] = reader
                if code.subtype is not None:
                    _READERS[version, code.vendor, code.subtype] = reader
        return reader

    return register


def writes(*kinds: type) -> Callable[[Writer], Writer]:
    def register(writer: Writer) -> Writer:
        _WRITERS.update(dict.fromkeys(kinds, writer))
        return writer

    return register


def put(code: Code, context: Context, body: bytes = b"") -> bytes:
    """As OpenFlow's own action, where the version has it."""
    number = code.v10 if context.version == V10 else code.later
    if number is not None:
        return as_typed(number, body)
    return b"" if code.subtype is None else as_typed(EXPERIMENTER, struct.pack("!IH", code.vendor, code.subtype) + body)


def number_in(cursor: Cursor, size: int) -> int:
    """The one argument of a simple action, which lies at a multiple of its size."""
    cursor.take(-(cursor.at + 4) % size)
    value = cursor.number(size)
    require(len(cursor.rest()) < 8, cursor.error)
    return value


def put_number(code: Code, context: Context, value: int, size: int) -> bytes:
    is_extension = (code.v10 if context.version == V10 else code.later) is None
    return put(code, context, bytes(-10 % size if is_extension else 0) + value.to_bytes(size))


def simple(kind: type[Action], code: Code, attribute: str = "", size: int = 1, **fixed: object) -> None:
    """For an action with one number, or none."""

    def read(cursor: Cursor, _: Context) -> Action:
        value = number_in(cursor, size)
        return kind(**({attribute: value} if attribute else {}), **fixed)

    reads(code)(read)
    writes(kind)(lambda action, context: put_number(code, context, getattr(action, attribute, 0), size))


def subfield(field: Field, start: int, width: int, *, written: bool = False) -> Subfield:
    require(width > 0 and start + width <= field.width, Error.BAD_SET_LENGTH)
    require(field.writable or not written, Error.BAD_SET_ARGUMENT)
    return Subfield(field, start, width)


def read_subfield(cursor: Cursor, place: int, *, written: bool = False) -> Subfield:
    """`place` is Nicira's word for a start and a width."""
    return subfield(oxm.read_field(cursor), place >> 6, (place & 63) + 1, written=written)


def place_of(part: Subfield) -> int:
    return part.start << 6 | part.width - 1


def read_list(data: bytes, context: Context) -> list[Any]:
    require(context.depth < MAX_NESTING, Error.TOO_MANY_ACTIONS)
    inner, actions = Context(context.version, depth=context.depth + 1), []
    for kind, body in Cursor(data, Error.BAD_ACTION_LENGTH).typed():
        cursor = Cursor(body, Error.BAD_ACTION_LENGTH)
        vendor, number = cursor.read("!IH") if kind == EXPERIMENTER else (0, kind)
        require(kind != EXPERIMENTER or vendor in (NICIRA, ONF), Error.BAD_ACTION_EXPERIMENTER)
        if not (reader := _READERS.get((context.version, vendor, number))):
            raise RefusedError(Error.BAD_ACTION_SUBTYPE if vendor else Error.BAD_ACTION)
        actions.append(reader(cursor, inner))
    return actions


def read_actions(data: bytes, context: Context) -> tuple[Action, ...]:
    actions = tuple(read_list(data, context))
    require(all(isinstance(action, Action) for action in actions), Error.BAD_ARGUMENT)  # nat stands only in ct
    return actions


def write_actions(actions: Iterable[object], context: Context) -> bytes:
    return b"".join(_WRITERS[type(action)](action, context) for action in actions)


def standard_types(version: int) -> list[int]:
    """The actions that need no extension."""
    numbers = sorted(number for its_version, vendor, number in _READERS if its_version == version and not vendor)
    return [number for number in numbers if version >= V15 or number < _FIRST_OF_V15]


def type_bitmap(version: int) -> int:
    return sum(1 << number for number in standard_types(version))
