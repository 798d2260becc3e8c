"""An entry that is compiled ahead is right for every packet on which it wins, by the linear interpreter."""

from random import Random

import pytest

from p4vs._ahead.explorer import stand_in
from p4vs._ahead.search import LEARNED_PRIORITY, Search
from p4vs._rules.load import parse_packet, parse_pipeline
from p4vs._translation.translator import Translator
from tests.core.test_invariant import holds, inside, trial
from tests.support.random_pipelines import PORTS, PORTS_TEXT


def compiled(pipeline, budget=5000):
    search = Search(Translator(pipeline), PORTS, budget)
    list(search.run())
    return search


def winner(entries, packet):
    matching = [entry for entry in entries if packet & entry.cube.mask == entry.cube.value]
    assert len({entry.priority for entry in matching}) == len(matching)  # or the target could choose either
    return max(matching, key=lambda entry: entry.priority, default=None)


def faults(rng, pipeline, entries, flows):
    """For each packet that hits, whether it goes astray. The packets lie in and around the entries."""
    cubes = [entry.cube for entry in rng.sample(entries, min(len(entries), 40))]
    for packet in (
        *flows,
        *(each for cube in cubes for each in inside(stand_in(cube), cube.mask, rng.sample(flows, 2))),
    ):
        if (entry := winner(entries, packet)) and entry.translation:
            yield not holds(pipeline, entry.translation, packet)


@pytest.mark.parametrize("budget", [10, 150, 2000])
def test_entries_are_right_wherever_they_win(budget):
    hits = 0
    for seed in range(budget, budget + 30):
        rng, pipeline, flows = trial(seed)
        entries = compiled(pipeline, budget).entries
        assert len(entries) <= budget and all(0 < entry.priority < LEARNED_PRIORITY for entry in entries)
        results = list(faults(rng, pipeline, entries, flows))
        assert not any(results), f"seed {seed}"
        hits += len(results)
    assert hits > min(budget, 1000)


@pytest.mark.parametrize("damage", ["no holes", "reversed"])
def test_the_check_catches_lost_holes_and_a_wrong_order(damage):
    def damaged(entries):
        if damage == "no holes":
            return [entry for entry in entries if entry.translation]
        return [entry._replace(priority=LEARNED_PRIORITY - entry.priority) for entry in entries]

    trials = map(trial, range(30))
    assert any(any(faults(rng, rules, damaged(compiled(rules, 500).entries), flows)) for rng, rules, flows in trials)


def test_overlap_saves_the_cross_product():
    routes = "".join(f"priority=2,ip,nw_dst=10.{net}.0.0/16,actions=2\n" for net in range(50))
    blocked = "".join(f"priority=3,tcp,tp_dst={port},actions=drop\n" for port in range(1, 51))
    entries = compiled(parse_pipeline(routes + blocked, PORTS_TEXT)).entries
    assert len(entries) == len(PORTS) * (50 + 50 + 1)


def test_what_learns_is_left_to_the_controller():
    rules = "priority=2,udp,actions=learn(table=1,eth_dst=eth_src),2\npriority=1,ip,actions=3"
    pipeline = parse_pipeline(rules, PORTS_TEXT)
    search = compiled(pipeline)
    assert winner(search.entries, parse_packet("in_port=1,udp", pipeline)).translation is None
    assert winner(search.entries, parse_packet("in_port=1,tcp", pipeline)).translation.replicas[0].port == 3
    assert (search.left_to_learn, search.unfinished) == (len(PORTS), 0)


def test_the_same_rules_give_the_same_entries():
    _, pipeline, _ = trial(Random(1).randrange(100))
    first, second = ([entry[:2] for entry in compiled(pipeline, 300).entries] for _ in range(2))
    assert first == second != []
