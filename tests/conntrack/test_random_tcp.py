"""Random TCP conversations over a bad network get the same verdicts as from Open vSwitch."""

import os
import struct
from collections import Counter
from random import Random

import pytest
from scapy.utils import checksum

from tests.conntrack.support import FIREWALL, SHOW, V4, agrees_with, state_of

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
SEEDS = int(os.environ.get("P4VS_TCP_SEEDS", 2))
CONVERSATIONS = 150
# As clouds write it: look first, and commit what is new.
TWO_STEPS = SHOW + (
    "ip,actions=ct(zone=1,table=1)\n"
    "table=1,priority=2,ip,ct_state=+new,actions=ct(commit,zone=1,table=9)\n"
    "table=1,priority=1,actions=resubmit(,9)\n"
)
_OPTIONS = (b"", b"\x02\x04\x05\xb4", b"\x02\x04\x05\xb4\x04\x02\x08\x0a" + bytes(8), b"\x01\x01", b"\xfe\x00")


class Side:
    def __init__(self, rng, switch_port, address, port):
        self.rng, self.switch_port, self.address, self.port = rng, switch_port, address, port
        self.next = rng.choice((rng.getrandbits(32), 2**32 - rng.randrange(5000), 2**31 - rng.randrange(5000)))
        self.window = rng.choice((0, 100, 1460, 8192, 65535))
        scale = rng.choice((b"", b"\x03\x03" + bytes([rng.choice((0, 2, 7, 14, 20))])))
        self.options = rng.choice(_OPTIONS) + scale
        self.options += bytes(-len(self.options) % 4)

    def segment(self, peer, flags, size=0, stray=0, stray_ack=0):
        options = self.options if flags & SYN else b""
        window = self.window if self.rng.random() < 0.8 else self.rng.getrandbits(16)
        numbers = (self.next + stray) % 2**32, (peer.next + stray_ack) % 2**32 if flags & ACK else 0
        body = struct.pack("!HHIIBBH4x", self.port, peer.port, *numbers, 0x50 + len(options) * 4, flags, window)
        body += options + bytes(size)
        addresses = self.address + peer.address
        body = body[:16] + checksum(addresses + struct.pack("!HH", 6, len(body)) + body).to_bytes(2) + body[18:]
        header = struct.pack("!BxH4xBB", 0x45, 20 + len(body), 64, 6)
        header += checksum(header + addresses).to_bytes(2) + addresses
        if not stray:
            self.next += size + bool(flags & SYN) + bool(flags & FIN)
        return self.switch_port, (bytes.fromhex("020000000002 020000000001 0800") + header + body).ljust(60, b"\0")


def intended(rng, port):
    """What two hosts send, with a few segments from a stranger among it."""
    addresses = (bytes(map(int, each.split("."))) for each in (V4.client, V4.server))
    client, server = Side(rng, 1, next(addresses), port), Side(rng, 2, next(addresses), 80)
    yield from (client.segment(server, SYN), server.segment(client, SYN | ACK), client.segment(server, ACK))
    for _ in range(rng.randrange(25)):
        sender, receiver = rng.sample((client, server), 2)
        if rng.random() < 0.8:
            yield sender.segment(receiver, ACK | rng.choice((0, PSH)), rng.choice((0, 1, 100, 1400)))
        else:
            strays = (rng.choice((-1, 1)) * rng.getrandbits(rng.choice((1, 2, 11, 17, 18, 24, 31))) for _ in range(2))
            flags = rng.choice((ACK, ACK, ACK, RST, RST | ACK, FIN | ACK, SYN, rng.getrandbits(6)))
            yield sender.segment(receiver, flags, rng.choice((0, 10)), *strays)
    first, second = rng.sample((client, server), 2)
    if rng.random() < 0.3:
        yield first.segment(second, rng.choice((RST, RST | ACK)))
    else:
        yield from (first.segment(second, FIN | ACK), second.segment(first, FIN | ACK), first.segment(second, ACK))


def conversation(rng, port):
    """As the switch sees it: lost, repeated and out of order, and perhaps with its ports used again."""
    segments = [each for _ in range(rng.choice((1, 1, 2))) for each in intended(rng, port)]
    loss, disorder = rng.choice((0, 0.05, 0.3)), rng.choice((0, 1.3, 5))
    copies = [each for each in segments for _ in range(rng.choices((0, 1, 2), (loss, 1, 0.05))[0])]
    return [each for _, each in sorted((at + rng.random() * disorder, each) for at, each in enumerate(copies))]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_conversations(ovs, seed):
    rng = Random(seed)
    traffic = [segment for port in range(1024, 1024 + CONVERSATIONS) for segment in conversation(rng, port)]
    states = Counter(map(state_of, agrees_with(ovs, TWO_STEPS if seed % 2 else FIREWALL, traffic)))
    assert all(states[state] > CONVERSATIONS for state in ("new", "est", "est|rpl", "inv"))
