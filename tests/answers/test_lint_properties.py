"""Lint against brute force: small random pipelines, through which every packet that matters is translated."""

import random
from itertools import product

import pytest

from p4vs._answers.lint.checks import lint
from p4vs._answers.lint.cubes import Cube, CubeIndex, among, search
from p4vs._answers.lint.examples import format_example
from p4vs._answers.lint.subject import Subject
from p4vs._flow.protocols import CT_EST, CT_NEW, CT_TRK
from p4vs._megaflows.offline import OfflineCache
from p4vs._rules.load import parse_packet, parse_pipeline
from p4vs._translation.passes import MAX_PASSES
from p4vs._translation.trace import trace
from p4vs._translation.translator import Translator

PORTS = "1 a dummy\n2 b dummy\n3 c dummy"
TABLES = 4
KINDS = ("arp", "mpls", *(f"{name},nw_ttl=64,nw_dst=10.0.0.{n}" for name in ("tcp", "udp") for n in range(2)))
PACKETS = [f"in_port={port},{kind}{tag}" for port, kind, tag in product((1, 2, 3), KINDS, ("", ",dl_vlan=5"))]
STATES = ([], [CT_TRK | CT_EST] * 9, [CT_TRK | CT_EST, CT_TRK | CT_NEW])


def random_match(rng):
    options = (
        ("in_port=1", "in_port=2"),
        ("arp", "ip", "ip", "tcp", "mpls", "ip,nw_dst=10.0.0.1", "udp,nw_dst=0.0.0.0/0.0.0.1"),
        ("reg0=0", "reg0=1", "reg0=2/2", "reg0=0/1", "reg0=3"),
        ("metadata=0", "metadata=1"),
        ("ct_state=-trk", "ct_state=+trk", "ct_state=+est", "ct_state=+new"),
        ("dl_vlan=5", "vlan_tci=0/0x1000"),
    )
    return [
        rng.choice(some)
        for some, odds in zip(options, (0.25, 0.5, 0.4, 0.15, 0.15, 0.1), strict=True)
        if rng.random() < odds
    ]


def random_action(rng, match, table):
    anywhere = rng.randrange(TABLES)
    onward = anywhere if rng.random() < 0.25 else min(table + rng.randint(1, 2), TABLES)
    load = f"load:{rng.randrange(4)}->reg0[0..1]"
    choices = [
        *[f"resubmit(,{onward})"] * 7,
        *[load] * 3,
        f"resubmit({rng.randint(1, 2)},{onward})",
        f"set_field:{rng.randrange(2)}->metadata",
        f"set_field:{rng.randint(1, 2)}->in_port",
        "move:reg0[0]->reg0[1]",
        "move:in_port[0..1]->reg0[0..1]",
        "push:metadata[0],pop:reg0[0]",
        f"clone({load},resubmit(,{onward}))",
        f"learn(table={anywhere},priority=9,in_port,{load})",
        f"group:{rng.randint(1, 2)}",
        "mod_vlan_vid:5",
        rng.choice(("exit", "ct_clear", "output:3")),
    ]
    if any(term[:3] in ("ip", "ip,", "tcp", "udp") for term in match):
        choices += [f"ct(table={anywhere})"] * 3 + ["dec_ttl", "mod_nw_dst:10.0.0.1"]
    return rng.choice([*choices, *["pop_mpls:0x806"] * 5 * ("mpls" in match)])


def random_pipeline(rng):
    lines = []
    for table in range(TABLES):
        for _ in range(rng.randint(2, 4)):
            match = random_match(rng)
            actions = [random_action(rng, match, table) for _ in range(rng.randint(1, 3))]
            if rng.random() < 0.05:
                actions.append(f"write_actions(group:{rng.randint(1, 2)})")
            lines.append(
                ",".join([f"table={table},priority={rng.randrange(4)}", *match, f"actions={','.join(actions)}"])
            )
    groups = (f"group_id={n},type=all,bucket=resubmit(,{rng.randrange(1, TABLES)}),load:{n}->reg0[]" for n in (1, 2))
    return parse_pipeline("\n".join(lines), PORTS, groups_text="\n".join(groups))


def winners(pipeline):
    """The rules that some packet hits. The second time round, learned rules are in force."""
    translator, hit = Translator(pipeline), set()
    translate = translator.translate

    def watched(flow):
        translation = translate(flow)
        hit.update(step.rule for step in translation.steps)
        return translation

    translator.translate = watched
    for states in STATES:
        cache = OfflineCache(translator, states)
        for packet in PACKETS:
            cache.receive(parse_packet(packet, pipeline))
    return hit


def check_findings(pipeline):
    """Returns the kinds that it checked."""
    findings, hit = lint(Subject(pipeline)), winners(pipeline)
    for finding in findings:
        first, example = finding.places[0], finding.example and parse_packet(format_example(finding.example), pipeline)
        if finding.kind == "shadowed":
            assert first not in hit, finding
        elif finding.kind == "unreachable-rule":
            assert not hit & set(finding.places), finding
        elif finding.kind == "unreachable-table":
            assert first.table not in {rule.table for rule in hit & set(pipeline.rules)}, finding
        elif finding.kind == "overlap":
            matching = [
                rule for rule in pipeline.rules if rule.table == first.table and example & rule.mask == rule.value
            ]
            assert {rule for rule in matching if rule.priority >= first.priority} >= set(finding.places), finding
            assert max(rule.priority for rule in matching) == first.priority, finding
        elif finding.kind == "loop" and finding.severity == "error":
            passes = trace(Translator(pipeline), example)
            assert len(passes) >= MAX_PASSES or any(each.translation.error for each in passes), finding
    return {finding.kind for finding in findings}


def test_no_finding_is_false():
    checked = set().union(*(check_findings(random_pipeline(random.Random(seed))) for seed in range(40)))
    assert checked >= {"shadowed", "unreachable-rule", "unreachable-table", "overlap", "loop"}


def random_cube(rng, bits):
    mask = rng.getrandbits(bits) & rng.getrandbits(bits)
    return Cube(rng.getrandbits(bits) & mask, mask)


@pytest.mark.parametrize("seed", range(3))
def test_every_shadowed_rule_is_found_with_rules_that_do_hide_it(seed):
    rng = random.Random(seed)
    for _ in range(40):
        cubes = [random_cube(rng, 6) for _ in range(14)]
        text = "\n".join(f"priority={rng.randrange(9)},pkt_mark={value}/{mask},actions=drop" for value, mask in cubes)
        pipeline = parse_pipeline(text)
        flows = [parse_packet(f"pkt_mark={n}", pipeline) for n in range(64)]
        takes = {rule: {flow for flow in flows if flow & rule.mask == rule.value} for rule in pipeline.rules}
        shadows = Subject(pipeline).shadows
        for rule, own in takes.items():
            above = [other for other in takes if other.priority > rule.priority]
            assert (rule in shadows) == (own <= set().union(*map(takes.get, above))), text
            if rule in shadows:
                assert set(shadows[rule]) <= set(above) and own <= set().union(*map(takes.get, shadows[rule])), text


def test_the_index_and_the_search_agree_with_enumeration():
    rng = random.Random(0)
    for _ in range(100):
        cube, *others = (random_cube(rng, 10) for _ in range(rng.randint(1, 20)))
        index = CubeIndex(others)
        assert index.meeting(cube) == sum(each.meets(cube) << n for n, each in enumerate(others))
        containing = index.meeting(cube) & index.reading_only(cube.mask)
        assert containing == sum(each.contains(cube) << n for n, each in enumerate(others))
        free = {flow for flow in range(1 << 10) if cube.holds(flow) and not any(each.holds(flow) for each in others)}
        outcome = search(cube, among(others))
        assert outcome.flow in free if free else outcome.cover
