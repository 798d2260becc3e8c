"""Trees of replicas on the real targets: stages, ends and later passes, against a plain interpreter."""

from collections import defaultdict
from random import Random

import pytest
from finsy.proto import p4r

from p4vs._captures.reading import MAX_FRAME_BYTES
from p4vs._errors import P4vsError
from p4vs._flow import slots as s
from p4vs._flow.frame import TOO_DEEP, extract
from p4vs._rules.meters import Band, Meter
from p4vs._translation.execute import sent_frame
from p4vs._translation.replicas import (
    NO_REWRITE,
    Encapsulate,
    Hash,
    Police,
    Recirculate,
    Relabel,
    Replica,
    Rewrite,
    Through,
    Truncate,
)
from tests.support.layered_frames import layered_frame, writing
from tests.support.scripted import (
    DP_HASH,
    KIND,
    PUNT,
    RECIRC_ID,
    TOO_MANY_TAGS,
    Scripted,
    by_pass,
    look_up,
    on_each_target,
    output,
    running,
    through,
)
from tests.support.switch import udp


def interpreted(translator, traffic):
    """Depth first, as Open vSwitch runs actions. No stage here drops or changes a frame."""
    sent = defaultdict(list)

    def run(port, frame, replicas):
        for replica in replicas:
            copy = sent_frame(frame, replica)
            if isinstance(replica.end, Recirculate):
                flow = extract(copy, port) | replica.end.recirc_id << RECIRC_ID.offset
                run(port, copy, translator.translate(flow).replicas)
            elif isinstance(replica.end, Through):
                run(port, copy, replica.end.then)
            elif isinstance(replica.end, Truncate | None):
                sent[replica.port].append(copy)

    for port, frame in traffic:
        run(port, frame, [look_up(0)])
    return sent


_WRITABLE = {
    0x0800: ("nw_src", "nw_ttl", "tp_dst"),
    0x0806: ("nw_dst", "arp_sha"),
    0x86DD: ("ipv6_src", "nd_target", "nd_reserved", "nd_options_type", "arp_sha", "arp_tha"),
}


def _random_rewrite(rng, eth_type, may_move):
    names = [name for name in ("eth_dst", *_WRITABLE.get(eth_type, ())) if rng.random() < 0.3]
    rewrite = writing(**{name: rng.choice((1, 2, rng.getrandbits(s.SLOTS[name].width))) for name in names})
    if may_move and rng.random() < 0.4:
        rewrite = rewrite._replace(
            pop_vlans=rng.randrange(3), push_vlans=((0x88A8, 7), (0x8100, 9))[: rng.randrange(3)]
        )
    if may_move and rng.random() < 0.3:
        pushes = (0x5040, 0x6040, 0x7140)[rng.randrange(4) :]
        rewrite = rewrite._replace(labels=Relabel(rng.randrange(4), pushes, 0x8847 if pushes else 0x0800))
    return rewrite


def _random_tree(rng, flow, depth=0):
    eth_type, lookups = s.network_type(flow), RECIRC_ID.get(flow)
    for _ in range(rng.choice((1, 1, 2, 3))):
        kind = rng.randrange(8)
        rewrite = rng.choice((NO_REWRITE, _random_rewrite(rng, eth_type, may_move=kind > 1)))
        if kind < 2 and depth < 2:
            yield through(rng.choice((Hash(1, True), Police(1))), *_random_tree(rng, flow, depth + 1), rewrite=rewrite)
        elif kind < 4 and lookups < 2:
            yield look_up(lookups + 1, rewrite)
        else:
            yield Replica(rng.randint(2, 4), rewrite, Truncate(rng.randint(14, 90)) if kind == 7 else None)


@pytest.mark.parametrize("by_controller", [False, True])
@on_each_target
def test_random_trees_do_what_they_say(target, by_controller):
    translator, rng = Scripted(lambda flow: _random_tree(Random(flow), flow)), Random(1)
    frames = (layered_frame(rng) for _ in range(150 if target == "bmv2" else 2500))
    traffic = [(1, frame) for frame in frames if bool(extract(frame, 1) & TOO_DEEP) == by_controller]
    expected = interpreted(translator, traffic)
    with running(target, translator) as switch:
        sent, statistics = switch.forward(traffic), switch.statistics()
    if target == "bmv2" or by_controller:  # neither keeps the order of one frame's passes
        sent, expected = ({port: sorted(frames) for port, frames in each.items()} for each in (sent, expected))
    assert sent == expected
    assert not any(statistics["drops"].values())


@on_each_target
def test_a_stage_and_a_second_pass_cost_one_upcall_for_each_lookup(target):
    translator = by_pass([through(Hash(0, False), look_up(1))], [through(Police(1), output(2), output(3))])
    traffic = [(1, udp(source_port=port)) for port in range(40)]
    with running(target, translator) as switch:
        assert switch.forward(traffic) == interpreted(translator, traffic)
        statistics = switch.statistics()
    assert (statistics["upcalls"], statistics["microflow_hits"] + statistics["megaflow_hits"]) == (2, 78)


@on_each_target
def test_ends_that_lead_nowhere_are_counted_by_name(target):
    translator = by_pass([PUNT, Replica(900, NO_REWRITE, Encapsulate(1)), look_up(1)], [output(2), look_up(1)])
    with running(target, translator) as switch:
        assert switch.forward([(1, udp())] * 3) == {2: [udp()] * 3 * 8}
        statistics = switch.statistics()
    assert statistics["upcalls"] == 2
    dropped = {reason: count for reason, count in statistics["drops"].items() if count}
    assert dropped == {"punt": 3, "no_underlay": 3, "too_many_passes": 3}


@on_each_target
def test_a_hash_spreads_connections_and_keeps_each_together(target):
    def script(flow):
        return [output(2 + DP_HASH.get(flow))] if RECIRC_ID.get(flow) else [through(Hash(5, True), look_up(1))]

    frames = [udp(source_port=port) for port in range(100)]
    with running(target, Scripted(script, KIND | 1 << DP_HASH.offset)) as switch:
        first = switch.forward([(1, frame) for frame in frames])
        assert switch.forward([(1, frame) for frame in frames]) == first
        assert switch.statistics()["upcalls"] == 3
    assert 35 < len(first[2]) < 65
    assert len(first[2]) + len(first[3]) == 100


def _meter(number, *bands, unit="pktps"):
    return Meter(number, frozenset({unit}), tuple(Band("drop", *band) for band in bands))


@on_each_target
def test_meters_in_a_row_go_by_the_captures_clock(target):
    meters = _meter(1, (10, 6)), _meter(2, (1, 2), (400, 1000), unit="kbps")
    translator = by_pass([through(Police(1), output(2), through(Police(2), output(3)))], meters=meters)
    frame = udp(payload=bytes(83))  # one kilobit
    with running(target, translator) as switch:
        rounds = [switch.forward([(1, frame)] * 8, second) for second in (1000, 1000.3, 1001, 5000)]
        statistics = switch.statistics()
    assert [(len(sent[2]), len(sent[3])) for sent in rounds] == [(6, 2), (3, 0), (6, 1), (6, 2)]
    assert statistics["meters"] == {
        1: {"packets": 32, "bytes": 32 * 125, "bands": [{"packets": 11, "bytes": 11 * 125}]},
        2: {"packets": 21, "bytes": 21 * 125, "bands": [{"packets": 16, "bytes": 2000}, {"packets": 0, "bytes": 0}]},
    }
    assert statistics["drops"]["meter"] == 27


def test_a_changed_meter_starts_afresh_and_others_go_on():
    first, second = _meter(1, (1, 2)), _meter(2, (1, 2))
    translator = by_pass([through(Police(1), output(2)), through(Police(2), output(3))], meters=(first, second))
    with running("dpdk", translator) as switch:
        switch.forward([(1, udp())] * 5)
        switch.cache.meters.set({1: first, 2: _meter(2, (1, 3))})
        assert switch.forward([(1, udp())] * 5) == {3: [udp()] * 3}
        assert [each["packets"] for each in switch.statistics()["meters"].values()] == [10, 5]
        switch.cache.meters.set({})
        assert switch.forward([(1, udp())]) == {2: [udp()], 3: [udp()]}
        with pytest.raises(P4vsError, match="meter 7 has 9 bands; give 8 at most"):
            switch.cache.meters.set({7: _meter(7, *[(1, 1)] * 9)})


@on_each_target
def test_stages_work_when_the_controller_runs_the_list(target):
    metered = through(Police(1), output(3, TOO_MANY_TAGS), look_up(1))
    translator = by_pass([output(2, TOO_MANY_TAGS), PUNT, metered], [output(4)], meters=[_meter(1, (1, 2))])
    traffic = [(1, udp(host)) for host in range(5)]
    with running(target, translator) as switch:
        sent, statistics = switch.forward(traffic), switch.statistics()
    assert sent == interpreted(translator, traffic[:2]) | {2: interpreted(translator, traffic)[2]}
    assert (statistics["run_by_controller"], statistics["drops"]["meter"], statistics["drops"]["punt"]) == (5, 3, 5)


def test_nested_lists_go_when_their_megaflow_has():
    translator = by_pass([output(2), through(Police(1), output(3), through(Police(2), look_up(1)))], [output(4)])
    with running("dpdk", translator) as switch:
        switch.forward([(1, udp())])
        for second in range(1, 40):
            switch.forward([(1, b"")], second)
        assert not list(switch.client.read([p4r.Entity(table_entry=p4r.TableEntry())]))


@on_each_target
def test_the_longest_frames_miss_in_every_pass_and_grow(target):
    tagged = Rewrite(push_vlans=((0x8100, 1),))
    translator = by_pass([through(Hash(0, False), look_up(1, writing(nw_ttl=3)))], [output(2, tagged), output(3)])
    traffic = [(port, udp(payload=bytes(size - 42))) for port, size in ((1, 9018), (4, MAX_FRAME_BYTES))] * 2
    with running(target, translator) as switch:
        assert switch.forward(traffic) == interpreted(translator, traffic)
