"""Applies add, modify and delete commands to a set of rules, as an OpenFlow 1.3 switch does."""

from dataclasses import replace

from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import NONE
from p4vs._rules.actions import Action, Group, walk
from p4vs._rules.references import ports_sent_to
from p4vs._rules.rule import ALL_TABLES, Identity, Rule
from p4vs._rules.rule_syntax import FlowMod

MAX_RULES_SEARCHED = 20_000_000  # by all the lines that must look at every rule


class RuleSet:
    def __init__(self) -> None:
        self.rules: dict[Identity, Rule] = {}
        self._searched = 0

    def apply(self, mod: FlowMod) -> int:
        """Returns how many rules it added, changed or removed."""
        if mod.command == "add":
            if "check_overlap" in mod.rule.flags:
                self._refuse_overlap(mod.rule)
            self.rules[mod.rule.identity] = mod.rule
            return 1
        chosen = self._select(mod)
        for rule in chosen:
            if mod.command.startswith("delete"):
                del self.rules[rule.identity]
            else:
                cookie = mod.rule.cookie if "cookie" in mod.settings else rule.cookie
                self.rules[rule.identity] = replace(
                    rule, actions=mod.rule.actions, file=mod.rule.file, line=mod.rule.line, cookie=cookie
                )
        return len(chosen)

    def delete_users_of(self, actions: set[Action]) -> None:
        """A switch deletes the rules of a group or a meter along with it."""
        for rule in self._search(ALL_TABLES, "delete"):
            if not actions.isdisjoint(walk(rule.actions)):
                del self.rules[rule.identity]

    def _refuse_overlap(self, new: Rule) -> None:
        for rule in self._search(new.table, "check_overlap"):
            overlaps = not (rule.value ^ new.value) & rule.mask & new.mask
            if overlaps and rule.priority == new.priority and rule.identity != new.identity:
                raise P4vsError(f"'check_overlap': the rule overlaps line {rule.line}; give it another priority")

    def _select(self, mod: FlowMod) -> list[Rule]:
        pattern = mod.rule
        if mod.command.endswith("_strict"):
            tables = range(ALL_TABLES) if pattern.table == ALL_TABLES else (pattern.table,)
            found = [rule for table in tables if (rule := self.rules.get((table, *pattern.identity[1:])))]
        else:
            found = [
                rule
                for rule in self._search(pattern.table, mod.command)
                if rule.value & pattern.mask == pattern.value and rule.mask & pattern.mask == pattern.mask
            ]
        cookie, cookie_mask = mod.settings.get("cookie_filter", (0, 0))
        port, group = mod.settings.get("out_port", NONE), mod.settings.get("out_group")
        return [
            rule
            for rule in found
            if not (rule.cookie ^ cookie) & cookie_mask
            and (port == NONE or any(port in ports_sent_to(action) for action in walk(rule.actions)))
            and (group is None or Group(group) in walk(rule.actions))
        ]

    def _search(self, table: int, word: str) -> list[Rule]:
        self._searched += len(self.rules)
        if self._searched > MAX_RULES_SEARCHED:
            raise P4vsError(
                f"too many lines with '{word}' for so many rules: such lines may search {MAX_RULES_SEARCHED:,}"
                " rules in all; use the _strict commands, or list the final rules"
            )
        return [rule for rule in self.rules.values() if table in (rule.table, ALL_TABLES)]
