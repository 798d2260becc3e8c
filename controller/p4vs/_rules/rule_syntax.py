"""Reads one rule, or one command that changes rules."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

from p4vs._errors import P4vsError
from p4vs._flow.forms import HEX
from p4vs._flow.match import Term, parse_term
from p4vs._flow.words import quoted
from p4vs._rules.action_syntax.reader import ActionReader
from p4vs._rules.actions import Action
from p4vs._rules.actions.learning import DEFAULT_PRIORITY
from p4vs._rules.consistency import check_actions
from p4vs._rules.match_syntax import MatchBuilder
from p4vs._rules.placement import check_placement
from p4vs._rules.report import MAX_ERRORS, Report
from p4vs._rules.rule import ALL_TABLES, LAST_TABLE, Rule
from p4vs._rules.tokens import Reader, flag, number, split_argument, split_words

FLAGS = ("send_flow_rem", "check_overlap", "reset_counts", "no_packet_counts", "no_byte_counts")
_STATISTICS = ("duration", "n_packets", "n_bytes", "idle_age", "hard_age", "n_offload_packets", "n_offload_bytes")
_IGNORED = frozenset((*_STATISTICS, "no_readonly_table", "allow_hidden_fields"))
_USUAL_SETTINGS = frozenset(("table", "priority", "cookie"))
_WHEN_WRITING = ("table", "priority", "cookie", "idle_timeout", "hard_timeout", *FLAGS)
_WHEN_DELETING = ("table", "cookie_filter", "out_port", "out_group")
# The settings that each command takes.
COMMANDS = {
    "add": frozenset((*_WHEN_WRITING, "importance")),
    "modify": frozenset((*_WHEN_WRITING, "cookie_filter")),
    "modify_strict": frozenset((*_WHEN_WRITING, "cookie_filter")),
    "delete": frozenset(_WHEN_DELETING),
    "delete_strict": frozenset((*_WHEN_DELETING, "priority")),
}
_INSTEAD = {
    "priority": "use delete_strict",
    "cookie": "write cookie=VALUE/-1 to match a cookie",
    "cookie_filter": "write the cookie without a mask",
}
ACTIONS = re.compile(r"(?<![^\s,])actions?\s*=", re.IGNORECASE)
_MOST_REMEMBERED = 1 << 16


@dataclass(slots=True, eq=False, repr=False)
class FlowMod:
    """A command. For a modify or a delete, `rule` is the pattern of the rules that it means."""

    command: str
    rule: Rule
    settings: dict[str, Any]  # those that were given; cookie_filter is a value and a mask


class RuleParser:
    """Remembers the words and action lists that it has read, since a large file repeats most of them."""

    def __init__(self, actions: ActionReader, report: Report) -> None:
        self._actions, self._report = actions, report
        self._matches = MatchBuilder(report)
        self._terms: dict[str, tuple[str, Term]] = {}
        self._settings: dict[str, tuple[str, Any]] = {}
        self._action_lists: dict[str, tuple[Action, ...]] = {}
        self._checked: set[tuple[str, int, int]] = set()
        self._readers: dict[str, Reader] = {
            "table": self._table,
            **dict.fromkeys(("priority", "importance", "idle_timeout", "hard_timeout"), number(16)),
            "cookie": lambda text: HEX.parse(text, 64, {}) if "/" in text else HEX.parse_value(text, 64),
            "out_port": actions.names.port,
            "out_group": lambda text: None if text.lower() in ("any", "all") else number(32)(text),
            **dict.fromkeys(FLAGS, flag),
        }

    def parse(self, text: str) -> FlowMod | None:
        """None after errors, which go to the report so that one does not hide the next."""
        report = self._report
        errors = len(report.errors)
        match_text, found, action_text = _split_rule(text)
        words = split_words(match_text)
        command = words.pop(0).lower() if words and words[0].lower() in COMMANDS else "add"
        settings, terms = self._read_words(words)
        actions = self._action_lists.get(action_text)
        if actions is None:
            actions = self._read_actions(action_text)
        if len(report.errors) > errors:
            return None
        if not settings.keys() <= COMMANDS[command]:
            raise _not_taken(command, settings)
        if command.startswith("delete"):
            if found:
                raise P4vsError(f"{quoted(command)} takes no actions; remove them").within(found)
            table = settings.get("table", ALL_TABLES)
        elif found:
            table = settings.get("table", 0) % ALL_TABLES
        else:
            raise P4vsError(f"{quoted(text)} has no actions; end it with actions=..., or actions=drop")
        value, mask, promise = self._matches.combine(terms)
        if (action_text, table, promise) not in self._checked:
            self._check(action_text, actions, table, promise)
        priority, cookie = settings.get("priority", DEFAULT_PRIORITY), settings.get("cookie", 0)
        rule = Rule(table, priority, value, mask, actions, report.file, report.line, cookie)
        if not _USUAL_SETTINGS.issuperset(settings):
            _apply_settings(rule, settings)
        return FlowMod(command, rule, settings)

    def _read_words(self, words: list[str]) -> tuple[dict[str, Any], list[tuple[str, Term]]]:
        settings: dict[str, Any] = {}
        terms: list[tuple[str, Term]] = []
        known_terms, known_settings = self._terms, self._settings
        for word in words:
            if word in known_terms:
                terms.append(known_terms[word])
            elif word in known_settings:
                name, settings[name] = known_settings[word]
            elif word.partition("=")[0] not in _IGNORED:
                try:
                    self._read_new_word(word, settings, terms)
                except P4vsError as error:
                    self._report.error(error.within(word))
        return settings, terms

    def _read_new_word(self, word: str, settings: dict[str, Any], terms: list[tuple[str, Term]]) -> None:
        name, text = split_argument(word)
        key = name.lower()
        if key in self._readers:
            try:
                value = self._readers[key](text)
            except P4vsError as error:
                raise error.within(text, label=name) from None
            key = "cookie_filter" if isinstance(value, tuple) else key
            settings[key] = value
            _remember(self._settings, word, (key, value))
        elif key not in _IGNORED:
            term = parse_term(name or word, text, self._actions.names.ports, (*self._readers, *COMMANDS, "actions="))
            terms.append((word, term))
            _remember(self._terms, word, terms[-1])

    def _table(self, text: str) -> int:
        table = self._actions.names.table_or_all(text)
        if LAST_TABLE < table < ALL_TABLES:
            raise P4vsError(f"table {quoted(text)} is reserved; write a number from 0 to {LAST_TABLE}")
        return table

    def _read_actions(self, text: str) -> tuple[Action, ...]:
        try:
            actions = self._actions.read(text)
            check_placement(actions)
        except P4vsError as error:
            for each in list(islice(self._actions.errors_in(text), MAX_ERRORS)) or [error]:
                self._report.error(each.within(text))
            return ()
        _remember(self._action_lists, text, actions)
        return actions

    def _check(self, text: str, actions: tuple[Action, ...], table: int, promise: int) -> None:
        try:
            check_actions(actions, table, promise)
        except P4vsError as error:
            raise error.within(text) from None
        if len(self._checked) < _MOST_REMEMBERED:
            self._checked.add((text, table, promise))


def _split_rule(text: str) -> tuple[str, str, str]:
    """The match, the word that starts the actions, and the actions."""
    parts = text.partition("actions=")
    if parts[1] and parts[0][-1:] in " ,":
        return parts
    found = ACTIONS.search(text)
    return (text[: found.start()], found[0], text[found.end() :]) if found else (text, "", "")


def _remember(known: dict[str, Any], text: str, meaning: object) -> None:
    if len(known) >= _MOST_REMEMBERED:
        known.clear()
    known[text] = meaning


def _apply_settings(rule: Rule, settings: dict[str, Any]) -> None:
    rule.flags = tuple(name for name in FLAGS if name in settings)
    rule.importance = settings.get("importance", 0)
    rule.idle_timeout, rule.hard_timeout = settings.get("idle_timeout", 0), settings.get("hard_timeout", 0)


def _not_taken(command: str, settings: dict[str, Any]) -> P4vsError:
    key = next(key for key in settings if key not in COMMANDS[command])
    name = key.removesuffix("_filter")
    return P4vsError(f"{name}: {quoted(command)} does not take it; {_INSTEAD.get(key, 'remove it')}").within(name)
