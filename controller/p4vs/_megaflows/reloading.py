"""New rules take the place of old ones, and keep what the switch has learned and counted."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace

from p4vs._learning import lessons
from p4vs._learning.change import Change, RuleEvent
from p4vs._learning.life import Life
from p4vs._learning.memory import Memory
from p4vs._learning.tables import assign, kept_alive_by
from p4vs._rules.rule import Rule
from p4vs._translation.bridge import Bridge


def _changed(before: Mapping[int, object], after: Mapping[int, object]) -> set[int]:
    return {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}


def _succeed(memory: Memory, rule: Rule, life: Life, successor: Rule) -> list[RuleEvent]:
    """The old rule takes on the new one's content and its place, so that megaflows and counters still name it."""
    differs = (rule.actions, rule.cookie) != (successor.actions, successor.cookie)
    events = [RuleEvent("modified", rule, life, before=(copy(rule), copy(life)))] if differs else []
    assign(rule, successor)
    memory.tables[rule.table].insert(rule)
    fresh = memory.lives.pop(successor)
    assign(life, fresh, ("idle", "hard", "used", "modified", "is_learned"))
    memory.lives[rule] = life
    if memory.timed.pop(successor, None):
        memory.timed[rule] = life
    return events


def _rule_events(old: Memory, new: Memory) -> list[RuleEvent]:
    has_learned = old.learned_count > 0
    orphans = kept_alive_by(old.lives) - kept_alive_by(new.lives) if has_learned else set()
    events = []
    for rule, life in old.lives.items():
        if successor := new.find(rule):
            events += _succeed(new, rule, life, successor)
        elif life.is_learned and (rule.table, rule.cookie) not in orphans:
            new.add(rule, life, Change())
        else:
            events.append(RuleEvent("removed", rule, life, "delete"))
            new.departed[rule] = life
    return events + [RuleEvent("added", rule, life) for rule, life in new.lives.items() if rule not in old.lives]


def _take_memory(old: Memory, new: Memory, now: float) -> Change:
    new.start(now)
    assign(new, old, ("macs", "matches", "misses", "tallies", "departed", "started"))
    orders = {number: table.tie_order() for number, table in old.tables.items()}
    change = Change(_rule_events(old, new), subjects={lessons.ROOM_FOR_RULES})
    for number in orders.keys() & new.tables.keys():
        change.note_order(number, orders[number], new.tables[number])
    change.conjunctive = {
        number for each in (old, new) for number, table in each.tables.items() if table.is_conjunctive
    }
    for event in change.events:
        for rule in (event.rule, *(event.before or ())[:1]):
            change.subjects.update((lessons.learned_rule(rule), lessons.rules_with_cookie(rule.table, rule.cookie)))
    return change


def take_over(old: Bridge, new: Bridge, now: float) -> Change:
    """Says how `new` differs. Neither `old` nor its pipeline may be used again."""
    change = _take_memory(old.memory, new.memory, now)
    new.recirculation, new.collector_sets = old.recirculation, old.collector_sets
    changed_ports = _changed(old.pipeline.ports, new.pipeline.ports)
    for port in changed_ports:
        new.memory.macs.forget_port(port)
    kept = {port: config for port, config in old.settings.ports.items() if port not in changed_ports}
    new.configure(replace(old.settings, ports={**new.settings.ports, **kept}))
    layouts = [(each.pipeline.vlan_limit, each.pipeline.tlv_map) for each in (old, new)]
    change.everything = bool(changed_ports) or layouts[0] != layouts[1]
    change.subjects.update(map(lessons.group, _changed(old.pipeline.groups, new.pipeline.groups)))
    change.subjects.update(map(lessons.meter, old.pipeline.meters.keys() ^ new.pipeline.meters.keys()))
    return change
