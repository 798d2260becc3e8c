"""New rules take the place of old ones, and keep what the switch has learned."""

from collections.abc import Callable, Iterator, Mapping

from p4vs._learning import lessons
from p4vs._learning.change import Change
from p4vs._learning.lessons import Subject
from p4vs._translation.bridge import Bridge


def _changed(before: Mapping[int, object], after: Mapping[int, object]) -> set[int]:
    return {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}


def _subjects(old: Bridge, new: Bridge, change: Change) -> Iterator[Subject]:
    kinds: tuple[tuple[Callable[[int], Subject], set[int]], ...] = (
        (lessons.group, _changed(old.pipeline.groups, new.pipeline.groups)),
        (lessons.meter, old.pipeline.meters.keys() ^ new.pipeline.meters.keys()),
    )
    yield from (subject(number) for subject, numbers in kinds for number in numbers)
    yield lessons.ROOM_FOR_RULES
    for rule in (*change.gone, *change.added):
        yield from (lessons.learned_rule(rule), lessons.rules_with_cookie(rule.table, rule.cookie))


def take_over(old: Bridge, new: Bridge, now: float) -> Change:
    """Says how `new` differs. `old` must not be used again."""
    new.memory.inherit(old.memory, now)
    new.recirculation = old.recirculation
    changed_ports = _changed(old.ports, new.ports)
    for port in changed_ports:
        new.memory.macs.forget_port(port)
    layouts = [(each.pipeline.vlan_limit, each.pipeline.tlv_map) for each in (old, new)]
    change = Change(everything=bool(changed_ports) or layouts[0] != layouts[1])
    before, after = ({rule.identity: rule for rule in each.memory.rules()} for each in (old, new))
    for number, table in new.memory.tables.items():
        if number in old.memory.tables:
            change.note_order(number, old.memory.tables[number].tie_order(), table.tie_order())
    tables = (*old.memory.tables.items(), *new.memory.tables.items())
    change.conjunctive = {number for number, table in tables if table.is_conjunctive}
    for identity, rule in before.items():
        successor = after.get(identity)
        if successor is None or (successor.actions, successor.cookie) != (rule.actions, rule.cookie):
            change.gone.append(rule)
            if successor:
                change.subjects.add(lessons.rules_with_cookie(successor.table, successor.cookie))
    change.added = [rule for identity, rule in after.items() if identity not in before]
    change.subjects.update(_subjects(old, new, change))
    return change
