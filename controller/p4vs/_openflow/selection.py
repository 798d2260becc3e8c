"""The rules that a request means."""

from collections.abc import Iterable, Iterator

from p4vs._flow import port_numbers as ports
from p4vs._learning.tables import Tables
from p4vs._rules import actions as a
from p4vs._rules.references import ports_sent_to
from p4vs._rules.rule import ALL_TABLES, Rule
from p4vs._wire.cursor import ALL_32
from p4vs._wire.flows import Selection


def passes_filters(selection: Selection, rule: Rule) -> bool:
    _, match, port, group = selection
    return (
        not (rule.cookie ^ match.cookie) & match.cookie_mask
        and (port == ports.NONE or any(port in ports_sent_to(action) for action in a.walk(rule.actions)))
        and (group == ALL_32 or a.Group(group) in a.walk(rule.actions))
    )


def covers(selection: Selection, rule: Rule) -> bool:
    value, mask, _, _ = selection.match
    is_within = rule.mask & mask == mask and rule.value & mask == value
    return selection.table in (rule.table, ALL_TABLES) and is_within and passes_filters(selection, rule)


def selected(tables: Tables, selection: Selection, priority: int | None = None) -> list[Rule]:
    """With a priority, only rules of that priority and of this very match."""
    value, mask, _, _ = selection.match
    rules: Iterable[Rule]
    if priority is None:
        rules = tables.within(None if selection.table == ALL_TABLES else selection.table, value, mask)
    else:
        numbers = tables.tables if selection.table == ALL_TABLES else (selection.table,)
        rules = filter(None, (tables.find(Rule(number, priority, value, mask, ())) for number in numbers))
    return [rule for rule in rules if passes_filters(selection, rule)]


def references(tables: Tables) -> Iterator[tuple[a.Group | a.Meter, Rule]]:
    """Each group or meter that each rule uses."""
    by_list: dict[int, set[a.Group | a.Meter]] = {}
    for rule in tables.lives:
        if (used := by_list.get(id(rule.actions))) is None:
            used = by_list[id(rule.actions)] = {
                each for each in a.walk(rule.actions) if isinstance(each, a.Group | a.Meter)
            }
        yield from ((each, rule) for each in used)
