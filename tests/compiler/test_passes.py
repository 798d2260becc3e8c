"""Recirculation, resubmission and truncation, alone and in bursts, and how they meet the miss queue."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from finsy.proto import p4r

from p4vs._p4runtime.runtime_statistics import read_runtime_statistics
from tests.compiler.journeys import RECIRCULATED, RESUBMITTED, Way, each_target, journey, order, stamp, values

pytestmark = each_target
in_both_modes = pytest.mark.parametrize("lockstep", [True, False], ids=["lockstep", "bursts"])
AGAIN = 0  # a port from which a replica recirculates


def looped(count, payload):
    stamps = [stamp(RECIRCULATED if n else 0, 0 if n else 1, 6 + 7 * n + len(payload), n, 0) for n in range(count + 1)]
    return order(Way.LOOP, count) + b"".join(reversed(stamps)) + payload


def group(*ports):
    replicas = [{"egress_port": port, "instance": instance} for instance, port in enumerate(ports, 1)]
    entry = {"multicast_group_id": 1, "replicas": replicas}
    return p4r.Entity(packet_replication_engine_entry={"multicast_group_entry": entry})


def drops(datapath):
    return {reason: count for reason, count in read_runtime_statistics(datapath.client).drops.items() if count}


@in_both_modes
def test_a_recirculated_frame_has_its_changes_and_only_its_field_list(target, lockstep):
    rng = random.Random(1)
    cases = [(rng.randrange(6), rng.randbytes(rng.randrange(50))) for _ in range(500)]
    with journey(target, lockstep=lockstep) as datapath:
        sent = datapath.answers(1, [order(Way.LOOP, count) + payload for count, payload in cases])
    expected = [looped(*case) for case in cases]
    if lockstep:
        assert sent == expected
    else:  # frames with as many passes stay in order
        assert sent != expected
        assert sorted(sent, key=lambda frame: frame[1]) == sorted(expected, key=lambda frame: frame[1])


@in_both_modes
def test_a_resubmitted_frame_is_as_it_came(target, lockstep):
    with journey(target, lockstep=lockstep) as datapath:
        sent = datapath.answers(1, [order(Way.RESUBMIT, 3, value) + b"rest" for value in range(100)])
    assert sent == [order(Way.RESUBMIT, 3, n + 1) + stamp(RESUBMITTED, 0, 10, 3, 3) + b"rest" for n in range(100)]


def test_the_shortest_truncation_holds(target):
    cases = [(20, 30), (30, 20), (200, 1 << 31), (3, 9)]
    frames = [order(Way.TRUNCATE, *case) + bytes(range(60)) for case in cases]
    with journey(target) as datapath:
        assert datapath.answers(1, frames) == [frame[: min(case)] for frame, case in zip(frames, cases, strict=True)]


def test_in_lockstep_replicas_run_depth_first(target):
    with journey(target) as datapath:
        datapath.insert(group(AGAIN, 1, AGAIN))
        sent = datapath.answers(1, [order(Way.FAN_OUT, 2)])
    assert values(sent) == [0x11, 0x12, 0x13, 0x2, 0x31, 0x32, 0x33]


@in_both_modes
def test_endless_passes_are_dropped_and_spare_other_frames(target, lockstep):
    with journey(target, lockstep=lockstep) as datapath:
        assert datapath.answers(1, [order(Way.RESUBMIT, 65), order(Way.RESUBMIT, 64)])[0][1] == 64
        assert drops(datapath) == {"recirculation_limit": 1}
        datapath.insert(group(AGAIN, AGAIN, AGAIN))
        for _ in range(3):  # nothing leaks
            assert datapath.answers(1, [order(Way.FAN_OUT, 200), order(Way.LOOP, 3)]) == [looped(3, b"")]
        assert set(drops(datapath)) == {"recirculation_limit"}


@in_both_modes
def test_a_held_packet_goes_on_from_where_it_waited(target, lockstep):
    with journey(target, lockstep=lockstep) as datapath, ThreadPoolExecutor(1) as thread:
        sent = thread.submit(datapath.answers, 1, [order(Way.ASK, 5)] * 50)
        upcall = datapath.packet_ins.get(timeout=60)
        datapath.insert(datapath.entry("known", {"count": 5}, "NoAction"))
        metadata = [{"metadata_id": number, "value": value} for number, value in upcall.metadata.items()]
        answer = p4r.PacketOut(payload=order(Way.LOOP, 2), metadata=metadata)
        datapath.client.send(p4r.StreamMessageRequest(packet=answer))
        first, *released = sent.result()
        assert datapath.packet_ins.empty()
    assert upcall.payload == order(Way.ASK, 5, 0)
    assert first[:2] == order(Way.LOOP, 2)[:2], "the packet-out's own passes come first"
    assert released == [order(Way.ASK, 5, number) + stamp(RECIRCULATED, 0, 6, 7, 0) for number in range(1, 50)]
