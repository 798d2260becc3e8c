"""Turns the lines of a file into statements, each of one rule, group, meter, option, port or table."""

import re
from typing import NamedTuple

from p4vs._rules.report import Report
from p4vs._rules.text_files import split_lines

MAX_RULES = 1_000_000  # lines that are not empty, in one file

_STARTS_A_RULE = ("cookie=", " cookie=", "table=", " table=", "priority=", " priority=")
_PLAIN = {"group": r" ?group_id=[^#\\]*", "meter": r"meter=[^#\\]*", "tlv": r"\{class=[^#]*", "port": r"\d+ [^#(]*"}


class Statement(NamedTuple):
    kind: str  # "flow", "group", "meter", "tlv", "port", "table", or "openflow10": a flow command in that version
    text: str
    file: str
    line: int


def is_plain_rule(line: str) -> bool:
    """Whether it is surely the start of one rule, and holds nothing else."""
    return line.startswith(_STARTS_A_RULE) and line.count("actions=") == 1 and "#" not in line and "\\" not in line


def read_statements(text: str, kind: str, file: str, report: Report) -> list[Statement]:
    """`kind` is that of a statement that does not show its own."""
    lines = split_lines(text, file, report)
    if len(lines) - lines.count("") > MAX_RULES:
        raise report.stop(MAX_RULES + 1, f"too many rules; a file can have {MAX_RULES:,} lines that are not empty")
    is_plain = is_plain_rule if kind == "flow" else re.compile(_PLAIN.get(kind, "")).fullmatch
    if all(map(is_plain, filter(None, lines))):
        return [Statement(kind, line, file, number) for number, line in enumerate(lines, 1) if line]
    from p4vs._rules.saved.transcript import Transcript  # a plain file is spared compiling its patterns

    return Transcript(lines, kind, report).read()
