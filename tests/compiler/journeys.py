"""journey.p4 on each target that has our runtime, and its frames."""

import os
import struct
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

import pytest

from tests.compiler.harness import HERE, committed, running
from tests.t4p4s.switches import needs_switch

Way = IntEnum("Way", "LOOP RESUBMIT TRUNCATE PACKET_METER BYTE_METER DIRECT_METER FAN_OUT CLOCK ASK MIX PARK UNPARK")
RECIRCULATED, RESUBMITTED = 4, 6
SECOND = 1_000_000_000
_SWITCH = "P4VS_T4P4S_JOURNEY_SWITCH"
each_target = pytest.mark.parametrize("target", ["dpdk", pytest.param("t4p4s", marks=needs_switch(_SWITCH))])


@contextmanager
def journey(target, *, lockstep=True):
    switch = Path(os.environ[_SWITCH]) if target == "t4p4s" else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("P4VS_LIBRARIES", str(HERE / "journey"))
        with running(committed("journey"), [1], switch, lockstep=lockstep) as datapath:
            yield datapath


def order(way, count=0, value=0):
    return struct.pack("!BBI", way, count, value)


def stamp(instance_type, ingress_port, length, kept, lost):
    return struct.pack("!BHHBB", instance_type, ingress_port, length, kept, lost)


def values(frames):
    return [int.from_bytes(frame[2:6]) for frame in frames]
