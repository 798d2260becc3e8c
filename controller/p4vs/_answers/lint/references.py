"""Checks that what the rules name exists: groups, meters, ports, tables, and the parts of conjunctions."""

from collections import defaultdict
from collections.abc import Iterator

from p4vs._answers.jumps import Holder
from p4vs._answers.lint.cubes import Cube
from p4vs._answers.lint.findings import Finding, Kind, Severity
from p4vs._answers.lint.subject import Subject
from p4vs._answers.lint.tables import CONJ_ID
from p4vs._answers.lint.writes import constant_written
from p4vs._answers.wording import listed
from p4vs._flow.port_numbers import LOCAL, is_real
from p4vs._flow.slots import IN_PORT
from p4vs._rules import actions as a
from p4vs._rules.references import ports_sent_to
from p4vs._rules.rule import Rule

MISSING = {
    Kind.MISSING_GROUP: (Severity.ERROR, "group {} is not defined; add it to groups.txt"),
    Kind.MISSING_METER: (Severity.ERROR, "meter {} is not defined; add it to meters.txt"),
    Kind.MISSING_PORT: (Severity.WARNING, "port {} is not in the ports file"),
}


def missing_things(subject: Subject) -> Iterator[Finding]:
    pipeline = subject.pipeline
    users: dict[tuple[Kind, int], dict[int, Holder]] = defaultdict(dict)
    for holder, kind, number in _references(subject):
        if kind is Kind.MISSING_PORT:
            # Every Open vSwitch bridge has LOCAL, and with no ports file every port exists.
            exists = number in pipeline.ports or number == LOCAL or not is_real(number) or not pipeline.declared_ports
        else:
            exists = number in (pipeline.groups if kind is Kind.MISSING_GROUP else pipeline.meters)
        if not exists:
            users[kind, number][id(holder)] = holder
    for (kind, number), holders in users.items():
        severity, message = MISSING[kind]
        yield Finding(kind, severity, message.format(number), tuple(holders.values()))


def _references(subject: Subject) -> Iterator[tuple[Holder, Kind, int]]:
    pretended = set()  # numbers that rules put in in_port themselves
    for holder, action in subject.actions():
        yield from ((holder, Kind.MISSING_PORT, port) for port in ports_sent_to(action))
        match action:
            case a.Group(number):
                yield holder, Kind.MISSING_GROUP, number
            case a.Meter(number) | a.Controller(meter_id=number) if number:
                yield holder, Kind.MISSING_METER, number
            case a.Resubmit(int(port)):
                pretended.add(port)
            case a.SetField() | a.Load():
                pretended.add(IN_PORT.get(constant_written(action, Cube()).value))
    for rule in subject.pipeline.rules:
        if (port := IN_PORT.get(rule.value)) not in pretended:
            yield rule, Kind.MISSING_PORT, port
    for group in subject.pipeline.groups.values():
        for bucket in group.buckets:
            if bucket.watch_port is not None:
                yield group, Kind.MISSING_PORT, bucket.watch_port
            if bucket.watch_group is not None:
                yield group, Kind.MISSING_GROUP, bucket.watch_group


def empty_tables(subject: Subject) -> Iterator[Finding]:
    callers: dict[int, dict[int, Holder]] = defaultdict(dict)
    for (_, (kind, target)), takers in subject.links.items():
        if target and target.kind == "table" and kind != "learn":
            callers[target.number] |= {id(taker): taker for taker in takers}
    for number in callers.keys() - subject.tables.keys() - subject.learned.keys():
        message = f"table {number} has no rule and learns none, so a jump to it does nothing"
        yield Finding(Kind.EMPTY_TABLE, Severity.NOTE, message, tuple(callers[number].values()))


def conjunctions(subject: Subject) -> Iterator[Finding]:
    for number, table in subject.tables.items():
        clauses: dict[int, list[tuple[Rule, a.Conjunction]]] = defaultdict(list)
        takers: dict[int, list[Rule]] = defaultdict(list)
        for rule in table.rules:
            if conj_id := CONJ_ID.get(rule.value):
                takers[conj_id].append(rule)
            for action in rule.actions:
                if isinstance(action, a.Conjunction):
                    clauses[action.conj_id].append((rule, action))
        for conj_id in sorted(clauses.keys() | takers.keys()):
            fault = _fault(clauses[conj_id])
            if not fault and conj_id and not takers[conj_id] and number not in subject.learned:
                fault = f"does nothing: no rule there matches conj_id={conj_id}"
            if fault:
                places = dict.fromkeys([*(rule for rule, _ in clauses[conj_id]), *takers[conj_id]])
                message = f"conjunction {conj_id} of table {number} {fault}"
                yield Finding(Kind.CONJUNCTION, Severity.WARNING, message, tuple(places))


def _fault(clauses: list[tuple[Rule, a.Conjunction]]) -> str | None:
    """Clauses count together only at one priority."""
    if not clauses:
        return "never matches: it has no clause"
    by_priority: dict[int, list[a.Conjunction]] = defaultdict(list)
    for rule, clause in clauses:
        by_priority[rule.priority].append(clause)
    for priority, some in by_priority.items():
        if len(sizes := sorted({clause.clauses for clause in some})) > 1:
            return f"is said to have {listed(sizes)} clauses at priority {priority}"
        if missing := sorted(set(range(1, sizes[0] + 1)) - {clause.clause for clause in some}):
            lacking = listed((f"{clause}/{sizes[0]}" for clause in missing), "or")
            return f"never matches at priority {priority}: no rule there gives clause {lacking}"
    return None
