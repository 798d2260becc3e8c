"""Numbers the tables that a dump knows only by name, in a way that leaves what the rules do unchanged."""

import re
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import groupby, pairwise

from p4vs._errors import P4vsError
from p4vs._flow.words import nearest, quoted
from p4vs._rules.report import Report
from p4vs._rules.rule import LAST_TABLE
from p4vs._rules.rule_syntax import ACTIONS
from p4vs._rules.statements import Statement

Table = int | str

_TABLE = r'("[^"]*"|[^\s,()"]+)'
_OWN = re.compile(rf"(?<![^\s,])table={_TABLE}", re.IGNORECASE)
_JUMP = re.compile(rf"(?:(goto_table[:=(])|\btable=|resubmit\([^,()]*,\s*){_TABLE}", re.IGNORECASE)
_ADVICE = "list the numbers in tables.txt, or dump with --no-names"


def number_tables(statements: Sequence[Statement], known: Mapping[str, int], report: Report) -> dict[str, int]:
    """A number for each name that `known` lacks, with a warning. Nothing if no rule is in such a table."""
    survey = _Survey(statements, known)
    named = [table for table in survey.listed if isinstance(table, str)]
    if not named:
        return {}
    _, _, report.file, report.line = survey.first[named[0]]
    numbers = survey.numbers()
    names = f"table {quoted(named[0])}" + (f" and {len(named) - 1} more have" if len(named) > 1 else " has")
    first = next((f", with {quoted(name)} as table 0" for name, number in numbers.items() if not number), "")
    message = f"{names} a name but no number, so p4vs chose numbers in the order of the jumps{first}; {_ADVICE}"
    report.warn("table-numbers", message, named[0])
    for name in numbers.keys() - survey.listed:
        _, _, report.file, report.line = survey.first[name]
        hint = f"; did you mean {quoted(close)}?" if (close := nearest(name, named)) else ""
        report.warn("empty-table", f"table {quoted(name)} has no rules{hint}", name)
    return numbers


class _Survey:
    def __init__(self, statements: Sequence[Statement], known: Mapping[str, int]) -> None:
        self._known = known
        self.first: dict[Table, Statement] = {}  # that mentions each table
        self._before: dict[Table, dict[Table, None]] = {}  # the tables that go to each, so must have lower numbers
        self._entered: set[Table] = set()
        owners = [self._read(each) for each in statements if each.kind in ("flow", "group")]
        runs = [table for table, _ in groupby(table for table in owners if table is not None)]
        self.listed = list(dict.fromkeys(runs))
        self._is_in_order = len(runs) == len(self.listed)  # as a dump is unless it is sorted

    def _read(self, statement: Statement) -> Table | None:
        """Returns the table that a rule is in."""
        match, *actions = ACTIONS.split(statement.text, 1)
        owner: Table | None = None
        if statement.kind == "flow" and actions:
            owner = self._table(found[1], statement) if (found := _OWN.search(match)) else 0
        for goto, text in _JUMP.findall("".join(actions)):
            if (target := self._table(text, statement)) != owner:
                self._entered.add(target)
                if goto and owner is not None:
                    self._before[target][owner] = None
        return owner

    def _table(self, text: str, statement: Statement) -> Table:
        name = text.strip('"')
        table = int(text) if re.fullmatch("[0-9]{1,3}", text) else self._known.get(name, name)
        self.first.setdefault(table, statement)
        self._before.setdefault(table, {})
        return table

    def numbers(self) -> dict[str, int]:
        if len(self.first) > LAST_TABLE + 1:
            raise P4vsError(f"the file names {len(self.first)} tables; the most is {LAST_TABLE + 1}")
        numbers: dict[Table, int] = {table: table for table in self.first if isinstance(table, int)}
        if 0 not in self.listed and 0 not in self._known.values():
            numbers[self._entry()] = 0
        taken = {0, *numbers.values(), *self._known.values()}
        for table in self._order():
            if table not in numbers:
                lowest = max((numbers[other] for other in self._before.get(table, ())), default=0)
                free = [number for number in range(lowest, LAST_TABLE + 1) if number not in taken]
                if not free:
                    raise P4vsError(f"no number is left for table {quoted(str(table))}; {_ADVICE}")
                numbers[table] = free[0]
                taken.add(free[0])
        return {table: number for table, number in numbers.items() if isinstance(table, str)}

    def _entry(self) -> Table:
        """Where packets start: the one named table that nothing jumps to, or else the first of a dump in order."""
        names = [table for table in self.listed if isinstance(table, str) and not self._before[table]]
        roots = [name for name in names if name not in self._entered]
        if self._is_in_order and self.listed[0] in names and (self.listed[0] in roots or len(roots) != 1):
            return self.listed[0]
        if len(roots) != 1:
            which = " or ".join(map(quoted, (roots or names)[:3])) or "any"
            raise P4vsError(f"the tables have names but no numbers, and table 0 could be {which}; {_ADVICE}")
        return roots[0]

    def _order(self) -> list[Table]:
        as_listed = {table: dict(before) for table, before in self._before.items()}
        for earlier, later in pairwise(self.listed if self._is_in_order else ()):
            as_listed.setdefault(later, {})[earlier] = None
        for before in (as_listed, self._before):
            try:
                order = list(TopologicalSorter(before).static_order())
            except CycleError:
                continue
            self._before = before
            return order
        raise P4vsError("goto_table leads round in a circle, which no numbering of the tables allows; use resubmit")
