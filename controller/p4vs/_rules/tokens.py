"""Cuts a match or an action list into words, and a word into its name and argument."""

import re

from p4vs._errors import P4vsError
from p4vs._flow.words import quoted

_GROUPING = re.compile(r'[()"]')
_PIECE = re.compile(r'"[^"]*"|[()"]|[,\s]+|[^()",\s]+')
_NAME = re.compile(r'"[^"]*"|[^:=(]*')


def split_words(text: str) -> list[str]:
    """Commas and spaces part words, except inside quotes or parentheses."""
    if not _GROUPING.search(text):
        return text.replace(",", " ").split()
    words, start, depth = [], 0, 0
    for found in _PIECE.finditer(text):
        piece = found[0]
        depth += (piece == "(") - (piece == ")")
        if piece == '"':
            raise P4vsError(f'{quoted(text[start:])} opens a quotation; close it with another "')
        if depth < 0:
            raise P4vsError(f"{quoted(text[start : found.end()])} closes a parenthesis that is not open; remove it")
        if not depth and (piece[0] == "," or piece[0].isspace()):
            words.append(text[start : found.start()])
            start = found.end()
    if depth:
        raise P4vsError(f"{quoted(text[start:])} opens a parenthesis; close it")
    return [word for word in (*words, text[start:]) if word]


def split_argument(word: str) -> tuple[str, str]:
    """`name=argument`, `name:argument` and `name(argument)` all mean the same."""
    found = _NAME.match(word)
    assert found  # the pattern can match nothing
    name, rest = found[0], word[found.end() :]
    if not rest or rest[0] in ":=":
        return name, rest[1:]
    if rest[0] != "(" or rest[-1] != ")":
        raise P4vsError(f"{quoted(word)} runs two things together; put a comma between them")
    return name, rest[1:-1].strip()
