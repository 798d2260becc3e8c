"""The rules of one table that share a mask."""

from collections.abc import Iterator
from itertools import accumulate
from operator import or_

from p4vs._classifier.refinements import Refinements
from p4vs._classifier.trie import PrefixTrie
from p4vs._flow.slots import L2_BITS, L4_BITS, PACKET_BITS, PIPELINE_BITS, TP_BITS, bits_of
from p4vs._kernel.interface import Kernel, Twin
from p4vs._rules.rule import Rule

_NEIGHBOUR = bits_of("nd_target", "nd_reserved", "nd_options_type")
_ORIGINAL_ADDRESSES = bits_of("ct_nw_src", "ct_nw_dst", "ct_ipv6_src", "ct_ipv6_dst", "ct_nw_proto")
_ORIGINAL_PORTS = bits_of("ct_tp_src", "ct_tp_dst")
# Registers, connection and tunnel, L2, L3, TCP flags, ports and neighbour discovery. Each includes those before it.
_STAGES = tuple(
    accumulate(
        (
            PIPELINE_BITS | bits_of("in_port", "recirc_id"),
            ~(PACKET_BITS | _ORIGINAL_ADDRESSES | _ORIGINAL_PORTS),
            L2_BITS,
            PACKET_BITS & ~L4_BITS & ~_NEIGHBOUR | _ORIGINAL_ADDRESSES,
            bits_of("tcp_flags"),
            TP_BITS | _ORIGINAL_PORTS,
            _NEIGHBOUR,
        ),
        or_,
    )
)
# In order of preference. The two ports make one value, source first.
_ADDRESSES = ("nw_dst", "nw_src", "ipv6_dst", "ipv6_src")
_TRIE_FIELDS = (*map(bits_of, _ADDRESSES), TP_BITS, *(bits_of(f"ct_{name}") for name in _ADDRESSES), _ORIGINAL_PORTS)

Match = tuple[Rule, dict[int, Rule] | None]  # the best rule for a value, and the others by priority


class Subtable:
    __slots__ = ("_outranked", "_stages", "_tries", "_twin", "best", "mask", "max_priority", "priorities", "since")

    def __init__(self, mask: int, refinements: Refinements) -> None:
        self.mask = mask
        self.best: dict[int, Rule] = {}  # for each value, the rule of highest priority
        self.max_priority = -1  # may be too high after a removal, until `settle`
        self.since = 0  # when it reached that priority, by the classifier's count
        self._outranked: dict[int, dict[int, Rule]] = {}  # the other rules, by value and priority
        self.priorities: dict[int, int] = {}
        stages = dict.fromkeys(mask & stage for stage in _STAGES) if refinements.staged_lookup else {}
        # Each stage short of the whole mask counts the values that rules have in it.
        self._stages: list[tuple[int, dict[int, int]]] = [(stage, {}) for stage in stages if stage not in (0, mask)]
        fields = _TRIE_FIELDS if refinements.prefix_tracking else ()
        self._tries = [PrefixTrie(mask & field) for field in fields if mask & field]
        self._twin: Twin | None = None

    def twin(self, kernel: Kernel) -> Twin:
        """The kernel's copy, which from then on follows each change."""
        if self._twin is None:
            stages, fields = tuple(stage for stage, _ in self._stages), tuple(trie.mask for trie in self._tries)
            self._twin = kernel.Twin(self.mask, stages, fields)
            for value in self.best:
                self._tell_twin(value)
        return self._twin

    def _tell_twin(self, value: int) -> None:
        if self._twin is None:
            return
        if match := self.match(value):
            self._twin.put(value, match, match[0].priority)
        else:
            self._twin.remove(value)

    def insert(self, rule: Rule) -> Rule | None:
        """Returns the rule of the same match and priority that it replaces."""
        value = rule.value
        head = self.best.get(value)
        replaced = None
        if head is None:
            self.best[value] = rule
            self._index(value)
        elif head.priority == rule.priority:
            self.best[value], replaced = rule, head
        else:
            self.best[value], loser = (rule, head) if rule.priority > head.priority else (head, rule)
            others = self._outranked.setdefault(value, {})
            replaced = others.get(loser.priority)
            others[loser.priority] = loser
        if replaced is None:
            count_up(self.priorities, rule.priority)
        self._tell_twin(value)
        return replaced

    def remove(self, rule: Rule) -> None:
        value = rule.value
        others = self._outranked.get(value, {})
        if self.best[value].priority != rule.priority:
            del others[rule.priority]
        elif others:
            self.best[value] = others.pop(max(others))
        else:
            del self.best[value]
            self._unindex(value)
        if not others:
            self._outranked.pop(value, None)
        count_down(self.priorities, rule.priority)
        self._tell_twin(value)

    def match(self, flow: int) -> Match | None:
        head = self.best.get(value := flow & self.mask)
        return (head, self._outranked.get(value)) if head else None

    def matching(self, flow: int) -> Iterator[Rule]:
        """The rules of every priority, the highest first."""
        value = flow & self.mask
        if head := self.best.get(value):
            yield head
            yield from self._outranked.get(value, {}).values()

    def within(self, value: int, mask: int) -> Iterator[Rule]:
        """Those that agree with a match whose mask lies within this one."""
        for each in (value,) if mask == self.mask else [each for each in self.best if each & mask == value]:
            yield from self.matching(each)

    def is_last_of_its_priority(self, rule: Rule) -> bool:
        return self.priorities[rule.priority] == 1

    def nearest(self, flow: int) -> Rule:
        """The rule that is hardest to tell from the flow, and so decides what `rule_out` must read."""

        def likeness(value: int) -> tuple[int, ...]:
            difference = (value ^ flow) & self.mask
            stages_passed = sum(not difference & stage for stage, _ in self._stages)
            return stages_passed, *(-(difference & trie.mask).bit_length() for trie in self._tries)

        return self.best[max(self.best, key=likeness)]

    def settle(self) -> None:
        if self.max_priority not in self.priorities:
            self.max_priority = max(self.priorities)

    def rule_out(self, flow: int, unread: int) -> int:
        """Which of the `unread` bits it takes to show that no rule here matches the flow.

        It must be true that none matches.
        """
        proof, passed = self.mask, 0
        for stage, values in self._stages:
            if flow & stage not in values:
                proof = stage
                break
            passed = stage
        if not proof & unread:
            return 0
        shorter = 0
        for trie in self._tries:
            if prefix := trie.tell_apart(flow):
                if not prefix & unread:
                    return 0
                if not shorter and prefix & proof:
                    shorter = prefix
        # The prefix alone is proof. Taking the stages before it too costs few megaflows and saves masks.
        return (shorter | passed if shorter else proof) & unread

    def _index(self, value: int) -> None:
        for stage, values in self._stages:
            count_up(values, value & stage)
        for trie in self._tries:
            trie.insert(value)

    def _unindex(self, value: int) -> None:
        for stage, values in self._stages:
            count_down(values, value & stage)
        for trie in self._tries:
            trie.remove(value)


def count_up(counts: dict[int, int], key: int) -> None:
    counts[key] = counts.get(key, 0) + 1


def count_down(counts: dict[int, int], key: int) -> None:
    counts[key] -= 1
    if not counts[key]:
        del counts[key]
