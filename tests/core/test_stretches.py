"""Taking a remembered stretch gives the very translation that walking it gives."""

from dataclasses import replace
from random import Random

import pytest

from p4vs._classifier.refinements import Refinements
from p4vs._flow.frame import extract
from p4vs._megaflows.batch import Batch
from p4vs._rules.load import parse_packet, parse_pipeline
from p4vs._translation import stretches
from p4vs._translation.editing import Edit
from p4vs._translation.handlers import run
from p4vs._translation.hurried import HurriedTraversal
from p4vs._translation.translator import Translator, conclude
from p4vs._translation.traversal import Traversal
from tests.support.random_pipelines import PORTS_TEXT, random_traffic

TABLES = 14
MATCHES = (
    *("", "", "", "ip", "tcp", "udp", "arp", "ipv6", "in_port=1", "dl_dst=01:00:00:00:00:00/01:00:00:00:00:00"),
    *("ip,nw_dst=10.0.0.0/8", "ip,nw_src=10.0.0.1", "tcp,tp_dst=80", "ip,nw_ttl=63", "vlan_tci=0x1000/0x1000"),
    *("reg0=1", "reg0=2/2", "reg1=0", "reg1=0x0a000000/0xff000000", "xreg0=0x100000001", "reg2=6/0xff"),
)
WRITES = (
    *("load:1->reg0", "set_field:2/3->reg0", "load:0->reg1", "load:1->xreg0[32..33]", "load:6->reg2[0..7]"),
    *("set_field:1->metadata", "set_field:2->metadata"),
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
    state = Traversal(translator, flow)
    run(state, None)
    return conclude(state)


def change_a_rule(rng, translator):
    edit, rule, other = Edit(translator, 0), rng.choice(list(translator.memory.lives)), rng.choice(chains(rng).rules)
    if (kind := rng.randrange(3)) == 0:
        edit.remove_rules([rule], "delete")
    else:
        edit.add_rule(other if kind == 1 else replace(rule, actions=other.actions))
    edit.undo() if rng.random() < 0.2 else edit.finish()


@pytest.mark.parametrize("seed", range(24))
def test_stretches_change_no_translation_while_rules_change(seed, monkeypatch):
    rng, taken, take = Random(seed), [], HurriedTraversal._take
    monkeypatch.setattr(HurriedTraversal, "_take", lambda *given: taken.append(given[1].actions) or take(*given))
    if seed % 6 == 5:
        monkeypatch.setattr(stretches, "_MOST_STRETCHES", 7)
    refinements = Refinements(*(rng.random() < 0.5 for _ in range(4))) if seed % 3 == 2 else Refinements()
    translator = Translator(chains(rng), refinements)
    flows = [extract(frame, port) for port, frame in random_traffic(rng, 40)]
    for _ in range(6):
        for flow in flows:
            assert translator.translate(flow) == walked(translator, flow)
        change_a_rule(rng, translator)
    assert any(taken)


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
