"""One OpenFlow table: its ordinary rules, and the clauses of its conjunctive matches.

A conjunction is met when a rule of each of its clauses matches, all at one priority that no ordinary
match reaches. The table is then looked up again, with `conj_id` set.
"""

from operator import itemgetter

from p4vs import _kernel
from p4vs._classifier.classifier import Classifier, Witness, rule_out
from p4vs._classifier.refinements import Refinements
from p4vs._classifier.subtable import Match
from p4vs._flow.slots import SLOTS, TYPED_BITS
from p4vs._rules.actions import Conjunction
from p4vs._rules.rule import Rule

CONJ_ID = SLOTS["conj_id"]


class FlowTable:
    __slots__ = ("bits", "clauses", "is_conjunctive", "ordinary", "reads_type")

    def __init__(self, refinements: Refinements) -> None:
        self.ordinary, self.clauses = Classifier(refinements), Classifier(refinements)
        self.is_conjunctive = False
        self.bits = 0  # that the rules it has held match
        self.reads_type = False  # some rule that it has held matches the Ethernet type

    @staticmethod
    def is_clause(rule: Rule) -> bool:
        return Conjunction in map(type, rule.actions)

    def within(self, value: int, mask: int) -> list[Rule]:
        """The rules that match no packet outside this match, by priority."""
        rules = (*self.ordinary.within(value, mask), *self.clauses.within(value, mask))
        return sorted(rules, key=lambda rule: -rule.priority)

    def find(self, like: Rule) -> Rule | None:
        """The rule of the same match and priority."""
        key = like.value, like.mask, like.priority
        return self.ordinary.find(*key) or self.clauses.find(*key)

    def insert(self, rule: Rule) -> None:
        """Replaces any rule of the same match and priority."""
        is_clause = self.is_clause(rule)
        self.is_conjunctive |= is_clause
        self.bits |= rule.mask
        self.reads_type = self.reads_type or bool(rule.mask & TYPED_BITS)
        home, other = (self.clauses, self.ordinary) if is_clause else (self.ordinary, self.clauses)
        if self.is_conjunctive and other.find(rule.value, rule.mask, rule.priority):
            other.remove(rule)
        home.insert(rule)

    def remove(self, rule: Rule) -> None:
        (self.clauses if self.is_clause(rule) else self.ordinary).remove(rule)
        self.is_conjunctive = bool(self.clauses)

    def decides_order(self, rule: Rule, comes: bool) -> bool:
        return not self.is_clause(rule) and self.ordinary.decides_order(rule, comes)

    def tied_priorities(self) -> set[int]:
        return self.ordinary.tied_priorities()

    def tie_order(self) -> list[int]:
        return self.ordinary.tie_order()

    def lookup(self, flow: int, unread: int, witness: Witness | None = None) -> tuple[Rule | None, int]:
        """The winning rule, and `unread` less the bits that the answer rests on."""
        if not witness and (kernel := _kernel.loaded):
            return kernel.look_up(self, flow, unread)
        if not self.is_conjunctive:
            return self.ordinary.lookup(flow, unread, witness)
        ordinary, _ = self.ordinary.lookup(flow, 0)
        winner, above, floor = None, -1, ordinary.priority if ordinary else -1
        probes = [(each, each.match(flow)) for each in self.clauses.order_for(flow) if each.max_priority > floor]
        for priority, conj_id in self.conjunctions_met([match for _, match in probes if match], floor):
            winner, unread = self.ordinary.lookup(flow | conj_id, unread, witness)
            if winner:
                above = priority - 1
                break
        # Either this finds the winner, or it shows that no ordinary rule outranks the conjunction.
        ordinary, unread = self.ordinary.lookup(flow, unread, witness, above)
        probes = [probe for probe in probes if probe[0].max_priority > above]
        for subtable, match in probes:
            if match and (read := unread & subtable.mask):
                unread ^= read
                if witness:
                    witness(read, match[0], True)
        return winner or ordinary, rule_out((each for each, match in probes if not match), flow, unread, witness)

    @staticmethod
    def conjunctions_met(matches: list[Match], floor: int) -> list[tuple[int, int]]:
        """By these clauses, above a priority: each one's priority, the highest first, and its id in flow position."""
        seen: dict[tuple[int, int], int] = {}  # a bit for each clause
        met = []
        for head, others in matches:
            for rule in (head, *others.values()) if others else (head,):
                for action in rule.actions if rule.priority > floor else ():
                    if isinstance(action, Conjunction):
                        before = seen.get(key := (rule.priority, action.conj_id), 0)
                        after = seen[key] = before | 1 << action.clause
                        if after != before and after.bit_count() == action.clauses:
                            met.append((rule.priority, action.conj_id << CONJ_ID.offset))
        return sorted(met, key=itemgetter(0), reverse=True)
