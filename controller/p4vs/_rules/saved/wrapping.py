"""Decides whether a line is the rest of the statement before it, as after a terminal or a mailer wrapped it."""

import re
from collections.abc import Sequence

from p4vs._rules.rule_syntax import ACTIONS, FLAGS
from p4vs._rules.saved.decoration import starts_dumped_rule

_NARROWEST = 40
_DELETES = re.compile(r"(?i)delete(_strict)?\b")
_PARTS = {"group": re.compile(r"(?i)bucket="), "meter": re.compile(r"(?i)(bands?|type|rate|burst_size|prec_level)=")}


def wrap_width(lines: Sequence[str]) -> int | None:
    """The width at which the lines seem to have been cut: several have it, and none has more."""
    widths = list(map(len, lines))
    widest = max(widths)
    return widest if widest >= _NARROWEST and widths.count(widest) > 1 else None


def continues(kind: str, text: str, line: str, was_cut: bool) -> bool:
    """`was_cut`: the line before has the wrap width. Lines that are each a whole statement are never joined."""
    if starts_dumped_rule(line) or _DELETES.match(line) or kind not in ("flow", "group", "meter"):
        return False
    is_open = was_cut or text.endswith(",") or line.startswith(",") or text.count("(") > text.count(")")
    if kind != "flow":
        return is_open or bool(_PARTS[kind].match(line))
    if ACTIONS.search(text) or _DELETES.match(text):
        return (is_open or text.endswith("=")) and not ACTIONS.search(line)
    if starts_dumped_rule(text):
        return True
    match = ACTIONS.split(f"{text},{line}")[0].lower()
    repeats = match.count("priority=") > 1 or match.count("table=") > 1
    return not repeats and (is_open or bool(ACTIONS.match(line)))


def join(kind: str, text: str, line: str, was_cut: bool) -> str:
    """`line` has its indentation. A cut at the wrap width can fall inside a word, and a space there may be lost."""
    between_words = ACTIONS.match(line) or text.endswith(FLAGS) or (kind == "meter" and _PARTS[kind].match(line))
    inside_word = (was_cut or starts_dumped_rule(text.lstrip())) and not between_words
    return text + line if inside_word else f"{text} {line.lstrip()}"
