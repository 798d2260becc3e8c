"""What lint reports."""

from dataclasses import dataclass
from enum import StrEnum

from p4vs._answers.jumps import Holder
from p4vs._errors import Problem
from p4vs._rules.printing import format_group, format_rule
from p4vs._rules.rule import Rule


class Severity(StrEnum):
    """The gravest first."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"

    def is_at_least(self, other: "Severity") -> bool:
        return list(Severity).index(self) <= list(Severity).index(other)


class Kind(StrEnum):
    LOOP = "loop"
    MISSING_GROUP = "missing-group"
    MISSING_METER = "missing-meter"
    MISSING_PORT = "missing-port"
    LOADING = "loading"
    SHADOWED = "shadowed"
    OVERLAP = "overlap"
    CONJUNCTION = "conjunction"
    UNREACHABLE_TABLE = "unreachable-table"
    UNREACHABLE_RULE = "unreachable-rule"
    EMPTY_TABLE = "empty-table"


Place = Holder | Problem


@dataclass(frozen=True)
class Finding:
    kind: Kind
    severity: Severity
    message: str
    places: tuple[Place, ...]  # the one at fault comes first
    example: int | None = None  # a flow


def text_of(place: Place) -> str | None:
    if isinstance(place, Problem):
        return None
    return format_rule(place) if isinstance(place, Rule) else format_group(place)
