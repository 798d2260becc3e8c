"""Reads a file that is more than one statement a line: a dump, a script, or a pasted terminal or mail."""

import re

from p4vs._errors import P4vsError
from p4vs._flow.words import quoted
from p4vs._rules.report import Report
from p4vs._rules.rule_syntax import ACTIONS
from p4vs._rules.saved import decoration, wrapping
from p4vs._rules.saved.commands import CHANGE
from p4vs._rules.saved.script import Document, Script
from p4vs._rules.saved.shell import is_unfinished
from p4vs._rules.statements import Statement, is_plain_rule
from p4vs._rules.text_files import MAX_LINE_LENGTH

MAX_JOINED_LINES = 500

_COMMAND = re.compile(r"[^=#]*(?<![\w-])ovs-(?:ofctl|vsctl|appctl)(?:\.exe)?\s", re.IGNORECASE)
_STARTS_AS_A_RULE = re.compile(r"""(?:(?:add|modify|delete)\w* |[a-z]\w*(?:,|=[^"'$]))""")
_STARTS_SURELY = re.compile(r"(?:cookie|table|priority)=\w+,|delete(?:_strict)?\b")
# Three words and no =, or the mark of something left out.
_PROSE = re.compile(r"(?i)(?!delete)(?:[^\s=]++\s++){2}[^=]+|[\[<(]?(?:\.{3,}|\u2026|snip)[\]>)]?")
_DATAPATH_FLOW = re.compile(r"(?>.*?\b(?:in_port|eth_type)\().*\bactions:")


class Transcript:
    def __init__(self, lines: list[str], kind: str, report: Report) -> None:
        self._lines, self._kind, self._report = lines, kind, report
        self._read = 0  # how many lines
        self._statements: list[Statement] = []
        self._script = Script(report, self._read_until)
        self._width = wrapping.wrap_width(lines)
        # In a script, a line is a command unless it looks like a rule. Elsewhere it is the other way round.
        self._is_script = lines[0].startswith("#!") or any(map(_is_bare_change, lines))
        self._in_other_text = False  # the output of a command that lists no statements
        self._hidden_change = 0  # the line of a command behind a #

    def read(self) -> list[Statement]:
        while self._read < len(self._lines):
            self._report.line = first = self._read + 1
            if self._is_amid_plain_rules():
                self._add("flow", self._lines[self._read])
                self._read += 1
                continue
            try:
                self._read_line(self._next_line().strip())
            except P4vsError as error:
                self._note_span(first)
                self._report.error(error)
        if self._hidden_change and not self._statements:
            advice = "remove it, or write $ for a prompt"
            raise self._report.stop(self._hidden_change, f"the # could be root's prompt or start a comment; {advice}")
        return self._statements

    def _is_amid_plain_rules(self) -> bool:
        """A short cut, for most lines of a large dump."""
        around = self._lines[self._read - 1 : self._read + 2]
        return self._kind == "flow" and len(around) == 3 and all(map(is_plain_rule, around))

    def _next_line(self) -> str:
        self._read += 1
        return decoration.unquote(self._lines[self._read - 1])

    def _read_line(self, line: str) -> None:
        if line.startswith("#"):
            self._comment(line[1:])
        elif not line or decoration.is_noise(line):
            return
        elif (typed := decoration.after_prompt(line)) is not None:
            self._command(typed)
            self._in_other_text = self._script.prints_other_text
        elif bridge := decoration.announced_bridge(line):
            self._script.note_bridge(bridge)
        elif header := decoration.header(line):
            self._in_other_text = not header.lists_statements
            if header.kind == "FLOW":
                self._script.note_reply(header.has_more)
            if header.rest:
                self._read_output(header.rest)
        elif _COMMAND.match(line) or (self._is_script and not self._in_other_text and not _is_statement(line)):
            self._command(line)
        else:
            self._read_output(line)

    def _comment(self, text: str) -> None:
        if not _COMMAND.match(text):
            return
        if CHANGE.search(text):
            self._hidden_change = self._hidden_change or self._read
        elif re.fullmatch(r" (?:sudo )?ovs-ofctl [\w =.-]*dump-flows [\w =,.-]*", text):
            self._statements += self._script.follow(text)  # root's prompt, if a dump comes next

    def _command(self, text: str) -> None:
        if _is_statement(text):
            self._read_output(text)
            return
        first = self._read
        while self._can_go_on(first, text) and (is_unfinished(text) or self._command_was_cut()):
            text += "" if self._was_cut() and not text.endswith("\\") else "\n"
            text += re.sub(r"^> ?", "", self._lines[self._read].rstrip())  # the second prompt
            self._read += 1
        if is_unfinished(text.rstrip("\\")):
            self._read = first
            raise P4vsError("a quotation in this command is never closed; close it")
        self._note_span(first)
        self._statements += self._script.follow(text)

    def _command_was_cut(self) -> bool:
        return self._was_cut() and not self._is_script and not self._starts_anew(self._lines[self._read].strip())

    def _read_output(self, line: str) -> None:
        if listed := decoration.listed_statement(line):
            self._add(*listed)
            return
        if self._in_other_text and not (ACTIONS.search(line) or _starts_a_rule(line)):
            return
        self._in_other_text = False
        if _DATAPATH_FLOW.match(line):
            raise self._report.stop(self._read, "this is a datapath flow, not a rule; give what ovs-ofctl dumps")
        if "duration=" in line or self._lines[self._read - 1].startswith(" "):
            self._statements += self._script.start_dump()
        self._script.dump = None
        shown, text = decoration.shown_kind(line)
        kind = shown or self._kind
        text = self._whole(kind, text.partition("#")[0].rstrip())
        if kind == "flow" and _PROSE.fullmatch(text):
            raise P4vsError(f"{quoted(text)} is not a rule; remove the line, or put # before it")
        for part in decoration.part_dumped_rules(text):
            self._add(kind, re.sub(r"^table_id=", "table=", part))

    def _whole(self, kind: str, text: str) -> str:
        """The statement that starts with this text, with the lines that it was wrapped onto."""
        first, is_guess = self._read, False
        while self._can_go_on(first, text):
            following = decoration.unquote(self._lines[self._read])
            raw = following.partition("#")[0].rstrip()
            line, was_cut = raw.lstrip(), self._was_cut()
            if text.endswith("\\"):
                text = text[:-1] + raw
            elif line and not self._starts_anew(following.strip()) and wrapping.continues(kind, text, line, was_cut):
                text = wrapping.join(kind, text, raw, was_cut)
                is_guess = kind == "flow" and not decoration.starts_dumped_rule(text)
            else:
                break
            self._read += 1
        self._note_span(first)
        if is_guess:
            self._report.warn("joined", f"lines {first} to {self._read} are read as one rule that was wrapped")
        return text

    def _starts_anew(self, line: str) -> bool:
        if not line or decoration.starts_dumped_rule(line) or decoration.is_noise(line) or _COMMAND.match(line):
            return True
        is_prompt = decoration.after_prompt(line) is not None
        is_heading = decoration.header(line) or decoration.announced_bridge(line)
        return bool(is_prompt or is_heading or decoration.shown_kind(line)[0])

    def _read_until(self, mark: str) -> Document:
        document = []
        while self._read < len(self._lines) and (line := self._next_line()).strip() != mark:
            document.append((self._read, line))
        return document

    def _was_cut(self) -> bool:
        """A wrapped line may have lost a space at its end."""
        line = self._lines[self._read - 1]
        return self._width is not None and len(line) + line.endswith(",") >= self._width

    def _can_go_on(self, first: int, text: str) -> bool:
        if self._read - first >= MAX_JOINED_LINES or len(text) > MAX_LINE_LENGTH:
            limits = f"{MAX_JOINED_LINES} lines and {MAX_LINE_LENGTH:,} characters"
            raise self._report.stop(first, f"what starts here does not end within {limits}; is a quotation open?")
        return self._read < len(self._lines)

    def _note_span(self, first: int) -> None:
        if self._read > first == self._report.line:
            self._report.last_lines[self._report.file, first] = self._read

    def _add(self, kind: str, text: str) -> None:
        self._statements.append(Statement(kind, text, self._report.file, self._report.line))


def _is_bare_change(line: str) -> bool:
    """Whether it is a command that changes a bridge, with no prompt before it."""
    if is_plain_rule(line) or not CHANGE.search(line) or "#" in line.partition("-")[0]:
        return False
    return decoration.after_prompt(decoration.unquote(line).strip()) is None


def _starts_a_rule(line: str) -> bool:
    return decoration.starts_dumped_rule(line) or bool(_STARTS_SURELY.match(line))


def _is_statement(line: str) -> bool:
    if decoration.shown_kind(line)[0] or _starts_a_rule(line):
        return True
    return bool(_STARTS_AS_A_RULE.match(line) and ACTIONS.search(line))
