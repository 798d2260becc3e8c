"""Prints findings for people and for programs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from p4vs._answers.lint.examples import format_example
from p4vs._answers.lint.findings import Finding, text_of
from p4vs._answers.wording import counted, listed, shortened
from p4vs._flow.words import printable
from p4vs._rules.rule import Rule

_FINDINGS_OF_A_KIND = 8
_PLACES_OF_A_FINDING = 5
_LONGEST_RULE = 160


def as_data(findings: Sequence[Finding]) -> dict[str, object]:
    return {
        "findings": [
            {
                "kind": finding.kind,
                "severity": finding.severity,
                "message": finding.message,
                "rules": [{"file": place.file, "line": place.line, "text": text_of(place)} for place in finding.places],
                "example": None if finding.example is None else format_example(finding.example),
            }
            for finding in findings
        ]
    }


def as_text(findings: Sequence[Finding], rule_count: int, everything: bool) -> str:
    """Unless `everything` is wanted, it shows only the first few of each kind."""
    lines: list[str] = []
    for (severity, kind), group in groupby(findings, lambda finding: (finding.severity, finding.kind)):
        some = list(group)
        shown = some if everything else _varied(some)
        for finding in shown:
            lines += [*_lines(finding, everything), ""]
        if hidden := len(some) - len(shown):
            lines += [f"... and {counted(hidden, f'more {kind} {severity}')}; --all shows them", ""]
    return "\n".join(map(printable, [*lines, *_summary(findings, rule_count)]))


def _varied(findings: list[Finding]) -> list[Finding]:
    """A few, from as many tables and priorities as can be, since a generated pipeline repeats itself."""
    seen: Counter[object] = Counter()
    turns = []
    for number, finding in enumerate(findings):
        first = finding.places[0]
        origin = (first.table, first.priority) if isinstance(first, Rule) else None
        turns.append((seen[origin], number))
        seen[origin] += 1
    return [findings[number] for number in sorted(number for _, number in sorted(turns)[:_FINDINGS_OF_A_KIND])]


def _lines(finding: Finding, everything: bool) -> Iterator[str]:
    first = finding.places[0]
    yield f"{first.file}:{first.line}: {finding.severity}: {finding.message} [{finding.kind}]"
    shown = finding.places if everything else finding.places[:_PLACES_OF_A_FINDING]
    for place in shown:
        if text := text_of(place):
            where = f"line {place.line}" if place.file == first.file else f"{place.file}:{place.line}"
            yield f"    {where}: {text if everything else shortened(text, _LONGEST_RULE)}"
    if others := finding.places[len(shown) :]:
        yield f"    and {len(others):,} more, at {'lines' if others[1:] else 'line'} {listed(p.line for p in others)}"
    if finding.example is not None:
        yield f"    example: {format_example(finding.example)}"


def _summary(findings: Sequence[Finding], rule_count: int) -> Iterator[str]:
    counts = Counter(finding.severity for finding in findings)
    yield f"{counted(rule_count, 'rule')}: {listed(counted(n, name) for name, n in counts.items()) or 'nothing found'}"
    if len(findings) > _FINDINGS_OF_A_KIND:
        yield from (f"{count:8,} {kind}" for kind, count in Counter(finding.kind for finding in findings).items())
