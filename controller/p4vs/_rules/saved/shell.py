"""Reads as much of a shell script as can be known without running it: words, quotes and plain variables."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from p4vs._errors import P4vsError

UNKNOWN = "\0"  # stands before text whose value only a shell could find; no file that is read has it

_MOST_EXPANDED = 16 << 20  # variables that double one another would fill memory
_REDIRECTION = re.compile(r"\d?(?:<<-?|[<>]+&?)|&>")
_SUBSTITUTION = r"\$\((?:[^()]|\([^()]*\))*+\)|`[^`]*`"
_PIECE = rf"""'[^']*'|"(?:[^"\\]|\\.)*+"|\\.|{_SUBSTITUTION}|[^\s'"\\;&|<>]"""
_TOKEN = re.compile(rf"""\#[^\n]*|{_REDIRECTION.pattern}|[;&|\n]+|(?:{_PIECE})++|['"]""", re.DOTALL)
_QUOTED = re.compile(rf"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)|((?:{_SUBSTITUTION}|[^'"\\])+)""", re.DOTALL)
_EXPANSION = re.compile(rf"""\\([\\$`"\n])|\$(\w+)|\$\{{(\w+)\}}|{_SUBSTITUTION}|\$[{{(@*?]""")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_OPENING = ("if", "for", "while", "until", "case", "{")
_CLOSING = ("fi", "done", "esac", "}")
_PREFIXES = ("then", "do", "else", "export", "readonly", "local", "declare")


class Command(NamedTuple):
    words: list[str]
    is_certain: bool  # False in a loop, a branch or a function
    here_mark: str | None  # the word that ends its here-document, with its quotes
    output_file: str | None
    is_piped: bool


def is_unfinished(text: str) -> bool:
    """Whether a shell would ask for another line."""
    last = ""
    for last in _TOKEN.findall(text):
        if last in ("'", '"'):
            return True
    return text.endswith("\\") and not last.startswith("#")


class Shell:
    def __init__(self) -> None:
        self._variables: dict[str, str] = {}
        self._depth = 0
        self._expanded = 0

    def commands(self, text: str) -> Iterator[Command]:
        tokens: list[str] = []
        after_or = False
        for token in (*_TOKEN.findall(text), ";"):
            if token[0] in ";&|\n" and token != "&>":
                if command := self._command(tokens, after_or, token == "|"):
                    yield command
                tokens, after_or = [], token == "||"
            elif token[0] != "#":
                tokens.append(token)

    def expand(self, text: str) -> str:
        """As between double quotes."""

        def value(found: re.Match[str]) -> str:
            if found[1]:
                return found[1].strip("\n")
            known = self._variables.get(found[2] or found[3])
            self._expanded += len(known or "")
            if self._expanded > _MOST_EXPANDED:
                raise P4vsError(f"the script's variables expand to too much; the most is {_MOST_EXPANDED >> 20} MiB")
            return UNKNOWN + found[0] if known is None else known

        return _EXPANSION.sub(value, text)

    def _command(self, tokens: list[str], after_or: bool, is_piped: bool) -> Command | None:
        if len(tokens) > 1 and (tokens[0].endswith("()") or tokens[0] == "function") and "{" in tokens:
            tokens = tokens[tokens.index("{") :]
        while tokens and tokens[0] in (*_OPENING, *_CLOSING, *_PREFIXES):
            word, *tokens = tokens
            self._depth = max(self._depth + (word in _OPENING) - (word in _CLOSING), 0)
            if word == "for" and tokens:
                self._variables.pop(tokens[0], None)
        is_certain = not self._depth and not after_or
        if all(map(_ASSIGNMENT.match, tokens)):
            for name, _, text in (token.partition("=") for token in tokens):
                value = " ".join(self._words(text))
                self._variables[name] = value if is_certain else f"{UNKNOWN}${name}"
            return None
        words: list[str] = []
        redirections: dict[str, str] = {}
        remaining = iter(tokens)
        for token in remaining:
            if _REDIRECTION.fullmatch(token):
                redirections[token.rstrip("-")] = next(remaining, "")
            else:
                words += self._words(token)
        output = " ".join(self._words(redirections.get(">", ""))) or None
        return Command(words, is_certain, redirections.get("<<"), output, is_piped)

    def _words(self, token: str) -> list[str]:
        if re.fullmatch(r"\$\w+|\$\{\w+\}", token):
            return self.expand(token).split()
        word = ""
        for single, double, escaped, bare in _QUOTED.findall(token):
            word += single + escaped.strip("\n") + self.expand(double + bare)
        return [word] if word or token.strip("\\\n") else []
