"""Cuts a case down to the rules, terms and frames that it needs to show a difference."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from tests.oracle.case import Case

_Item = TypeVar("_Item")
_TERM_START = re.compile(r"(?<=[,(])|(?<=actions=)")


def shrink(case: Case, still_differs: Callable[[Case], bool]) -> Case:
    def attempt(**changes: object) -> bool:
        nonlocal case
        if differs := still_differs(smaller := replace(case, **changes)):
            case = smaller
        return differs

    before = None
    while case != before:
        before = case
        for part in ("arrivals", "rules", "groups", "port_options"):
            _drop_items(getattr(case, part), lambda items, part=part: attempt(**{part: items}))
        for table in sorted({rule.partition(",")[0] for rule in case.rules} - {"table=0"}, reverse=True):
            if attempt(rules=_starting_at(table, case.rules)):
                break
        for part in ("rules", "groups"):
            _drop_terms(getattr(case, part), lambda lines, part=part: attempt(**{part: lines}))
    return case


def _drop_items(items: Sequence[_Item], attempt: Callable[[list[_Item]], bool]) -> None:
    """Halves first, then quarters, and so on, from the end."""
    size = len(items)
    while items and size:
        size = (size + 1) // 2
        for start in reversed(range(0, len(items), size)):
            if attempt(fewer := [*items[:start], *items[start + size :]]):
                items = fewer
        size = 0 if size == 1 else size


def _starting_at(table: str, rules: Sequence[str]) -> list[str]:
    return [rule.replace(f"{table},", "table=0,", rule.startswith(table)) for rule in rules if "table=0," not in rule]


def _drop_terms(lines: Sequence[str], attempt: Callable[[list[str]], bool]) -> None:
    lines = list(lines)
    for index in range(len(lines)):
        at = 0
        while at < len(shorter := list(_without_one_term(lines[index]))):
            if attempt([*lines[:index], shorter[at], *lines[index + 1 :]]):
                lines[index] = shorter[at]
            else:
                at += 1


def _without_one_term(line: str) -> Iterator[str]:
    """A term is what lies between commas at any depth, with its own brackets."""
    for start in (found.start() for found in _TERM_START.finditer(line)):
        end, depth = start, 0
        while end < len(line) and (depth or line[end] not in ",) "):
            depth += (line[end] == "(") - (line[end] == ")")
            end += 1
        if end == start or line.startswith(("priority=", "actions="), start):
            continue
        yield line[: start - 1] + line[end:] if line[start - 1] == "," else line[:start] + line[end:].removeprefix(",")
