"""Turns the lines of a file into statements, each of one rule, group, meter, option, port or table."""

import re
from typing import NamedTuple

from p4vs._rules.report import Report
from p4vs._rules.text_files import split_lines

MAX_RULES = 1_000_000  # lines that are not empty, in one file

# A line that is surely one whole statement of its file's kind, and nothing else.
_PLAIN = {
    "flow": r' ?(?:cookie|table|priority)=[^#\\`$]*?[ ,]actions=(?!.*actions=)[^#\\`$]*[\w)\]"]',
    "group": r" ?group_id=[^#\\`$]*[\w)\]]",
    "meter": r"meter=.*rate=[\w= ,]*\w",
    "tlv": r"\{class=[^#]*",
    "port": r"\d+ [^#(]*",
    "table": r"\d+ [^#(]*",
}


class Statement(NamedTuple):
    kind: str  # a key of _PLAIN, or "openflow10" for a command on rules that is sent in that version
    text: str
    file: str
    line: int


def read_statements(text: str, kind: str, file: str, report: Report) -> list[Statement]:
    """`kind` is that of a statement that does not show its own."""
    lines = split_lines(text, file, report)
    filled = [(number, line) for number, line in enumerate(lines, 1) if line]
    if len(filled) > MAX_RULES:
        raise report.stop(
            filled[MAX_RULES][0], f"too many rules; a file can have {MAX_RULES:,} lines that are not empty"
        )
    is_plain = re.compile(_PLAIN[kind]).fullmatch
    if all(is_plain(line) for _, line in filled):
        return [Statement(kind, line, file, number) for number, line in filled]
    from p4vs._rules.saved.transcript import Transcript  # a plain file is spared compiling its patterns

    return Transcript(lines, kind, report).read()
