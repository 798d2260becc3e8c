"""Egress queues as ports. tests/native/shaper_test.c has the rates, on a clock of its own."""

import os
import time

import pytest

from p4vs._errors import P4vsError
from tests.ports.front_end import Guest
from tests.ports.support import eventually, switch_in
from tests.support.switch import udp

RULES = "".join(f"in_port=1,ip,nw_dst=10.0.0.{port},actions={port}\n" for port in (2, 3, 4))


@pytest.fixture
def rig(tmp_path):
    with (
        switch_in(None, tmp_path, RULES, cores=tuple(sorted(os.sched_getaffinity(0))[:2]), max_sleep=500) as switch,
        Guest() as one,
        Guest() as two,
    ):
        for number, guest in enumerate((one, two), 1):
            switch.add(number, f"vhost:{tmp_path}/{number}")
            guest.connect(tmp_path / str(number))
        yield switch, one, two
        assert switch.balances() and switch.supervisor.restarts == 0


def test_a_queue_sends_in_order_and_no_faster_than_its_rate(rig):
    switch, one, two = rig
    frames = [udp(3, payload=bytes([number]) * 958) for number in range(26)]
    for rates in ("max=800000", "min=8000,total=800000"):
        switch.add(3, f"queue:2,{rates}")
        start = time.monotonic()
        for frame in frames:
            one.send(frame)
        assert [two.receive()[1] for _ in frames] == frames
        assert time.monotonic() - start > 0.24
        assert switch.ports()[3].tx_bytes == 26000
        switch.remove(3)


def test_a_full_default_queue_drops_its_own_frames_alone(rig):
    switch, one, two = rig
    switch.add(3, "queue:2,max=1,default")
    switch.add(4, "queue:2")
    frame = udp(2, payload=bytes(982))
    assert one.passes_to(two, frame)
    for _ in range(130):
        one.send(frame)
    assert one.passes_to(two, udp(4))
    eventually(lambda: switch.statistics()["drops_by_port"].get(1) == {"egress_queue_full": 2})
    assert (switch.ports()[3].tx_packets, switch.ports()[3].tx_dropped, switch.ports()[2].tx_packets) == (129, 2, 2)
    assert switch.balances()
    switch.remove(3)
    assert switch.statistics()["drops_by_port"][1]["tx_link_down"] == 128 and one.passes_to(two, frame)


def test_bad_queues_are_refused_and_a_parent_may_come_late(rig):
    switch, one, two = rig
    switch.add(3, "queue:5,default")
    for text, cause in {
        "": "is wrong at ''",
        "510": "is wrong at '510'",
        "2,max=1e6": "is wrong at 'e6'",
        "2,max=-1": "is wrong at ',max=-1'",
        "2,max=99999999999999999999": "is wrong",
        "2,burst=1": "is wrong",
        "2,min=2,max=1": "min above its max",
        "3": "cannot have queues",
        "4": "cannot have queues",
        "5,default": "has a default queue already",
    }.items():
        with pytest.raises(P4vsError, match=cause):
            switch.add(4, f"queue:{text}")
    assert not switch.ports()[3].link_up
    one.send(udp(3))
    eventually(lambda: switch.ports()[3].tx_dropped)
    switch.add(5, "loop:2")
    one.send(udp(3))
    eventually(lambda: switch.ports()[2].rx_packets)
    assert switch.ports()[3].link_up and one.passes_to(two, udp(2))
