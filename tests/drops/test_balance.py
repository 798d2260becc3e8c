"""Packets in equal packets out plus named drops, whatever the rules and the traffic."""

import random
from collections import Counter

import pytest

from p4vs._drops.names import MEANINGS
from p4vs._translation.translator import Translator
from tests.oracle.case import Case
from tests.oracle.generator.pipelines import random_case
from tests.support.switch import switch_with

# Terms that only a live switch has.
_LIVE = ("segments", "dequeued", "packet_outs", "from_earlier_controllers", "to_earlier_controllers", "held")


@pytest.mark.parametrize(("first_seed", "settings"), [(0, {}), (100, {"flow_limit": 3}), (200, {"compile_budget": 50})])
def test_the_books_balance_on_random_pipelines(first_seed, settings):
    received = sent = second = 0
    with switch_with(Translator(Case((), ()).pipeline()), **settings) as switch:
        for seed in range(first_seed, first_seed + 15):
            case, chance = random_case(seed), random.Random(seed)
            switch.cache.change_rules(Translator(case.pipeline()))
            switch.cache.ahead.fill()
            traffic = [(port, frame) for _, port, frame in case.arrivals]
            traffic += [(port, frame[: chance.randrange(len(frame))]) for port, frame in chance.sample(traffic, 10)]
            second += 7
            sent += sum(map(len, switch.forward(traffic, second).values()))
            received += len(traffic)

            statistics = switch.statistics()
            balance, names = statistics["balance"], sum(map(Counter, statistics["drops_by_port"].values()), Counter())
            assert (balance["in"]["received"], balance["out"]["sent"]) == (received, sent), seed
            assert (balance["dropped"], balance["unaccounted"]) == (names.total(), 0), seed
            assert names.keys() <= MEANINGS.keys() - {"program", "stale_actions"}, seed
            assert not any(balance[side].get(term) for side in ("in", "out") for term in _LIVE), seed
    assert len(names) >= 6 and balance["in"]["copies"]
