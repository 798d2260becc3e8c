"""Port settings."""

from tests.oracle.case import LOCAL, PORTS
from tests.oracle.generator.scope import Plan

DOWN = (5, "link_state=down")
_MODES = ("access", "access", "trunk", "trunk", "native-tagged", "native-untagged", "dot1q-tunnel")


def random_port_options(plan: Plan) -> list[tuple[int, str]]:
    options = [DOWN] if (plan.has("groups") or plan.has("hashes")) and plan.chance(0.5) else []
    if plan.has("normal"):
        options += [(port, option) for port in PORTS if port != LOCAL for option in _switching(plan)]
    return options


def _switching(plan: Plan) -> list[str]:
    rng, mode = plan.rng, plan.rng.choice(_MODES)
    vlans = ",".join(map(str, sorted(rng.sample((0, 7, 100, 200), rng.randint(1, 3)))))
    options = [f"vlan_mode={mode}"] if mode not in ("access", "trunk") or plan.chance(0.3) else []
    if mode != "trunk":
        options.append(f"tag={rng.choice((7, 7, 7, 100))}")
    if mode != "access" and plan.chance(0.4):
        options.append(f"{'cvlans' if mode == 'dot1q-tunnel' else 'trunks'}={vlans}")
    if mode == "dot1q-tunnel" and plan.chance(0.5):
        options.append(f"qinq-ethtype={rng.choice(('802.1q', '802.1ad'))}")
    rare = (f"priority-tags={rng.choice(('if-nonzero', 'always'))}", "no-flood=true")
    if not plan.has("truncation"):  # Open vSwitch would cut the next output in place of the one that it skips
        rare += ("protected=true",)
    return options + [option for option in rare if plan.chance(0.12)]
