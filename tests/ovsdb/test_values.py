"""Parts of applying a configuration that need no switch."""

import os
from itertools import chain, repeat
from random import Random
from types import SimpleNamespace
from unittest.mock import Mock
from uuid import UUID

import pytest

from p4vs._bridges.numbering import Numbering
from p4vs._bridges.tuning import forwarding_cores
from p4vs._errors import P4vsError
from p4vs._ovsdb import follower, host_network
from tests.support.userspace_ovs import until


def test_a_route_that_wraps_its_packets_is_passed_over(monkeypatch):
    """As iproute2 prints it, with `dst` twice."""
    routes = '[{"dst":"10.1.0.0/16","encap":"mpls","dst":"100","dev":"a"},{"dst":"10.2.0.0/16","dev":"b"}]'
    monkeypatch.setattr(host_network, "_ip", lambda *words: routes if "-4" in words else "[]")
    assert [route.link for route in host_network.read_host_network().routes] == ["b"]


def test_the_follower_outlasts_a_host_and_a_status_that_cannot_be_read(monkeypatch):
    def failing_once(error, then):
        return Mock(side_effect=chain([error], repeat(then)))

    network, configuration = object(), SimpleNamespace(other_config={})
    monkeypatch.setattr(follower, "read_host_network", failing_once(BlockingIOError(), network))
    monkeypatch.setattr(follower, "RETRY_SECONDS", 0)
    database = Mock(is_ours=True, configuration=lambda: configuration)
    switch, faults = Mock(status=failing_once(P4vsError("not now"), {})), []
    with follower.Follower(database, None).following(switch, faults.append):
        until(lambda: faults or database.write.called)
    assert not faults and switch.apply.call_args.args[0].network is network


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
