"""Reads one line of a rule file."""

import re
from dataclasses import dataclass

from p4vs._errors import P4vsError
from p4vs._flow import fields as f
from p4vs._flow import slots as s
from p4vs._flow.forms import HEX, parse_number
from p4vs._flow.match import Term, meaningful_bits, parse_term
from p4vs._flow.match_text import format_match
from p4vs._flow.port_numbers import PortNames, parse_port
from p4vs._flow.words import quoted, unsupported
from p4vs._rules.action_syntax import parse_actions, parse_table
from p4vs._rules.actions import Action
from p4vs._rules.actions.learning import DEFAULT_PRIORITY
from p4vs._rules.consistency import DECIDING_BITS, check_actions
from p4vs._rules.rule import ALL_TABLES, LAST_TABLE, Rule
from p4vs._rules.tokens import split_argument, split_words

COMMANDS = ("add", "modify", "modify_strict", "delete", "delete_strict")
_FLAGS = ("send_flow_rem", "check_overlap", "reset_counts", "no_packet_counts", "no_byte_counts")
_STATISTICS = ("duration", "n_packets", "n_bytes", "idle_age", "hard_age", "n_offload_packets", "n_offload_bytes")
_IGNORED = (*_STATISTICS, "no_readonly_table", "allow_hidden_fields")
_TIMEOUTS = ("idle_timeout", "hard_timeout")
_SETTINGS = ("table", "priority", "cookie", "importance", "out_port", "out_group", *_TIMEOUTS, *_FLAGS, *_IGNORED)
_ACTIONS = re.compile(r"(?<![^\s,])actions?\s*=", re.IGNORECASE)
_MOST_REMEMBERED = 1 << 16


@dataclass(slots=True)
class FlowMod:
    """A line's command. For a modify or a delete, `rule` is the pattern of the rules that it means."""

    command: str
    rule: Rule
    sets_cookie: bool = False
    cookie_filter: tuple[int, int] = (0, 0)  # value and mask
    out_port: int | None = None


class RuleParser:
    """Remembers the terms and action lists that it has read, since a large file repeats most of them."""

    def __init__(self, file: str, names: PortNames) -> None:
        self.warnings: list[str] = []
        self._file, self._names = file, names
        self._terms: dict[str, Term] = {}
        self._action_lists: dict[tuple[str, int, int], tuple[Action, ...]] = {}

    def parse(self, line: str, number: int) -> FlowMod:
        found = _ACTIONS.search(line)
        words = split_words(line[: found.start()] if found else line)
        command = words.pop(0).lower() if words and words[0].lower() in COMMANDS else "add"
        deletes = command.startswith("delete")
        rule = Rule(ALL_TABLES, DEFAULT_PRIORITY, 0, 0, (), self._file, number)
        mod = FlowMod(command, rule)
        self._read_match(words, mod)
        if deletes and found:
            raise P4vsError(f"{quoted(command)} takes no actions; remove {quoted(line[found.start() :])}")
        if not deletes:
            if not found:
                raise P4vsError(f"{quoted(line)} has no actions; end it with actions=..., or actions=drop")
            if rule.table == ALL_TABLES:
                rule.table = 0
            rule.actions = self._read_actions(line[found.end() :], rule)
        return mod

    def warn(self, rule: Rule, message: str) -> None:
        self.warnings.append(f"{rule.file}:{rule.line}: {message}")

    def _read_match(self, words: list[str], mod: FlowMod) -> None:
        value = mask = 0
        terms = {}
        for word in words:
            term = self._terms.get(word)
            if term is None:
                name, text = split_argument(word)
                if name.lower() in _SETTINGS:
                    self._read_setting(name.lower(), text, mod)
                    continue
                term = parse_term(name or word, text, self._names, (*_SETTINGS, "actions="))
                if len(self._terms) < _MOST_REMEMBERED:
                    self._terms[word] = term
            covers, term_value, term_mask, _, warning = term
            if mask & covers:
                if (value ^ term_value) & mask & term_mask:
                    self.warn(mod.rule, f"{quoted(word)} overrides an earlier term of the match")
                value, mask = value & ~covers, mask & ~covers
            value, mask = value | term_value, mask | term_mask
            if warning:
                self.warn(mod.rule, warning)
            terms[word] = term
        mod.rule.value, mod.rule.mask = value, mask
        self._normalise(mod.rule, terms)

    def _normalise(self, rule: Rule, terms: dict[str, Term]) -> None:
        kept = rule.mask & meaningful_bits(rule.value)
        if kept != rule.mask:
            for word, term in terms.items():
                if term.field and term.mask & rule.mask & ~kept:
                    needs = f.HAS_PORTS if word.lower().startswith("tp_") else term.field.prerequisite
                    self.warn(
                        rule, f"{quoted(word)} is ignored, as in Open vSwitch; the rule must match {needs.advice}"
                    )
            rule.value, rule.mask = rule.value & kept, kept
        if not kept & s.L4_BITS:
            return
        if f.IS_ICMP.holds(rule.value) or f.IS_ICMPV6.holds(rule.value):
            self._make_icmp_exact(rule)
        elif rule.value & s.FRAG_LATER:
            raise P4vsError("'nw_frag=later' cannot go with L4 fields, which a later fragment lacks; remove one")

    def _make_icmp_exact(self, rule: Rule) -> None:
        """tp_src and tp_dst can spell ICMP's type and code, but those are single bytes and take no mask."""
        whole = sum(slot.mask for slot in (s.SLOTS["tp_src"], s.SLOTS["tp_dst"]) if slot.mask & rule.mask)
        exact = rule.value & ~(s.TP_BITS ^ s.ICMP_BITS), rule.mask | whole
        if exact != (rule.value, rule.mask):
            rule.value, rule.mask = exact
            self.warn(rule, f"ICMP's type and code are exact bytes, so the rule matches {format_match(*exact)}")

    def _read_setting(self, name: str, text: str, mod: FlowMod) -> None:
        if name in _IGNORED:
            return
        try:
            _apply_setting(name, text, mod, self._names)
        except P4vsError as error:
            raise P4vsError(f"{name}: {error}") from None

    def _read_actions(self, text: str, rule: Rule) -> tuple[Action, ...]:
        key = (text, rule.table, rule.value & DECIDING_BITS)
        actions = self._action_lists.get(key)
        if actions is None:
            actions = parse_actions(text, self._names)
            check_actions(actions, rule.table, rule.value)
            if len(self._action_lists) < _MOST_REMEMBERED:
                self._action_lists[key] = actions
        return actions


def _apply_setting(name: str, text: str, mod: FlowMod, names: PortNames) -> None:
    rule, deletes = mod.rule, mod.command.startswith("delete")
    if name == "table":
        rule.table = parse_table(text)
        if LAST_TABLE < rule.table < ALL_TABLES:
            raise P4vsError(f"table {quoted(text)} is reserved; write a number from 0 to {LAST_TABLE}")
    elif name == "priority" and mod.command != "delete":
        rule.priority = parse_number(text, 16)
    elif name == "cookie" and "/" in text and mod.command != "add":
        mod.cookie_filter = HEX.parse(text, 64, names)
    elif name == "cookie" and not deletes:
        rule.cookie, mod.sets_cookie = parse_number(text, 64), True
    elif name == "importance" and mod.command == "add":
        rule.importance = parse_number(text, 16)
    elif name == "out_port" and deletes:
        mod.out_port = parse_port(text, names)
    elif name == "out_group" and deletes:
        raise unsupported("filter", f"{name}={text}")
    elif name in _TIMEOUTS and not deletes:
        if parse_number(text, 16):
            raise unsupported("timeout", f"{name}={text}")
    elif name in _FLAGS and not deletes:
        rule.flags = tuple(flag for flag in _FLAGS if flag == name or flag in rule.flags)
    else:
        instead = {"priority": "use delete_strict", "cookie": f"write cookie={text[:20]}/-1 to match a cookie"}
        raise P4vsError(f"{quoted(mod.command)} does not take it; {instead.get(name, 'remove it')}")
