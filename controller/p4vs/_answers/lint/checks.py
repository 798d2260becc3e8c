"""Runs all the checks."""

from collections.abc import Callable, Iterable, Iterator

from p4vs._answers.lint import competition, loops, references, unreachable
from p4vs._answers.lint.findings import Finding, Kind, Severity
from p4vs._answers.lint.subject import Subject

Check = Callable[[Subject], Iterator[Finding]]


def _loading(subject: Subject) -> Iterator[Finding]:
    for warning in subject.pipeline.warnings:
        if warning.kind not in references.MISSING:  # those are found again, with every rule
            yield Finding(Kind.LOADING, Severity.WARNING, warning.message, (warning,))


CHECKS: tuple[Check, ...] = (
    _loading,
    references.missing_things,
    references.empty_tables,
    references.conjunctions,
    competition.shadowed_rules,
    unreachable.unreachable,
    competition.overlaps,
    loops.loops,
)


def lint(subject: Subject, checks: Iterable[Check] = CHECKS) -> list[Finding]:
    """The gravest first, and then by kind and by place."""
    severities, kinds = list(Severity), list(Kind)
    return sorted(
        (finding for check in checks for finding in check(subject)),
        key=lambda f: (severities.index(f.severity), kinds.index(f.kind), f.places[0].file, f.places[0].line),
    )
