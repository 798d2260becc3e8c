"""The cache changes nothing, while rules are learned, age and are reloaded under it."""

import os
from dataclasses import replace
from random import Random

import pytest

from p4vs._translation.translator import Translator
from tests.oracle.controller_alone import Switch
from tests.oracle.generator.pipelines import random_case
from tests.support.switch import switch_with


def learns(case):
    return any("learn(" in rule or "normal" in rule for rule in case.rules)


def edited(case, rng):
    """Some rules are gone, some groups send elsewhere, and now and then the ports lose their settings."""
    return replace(
        case,
        rules=[rule for rule in case.rules if rng.random() < 0.85],
        groups=[rng.choice((group, group, group.replace("output:1", "output:2"))) for group in case.groups],
        port_options=case.port_options if rng.random() < 0.9 else (),
    )


@pytest.mark.parametrize("compile_budget", [0, 500])
@pytest.mark.parametrize("seed", range(int(os.environ.get("P4VS_RELOAD_SEEDS", "10"))))
def test_cached_frames_are_those_of_a_fresh_translation(seed, compile_budget):
    rng = Random(seed)
    cases = (random_case(rng.getrandbits(32), without=["ct", "dp_hash", "recirculation"]) for _ in range(100))
    case = next(filter(learns, cases))
    uncached = Switch(Translator(case.pipeline()), 0, keeps_megaflows=False)
    with switch_with(Translator(case.pipeline()), compile_budget=compile_budget) as real:
        for index, (second, port, frame) in enumerate(case.arrivals):
            assert real.forward([(port, frame)], second) == uncached.forward(second, port, frame), f"frame {index}"
            if rng.random() < 0.15:
                pipeline = edited(case, rng).pipeline()
                real.cache.change_rules(Translator(pipeline))
                uncached.change_rules(Translator(pipeline))
            if rng.random() < 0.1:
                real.cache.ahead.fill()
        assert real.statistics()["upcalls"] < len(case.arrivals)
