"""Cuts a match or an action list into words, and reads their names and arguments."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from p4vs._errors import P4vsError
from p4vs._flow.forms import parse_number
from p4vs._flow.words import one_of, quoted

MAX_NESTING = 100  # the outermost list counts, as in Open vSwitch

_GROUP = r'\((?:[^()"]++|"[^"]*+"|{})*+\)'
_SHALLOW_GROUP = _GROUP.format(_GROUP.format(_GROUP.format("(?!)")))
# It matches nothing, so leaving an empty word, at anything unbalanced or nested more than three deep.
_SHALLOW_WORD = re.compile(rf'(?=[^,\s])(?:[^,\s()"]++|"[^"]*+")*+(?:{_SHALLOW_GROUP}(?:->[^,\s()"]*+)?)?')
_SHORT = 4096  # beyond this, a try that fails costs too much at each level of nesting
_MARK_INSIDE, _MARK_OUTSIDE = r'"[^"]*"|\)->|[()"]', r'"[^"]*"|[()"]|[,\s]+'
_NAME = re.compile(r'("[^"]*"|[^:=(]*)(.?)(.*)', re.DOTALL)


def split_words(text: str) -> list[str]:
    """Commas and spaces part words, except inside quotes or parentheses. A closing parenthesis ends one."""
    if "(" not in text and ")" not in text and '"' not in text:
        return text.replace(",", " ").split()
    if len(text) < _SHORT and all(words := _SHALLOW_WORD.findall(text)):
        return words
    return _split_deep_words(text)


def _split_deep_words(text: str) -> list[str]:
    inside, outside = re.compile(_MARK_INSIDE), re.compile(_MARK_OUTSIDE)
    words, start, at, depth = [], 0, 0, 0
    while found := (inside if depth else outside).search(text, at):
        mark, at = found[0], found.end()
        depth += (mark == "(") - (mark[0] == ")")
        if mark == '"':
            raise _at(text[start:], 'opens a quotation; close it with another "')
        if depth < 0:
            raise _at(text[start:at], "closes a parenthesis that is not open; remove it")
        if depth >= MAX_NESTING:
            raise too_deep(text[start:])
        if not depth and mark != ")->" and mark[0] != '"':
            words.append(text[start : at if mark == ")" else found.start()])
            start = at
    if depth:
        raise _at(text[start:], "opens a parenthesis; close it")
    return [word for word in (*words, text[start:]) if word]


def too_deep(text: str) -> P4vsError:
    return _at(text, f"is nested too deeply; the most is {MAX_NESTING} levels")


def _at(text: str, complaint: str) -> P4vsError:
    return P4vsError(f"{quoted(text)} {complaint}").within(text)


def split_argument(word: str) -> tuple[str, str]:
    """`name=argument`, `name:argument` and `name(argument)` all mean the same."""
    found = _NAME.match(word)
    assert found  # the pattern can match nothing
    name, mark, rest = found.groups()
    if mark == "(":
        return name, rest[:-1].strip() if word[-1] == ")" else rest
    if mark not in ":=":
        raise _at(word, "runs two things together; put a comma between them")
    return name, rest


Reader = Callable[[str], Any]


def read_arguments(words: list[str], readers: Mapping[str, Reader], what: str = "argument") -> dict[str, Any]:
    """Each `name=value` through its reader. The last of a name counts."""
    values = {}
    for word in words:
        name, text = split_argument(word)
        key = one_of(what, name, readers)
        try:
            values[key] = readers[key](text)
        except P4vsError as error:
            raise error.within(word, text, label=name) from None
    return values


def flag(text: str) -> bool:
    """The reader of an argument that is only a name."""
    if text:
        raise P4vsError(f"it takes no value; remove {quoted(text)}")
    return True


def number(width: int, lowest: int = 0, highest: int | None = None) -> Callable[[str], int]:
    """The reader of a number of so many bits."""

    def read(text: str) -> int:
        value = parse_number(text, width)
        if value < lowest or (highest is not None and value > highest):
            raise _at(text, f"is out of range; write {lowest} to {highest or (1 << width) - 1}")
        return value

    return read


def decimal(width: int, lowest: int = 0, highest: int | None = None) -> Callable[[str], int]:
    """The same where Open vSwitch reads only decimal digits, and would take 0x10 for 0."""

    def read(text: str) -> int:
        if not text.isdecimal():
            raise _at(text, "is not a decimal number, the only kind that Open vSwitch reads here")
        return number(width, lowest, highest)(text.lstrip("0") or "0")

    return read
