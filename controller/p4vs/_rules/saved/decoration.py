"""What terminals, mail and Open vSwitch's own tools put around statements."""

import re
from typing import NamedTuple

_MAIL_QUOTES = re.compile(r"\s*(?:> ?)+")
# Code in Markdown, a string in a program, and a line that `cat -n` or `grep -n` numbered.
_ENCLOSED = re.compile(r"""\s*(?:(["'`])((?:(?!\1).)*)\1,?\s*|\d+[:\t]( ?(?:cookie|table|priority)=.*))""")
_PROMPT = re.compile(
    r"""(?:\([\w.:-]+\)\ ?)?  # a virtual environment
        (?: (?: \[[^\]=]*\] | [\w.-]+@\w[^$#%>=]* | \w*sh-[\d.]+ | PS\ [^>=]* | mininet | [\w.-]+:[~/\w][^\s$#=]*
              | [~/][^\s$#=]*\ ? ) [$#%>]
          | [$%\u276f] | \u279c\ +\S+ )
        (?:\s+|$)""",
    re.VERBOSE,
)
_NOISE = re.compile(
    r"""(?:```|~~~)\w* | \{(?:code|noformat)[^}]*\} | </?(?:pre|code)> | [-=*_]{3,}
      | \d{4}-\d\d-\d\dT[\d:.]+Z\|\d+\|.*  # a line of Open vSwitch's log
      | ovs-(?:ofctl|vsctl|appctl):\ .* | --More--.* | \(END\) | FLOW  # a failed command, a pager, antctl's heading
      | \[sudo\]\ password\ for\ .* | Defaulted\ container\ .*""",
    re.VERBOSE,
)
_HEADER = re.compile(r"(?i)(?:OFPS?T|NXS?T)_(\w+)(?: reply)?(?: \(OF[\d.]+\))?(?: \(xid=\w+\))?:?(?: flags=\[more\])?")
_MININET_BANNER = re.compile(r"\*\*\* (\S+) -+")
_HEADERS_OF_STATEMENTS = ("FLOW", "GROUP_DESC", "METER_CONFIG")
_DUMPED_RULE = r"cookie=0x\w+,\s+duration="
# ovs-appctl's bridge/dump-flows shows the switch's own rules too: those of table 254, and in-band control's.
_HIDDEN_RULE = re.compile(r"table_id=254,|duration=\d+s,.*\bpriority=18\d{4},")
_LISTED = (
    ("port", re.compile(r"(\d+|LOCAL)\((\S+)\): addr:"), "{} {} dummy"),
    ("table", re.compile(r'table (\d+) \("(?!table\d+")(.+)"\):'), "{} {}"),
    (
        "tlv",
        re.compile(r"(0x\w+|0)\s+(0x\w+|0)\s+(\d+)\s+(tun_metadata\d+)$"),
        "{{class={},type={},len={}}}->{}",
    ),
)
_KINDS = re.compile(
    r"""(?: (?:flow|group)\s+(?=add|mod|del|insert|remove) )?  # as in the files of `ovs-ofctl bundle`
        (?P<text> (?:[a-z_]+[\s,]+)? (?: (?P<group>group_id=) | (?P<meter>meter=) | (?P<tlv>\{\s*class=) )? .* )""",
    re.VERBOSE | re.IGNORECASE,
)


def unquote(line: str) -> str:
    """Without the marks of a quoted mail, which a shell's second prompt looks like too, or what encloses it."""
    if found := _MAIL_QUOTES.match(line):
        line = line[found.end() :]
    found = _ENCLOSED.fullmatch(line) if "actions=" in line else None
    return found[2] or found[3] if found else line


def after_prompt(line: str) -> str | None:
    """What was typed, if the line starts with a prompt. A lone # is taken for a comment."""
    found = _PROMPT.match(line)
    return line[found.end() :] if found else None


def is_noise(line: str) -> bool:
    return bool(_NOISE.fullmatch(line) or _HIDDEN_RULE.match(line))


class Header(NamedTuple):
    """The start of a reply."""

    kind: str
    has_more: bool  # another part of the reply follows this one
    rest: str  # of the line

    @property
    def lists_statements(self) -> bool:
        return self.kind in _HEADERS_OF_STATEMENTS


def header(line: str) -> Header | None:
    found = _HEADER.match(line)
    return Header(found[1].upper(), "[more]" in found[0], line[found.end() :].strip()) if found else None


def announced_bridge(line: str) -> str | None:
    """Mininet names each switch before its output."""
    found = _MININET_BANNER.fullmatch(line)
    return found[1] if found else None


def starts_dumped_rule(line: str) -> bool:
    return bool(re.match(rf"{_DUMPED_RULE}|(?:table_id=\d+, )?duration=\d+s,", line))


def part_dumped_rules(text: str) -> list[str]:
    """A web page may show a whole dump as one line."""
    return re.split(rf"\s(?={_DUMPED_RULE})", text)


def listed_statement(line: str) -> tuple[str, str] | None:
    """The kind and the text of a row of `show`, `dump-tables` or `dump-tlv-map`."""
    for kind, row, shape in _LISTED:
        if found := row.match(line):
            return kind, shape.format(*found.groups())
    return None


def shown_kind(line: str) -> tuple[str | None, str]:
    """The kind that a statement shows by its first words, if any, and its text."""
    found = _KINDS.match(line)
    assert found  # the pattern can match nothing
    kind = next((kind for kind in ("group", "meter", "tlv") if found[kind]), None)
    return kind or (line[: found.start("text")].strip().lower() or None), found["text"]
