"""Random chains of `ct` actions, over a few hosts and zones, treat frames as in Open vSwitch."""

import os
from random import Random

import pytest

from tests.conntrack.support import SHOW, agrees_with, tcp, udp, unreachable

SEEDS = int(os.environ.get("P4VS_CT_SEEDS", 4))
_HOSTS, _PORTS = ("10.0.0.1", "10.0.0.2", "10.0.0.3"), (2000, 2001)
_TABLES = 3


def ct(rng, table):
    """Zones 1 and 2 translate. Zone 3 has `force`, which Open vSwitch passes over on a translated reply."""
    zone, commit = rng.choice((1, 1, 2, 3)), rng.random() < 0.5
    parts = [f"zone={zone}", *["commit"] * commit, *[f"table={table}"] * (table is not None)]
    if commit and rng.random() < 0.4:
        parts.append(f"exec(set_field:{rng.getrandbits(8)}/{0xFF}->ct_mark)")
    if zone == 3:
        parts += ["force"] * (commit and rng.random() < 0.5)
    elif rng.random() < 0.7:
        bindings = ("(src)", f"(src={rng.choice(_HOSTS)})", f"(dst={rng.choice(_HOSTS)}:{rng.choice(_PORTS)})")
        parts.append("nat" + rng.choice(bindings) * commit)
    return f"ct({','.join(parts)})"


def actions(rng, table):
    others = ("ct_clear", "dec_ttl", "resubmit(,9)", ct(rng, None))
    return ",".join([*rng.sample(others, rng.randrange(3)), ct(rng, table + 1 if table + 1 < _TABLES else 9)])


def random_rules(rng):
    return SHOW + "".join(
        f"table={table},in_port={port},ip,actions={actions(rng, table)}\n"
        for table in range(_TABLES)
        for port in (1, 2)
    )


def packet(rng):
    (src, dst), ports = rng.sample(_HOSTS, 2), rng.choices(_PORTS, k=2)
    sent = udp(src, dst, *ports) if rng.random() < 0.6 else tcp(src, dst, rng.choice(("S", "SA", "A")), *ports)
    return unreachable(dst, src, sent) if rng.random() < 0.1 else sent


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_actions(ovs, seed):
    rng = Random(seed)
    rules = random_rules(rng)
    print(rules)
    assert len(agrees_with(ovs, rules, [(rng.choice((1, 2)), packet(rng)) for _ in range(60)])) >= 60
