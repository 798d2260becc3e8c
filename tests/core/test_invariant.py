"""Every packet inside a megaflow gets the same result, through the same rules, from the linear interpreter."""

from itertools import product
from random import Random

import pytest

from p4vs._classifier.refinements import Refinements
from p4vs._flow import slots as s
from p4vs._flow.frame import extract
from p4vs._rules.load import parse_packet, parse_pipeline
from p4vs._translation.translator import Translator
from tests.support.linear import best_rule, interpret, sent_by
from tests.support.random_pipelines import PORTS_TEXT, copying_rules, random_rules, random_traffic

ALL_REFINEMENTS = [Refinements(*switches) for switches in product((True, False), repeat=4)]


def possible(flow):
    """The nearest flow that some frame has."""
    eth_type = s.ETH_TYPE.get(flow)
    flow &= s.BITS_BY_ETH_TYPE.get(eth_type, s.L2_BITS)
    transport = 0 if flow & s.FRAG_LATER else s.L4_BITS_BY_PROTOCOL.get((eth_type, s.NW_PROTO.get(flow)), 0)
    flow &= ~s.L4_BITS | transport
    if not flow & s.VLAN_PRESENT:
        return flow & ~s.VLAN_BITS
    return flow if s.VLAN_TPID.get(flow) == 0x88A8 else flow & ~s.VLAN_TPID.mask | 0x8100 << s.VLAN_TPID.offset


def inside(flow, mask, others):
    """Packets of the megaflow: the flow itself, its opposite in every free bit, and others made to fit."""
    for other in (flow, flow ^ s.PACKET_BITS, *others):
        packet = possible(flow & mask | other & ~mask)
        if packet & mask == flow & mask:
            yield packet


def holds(pipeline, translation, packet):
    outcome = interpret(pipeline, packet)
    return (
        outcome.visits == [(step.table, step.rule) for step in translation.steps]
        and outcome.sent == sent_by(translation.replicas, packet)
        and outcome.failed == (translation.error is not None)
    )


def trial(seed):
    rng = Random(seed)
    count = rng.choice((8, 25, 60))
    rules = copying_rules(rng, count) if seed % 4 == 1 else random_rules(rng, count, legacy=seed % 3 == 0)
    pipeline = parse_pipeline(rules, PORTS_TEXT)
    return rng, pipeline, [extract(frame, port) for port, frame in random_traffic(rng, 50)]


@pytest.mark.parametrize("refinements", ALL_REFINEMENTS, ids=lambda each: f"{ALL_REFINEMENTS.index(each):04b}")
def test_megaflows_are_right_for_every_packet_in_them(refinements):
    first = ALL_REFINEMENTS.index(refinements) * 100
    for seed in range(first, first + (40 if refinements == Refinements() else 5)):
        rng, pipeline, flows = trial(seed)
        translator = Translator(pipeline, refinements)
        for flow in flows:
            translation = translator.translate(flow)
            assert translation.mask <= s.PACKET_BITS
            for packet in inside(flow, translation.mask, rng.sample(flows, 4)):
                assert holds(pipeline, translation, packet), f"seed {seed}: {flow:#x} and {packet:#x}"


def test_copies_and_hops_are_right_for_every_packet_in_a_megaflow():
    copied, hops = set(), set()
    for seed in range(80):
        rng = Random(seed)
        pipeline = parse_pipeline(copying_rules(rng), PORTS_TEXT)
        translator, flows = Translator(pipeline), [extract(frame, port) for port, frame in random_traffic(rng, 30)]
        for flow in flows:
            translation = translator.translate(flow)
            copied.update(pair for replica in translation.replicas for pair in replica.rewrite.copies)
            hops.update(replica.rewrite.hops for replica in translation.replicas)
            for packet in inside(flow, translation.mask, [0, *rng.sample(flows, 3)]):
                assert holds(pipeline, translation, packet), f"seed {seed}: {flow:#x} and {packet:#x}"
    assert len(copied) >= 10
    assert hops >= {0, 1, 2}


@pytest.mark.parametrize("hops", [1, 2, 31, 40])
def test_no_megaflow_that_counts_down_takes_a_ttl_that_runs_out(hops):
    pipeline = parse_pipeline(f"ip,actions={'dec_ttl,' * hops}2", PORTS_TEXT)
    flows = [parse_packet(f"in_port=1,ip,nw_ttl={ttl}", pipeline) for ttl in range(256)]
    translations = [Translator(pipeline).translate(flow) for flow in flows]
    assert len({translation.mask for translation in translations}) == 2
    for flow, translation in zip(flows, translations, strict=True):
        assert all(holds(pipeline, translation, other) for other in flows if not (flow ^ other) & translation.mask)


def test_refinements_do_not_change_which_rules_win():
    for seed in range(5):
        _, pipeline, flows = trial(seed)
        translators = [Translator(pipeline, refinements) for refinements in ALL_REFINEMENTS]
        for flow in flows:
            assert len({tuple(step[:2] for step in each.translate(flow).steps) for each in translators}) == 1


def test_steps_say_what_each_lookup_saw():
    for seed in range(10):
        rng, pipeline, flows = trial(seed)
        translator = Translator(pipeline)
        for flow in flows:
            translation = translator.translate(flow)
            for packet in inside(flow, translation.mask, rng.sample(flows, 2)):
                for table, rule, own, constants, _, undecided in translation.steps[:20]:
                    rules = [each for each in pipeline.rules if each.table == table]
                    anything = rng.getrandbits(undecided.bit_length()) & undecided
                    assert best_rule(rules, packet & own | constants | anything) is rule


def test_the_check_fails_for_each_mask_bit_that_is_dropped():
    pipeline = parse_pipeline("tcp,nw_dst=10.0.0.0/9,tp_dst=80,actions=move:ip_src[0..3]->ip_dst[0..3],dec_ttl,2")
    flow = parse_packet("in_port=1,tcp,nw_dst=10.0.0.1,tp_dst=80,nw_ttl=9", pipeline)
    translation = Translator(pipeline).translate(flow)
    assert all(holds(pipeline, translation, packet) for packet in inside(flow, translation.mask, []))
    needed = translation.mask & s.bits_of("nw_dst", "nw_src", "tp_dst")
    assert needed.bit_count() == 9 + 4 + 16
    for bit in (1 << at for at in range(needed.bit_length()) if needed >> at & 1):
        assert not all(holds(pipeline, translation, packet) for packet in inside(flow, translation.mask ^ bit, []))


def test_random_trials_catch_a_translator_that_forgets_a_bit():
    forgotten = 1 << s.SLOTS["nw_dst"].offset + 31
    assert not all(
        holds(pipeline, translation, packet)
        for _, pipeline, flows in map(trial, range(40))
        for flow, translation in zip(flows, map(Translator(pipeline).translate, flows), strict=True)
        for packet in inside(flow, translation.mask & ~forgotten, [])
    )
