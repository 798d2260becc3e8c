"""Checks for tables and rules that no packet gets to."""

from collections import defaultdict
from collections.abc import Iterator

from p4vs._answers.jumps import table
from p4vs._answers.lint.cubes import Cube
from p4vs._answers.lint.findings import Finding, Kind, Severity
from p4vs._answers.lint.reach import FOLLOWED
from p4vs._answers.lint.subject import Subject
from p4vs._answers.lint.tables import cube_of, is_default
from p4vs._answers.wording import counted, listed
from p4vs._flow.match_text import format_match
from p4vs._flow.slots import ETH_TYPE, NW_PROTO, SLOTS
from p4vs._rules.actions import Controller
from p4vs._rules.rule import Rule

# A protocol is named only with its Ethernet type.
_PARTS = [s.mask | (ETH_TYPE.mask if s is NW_PROTO else 0) for s in reversed(SLOTS.values()) if s.mask & FOLLOWED]


def unreachable(subject: Subject) -> Iterator[Finding]:
    # A controller that takes userdata speaks Open vSwitch's extensions, so it can resubmit to any table.
    controlled = any(isinstance(action, Controller) and action.userdata for _, action in subject.actions())
    severity = Severity.NOTE if controlled else Severity.WARNING
    unseen = ["the controller"] if controlled else []
    if any(subject.reach.visits(node) for node in subject.missing_groups):
        unseen.append("a missing group")
    proviso = f", unless {listed(unseen, 'or')} sends one there" if unseen else ""
    for number, rules in subject.tables.items():
        if not subject.reach.visits(table(number)):
            callers = [
                holder
                for (_, (kind, target)), takers in subject.links.items()
                if target == table(number) and kind != "learn"
                for holder in takers
            ]
            why = "what jumps to it never runs" if callers else "nothing jumps to it"
            message = f"no packet reaches table {number}, with {counted(len(rules.rules), 'rule')}{proviso}: {why}"
            places = dict.fromkeys([*sorted(rules.rules, key=lambda rule: rule.line), *callers])
            yield Finding(Kind.UNREACHABLE_TABLE, severity, message, tuple(places))
            continue
        by_reason: dict[str, list[Rule]] = defaultdict(list)
        for rule in rules.rules:
            if rule not in subject.reach.rules and rule not in subject.shadows:
                by_reason[_reason(cube_of(rule), subject.arrivals(number))].append(rule)
        for reason, some in by_reason.items():
            which = "this rule" if len(some) == 1 else f"these {len(some):,} rules"
            message = f"no packet reaches {which} of table {number}{proviso}: {reason}"
            yield Finding(
                Kind.UNREACHABLE_RULE, Severity.NOTE if all(map(is_default, some)) else severity, message, tuple(some)
            )


def _reason(match: Cube, arrivals: list[Cube]) -> str:
    for bits in (*_PARTS, FOLLOWED):
        part = match.keeping(bits)
        if part.mask and not any(map(part.meets, arrivals)):
            return f"none arrives with {format_match(*part)}"
    return "a higher priority takes all that arrive and would match"
