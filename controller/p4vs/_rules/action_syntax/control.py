"""Parses the actions and instructions that decide which actions run."""

import re

from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import IN_PORT
from p4vs._flow.words import one_of, quoted
from p4vs._rules import actions as a
from p4vs._rules.action_syntax.common import Parser, Scope, bare, hex_bytes, simple
from p4vs._rules.meters import LAST_METER
from p4vs._rules.rule import ALL_TABLES
from p4vs._rules.tokens import decimal, number

_MOST_CLAUSES = 64


def _resubmit(text: str, scope: Scope) -> a.Action:
    port_text, table_text, rest = (*map(str.strip, text.split(",", 2)), "", "")[:3]
    port = scope.names.port(port_text) if port_text else IN_PORT
    table = scope.names.table_or_all(table_text) if table_text else ALL_TABLES
    if port == IN_PORT and table == ALL_TABLES:
        raise P4vsError(f"{quoted(text)} must be a port, a table or both; write resubmit:PORT or resubmit(PORT,TABLE)")
    ct = bool(rest and one_of("argument", rest, ("ct",)))
    return a.Resubmit(None if port == IN_PORT else port, None if table == ALL_TABLES else table, ct)


def _conjunction(text: str, scope: Scope) -> a.Action:
    found = re.fullmatch(r"(\w+)\s*,\s*(\w+)\s*/\s*(\w+)", text)
    if not found:
        raise P4vsError(f"{quoted(text)} is not a clause; write conjunction(ID,CLAUSE/CLAUSES), like (7,1/2)")
    clauses = decimal(8, 2, _MOST_CLAUSES)(found[3])
    return a.Conjunction(number(32)(found[1]), decimal(8, 1, clauses)(found[2]), clauses)


PARSERS: dict[str, Parser] = {
    "goto_table": lambda text, scope: a.GotoTable(scope.names.table(text)),
    "resubmit": _resubmit,
    "clone": lambda text, scope: a.Clone(scope.read_nested(text)),
    "write_actions": lambda text, scope: a.WriteActions(scope.read_nested(text)),
    "clear_actions": bare(a.ClearActions()),
    "meter": simple(a.Meter, number(32, 1, LAST_METER)),
    "conjunction": _conjunction,
    "note": lambda text, _: a.Note(hex_bytes(text)),
    "exit": bare(a.Exit()),
    "debug_recirc": bare(a.DebugRecirc()),
    "debug_slow": bare(a.DebugSlow()),
}
