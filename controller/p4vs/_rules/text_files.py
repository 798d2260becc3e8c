"""Reads text files as editors and terminals save them."""

import codecs
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from p4vs._errors import P4vsError
from p4vs._rules.report import Report

MAX_FILE_BYTES = 256 << 20
MAX_LINE_LENGTH = 256 << 10
MAX_LINES = 2_000_000

# UTF-32's marks come first, since one of them begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# What word processors and web pages make of quotes, dashes and arrows, and marks of no width.
_TYPOGRAPHY = {
    **dict.fromkeys(("\u201c", "\u201d", "\u201e", "&quot;"), '"'),
    **dict.fromkeys("\u2018\u2019", "'"),
    **dict.fromkeys("\u2010\u2011\u2013\u2212", "-"),
    **dict.fromkeys("\ufeff\u200b\u00ad", ""),
    **dict.fromkeys(("\u2192", "-&gt;"), "->"),
    "\u2014": "--",
    "\u00a0": " ",
}
_ESCAPE = r"\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\a\n\x1b]*\a)"  # colours, as `ovs-ofctl --color` writes, and window titles
_DOS_END_OF_FILE = "\x1a"


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise _too_large(str(path))
        with path.open("rb") as file:
            return decode(file.read(MAX_FILE_BYTES + 1), str(path))
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise P4vsError(f"{path}: cannot read it ({reason}); name a text file that you can read") from None


def read_standard_input(name: str) -> str:
    return decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), name)


def split_lines(text: str, file: str, report: Report) -> list[str]:
    """The lines without what editors and terminals add. The report then speaks of this file."""
    if "&" in text or not text.isascii():
        for typeset, typed in _TYPOGRAPHY.items():
            text = text.replace(typeset, typed)
    if "\x1b" in text:
        text = re.sub(_ESCAPE, "", text)
    text = text.rstrip(_DOS_END_OF_FILE).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    too_many = text.count("\n") > MAX_LINES
    lines = [] if too_many else text.split("\n")
    report.open(file, lines)
    if too_many:
        raise report.stop(MAX_LINES + 1, f"too many lines; the most is {MAX_LINES:,}")
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        number = next(number for number, line in enumerate(lines, 1) if len(line) > MAX_LINE_LENGTH)
        raise report.stop(number, f"the line is too long; the most is {MAX_LINE_LENGTH:,} characters")
    return lines


def content_lines(text: str, file: str, report: Report) -> Iterator[str]:
    """The lines that are more than a comment. The report follows along."""
    for number, line in enumerate(split_lines(text, file, report), 1):
        if content := line.partition("#")[0].strip():
            report.line = number
            yield content


def decode(data: bytes, file: str) -> str:
    if len(data) > MAX_FILE_BYTES:
        raise _too_large(file)
    # A byte that is not UTF-8 is harmless in a comment, and anywhere else spoils a word that is then reported.
    text = data.decode(_encoding(data), errors="replace")
    if "\0" in text:
        raise P4vsError(f"{file}: this is not text; give a plain text file, unpacked if it is compressed")
    return text


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if len(data) > 1 and bool(data[0]) != bool(data[1]):
        return "utf-16-le" if data[0] else "utf-16-be"
    return "utf-8"


def _too_large(file: str) -> P4vsError:
    return P4vsError(f"{file}: the file is too large; the most is {MAX_FILE_BYTES >> 20} MiB")
