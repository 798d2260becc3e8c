"""The names that rules may give to ports and tables."""

from collections.abc import Mapping
from typing import NamedTuple

from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import PortNames, parse_port
from p4vs._flow.words import quoted, unknown
from p4vs._rules.rule import ALL_TABLES, LAST_TABLE

_ADVICE = f"write a number from 0 to {LAST_TABLE}, or a name that tables.txt gives"


class Names(NamedTuple):
    ports: PortNames
    tables: Mapping[str, int]

    def port(self, text: str) -> int:
        return parse_port(text, self.ports)

    def table_or_all(self, text: str) -> int:
        if text.isascii() and text.isdigit():
            if len(text) > 3 or int(text) > ALL_TABLES:
                raise P4vsError(f"{quoted(text)} is not a table; {_ADVICE}").within(text)
            return int(text)
        name = text.strip('"')
        if name in self.tables:
            return self.tables[name]
        if text.upper() == "ALL":
            return ALL_TABLES
        raise unknown("table", name, self.tables, _ADVICE)

    def table(self, text: str) -> int:
        table = self.table_or_all(text)
        if table == ALL_TABLES:
            raise P4vsError(f"{quoted(text)} means every table; write one from 0 to {LAST_TABLE}").within(text)
        return table
