"""Lists of actions, action sets, and a rule's instructions."""

from collections.abc import Callable
from dataclasses import replace

from tests.oracle.case import METERS, PORTS
from tests.oracle.generator import edits, outputs, stateful
from tests.oracle.generator import fields as f
from tests.oracle.generator.scope import Scope

Maker = Callable[[Scope], str]


def instructions(scope: Scope) -> str:
    plan, rng = scope.plan, scope.plan.rng
    parts = [f"meter:{rng.randint(1, len(METERS))}"] if plan.has("meter") and plan.chance(0.3) else []
    parts += action_list(scope)
    if plan.has("action_set"):
        parts += ["clear_actions"] * plan.chance(0.1)
        parts += [f"write_actions({action_set(replace(scope))})"] if plan.chance(0.6) else []
    if plan.chance(0.12) and not plan.has("openflow10"):
        parts.append(f"write_metadata:{rng.randrange(4)}{rng.choice(('', '/1', '/0xfe'))}")
    if plan.chance(0.75):
        parts.append(f"goto_table:{scope.later_table()}")
    return ",".join(parts) or "drop"


def action_list(scope: Scope) -> list[str]:
    actions = _several(scope, _IN_A_LIST, scope.plan.rng.randrange(5))
    return [*actions, outputs.plain_output(scope)] if scope.plan.chance(0.5) else actions


def action_set(scope: Scope) -> str:
    """In any order, since the set has its own."""
    plan = scope.plan
    scope.tags_are_certain = False
    actions = _several(scope, _IN_A_SET, plan.rng.randrange(4))
    if plan.chance(0.75) or not actions:
        actions.insert(plan.rng.randint(0, len(actions)), outputs.plain_output(scope))
    return ",".join(actions)


def _several(scope: Scope, choices: list[tuple[str, Maker, float]], count: int) -> list[str]:
    allowed = [(maker, weight) for feature, maker, weight in choices if not feature or scope.plan.has(feature)]
    makers, weights = zip(*allowed, strict=True)
    return [action for maker in scope.plan.rng.choices(makers, weights, k=count) if (action := maker(scope))]


def _clone(scope: Scope) -> str:
    inside = action_list(replace(scope, depth=scope.depth + 1)) if scope.depth < 2 else []
    return f"clone({','.join(inside)})" if inside else ""


def _resubmit(scope: Scope) -> str:
    scope.tags_are_certain = False
    if f.ORIGINAL_PORTS[0] in scope.connection and scope.plan.chance(0.6):
        return f"resubmit(,{scope.later_table()},ct)"
    return f"resubmit({scope.plan.rng.choice(('', '', '', *PORTS[:3]))},{scope.later_table()})"


def _freeze(scope: Scope) -> str:
    """An action follows, since with none left to run Open vSwitch starts again at table 0."""
    return scope.plan.rng.choice(("debug_recirc", "debug_recirc", "controller(pause)")) + ",pop_queue"


def _loop(scope: Scope) -> str:
    """Back to this table or an earlier one. Some come to an end, and some meet the limit."""
    rng = scope.plan.rng
    scope.tags_are_certain = False
    return rng.choice((f"resubmit:{rng.choice(PORTS)}", f"resubmit(,{rng.randint(0, scope.table)})", "output:table"))


# The feature that each needs, and its weight.
_IN_A_SET: list[tuple[str, Maker, float]] = [
    ("", edits.write, 4),
    ("", edits.move, 1.5),
    ("", edits.modify, 2),
    ("", outputs.plain_output, 1),
    ("", _resubmit, 1),
    ("vlan", edits.vlan, 4),
    ("mpls", edits.mpls, 5),
    ("groups", outputs.group, 3),
    ("ct", stateful.track, 2),
]
_IN_A_LIST: list[tuple[str, Maker, float]] = [
    *_IN_A_SET,
    ("", outputs.showing, 1),
    ("", outputs.odd_output, 1),
    ("controller", outputs.to_controller, 0.5),
    ("metadata", edits.metadata, 2),
    ("stack", edits.stack, 4),
    ("clone", _clone, 3),
    ("exit", lambda _: "exit", 0.7),
    ("recirculation", _freeze, 0.6),
    ("loops", _loop, 0.3),
    ("truncation", outputs.truncated, 2),
    ("hashes", outputs.multipath, 2),
    ("hashes", outputs.bundle, 2),
    ("check_pkt_larger", edits.check_pkt_larger, 3),
    ("learn", stateful.learn, 3),
    ("learn", stateful.consult_learned, 3),
    ("time", stateful.fin_timeout, 2),
    ("ct", stateful.track, 4),
]
