"""Reads an action list, word by word."""

from collections.abc import Iterator

from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import find_port
from p4vs._flow.words import quoted, unknown, unsupported
from p4vs._rules.action_syntax import control, edits, learning, outputs, tracking
from p4vs._rules.actions import Action
from p4vs._rules.names import Names
from p4vs._rules.tokens import MAX_NESTING, split_argument, split_words, too_deep

PARSERS = outputs.PARSERS | control.PARSERS | edits.PARSERS | learning.PARSERS | tracking.PARSERS
PORT_ACTIONS = ("normal", "flood", "all", "in_port", "local", "table")
REFUSED_ACTIONS = ("encap", "decap", "dec_nsh_ttl")
_MOST_REMEMBERED = 1 << 16


class ActionReader:
    """Remembers the actions that it has read, since a large file repeats most of them."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self._known: dict[str, Action] = {}
        self._depth = 0

    def read(self, text: str) -> tuple[Action, ...]:
        words = split_words(text)
        known = self._known
        actions = tuple([known.get(word) or self._read_word(word) for word in words if word.lower() != "drop"])
        if actions and len(actions) < len(words):
            raise P4vsError(f"'drop' cannot go with {quoted(str(actions[0]))}; it must stand alone").within("drop")
        return actions

    def read_nested(self, text: str) -> tuple[Action, ...]:
        if self._depth + 1 >= MAX_NESTING:
            raise too_deep(text)
        self._depth += 1
        try:
            return self.read(text)
        finally:
            self._depth -= 1

    def errors_in(self, text: str) -> Iterator[P4vsError]:
        """What is wrong with each action of a list, where `read` stops at the first."""
        try:
            words = split_words(text)
        except P4vsError:
            return
        for word in dict.fromkeys(words):
            try:
                self.read(word)
            except P4vsError as error:
                yield error

    def _read_word(self, word: str) -> Action:
        name, argument = split_argument(word)
        parser = PARSERS.get(name.lower())
        if parser is None:
            self._require_port(word, name, argument)
            parser, argument = outputs.output, name
        try:
            action = parser(argument, self)
        except P4vsError as error:
            is_new = f"{name}: " not in str(error)  # so that clones of clones make one label
            raise error.within(word, argument, label=name if is_new else "") from None
        if len(self._known) < _MOST_REMEMBERED and not action.nested:  # nesting is counted as it is read
            self._known[word] = action
        return action

    def _require_port(self, word: str, name: str, argument: str) -> None:
        if name.lower() in REFUSED_ACTIONS:
            raise unsupported("action", name)
        if argument or find_port(name, self.names.ports) is None:
            choices = (*PARSERS, *PORT_ACTIONS, "drop", *self.names.ports)
            advice = "docs/support.md lists the actions, and a port's name must be in ports.txt or --ports"
            raise unknown("action", name or word, choices, advice)
