"""The kernel gives the very translation that the Python alone gives."""

import gc
import sys
from dataclasses import replace
from itertools import islice, repeat
from random import Random
from unittest.mock import patch

import pytest

from p4vs import _kernel
from p4vs._classifier.flow_table import CONJ_ID, FlowTable
from p4vs._classifier.refinements import Refinements
from p4vs._flow.frame import extract
from p4vs._kernel.loading import load_kernel
from p4vs._megaflows.batch import Batch
from p4vs._rules.load import parse_packet, parse_pipeline
from p4vs._translation.editing import Edit
from p4vs._translation.passes import Pass, next_passes
from p4vs._translation.translator import Translator
from tests.support.random_pipelines import PORTS_TEXT, copying_rules, random_rules, random_traffic

TABLES = 14
MATCHES = (
    *("", "", "", "ip", "tcp", "udp", "arp", "ipv6", "in_port=1", "dl_dst=01:00:00:00:00:00/01:00:00:00:00:00"),
    *("ip,nw_dst=10.0.0.0/8", "ip,nw_src=10.0.0.1", "tcp,tp_dst=80", "ip,nw_ttl=63", "vlan_tci=0x1000/0x1000"),
    *("reg0=1", "reg0=2/2", "reg1=0", "reg1=0x0a000000/0xff000000", "xreg0=0x100000001", "reg2=6/0xff"),
)
WRITES = (
    *("load:1->reg0", "set_field:2/3->reg0", "load:0->reg1", "load:1->xreg0[32..33]", "load:6->reg2[0..7]"),
    *("set_field:1->metadata", "set_field:2->metadata", "set_field:00:00:00:00:00:09->eth_dst"),
    *(
        "move:reg0->xxreg0[3..34]",
        "move:reg1[24..31]->reg2[0..7]",
        "move:xxreg0[0..47]->eth_src",
        "move:xxreg0->xxreg1",
    ),
)
OTHERS = (
    *("move:ip_dst->reg1", "move:nw_proto->reg2[0..7]", "dec_ttl", "output:2", "resubmit(,13)", "resubmit(2,12)"),
    *("mod_nw_src:10.0.0.1", "clone(resubmit(,9))", "ct(table=7)", "controller(pause)", "push_mpls:0x8847"),
)


def chain_rule(rng, table):
    match = rng.choice(MATCHES)
    actions = [rng.choice(WRITES) for _ in range(rng.choice((0, 0, 1, 3)))]
    if match.startswith(("ip,", "tcp", "udp")) and rng.random() < 0.6:
        actions.insert(0, rng.choice(OTHERS))
    later = table + rng.choice((1, 1, 1, 2))
    actions.append(rng.choice((f"resubmit(,{later})", f"goto_table:{later}")) if table < TABLES - 1 else "output:3")
    metadata = rng.choice(("", "", "metadata=1", "metadata=2"))
    fields = (f"table={table},priority={rng.randrange(1, 6)}", match, metadata, f"actions={','.join(actions)}")
    return ",".join(filter(None, fields))


def chains(rng):
    rules = [f"table={table},priority=0,actions=resubmit(,{table + 1})" for table in range(TABLES) if table != 11]
    rules += [chain_rule(rng, table) for table in range(TABLES) for _ in range(rng.randrange(5))]
    rules += [
        "table=5,priority=9,tcp,actions=conjunction(1,1/2)",
        "table=5,priority=9,reg0=1,actions=conjunction(1,2/2)",
        "table=5,priority=9,conj_id=1,actions=load:3->reg3,resubmit(,6)",
    ]
    return parse_pipeline("\n".join(rules), PORTS_TEXT)


def walked(translator, flow):
    with patch.object(_kernel, "loaded", None):
        return translator.translate(flow)


def assert_alike_in_every_pass(translator, flows, rng):
    waiting = [Pass(flow) for flow in flows]
    for packet in islice(waiting, 4 * len(flows)):
        translation = translator.translate(packet.flow)
        assert translation == walked(translator, packet.flow)
        waiting += next_passes(packet, translation.replicas, repeat(rng.choice((0x21, 0x22, 0x2A))))


def change_a_rule(rng, translator):
    edit, rule, other = Edit(translator, 0), rng.choice(list(translator.memory.lives)), rng.choice(chains(rng).rules)
    if (kind := rng.randrange(3)) == 0:
        edit.remove_rules([rule], "delete")
    else:
        edit.add_rule(other if kind == 1 else replace(rule, actions=other.actions))
    edit.undo() if rng.random() < 0.2 else edit.finish()


@pytest.mark.parametrize("seed", range(24))
def test_long_chains_translate_alike_while_rules_change(seed):
    rng = Random(seed)
    refinements = Refinements(*(rng.random() < 0.5 for _ in range(4))) if seed % 3 == 2 else Refinements()
    translator = Translator(chains(rng), refinements)
    flows = [extract(frame, port) for port, frame in random_traffic(rng, 40)]
    for _ in range(6):
        assert_alike_in_every_pass(translator, flows, rng)
        change_a_rule(rng, translator)
    assert any(table.ordinary.twin_orders for table in translator.memory.tables.values())


@pytest.mark.parametrize("rules", [random_rules, copying_rules])
@pytest.mark.parametrize("seed", range(20))
def test_random_pipelines_translate_alike(seed, rules):
    rng = Random(seed)
    translator = Translator(parse_pipeline(rules(rng), PORTS_TEXT))
    assert_alike_in_every_pass(translator, [extract(frame, port) for port, frame in random_traffic(rng, 60)], rng)


def crowded_match(rng):
    choices = (
        f"nw_dst=10.0.{rng.randrange(4)}.{rng.randrange(256)}/{rng.choice((22, 25, 30, 32))}",
        f"tp_dst={rng.randrange(64)}/{rng.choice((0xFFFF, 0xFFF8))}",
        f"reg0={rng.randrange(3)}",
        f"metadata={rng.randrange(2)}",
    )
    return ",".join(("tcp", *rng.sample(choices, rng.randint(1, 3))))


def crowded_rule(rng):
    number, clause = rng.randint(1, 4), rng.randint(1, 2)
    match = crowded_match(rng) + (f",conj_id={number}" if rng.random() < 0.1 else "")
    actions = "2" if "conj_id" in match or rng.random() < 0.5 else f"conjunction({number},{clause}/2)"
    return f"priority={rng.randrange(6)},{match},actions={actions}"


@pytest.mark.parametrize("seed", range(8))
def test_a_table_that_fills_and_empties_is_looked_up_alike(seed):
    rng = Random(seed)
    table = FlowTable(Refinements(*(seed < 4 or rng.random() < 0.5 for _ in range(4))))
    pipeline = parse_pipeline("\n".join(crowded_rule(rng) for _ in range(600)), PORTS_TEXT)
    rules = list(pipeline.rules)
    changes = [(table.insert, rule) for rule in rules] + [
        (table.remove, rule) for rule in rng.sample(rules, len(rules))
    ]
    for change, rule in changes:
        change(rule)
        flow = rng.choice(rules).value | rng.choice(rules).value & ~rule.mask
        flow, unread = flow & ~CONJ_ID.mask, table.bits & ~rng.choice((0, 0, rng.choice(rules).mask))
        assert table.lookup(flow, unread) == table.lookup(flow, unread, witness=lambda *_: None)


def test_rules_are_credited_alike():
    rng, counted = Random(1), []
    pipeline, traffic = chains(rng), [(extract(frame, port), len(frame)) for port, frame in random_traffic(rng, 200)]
    for kernel in (_kernel.loaded, None):
        translator = Translator(pipeline)
        memory = translator.memory
        uses = [(translator.translate(flow).steps, size % 7 - 1, size << 33) for flow, size in traffic]
        with patch.object(_kernel, "loaded", kernel):
            memory.credit_all(uses, now=5)
        counted.append(
            (memory.matches, memory.misses, [(each.packets, each.bytes, each.used) for each in memory.lives.values()])
        )
    assert counted[0] == counted[1] and counted[0][1].total()


def test_translations_leave_no_memory_behind():
    rng = Random(0)
    translator = Translator(chains(rng))
    flows = [extract(frame, port) for port, frame in random_traffic(rng, 50)]

    def blocks_after(rounds):
        for flow in flows * rounds:
            translator.translate(flow)
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(5)
    assert blocks_after(60) - before < 50


def test_without_a_compiler_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("P4VS_CACHE", str(tmp_path))
    monkeypatch.setenv("CC", "no-such-compiler")
    assert "apt install gcc" in load_kernel.__wrapped__()


@pytest.mark.parametrize("again", ["resubmit(,1)", ",".join(["resubmit(,2)"] * 200)], ids=["depth", "resubmits"])
def test_limits_are_met_at_the_same_lookup(again):
    rules = ["ip,actions=resubmit(,1)", f"table=1,actions=resubmit(,2),{again}"]
    rules += [f"table={table},actions=load:1->reg0,resubmit(,{table + 1})" for table in range(2, 40)]
    pipeline = parse_pipeline("\n".join(rules), PORTS_TEXT)
    translator, flow = Translator(pipeline), parse_packet("in_port=1,ip", pipeline)
    translation = translator.translate(flow)
    assert translation.error
    assert translation == walked(translator, flow)


@pytest.mark.parametrize("seed", range(8))
def test_a_batch_answers_each_flow_as_its_own_translation_would(seed):
    rng, translated = Random(seed), []
    translator = Translator(chains(rng))
    batch = Batch(lambda flow: translated.append(flow) or translator.translate(flow))
    flows = [extract(frame, port) for port, frame in random_traffic(rng, 200)]
    for flow in flows:
        shared, own = batch.translate(flow), walked(translator, flow)
        assert [step[:2] for step in shared.steps] == [step[:2] for step in own.steps]
        assert shared.replicas == own.replicas or shared.mask != own.mask
    assert len(translated) < len(flows)
