"""v1model's meters and timestamps, by the clock of the frames, and meters over P4Runtime."""

import random
from fractions import Fraction

import grpc
import pytest
from finsy.proto import p4r

from tests.compiler.journeys import SECOND, Way, each_target, journey, order, values

pytestmark = each_target
GREEN, YELLOW, RED = range(3)
MODIFY = p4r.Update.MODIFY


def meter(datapath, name, index, **config):
    (declared,) = (each for each in datapath.program.p4info.meters if each.preamble.alias == name)
    entry = {"meter_id": declared.preamble.id, "index": {"index": index}} | ({"config": config} if config else {})
    return p4r.Entity(meter_entry=entry)


def rfc_2698(arrivals, cir, cburst, pir, pburst):
    committed, peak, before = cburst, pburst, 0
    for time, size in arrivals:
        seconds, before = Fraction(time - before, SECOND), time
        committed, peak = min(cburst, committed + cir * seconds), min(pburst, peak + pir * seconds)
        colour = RED if peak < size else YELLOW if committed < size else GREEN
        peak -= size * (colour != RED)
        committed -= size * (colour == GREEN)
        yield colour


@pytest.mark.parametrize(
    ("way", "name", "config"),
    [
        (Way.PACKET_METER, "by_packets", {"cir": 30, "cburst": 3, "pir": 70, "pburst": 5}),
        (Way.BYTE_METER, "by_bytes", {"cir": 1500, "cburst": 200, "pir": 4000, "pburst": 300}),
    ],
)
def test_colours(target, way, name, config):
    rng = random.Random(way)
    arrivals = [(time, rng.randrange(6, 100)) for time in sorted(rng.sample(range(3 * SECOND), 300))]
    with journey(target) as datapath:
        assert not datapath.client.write(MODIFY, [meter(datapath, name, 2, **config)])
        sent = [datapath.answers(1, [order(way, 2, 9).ljust(size)], time)[0] for time, size in arrivals]
        assert values(datapath.answers(1, [order(way, 1, 9), order(way, 4, 9)])) == [GREEN, 9]  # unset; absent
    units = [(time, size if way == Way.BYTE_METER else 1) for time, size in arrivals]
    assert values(sent) == list(rfc_2698(units, **config))
    assert set(values(sent)) == {GREEN, YELLOW, RED}


def test_a_config_is_read_back_refused_and_cleared(target):
    with journey(target) as datapath:
        unset, client = meter(datapath, "by_packets", 0), datapath.client
        closed = meter(datapath, "by_packets", 0, cir=0, cburst=0, pir=1, pburst=0)
        bad = [meter(datapath, "by_packets", 0, **config) for config in ({"cir": 2, "pir": 1}, {"pburst": -1})]
        failed = client.write(MODIFY, [closed, *bad, meter(datapath, "by_packets", 4)])
        codes = [grpc.StatusCode.INVALID_ARGUMENT] * 2 + [grpc.StatusCode.OUT_OF_RANGE]
        assert [failed[index].canonical_code for index in (1, 2, 3)] == [code.value[0] for code in codes]
        for clear in (lambda: client.write(MODIFY, [unset]), datapath.reset):
            client.write(MODIFY, [closed])
            assert list(client.read([unset])) == [closed]
            assert values(datapath.answers(1, [order(Way.PACKET_METER)])) == [RED]
            clear()
            assert list(client.read([unset])) == [unset]
            assert values(datapath.answers(1, [order(Way.PACKET_METER)])) == [GREEN]


def test_each_entry_has_its_direct_meter(target):
    config = p4r.MeterConfig(cir=1, cburst=1, pir=1, pburst=2)
    with journey(target) as datapath:
        first, second = (datapath.entry("policed", {"count": count}, "mark") for count in (1, 2))
        first.table_entry.meter_config.CopyFrom(config)
        datapath.insert(first, second)

        def colours(count):
            return values(datapath.answers(1, [order(Way.DIRECT_METER, count)] * 3))

        assert [colours(1), colours(2), colours(3)] == [[GREEN, YELLOW, RED], [GREEN] * 3, [9] * 3]
        assert list(datapath.client.read([first])) == [first]
        second.table_entry.ClearField("action")
        direct = p4r.Entity(direct_meter_entry={"table_entry": second.table_entry, "config": config})
        first.table_entry.ClearField("meter_config")
        assert not datapath.client.write(MODIFY, [direct, first])
        assert list(datapath.client.read([direct])) == [direct]
        assert [colours(1), colours(2)] == [[GREEN] * 3, [GREEN, YELLOW, RED]]


def test_the_clock_starts_at_the_first_frame_and_never_goes_back(target):
    times = [1_700_000_000 * SECOND + 1000 * microseconds for microseconds in (500, 507, 100, 4_000_500)]
    with journey(target) as datapath:
        assert values(datapath.answers(1, [order(Way.CLOCK)], time)[0] for time in times) == [0, 7, 7, 4_000_000]
