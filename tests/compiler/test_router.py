"""An LPM router through the back end, against frames that scapy builds."""

import random
from collections.abc import Iterator

import pytest
from scapy.layers.inet import IP, UDP, IPOption_RR
from scapy.layers.l2 import ARP, Ether

from tests.compiler.harness import Datapath, committed, running

PORTS = (1, 2, 3, 300)


@pytest.fixture(scope="module")
def started() -> Iterator[Datapath]:
    with running(committed("router"), PORTS) as datapath:
        yield datapath


@pytest.fixture
def router(started: Datapath) -> Datapath:
    started.reset()
    started.insert(*(started.entry("interfaces", {"port": port}, "set_source", mac=port) for port in PORTS))
    return started


def frame(dst: int, ttl: int = 64, to_mac: int = 0xAA, from_mac: int = 0xBB, **ip: object) -> bytes:
    link = Ether(dst=to_mac.to_bytes(6).hex(":"), src=from_mac.to_bytes(6).hex(":"))
    return bytes(link / IP(src="192.0.2.1", dst=".".join(map(str, dst.to_bytes(4))), ttl=ttl, **ip) / UDP() / b"data")


def add_route(router: Datapath, prefix: int, length: int, port: int, next_hop: int) -> None:
    router.insert(router.entry("routes", {"dst": (prefix, -1 << 32 - length)}, "forward", port=port, next_hop=next_hop))


def test_the_longest_prefix_wins(router: Datapath) -> None:
    rng = random.Random(1)
    near = [rng.getrandbits(32) for _ in range(4)]

    def address() -> int:
        return rng.choice(near) ^ rng.getrandbits(rng.randint(0, 32))

    lengths = [rng.randint(6, 32) for _ in range(120)]
    routes = {(length, address() >> 32 - length): (rng.choice(PORTS), rng.getrandbits(48)) for length in lengths}
    for (length, bits), (port, next_hop) in routes.items():
        add_route(router, bits << 32 - length, length, port, next_hop)
    destinations, expected = [address() for _ in range(300)], []
    for dst in destinations:
        if matching := [(length, bits) for length, bits in routes if dst >> 32 - length == bits]:
            port, next_hop = routes[max(matching)]
            expected.append((port, frame(dst, 63, next_hop, port)))
    assert 200 < len(expected) < len(destinations)
    assert sorted(router.exchange((1, frame(dst)) for dst in destinations)) == sorted(expected)


def test_the_checksum_covers_options(router: Datapath) -> None:
    add_route(router, 0, 0, 2, 7)
    options = [IPOption_RR(routers=["10.1.2.3", "10.4.5.6"])]
    assert router.exchange([(1, frame(9, options=options))]) == [(2, frame(9, 63, 7, 2, options=options))]


def test_only_a_sound_packet_is_routed(router: Datapath) -> None:
    add_route(router, 0, 0, 2, 7)
    unsound = [frame(9, ttl=1), frame(9, chksum=1), frame(9, ihl=4), frame(9, ihl=15)]
    unsound += [bytes(Ether(dst="0:0:0:0:0:1", src="0:0:0:0:0:2") / ARP()), *(frame(9)[:size] for size in range(34))]
    assert router.exchange((1, each) for each in [*unsound, frame(9, ttl=2)]) == [(2, frame(9, 1, 7, 2))]
