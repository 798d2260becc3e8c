"""A trace with the reason for each bit of its megaflows."""

from collections.abc import Iterator

from p4vs._answers.results import Pass, Reason
from p4vs._answers.wording import shortened
from p4vs._flow.words import printable

_LONGEST_MATCH = 120


def explanation(one_pass: Pass) -> Iterator[str]:
    rows = [(_bits(reason), reason.value, _why(reason)) for reason in one_pass.reasons]
    if rows:
        widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
        yield from ("", "Why the megaflow has each bit:")
        yield from (printable(f"    {bits:{widths[0]}}  {value:{widths[1]}}  {why}") for bits, value, why in rows)


def _bits(reason: Reason) -> str:
    first, last = reason.bits[0], reason.bits[-1]
    return f"{reason.field}[{first}]" if first == last else f"{reason.field}[{first}..{last}]"


def _why(reason: Reason) -> str:
    if reason.rule is None:
        return f"for {reason.action}" if reason.action else "always matched"
    place = f"{reason.rule.file}:{reason.rule.line}"
    if reason.action:
        return f"for an action of {place}: {shortened(reason.action, _LONGEST_MATCH)}"
    purpose = {"matched": "to match", "ruled out": "to rule out"}.get(reason.cause, "as a prerequisite of")
    return f"{purpose} {place}: table {reason.rule.table}, {shortened(reason.rule.match, _LONGEST_MATCH)}"
