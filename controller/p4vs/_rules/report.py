"""Collects the errors and warnings of a load, and finds the line and column of each."""

import re
from collections.abc import Sequence

from p4vs._errors import LoadError, P4vsError, Problem

MAX_ERRORS = 50
MAX_WARNINGS = 1000
_LONGEST_SOUGHT = 200


class Report:
    """`file` and `line` say where the statement that is being read starts."""

    def __init__(self) -> None:
        self.file, self.line = "", 0
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.last_lines: dict[tuple[str, int], int] = {}  # of each statement that has several
        self._lines: dict[str, Sequence[str]] = {}

    def open(self, file: str, lines: Sequence[str]) -> None:
        self.file, self._lines[file] = file, lines

    def error(self, error: P4vsError) -> None:
        if isinstance(error, LoadError):
            raise error
        self.errors.append(Problem(self.file, *self._place(error.trail), str(error), error.suggestion))
        if len(self.errors) >= MAX_ERRORS:
            raise LoadError(self._in_order(self.errors), complete=False)

    def stop(self, line: int, message: str) -> LoadError:
        """An error after which the rest is not read."""
        return LoadError([*self.errors, Problem(self.file, line, 1, message)])

    def warn(self, kind: str, message: str, *trail: str) -> None:
        if len(self.warnings) == MAX_WARNINGS:
            kind, message = "too-many", f"more warnings follow; only the first {MAX_WARNINGS} are shown"
        if len(self.warnings) <= MAX_WARNINGS:
            self.warnings.append(Problem(self.file, *self._place(trail), message, None, kind))

    def finish(self) -> list[Problem]:
        """The warnings, if there was no error."""
        if self.errors:
            raise LoadError(self._in_order(self.errors))
        return self._in_order(self.warnings)

    def _in_order(self, problems: list[Problem]) -> list[Problem]:
        files = list(self._lines)
        return sorted(problems, key=lambda problem: (files.index(problem.file), problem.line, problem.column))

    def _place(self, trail: tuple[str, ...]) -> tuple[int, int]:
        last = self.last_lines.get((self.file, self.line), self.line)
        text = "\n".join(self._lines[self.file][self.line - 1 : last])
        at = len(text) - len(text.lstrip())
        for piece in filter(None, trail):
            at = _find(text, piece, at)
        return self.line + text.count("\n", 0, at), at - text.rfind("\n", 0, at)


def _find(text: str, piece: str, start: int) -> int:
    """Where the piece is, from `start` on. An action may print otherwise than it was written, so its name will do."""
    head = piece[:_LONGEST_SOUGHT]
    for sought in (piece, re.split(r"[:(]", head)[0]):
        at = text.find(sought, start)
        while at > start and (text[at - 1].isalnum() or text[at + len(sought) : at + len(sought) + 1].isalnum()):
            at = text.find(sought, at + len(sought) + 1)  # it was only part of a word
        if at >= 0:
            return at
    return start
