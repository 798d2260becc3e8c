"""One OpenFlow table: its ordinary rules, and the clauses of its conjunctive matches.

A conjunction is met when a rule of each of its clauses matches, all at one priority that no ordinary
match reaches. The table is then looked up again, with `conj_id` set.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from p4vs._classifier.classifier import Classifier, Witness, rule_out
from p4vs._classifier.refinements import Refinements
from p4vs._classifier.subtable import Subtable
from p4vs._flow.slots import SLOTS, TYPED_BITS
from p4vs._rules.actions import Conjunction
from p4vs._rules.rule import Rule

CONJ_ID = SLOTS["conj_id"]
_MOST_ANSWERS = 2048


def _met(rules: Iterable[Rule]) -> Iterator[int]:
    """The ids of the conjunctions that these rules complete."""
    seen: defaultdict[int, set[int]] = defaultdict(set)
    for action in (action for rule in rules for action in rule.actions):
        if isinstance(action, Conjunction) and action.clause not in seen[action.conj_id]:
            seen[action.conj_id].add(action.clause)
            if len(seen[action.conj_id]) == action.clauses:
                yield action.conj_id


class FlowTable:
    def __init__(self, refinements: Refinements) -> None:
        self.ordinary, self.clauses = Classifier(refinements), Classifier(refinements)
        self.is_conjunctive = False
        self.bits = 0  # that the rules it has held match
        self.reads_type = False  # some rule that it has held matches the Ethernet type
        self.on_change: set[Callable[[], None]] = set()  # each is called once
        self._answers: dict[tuple[int, int], tuple[Rule | None, int]] = {}  # each with the bits that it read

    def notify(self) -> None:
        """A rule has come, gone or changed."""
        self._answers.clear()
        while self.on_change:
            self.on_change.pop()()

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
        self.notify()
        is_clause = self.is_clause(rule)
        self.is_conjunctive |= is_clause
        self.bits |= rule.mask
        self.reads_type = self.reads_type or bool(rule.mask & TYPED_BITS)
        home, other = (self.clauses, self.ordinary) if is_clause else (self.ordinary, self.clauses)
        if self.is_conjunctive and other.find(rule.value, rule.mask, rule.priority):
            other.remove(rule)
        home.insert(rule)

    def remove(self, rule: Rule) -> None:
        self.notify()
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
        if not self.is_conjunctive:
            return self.ordinary.lookup(flow, unread, witness)
        ordinary, _ = self.ordinary.lookup(flow, 0)
        winner, above, hits, missed = None, -1, list[Rule](), list[Subtable]()
        for priority, rules in self._matching_clauses(flow, ordinary.priority if ordinary else -1, hits, missed):
            for conj_id in _met(rules):
                winner, unread = self.ordinary.lookup(flow | conj_id << CONJ_ID.offset, unread, witness)
                if winner:
                    break
            if winner:
                above = priority - 1
                break
        # Either this finds the winner, or it shows that no ordinary rule outranks the conjunction.
        ordinary, unread = self.ordinary.lookup(flow, unread, witness, above)
        for clause in hits:
            if read := unread & clause.mask:
                unread ^= read
                if witness:
                    witness(read, clause, True)
        return winner or ordinary, rule_out(missed, flow, unread, witness)

    def recall(self, flow: int, unread: int) -> tuple[Rule | None, int]:
        """As `lookup`, for flows that earlier tables have made much alike."""
        key = flow & self.bits, unread & self.bits
        if (answer := self._answers.get(key)) is None:
            if len(self._answers) >= _MOST_ANSWERS:
                self._answers.clear()
            rule, left = self.lookup(*key)
            answer = self._answers[key] = rule, key[1] ^ left
        return answer[0], unread ^ answer[1]

    def _matching_clauses(
        self, flow: int, above: int, hits: list[Rule], missed: list[Subtable]
    ) -> Iterator[tuple[int, list[Rule]]]:
        """By priority, the highest first. It probes no further than it is asked to, and lists how each probe went."""
        waiting: defaultdict[int, list[Rule]] = defaultdict(list)
        for subtable in self.clauses.order_for(flow):
            if subtable.max_priority <= above:
                break
            while waiting and (priority := max(waiting)) > subtable.max_priority:
                yield priority, waiting.pop(priority)
            if (head := subtable.best.get(flow & subtable.mask)) is None:
                missed.append(subtable)
                continue
            hits.append(head)
            for rule in subtable.matching(flow):
                if rule.priority > above:
                    waiting[rule.priority].append(rule)
        yield from sorted(waiting.items(), reverse=True)
