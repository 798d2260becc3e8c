"""Prints rules in a form that `ovs-ofctl add-flows` loads."""

from collections.abc import Iterable

from p4vs._flow.match_text import format_match
from p4vs._rules.actions import Action
from p4vs._rules.rule import Rule


def format_rule(rule: Rule) -> str:
    terms = (
        f"cookie={rule.cookie:#x}" if rule.cookie else "",
        f"table={rule.table}",
        f"importance={rule.importance}" if rule.importance else "",
        *rule.flags,
        f"priority={rule.priority}",
        format_match(rule.value, rule.mask),
    )
    return f"{','.join(filter(None, terms))} actions={format_action_list(rule.actions)}"


def format_action_list(actions: Iterable[Action]) -> str:
    return ",".join(map(str, actions)) or "drop"
