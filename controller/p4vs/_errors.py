"""Errors that the command line shows as messages, without a traceback."""

from collections.abc import Sequence
from typing import NamedTuple


class P4vsError(Exception):
    """A fault that the user can mend. The message names its cause and what would be right."""

    suggestion: str | None = None  # the nearest right word, after a misspelling
    trail: tuple[str, ...] = ()  # the text at fault, each piece inside the one before: this finds its column

    def within(self, *pieces: str, label: str = "") -> "P4vsError":
        """The same fault, as seen from the text around it."""
        outer = P4vsError(f"{label}: {self}" if label else str(self))
        outer.suggestion, outer.trail = self.suggestion, (*pieces, *self.trail)
        return outer


class DownError(P4vsError):
    """The target has died, and another is being started."""


class LostError(P4vsError):
    """The target does not answer."""


class OutrankedError(P4vsError):
    """Another controller is the target's primary."""


class InUseError(P4vsError):
    """Another process has an address or a folder."""


class Problem(NamedTuple):
    """An error or a warning about one place in a file. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    message: str
    suggestion: str | None = None  # the nearest right word, which the message names too
    kind: str = "error"  # a warning has its own, such as "weakened" or "missing-port"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.message}"


class LoadError(P4vsError):
    """The errors that reading some files found, one a line."""

    def __init__(self, problems: Sequence[Problem], complete: bool = True) -> None:
        self.problems = tuple(problems)
        self.complete = complete  # False: reading stopped at the limit on errors
        super().__init__(self.problems, complete)

    def __str__(self) -> str:
        ending = () if self.complete else (f"stopped after {len(self.problems)} errors; there may be more",)
        return "\n".join((*map(str, self.problems), *ending))
