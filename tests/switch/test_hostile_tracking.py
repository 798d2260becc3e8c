"""Damaged fragments and FTP text through the tracker. It is here so that it runs under the sanitizers too."""

import random
import struct

import pytest
from scapy.layers.inet import TCP
from scapy.layers.inet6 import IPv6ExtHdrDestOpt, IPv6ExtHdrFragment
from scapy.utils import checksum

from tests.conntrack.ftp import Session, active, helped, passive
from tests.conntrack.support import V4, V6, cut, frame, ip, state_of, tracking

each_version = pytest.mark.parametrize("hosts", [V4, V6], ids=["ipv4", "ipv6"])


def damaged(rng, data, start, end, alphabet=range(256)):
    data = bytearray(data)
    for _ in range(rng.choice((0, 0, 1, 1, 3))):
        data[rng.randrange(start, min(end, len(data)))] = rng.choice(alphabet)
    return data


def numbered(data, number):
    """With another identification, and for IPv4 a right checksum. IPv6 has it where one test shape does."""
    if data[12] == 0x86:
        data[61] = number % 256
    else:
        data[18:20], data[24:26] = number.to_bytes(2), bytes(2)
        data[24:26] = struct.pack("!H", checksum(bytes(data[14 : 14 + (data[14] & 15) * 4])))
    return bytes(data)


@each_version
def test_fragments(hosts):
    rng, head = random.Random(1), ip(hosts.client, hosts.server)
    heads = [head] if hosts is V4 else [head, head / IPv6ExtHdrDestOpt(), head / IPv6ExtHdrFragment()]
    wholes = [each / TCP(dport=21, flags="A") / (active(hosts.client) * 3) for each in heads]
    shapes = [[frame(piece) for piece in cut(whole, size)] for whole in wholes for size in (8, 24, 64)]
    traffic = [(1, frame(wholes[0]))]
    for number in range(600):
        pieces = rng.choice(shapes) + rng.sample(rng.choice(shapes), rng.choice((0, 0, 1)))
        for piece in rng.sample(pieces, len(pieces)):
            data = damaged(rng, piece, 14, 70) if rng.random() < 0.2 else bytearray(piece)
            traffic.append((1, numbered(data, number)))
    with tracking(helped(hosts, f"src={hosts.nat(hosts.public)}")) as tracker:
        states = {state_of(shown) for shown in tracker.switch.forward(traffic)[3]}
        tracker.switch.forward(traffic[:1], second=20)
        assert {"inv", "est|snat"} <= states
        assert {f"ct_fragment_{name}" for name in ("overlap", "malformed", "timeout")} <= tracker.drops().keys()


@each_version
@pytest.mark.parametrize("side", ["src", "dst"])
def test_ftp_text(hosts, side):
    rng = random.Random(2)
    seen, nat = ("client_seen", hosts.public) if side == "src" else ("server_seen", hosts.server)
    session = Session(hosts.client, hosts.server, **{seen: hosts.public})
    forms = {1: (active, hosts.client), 2: (passive, hosts.server)}
    traffic = list(session.opening)
    for _ in range(300):
        port = rng.choice((1, 2))
        form, address = forms[port]
        lines = [form(address, rng.randrange(65536), rng.random() < 0.5) for _ in range(rng.choice((1, 1, 2, 9)))]
        text = damaged(rng, "".join(lines).encode(), 0, 999, b"0129,|(:. \n\0").decode()
        options = [(rng.choice((1, 5, 5)), rng.randbytes(rng.randrange(30)))]
        traffic.append(session.say(port, text[: rng.choice((999, 999, rng.randrange(60)))], options=options))
    with tracking(helped(hosts, f"{side}={hosts.nat(nat)}")) as tracker:
        states = tracker.states(*traffic)
        assert len(states) == len(traffic) and {"inv" in state for state in states} == {True, False}
