"""Actions, groups and meters as JSON, by the names and types of their classes' fields.

Rule syntax would not do: it cannot spell all that OpenFlow and `learn` can make, and reading it drops what a match's
prerequisites rule out.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

from p4vs._flow.fields import FIELDS_BY_NAME, Field
from p4vs._rules import actions

T = TypeVar("T")
Reader = Callable[[Any], Any]  # raises ValueError, TypeError or KeyError for JSON of another shape

dumps = json.JSONEncoder(separators=(",", ":")).encode


@cache
def _defaults(kind: type) -> dict[str, object]:
    """Of each field but those that say where it was read."""
    return {each.name: each.default for each in fields(kind) if each.compare} if is_dataclass(kind) else {}


def _plain(value: object) -> object:
    if isinstance(value, int | str | None):
        return value
    if isinstance(value, tuple | frozenset):
        return [_plain(each) for each in (value if isinstance(value, tuple) else sorted(value))]
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Field):
        return value.name
    kind: type = type(value)
    members = ((name, getattr(value, name), default) for name, default in _defaults(kind).items())
    return {kind.__name__: {name: _plain(v) for name, v, default in members if default is MISSING or v != default}}


def written(value: object) -> str:
    return dumps(_plain(value))


def read(kind: type[T], text: str) -> T:
    return cast(T, _reader(cast(type, kind))(json.loads(text)))


def _exactly(kind: type[T], data: object) -> T:
    if type(data) is not kind or (isinstance(data, int) and data < 0):
        raise TypeError(kind)
    return data


def _first_that_fits(kinds: tuple[Any, ...], data: object) -> object:
    for kind in kinds[:-1]:
        try:
            return _reader(kind)(data)
        except (TypeError, KeyError):
            continue
    return _reader(kinds[-1])(data)


def _family(kind: type[object]) -> Iterator[type]:
    yield kind
    for child in kind.__subclasses__():
        if getattr(actions, child.__name__, None) is child:
            yield from _family(child)


@cache
def _hints(kind: type) -> dict[str, Any]:
    return {name: hint for name, hint in get_type_hints(kind).items() if name in _defaults(kind)}


def _instance(classes: dict[str, type], data: object) -> object:
    ((name, members),) = _exactly(dict, data).items()
    hints = _hints(kind := classes[name])
    return kind(**{member: _reader(hints[member])(each) for member, each in _exactly(dict, members).items()})


@cache
def _reader(kind: Any) -> Reader:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return lambda data: _first_that_fits(parts, data)
    if origin is frozenset or parts[1:] == (...,):
        return lambda data: origin(map(_reader(parts[0]), _exactly(list, data)))
    if origin is tuple:
        return lambda data: tuple(_reader(part)(each) for part, each in zip(parts, _exactly(list, data), strict=True))
    if kind in (int, bool, str, NoneType):
        return lambda data: _exactly(kind, data)
    if kind is bytes:
        return bytes.fromhex
    if kind is Field:
        return FIELDS_BY_NAME.__getitem__
    classes = {each.__name__: each for each in _family(kind)}
    return lambda data: _instance(classes, data)
