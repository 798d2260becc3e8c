"""v1model leaves much of recirculation, resubmission and truncation to bmv2, so bmv2 is asked."""

import socket

import pytest

from p4vs._cache.port_map import PortMap
from p4vs._p4runtime.program import load_program
from p4vs._targets.adapter import Tagged
from p4vs._targets.launch import Launch, find_target
from tests.compiler.harness import HERE
from tests.compiler.journeys import Way, journey, order

BMV2 = find_target("bmv2")
ORDERS = [
    *(order(way, count, 9) for way in (Way.LOOP, Way.RESUBMIT) for count in (0, 1, 4)),
    *(order(Way.TRUNCATE, *lengths) for lengths in ((20, 30), (30, 20), (200, 200))),
    *(order(way, 1, 9) for way in (Way.PACKET_METER, Way.DIRECT_METER)),
]


@pytest.mark.skipif(bool(BMV2.missing()), reason="BMV2 IS NOT INSTALLED, so passes are not compared with it")
def test_bmv2_sends_the_same_frames():
    frames = [each + bytes(range(40)) for each in ORDERS]
    with journey("dpdk") as datapath:
        ours = datapath.answers(1, frames)
    with socket.socket() as unused:
        launch = Launch(load_program(HERE / "journey/journey.p4", "bmv2"), PortMap.of([1]), stream=unused)
        with BMV2.start(launch) as running:
            wire = running.wire
            for frame, expected in zip(frames, ours, strict=True):
                wire.marker, wire.fence_ports = expected, [1]  # so sent() returns only once this very frame has left
                wire.receive([Tagged(1, 1, frame)], [])
                assert wire.sent() == []
