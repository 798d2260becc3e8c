"""Follows the commands of a script or of a terminal session, and gives the statements that they would send."""

import re
from collections.abc import Callable, Iterator

from p4vs._errors import P4vsError
from p4vs._flow.words import quoted
from p4vs._rules.report import Report
from p4vs._rules.rule_syntax import ACTIONS
from p4vs._rules.saved import decoration
from p4vs._rules.saved.commands import CHANGE, FROM_FILES, NOT_FOLLOWED, Ofctl, added_ports, arguments_of, parse_ofctl
from p4vs._rules.saved.shell import UNKNOWN, Command, Shell
from p4vs._rules.statements import Statement

Document = list[tuple[int, str]]  # lines, each with its number

_SHOWS_FILES = ("cat", "less", "more", "head", "tail", "grep", "type")
_USE_A_DUMP = "p4vs reads scripts and never runs them, so give the output of dump-flows instead"
_MOST_REREAD_LINES = 1_000_000


class Script:
    def __init__(self, report: Report, read_until: Callable[[str], Document]) -> None:
        self._report, self._read_until = report, read_until
        self._shell = Shell()
        self._files: dict[str, Document] = {}
        self._reread_lines = 0
        self._bridge: str | None = None
        self._dumped = False
        self._reply_has_ended = False  # since the last command
        self.dump: Ofctl | None = None  # the dump-flows whose output may come next
        self.prints_other_text = False  # of the last command

    def follow(self, text: str) -> Iterator[Statement]:
        self.dump, self.prints_other_text, piped = None, False, None
        self._reply_has_ended = False
        for command in self._shell.commands(text):
            document = self._here_document(command) or piped
            if (arguments := arguments_of("ovs-ofctl", command.words)) is not None:
                if ofctl := parse_ofctl(arguments):
                    yield from self._ofctl(ofctl, command, document)
            elif "bridge/dump-flows" in command.words[:-1]:
                yield from self._ofctl(Ofctl("dump-flows", command.words[-1], "", ()), command, None)
            elif (arguments := arguments_of("ovs-vsctl", command.words)) is not None:
                yield from (self._statement("port", line) for line in added_ports(arguments) if UNKNOWN not in line)
                self.prints_other_text = True
            elif document and (name := command.output_file or "".join(command.words[1:2])):
                self._files[name] = document
            elif piped is None and not self.dump:
                self._other(command)
            echoed = [(self._report.line, " ".join(command.words[1:]))] if command.words[:1] == ["echo"] else []
            piped = document or echoed if command.is_piped else None

    def start_dump(self) -> Iterator[Statement]:
        """Output of the last dump-flows has come."""
        if dump := self.dump:
            self.dump = None
            self.note_bridge(dump.bridge)
            if self._dumped and not dump.argument:
                self._report.warn("several-dumps", "the bridge is dumped again; only its last dump counts")
                yield self._statement("flow", "delete")
            self._dumped |= not dump.argument

    def note_reply(self, has_more: bool) -> None:
        """A part of a dump of rules starts."""
        if self._reply_has_ended:
            message = "another dump starts here, and its rules join the last one's; if it is another bridge's, keep one"
            self._report.warn("several-dumps", message)
        self._reply_has_ended = not has_more

    def _other(self, command: Command) -> None:
        program = next((word for word in command.words if word != "sudo"), "")
        changes_rules = any(ACTIONS.search(word) or CHANGE.search(word) for word in command.words[1:])
        if changes_rules and program not in ("echo", "printf", *_SHOWS_FILES):
            raise P4vsError(
                f"{quoted(program.strip(UNKNOWN))} seems to change rules, but is not ovs-ofctl; {_USE_A_DUMP}"
            )
        if command.output_file:
            self._files.pop(command.output_file, None)
        self.prints_other_text = program not in _SHOWS_FILES

    def _ofctl(self, ofctl: Ofctl, command: Command, document: Document | None) -> Iterator[Statement]:
        if ofctl.name == "dump-flows":
            self.dump = ofctl._replace(argument="some") if command.is_piped else ofctl
        elif ofctl.name in NOT_FOLLOWED:
            self._report.warn("no-effect", f"{ofctl.name} is skipped; ports.txt has a port's settings", ofctl.name)
        if not ofctl.change and ofctl.name not in FROM_FILES:
            return
        if not command.is_certain:
            raise P4vsError(f"{ofctl.name} is in a loop, a branch or a function; {_USE_A_DUMP}").within(ofctl.name)
        self.note_bridge(ofctl.bridge)
        kind, word = ofctl.change or (FROM_FILES[ofctl.name], "")
        if word and ofctl.argument != "-":
            yield self._statement(kind, f"{word} {ofctl.argument}")
            return
        if ofctl.name == "replace-flows":
            yield self._statement("flow", "delete")
        for number, line in self._document_named(ofctl.argument, document):
            self._report.line = number
            shown, text = decoration.shown_kind(line)
            yield self._statement(shown or kind, f"{word} {text}".strip())

    def _document_named(self, name: str, standard_input: Document | None) -> Document:
        document = standard_input if name == "-" else self._files.get(name)
        if not document:
            what = "standard input" if name == "-" else quoted(name.replace(UNKNOWN, ""))
            raise P4vsError(f"it reads {what}, which this file does not hold; give p4vs those rules").within(name)
        self._reread_lines += len(document)
        if self._reread_lines > _MOST_REREAD_LINES:
            raise self._report.stop(self._report.line, f"its commands read over {_MOST_REREAD_LINES:,} lines")
        return document

    def _here_document(self, command: Command) -> Document | None:
        if command.here_mark is None:
            return None
        mark = command.here_mark.strip("'\"\\")
        lines = self._read_until(mark)
        if mark == command.here_mark:
            lines = [(number, self._shell.expand(line)) for number, line in lines]
        return [(number, text) for number, line in lines if (text := line.partition("#")[0].strip())]

    def note_bridge(self, bridge: str) -> None:
        bridge = bridge.replace(UNKNOWN, "").replace("{", "").replace("}", "")
        if self._bridge not in (None, bridge):
            message = f"the file speaks of two bridges, {quoted(self._bridge or '')} and {quoted(bridge)}"
            raise self._report.stop(self._report.line, f"{message}; keep the lines of one")
        self._bridge = bridge

    def _statement(self, kind: str, text: str) -> Statement:
        if found := re.search(rf"{UNKNOWN}([^\s,:]*)", text):
            raise P4vsError(f"only a shell knows the value of {quoted(found[1])}; {_USE_A_DUMP}").within(found[1])
        return Statement(kind, text, self._report.file, self._report.line)
