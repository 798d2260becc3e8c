"""The classifier and its trie under inserts and removals, against searching a list."""

from random import Random

import pytest

from p4vs._classifier.classifier import Classifier
from p4vs._classifier.refinements import Refinements
from p4vs._classifier.trie import PrefixTrie
from p4vs._flow.slots import PACKET_BITS, SLOTS
from p4vs._rules.rule import Rule


@pytest.mark.parametrize("mask", [0xFFFF_FFFF, 0xFFFF_F800, 0xF0_00_0F << 37, 0x1])
def test_a_trie_gives_the_shortest_prefix_that_differs_from_every_value(mask):
    rng, trie, values = Random(mask), PrefixTrie(mask), []
    base = rng.getrandbits(64)

    def nearby():
        return base ^ rng.getrandbits(rng.randrange(1, 64))

    for _ in range(600):
        if len(values) > 1 and rng.random() < 0.45:
            trie.remove(values.pop(rng.randrange(len(values))))
        else:
            values.append(nearby())
            trie.insert(values[-1])
        flow = nearby()
        prefixes = (mask >> at << at for at in reversed(range(64)))
        expected = next((prefix for prefix in prefixes if all((flow ^ value) & prefix for value in values)), 0)
        assert trie.tell_apart(flow) == expected


@pytest.mark.parametrize("refinements", [Refinements(), Refinements(False, False, False, False)])
def test_lookups_stay_right_as_rules_come_and_go(refinements):
    rng, classifier, rules = Random(1), Classifier(refinements), {}
    slots = [SLOTS[name] for name in ("metadata", "eth_dst", "nw_dst", "tp_src")]
    masks = [sum(slot.mask for slot in slots if rng.random() < 0.5) for _ in range(8)]

    def some_flow():
        return sum(rng.choice((0, 1, 0x8000)) << slot.offset for slot in slots)

    for _ in range(2000):
        if rules and rng.random() < 0.47:
            classifier.remove(rules.pop(rng.choice(list(rules))))
        else:
            mask = rng.choice(masks)
            rule = Rule(0, rng.randrange(5), some_flow() & mask, mask, ())
            rules[rule.identity] = rule
            classifier.insert(rule)
        flow, order = some_flow(), classifier.tie_order()
        winner, unread = classifier.lookup(flow, PACKET_BITS)
        consulted = ~unread
        for packet in (flow, flow & consulted | some_flow() & ~consulted):
            matching = [rule for rule in rules.values() if packet & rule.mask == rule.value]
            assert winner is max(matching, key=lambda rule: (rule.priority, -order.index(rule.mask)), default=None)
    for rule in rules.values():
        classifier.remove(rule)
    assert classifier.lookup(some_flow(), PACKET_BITS) == (None, PACKET_BITS)
