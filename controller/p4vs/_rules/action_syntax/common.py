"""What the parsers of several actions share."""

from collections.abc import Callable
from typing import Protocol

from p4vs._errors import P4vsError
from p4vs._flow.field_names import Subfield, parse_subfield
from p4vs._flow.fields import Field
from p4vs._flow.words import quoted
from p4vs._rules.actions import Action
from p4vs._rules.names import Names
from p4vs._rules.tokens import flag

_MOST_BYTES = 65000  # of a note or of user data; an OpenFlow message holds little more
_INSTEAD = {"dl_vlan": "use mod_vlan_vid", "dl_vlan_pcp": "use mod_vlan_pcp"}


class Scope(Protocol):
    """What a parser may ask of the list that it stands in."""

    names: Names

    def read_nested(self, text: str) -> tuple[Action, ...]: ...


Parser = Callable[[str, Scope], Action]


def bare(action: Action) -> Parser:
    """The parser of an action that takes no argument."""

    def parse(text: str, scope: Scope) -> Action:
        flag(text)
        return action

    return parse


def simple(kind: Callable[[int], Action], read: Callable[[str], int]) -> Parser:
    """The parser of an action that takes one number."""
    return lambda text, _: kind(read(text))


def split_arrow(text: str, example: str) -> tuple[str, str]:
    left, _, right = text.partition("->")
    if not left or not right:
        raise P4vsError(f"{quoted(text)} needs something on each side of '->'; write it like {example}")
    return left, right


def writable(field: Field) -> Field:
    if not field.writable:
        instead = _INSTEAD.get(field.name, "it can only be matched or copied")
        raise P4vsError(f"{quoted(field.name)} is read-only; {instead}")
    return field


def destination(text: str) -> Subfield:
    subfield = parse_subfield(text)
    writable(subfield.field)
    return subfield


def destination_bit(text: str) -> Subfield:
    subfield = destination(text)
    if subfield.width != 1:
        raise P4vsError(f"{quoted(text)} has {subfield.width} bits; name one, like reg0[0]").within(text)
    return subfield


def source_for(target: Subfield, text: str) -> Subfield:
    source = parse_subfield(text)
    if source.width != target.width:
        raise P4vsError(f"{quoted(text)} copies {source.width} bits into {target.width}; make the widths equal")
    return source


def hex_bytes(text: str) -> bytes:
    try:
        data = bytes.fromhex(text.replace(".", " "))
        if len(data) <= _MOST_BYTES:
            return data
    except ValueError:
        pass
    raise P4vsError(f"{quoted(text)} is not a string of bytes; write up to {_MOST_BYTES} in hex, like 00.1f")
