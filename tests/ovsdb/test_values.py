"""Parts of applying a configuration that need no switch."""

import os
from random import Random
from types import SimpleNamespace
from uuid import UUID

import pytest

from p4vs._bridges.numbering import Numbering
from p4vs._bridges.tuning import forwarding_cores


@pytest.mark.parametrize(("mask", "cores"), [("0x6", "1,2"), ("1", "0"), ("f2", "1"), ("0", None), ("two", None)])
def test_the_cpu_mask_gives_the_cores_that_exist(monkeypatch, mask, cores):
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    assert forwarding_cores(SimpleNamespace(other_config={"pmd-cpu-mask": mask})) == cores


@pytest.mark.parametrize("seed", range(20))
def test_port_numbers_are_distinct_granted_and_stable(seed):
    rng, numbering, before = Random(seed), Numbering("br0"), {}
    for _ in range(30):
        rows = [
            SimpleNamespace(
                uuid=UUID(int=n), name=f"p{n}", ofport=None, ofport_request=rng.choice((None, None, n % 5 + 1))
            )
            for n in rng.sample(range(12), 8)
        ]
        numbers, requested = numbering.assign(rows), {row.ofport_request for row in rows}
        assert len(set(numbers.values())) == len(rows)
        for number in requested - {None}:
            assert any(row.ofport_request == numbers[row.uuid] == number for row in rows)
        for row in rows:
            if row.uuid in before and not row.ofport_request and before[row.uuid] not in requested:
                assert numbers[row.uuid] == before[row.uuid]
        before = numbers
