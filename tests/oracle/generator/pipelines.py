"""Makes a case from a seed.

Each case turns on a few features and leans on them, which finds more than a little of everything in every case.
"""

from collections.abc import Collection
from random import Random

from tests.oracle.case import LEARNED_TABLES, PORTS, Case
from tests.oracle.generator import fields as f
from tests.oracle.generator import outputs, stateful
from tests.oracle.generator.actions import instructions
from tests.oracle.generator.groups import random_groups
from tests.oracle.generator.matches import random_match
from tests.oracle.generator.packets import Packet
from tests.oracle.generator.ports import DOWN, random_port_options
from tests.oracle.generator.scope import Plan, Scope
from tests.oracle.generator.traffic import TIMEOUTS, Traffic

# How often each feature is on.
FEATURES = {
    "action_set": 0.35,
    "check_pkt_larger": 0.12,
    "clone": 0.35,
    "conjunction": 0.25,
    "controller": 0.9,
    "ct": 0.2,
    "damage": 0.25,
    "dp_hash": 0.3,
    "exit": 0.25,
    "groups": 0.35,
    "hashes": 0.25,
    "learn": 0.3,
    "loops": 0.08,
    "metadata": 0.3,
    "meter": 0.1,
    "mpls": 0.22,
    "nat": 0.5,
    "nd": 0.25,
    "normal": 0.3,
    "openflow10": 0.15,
    "push_vlan": 0.7,
    "recirculation": 0.5,
    "stack": 0.25,
    "time": 0.4,
    "truncation": 0.15,
    "vlan": 0.4,
}
_NEEDS = {"nat": "ct", "dp_hash": "groups", "push_vlan": "vlan"}
_RULES_OUT = {
    "openflow10": {"action_set", "meter", "groups"},
    # Open vSwitch translates both outcomes, and what one learns, pops, runs or fails on shows in the other.
    "check_pkt_larger": {"learn", "normal", "exit", "loops", "time", "mpls", "action_set", "stack"},
    # Open vSwitch aborts when it recirculates with an action set that is longer than the actions left to run.
    "action_set": {"ct", "recirculation", "dp_hash"},
    # On its way to the controller, as with a spent TTL, Open vSwitch parses the frame again. If there are more tags
    # than vlan-limit by then, it makes later changes in the wrong place.
    "push_vlan": {"controller"},
    "nd": {"time"},  # Open vSwitch takes a source link address option for a FIN
    # The tracker's timeouts, and what it makes of unsound packets, have tests of their own.
    "ct": {"time", "damage", "mpls"},
}
_FRAMES = 80


def random_case(seed: int, without: Collection[str] = ()) -> Case:
    rng = Random(seed)
    plan = _plan(rng, without)
    port_options = random_port_options(plan)
    traffic = Traffic(rng, plan.features, [port for port in PORTS if port != DOWN[0] or DOWN not in port_options])
    return Case(
        _rules(plan, traffic.samples),
        traffic.arrivals(_FRAMES),
        random_groups(plan, [packet.outer_kind for packet in traffic.samples]),
        port_options,
        vlan_limit=_vlan_limit(plan),
        version="OpenFlow10" if plan.has("openflow10") else "OpenFlow15",
    )


def _plan(rng: Random, without: Collection[str]) -> Plan:
    features = {name for name, share in FEATURES.items() if rng.random() < share} - set(without)
    for feature, others in _RULES_OUT.items():
        features -= {each for each, needed in _NEEDS.items() if needed not in features}
        if feature in features:
            features -= others
    features -= {each for each, needed in _NEEDS.items() if needed not in features}
    registers = [*rng.sample(f.REGISTERS, 2), rng.choice(f.REGISTERS + f.RARE_REGISTERS)]
    if "metadata" in features:
        registers += rng.sample(f.METADATA, 2)
    groups = rng.randint(1, 4) if "groups" in features else 0
    return Plan(rng, frozenset(features), rng.randint(1, 4), tuple(dict.fromkeys(registers)), groups)


def _vlan_limit(plan: Plan) -> int:
    if plan.has("mpls") and plan.features & {"vlan", "normal", "damage"}:
        return 2  # with 1, Open vSwitch pushes a label into the middle of a second tag
    if plan.has("check_pkt_larger") and plan.has("damage"):
        return 2  # with 1, Open vSwitch counts the padding of an IP packet behind a second tag, and we do not
    return 2 if plan.chance(0.45 if plan.has("vlan") or plan.has("normal") else 0.1) else 1


def _rules(plan: Plan, samples: list[Packet]) -> list[str]:
    rng, rules = plan.rng, []
    for table in range(plan.tables):
        taken: list[set[str]] = [set()]
        for priority in rng.sample(range(1, 40), rng.randint(2, 8)):
            scope = Scope(plan, table)
            match = random_match(scope, rng.choice(samples))
            taken.append(_shape(match))
            rules.append(_rule(table, priority * 2, match + _timeouts(plan), instructions(scope)))
        if plan.has("conjunction"):
            rules += _conjunctions(plan, table, samples, taken)
        if plan.chance(0.9):
            rules.append(_rule(table, 0, [], f"goto_table:{table + 1}"))
    last = Scope(plan, plan.tables)
    ending = [stateful.consult_learned(last)] if plan.has("learn") else []
    ending += [outputs.showing(last, field) for field in plan.registers if plan.chance(0.7)]
    if plan.has("ct"):
        ending += [outputs.showing(last, field) for field in (f.Field("ct_state", 8), *f.CONNECTION)]
    rules.append(_rule(plan.tables, 0, [], ",".join([*ending, outputs.plain_output(last)])))
    if plan.has("learn"):
        rules.append(_rule(LEARNED_TABLES[0], 0, [], outputs.plain_output(last)))
    return rules


def _rule(table: int, priority: int, match: list[str], actions: str) -> str:
    return ",".join([f"table={table}", f"priority={priority}", *match]) + f" actions={actions}"


def _shape(match: list[str]) -> set[str]:
    """Two spellings of one match have the same shape."""
    return {term[:4] if "=" in term else term for term in match if not term.startswith("packet_type")}


def _timeouts(plan: Plan) -> list[str]:
    names = ("idle_timeout", "hard_timeout") if plan.has("time") else ()
    return [f"{name}={plan.rng.choice(TIMEOUTS)}" for name in names if plan.chance(0.1)]


def _conjunctions(plan: Plan, table: int, samples: list[Packet], taken: list[set[str]]) -> list[str]:
    """Clauses have odd priorities, since their ties with other rules are left open.

    None has a shape that is `taken`, since it would hide a rule of the same match from Open vSwitch's second lookup.
    """
    rng, rules = plan.rng, []
    for number, priority in enumerate(rng.sample(range(41, 90, 2), rng.randint(1, 3)), 1):
        clauses, packet = rng.choice((2, 2, 3)), rng.choice(samples)
        for clause in range(1, clauses + 1):
            for sample in (packet, *rng.sample(samples, rng.randrange(3))):
                while _shape(match := random_match(Scope(plan, table), sample)) in taken:
                    pass
                rules.append(_rule(table, priority, match, f"conjunction({number},{clause}/{clauses})"))
        scope = Scope(plan, table)
        match = [f"conj_id={number}", *(random_match(scope, packet) if plan.chance(0.4) else [])]
        rules.append(_rule(table, rng.choice((priority, 100 + number)), match, instructions(scope)))
    return rules
