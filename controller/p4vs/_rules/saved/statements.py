"""Turns the lines of a file into statements, each of one rule, group, meter, option, port or table."""

import re
from typing import NamedTuple

from p4vs._rules.report import Report
from p4vs._rules.text_files import content_lines

_REPLY_HEADER = re.compile(r"(NXST|OFPST)_FLOW reply\b(?!.*actions=)", re.IGNORECASE)


class Statement(NamedTuple):
    kind: str  # "flow", "group", "meter", "tlv", "port" or "table"
    text: str
    file: str
    line: int


def read_statements(text: str, kind: str, file: str, report: Report) -> list[Statement]:
    lines = content_lines(text, file, report)
    return [Statement(kind, line, file, report.line) for line in lines if not _REPLY_HEADER.match(line)]
