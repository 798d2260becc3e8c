"""Unrest for a soak: packets of ever new flows, and changes to the rules that they meet. All is within 11.0.0.0/16."""

import socket
import time
from contextlib import suppress
from random import Random

_NETWORKS, _GROUPS, _METERS = 64, 4, 4
_CHURNED = "table=1,cookie=0xc"


def spray(rate: int) -> None:
    """Some packets are fragmented, and some have no hops left."""
    rng, due = Random(1), time.monotonic()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        print(flush=True)
        while True:
            sender.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, 1 if rng.random() < 0.02 else 64)
            to = f"11.0.{rng.randrange(_NETWORKS + 4)}.{rng.randrange(256)}", rng.randrange(1, 2000)
            with suppress(OSError):
                sender.sendto(bytes(3000 if rng.random() < 0.02 else 20), to)
            time.sleep(max((due := max(due + 1 / rate, time.monotonic() - 1)) - time.monotonic(), 0))


def _match(rng: Random) -> str:
    network = f"nw_dst=11.0.{rng.randrange(_NETWORKS)}.0/{rng.choice((24, 25))}"
    return rng.choice((f"priority=30,ip,{network}", f"priority=31,udp,{network},tp_dst=0x400/0x400"))


def _rule(rng: Random) -> str:
    learn = "learn(table=9,hard_timeout=5,eth_type=0x800,NXM_OF_IP_DST[],output:NXM_OF_IN_PORT[])"
    actions = (
        *("drop", "dec_ttl,2", "2,3", "77", "controller", f"{learn},2", f"mod_nw_src:11.1.0.{rng.randrange(256)},3"),
        *(f"group:{rng.randrange(_GROUPS)}", f"meter:{rng.randrange(_METERS) + 1},2", "ct(commit,zone=9),2"),
    )
    timeout = rng.choice(("", "", "idle_timeout=2,", "hard_timeout=10,"))
    return f"{_CHURNED},{timeout}{_match(rng)},actions={rng.choice(actions)}"


def change(rng: Random) -> tuple[list[str], str]:
    """An ovs-ofctl command less the switch, and its standard input."""
    kind = rng.random()
    if kind < 0.5:
        return ["add-flows", "-"], "\n".join(_rule(rng) for _ in range(rng.randint(1, 4)))
    if kind < 0.6:
        return ["add-flows", "-", "--bundle"], "\n".join(_rule(rng) for _ in range(20))
    if kind < 0.85:
        return ["del-flows", f"{_CHURNED}/-1,{_match(rng).partition(',')[2]}"], ""
    if kind < 0.86:
        return ["del-flows", f"{_CHURNED}/-1"], ""
    if kind < 0.93:
        return ["mod-group", _group(rng, rng.randrange(_GROUPS))], ""
    return ["mod-meter", _meter(rng, rng.randrange(_METERS))], ""


def _group(rng: Random, number: int) -> str:
    buckets = (f"bucket=actions={port}" for port in rng.sample((2, 3, 4), rng.randint(1, 3)))
    return f"group_id={number},type={rng.choice(('all', 'select'))},{','.join(buckets)}"


def _meter(rng: Random, number: int) -> str:
    return f"meter={number + 1},pktps,band=type=drop,rate={rng.randint(1, 20)}"


def first_changes(rng: Random) -> list[list[str]]:
    groups = (["add-group", _group(rng, number)] for number in range(_GROUPS))
    return [*groups, *(["add-meter", _meter(rng, number)] for number in range(_METERS))]
