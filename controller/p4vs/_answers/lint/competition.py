"""Checks on rules of one table that match the same packets."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

from p4vs._answers.lint.cubes import Cube
from p4vs._answers.lint.findings import Finding, Kind, Severity
from p4vs._answers.lint.subject import Subject
from p4vs._answers.lint.tables import CONJ_ID, Table, cube_of, is_clause, is_default
from p4vs._answers.lint.writes import constant_written
from p4vs._answers.wording import counted
from p4vs._rules import actions as a
from p4vs._rules.rule import Rule

_PARTNERS_SEEN = 200
_PARTNERS_TRIED = 4


def shadowed_rules(subject: Subject) -> Iterator[Finding]:
    for rule, hiders in subject.shadows.items():
        if not hiders:
            message = "no packet matches this rule: its flags contradict each other"
            yield Finding(Kind.UNREACHABLE_RULE, Severity.WARNING, message, (rule,))
            continue
        who = f"line {hiders[0].line} takes" if len(hiders) == 1 else f"{counted(len(hiders), 'rule')} together take"
        message = f"this rule never wins: at a higher priority, {who} all that it matches"
        if all(_meaning(hider) == _meaning(rule) for hider in hiders):
            yield Finding(Kind.SHADOWED, Severity.NOTE, f"{message}, with the same actions", (rule, *hiders))
        else:
            yield Finding(
                Kind.SHADOWED, Severity.NOTE if is_default(rule) else Severity.WARNING, message, (rule, *hiders)
            )


def overlaps(subject: Subject) -> Iterator[Finding]:
    """Each rule is reported once, with an earlier one."""
    for table in subject.tables.values():
        meaning = cache(_meaning)
        for place, rule in enumerate(table.rules):
            earlier = (1 << place) - 1 ^ table.above(rule.priority)
            if earlier and not is_clause(rule) and rule in subject.reach.rules:
                meeting = table.each(earlier & table.index.meeting(cube_of(rule)) & ~table.clauses)
                partners = (
                    other
                    for other in islice(meeting, _PARTNERS_SEEN)
                    if CONJ_ID.get(other.value) == CONJ_ID.get(rule.value) and meaning(other) != meaning(rule)
                )
                yield from islice(_ties(subject, table, rule, partners), 1)


def _ties(subject: Subject, table: Table, rule: Rule, partners: Iterator[Rule]) -> Iterator[Finding]:
    for partner in islice(partners, _PARTNERS_TRIED):
        both = cube_of(rule).within(cube_of(partner)).within(Cube(0, CONJ_ID.mask))
        example = subject.example_at(rule.table, both, table.obstacles(table.above(rule.priority)))
        if example is not None:
            message = (
                f"this rule overlaps line {partner.line} at priority {rule.priority} with other actions,"
                " and OpenFlow does not say which wins"
            )
            yield Finding(Kind.OVERLAP, Severity.WARNING, message, (rule, partner), example)


def _meaning(rule: Rule) -> tuple[object, ...]:
    """The same for action lists that differ only in spelling."""

    def meaning(action: a.Action) -> object:
        if isinstance(action, a.GotoTable):
            return a.Resubmit(None, action.table)
        if isinstance(action, a.PopVlan):
            return a.PopVlan
        if isinstance(action, a.SetField | a.Load | a.Modify | a.WriteMetadata):
            constant = constant_written(action, cube_of(rule))
            return constant if constant.mask else action
        return action

    return tuple(meaning(action) for action in rule.actions if not isinstance(action, a.Note))
