"""The state's items. Each has a key that starts with its kind, and a text."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from p4vs._flow.port_numbers import format_port
from p4vs._flow.slots import SLOTS, Slot
from p4vs._learning.life import Life
from p4vs._recent import recently_cached
from p4vs._rules.actions import Action
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.ports import Port
from p4vs._rules.rule import LAST_TABLE, Rule
from p4vs._state import values

PORTS_DECLARED = "ports-declared"
AWAITS_RULES = "awaits-rules"  # they were on their way when the controller ended
FRAGMENTS = "fragments"
ORIGIN = "the saved state"  # in place of a rule's file
_LEARNED = '{"learned":true'
_NUMBERS = ("cookie", "importance", "idle_timeout", "hard_timeout")


class SavedRule(NamedTuple):
    rule: Rule
    is_learned: bool
    since: float | None  # when its hard timeout began, by the wall clock


def split(key: str) -> tuple[str, str]:
    return key.partition(" ")[::2]


@lru_cache(maxsize=4096)
def _slots_in(mask: int) -> list[tuple[Slot, str]]:
    return [(slot, f"/{slot.get(mask):x}") for _, slot in sorted(SLOTS.items()) if mask & slot.mask]


def rule_key(rule: Rule) -> str:
    """By the slots' names, since their places in a flow change when a field is added."""
    match = "".join(f" {slot.name}={slot.get(rule.value):x}{mask}" for slot, mask in _slots_in(rule.mask))
    return f"rule {rule.table} {rule.priority}{match}"


@recently_cached
def _actions_text(actions: tuple[Action, ...]) -> str:
    return values.written(actions)


@lru_cache(maxsize=4096)
def _actions_in(text: str) -> tuple[Action, ...]:
    """Rules that have the same actions share them, as those of a file do."""
    return values.read(tuple[Action, ...], text)


def rule_text(rule: Rule, life: Life | None = None, wall_clock_lead: float = 0) -> str:
    head: dict[str, object] = {"learned": True} if life and life.is_learned else {}
    head |= {name: value for name in (*_NUMBERS, "flags") if (value := getattr(rule, name))}
    if life and rule.hard_timeout and not life.is_learned:  # each packet starts a learned rule's anew
        head["since"] = round(life.modified + wall_clock_lead, 3)
    return f"{values.dumps(head) if head else '{}'}\t{_actions_text(rule.actions)}"


def is_learned(text: str | None) -> bool:
    return text is not None and text.startswith(_LEARNED)


def rule_of(key: str) -> Rule:
    """With no actions."""
    _, table, priority, *match = key.split(" ")
    rule = Rule(int(table), int(priority), 0, 0, (), ORIGIN)
    for name, _, numbers in (each.partition("=") for each in match):
        slot, (value, mask) = SLOTS[name], (int(each, 16) for each in numbers.split("/"))
        rule.mask |= mask << slot.offset & slot.mask
        rule.value |= (value & mask) << slot.offset & slot.mask
    if not (0 <= rule.table <= LAST_TABLE and 0 <= rule.priority < 1 << 16):
        raise ValueError(key)
    return rule


def read_rule(key: str, text: str) -> SavedRule:
    rule, (head_text, actions) = rule_of(key), text.split("\t")
    rule.actions = _actions_in(actions)
    head: dict[str, Any] = {} if head_text == "{}" else {**json.loads(head_text)}
    for name in head.keys() & _NUMBERS:
        setattr(rule, name, int(head[name]))
    rule.flags = tuple(map(str, head.get("flags", ())))
    return SavedRule(rule, "learned" in head, float(head["since"]) if "since" in head else None)


def numbered(pipeline: Pipeline) -> dict[str, dict[int, Any]]:
    """By their kind, the items that OpenFlow sets by a number."""
    return {"group": pipeline.groups, "meter": pipeline.meters, "option": pipeline.tlv_map}


def _port_line(port: Port) -> str:
    return " ".join((format_port(port.number), port.name, port.kind, *map("=".join, port.options.items())))


def port_items(pipeline: Pipeline) -> dict[str, str]:
    items = {f"port {number}": values.written(_port_line(port)) for number, port in pipeline.ports.items()}
    return items | ({PORTS_DECLARED: "true"} if pipeline.declared_ports else {})


def _items(pipeline: Pipeline) -> Iterator[tuple[str, str]]:
    for kind, table in (*numbered(pipeline).items(), ("table", pipeline.table_names)):
        yield from ((f"{kind} {number}", values.written(value)) for number, value in table.items())
    yield from ((rule_key(rule), rule_text(rule)) for rule in pipeline.rules)


def given_by(pipeline: Pipeline) -> dict[str, str]:
    """For one that has just been loaded."""
    return port_items(pipeline) | dict(_items(pipeline))
