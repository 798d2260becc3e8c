"""The switch that t4p4s compiled, beside the built-in target."""

import os
import signal
import struct
from pathlib import Path
from random import Random

import pytest

from tests.compiler.harness import running
from tests.support.command import daemon, replay
from tests.support.random_pipelines import PORTS_TEXT, random_rules, random_traffic
from tests.t4p4s.switches import awkward_program, needs_switch

ETHERNET = bytes.fromhex("020000000002020000000001")
# One list with every kind of rewrite, and replicas that differ.
REWRITES = """
priority=1,actions=2,push_vlan:0x8100,set_field:4103->vlan_vid,3,set_field:02:00:00:00:00:09->eth_src,4
priority=2,vlan_tci=0x1000/0x1000,in_port=2,actions=1,pop_vlan,3,set_field:02:00:00:00:00:07->eth_dst,4
priority=3,in_port=1,udp,actions=2,set_field:10.9.8.7->ip_dst,dec_ttl,3,set_field:99->udp_src,push_vlan:0x88a8,4
priority=3,in_port=1,udp6,actions=2,set_field:2001:db8:5:6:7:8:9:a->ipv6_src,3,set_field:99->udp_dst,push_vlan:0x8100,4
priority=3,in_port=1,arp,actions=2,set_field:02:00:00:00:00:05->arp_sha,set_field:10.1.1.1->arp_tpa,3
"""


def same_on_both(folder, rules, traffic):
    results = []
    for target in ("dpdk", "t4p4s"):
        (folder / target).mkdir()
        results.append(replay(folder / target, rules, traffic, "--target", target, ports=PORTS_TEXT))
    (expected, expected_statistics), (sent, statistics) = results
    assert sent == expected
    for name in ("packets", "upcalls", "megaflows", "masks"):
        assert statistics[name] == expected_statistics[name], name
    return sent, statistics


@needs_switch()
@pytest.mark.parametrize("seed", range(6))
def test_random_pipelines(tmp_path, seed):
    rng = Random(seed)
    rules, traffic = random_rules(rng, legacy=seed % 3 == 2), random_traffic(rng, 600)
    sent, statistics = same_on_both(tmp_path, rules + "\npriority=0,actions=1,2\n", traffic * 2)
    assert sent and statistics["upcalls"] < statistics["packets"]


def udp(rng):
    return struct.pack("!4H", 1000, 53, 12, 0xBEEF) + rng.randbytes(4)


def with_ipv4_options(rng, words):
    header = struct.pack("!BBHIBBHII", 0x45 + words, 0, 32 + 4 * words, 0, 64, 17, 0x1234, 0x0A000001, 0x0A000002)
    return ETHERNET + b"\x08\x00" + header + rng.randbytes(4 * words) + udp(rng)


def with_ipv6_extensions(rng, lengths):
    """Destination options, of 8 * (length + 1) bytes each."""
    kinds = [*(60 for _ in lengths), 17]
    payload = b"".join(bytes([kinds[i + 1], n]) + rng.randbytes(8 * n + 6) for i, n in enumerate(lengths)) + udp(rng)
    return ETHERNET + b"\x86\xdd" + struct.pack("!IHBB", 6 << 28, len(payload), kinds[0], 64) + bytes(32) + payload


@needs_switch()
def test_options_and_extension_headers_of_every_length_survive_rewrites(tmp_path):
    rng = Random(7)
    frames = [with_ipv4_options(rng, words) for words in range(11)]
    frames += [with_ipv6_extensions(rng, [length]) for length in range(256)]
    frames += [with_ipv6_extensions(rng, [rng.randrange(256) for _ in range(count)]) for count in (2, 3, 4, 4, 5)]
    sent, statistics = same_on_both(tmp_path, REWRITES, [(1, frame) for frame in frames])
    assert sent[2] == frames
    assert [len(frame) for frame in sent[4]] == [len(frame) + 4 for frame in frames]
    assert statistics["upcalls"] < 10  # the switch did the rewrites, not the controller


@needs_switch()
def test_frames_cut_at_every_length(tmp_path):
    rng = Random(8)
    whole = [frame for _, frame in random_traffic(rng, 40)] + [with_ipv6_extensions(rng, [0, 1])]
    traffic = [(port, frame[:length]) for port in (1, 2) for frame in whole for length in range(1, len(frame) + 1)]
    sent, _ = same_on_both(tmp_path, REWRITES, traffic)
    assert len(sent[3]) > len(traffic) / 2


@needs_switch("P4VS_T4P4S_AWKWARD_SWITCH")
def test_constructs_that_stock_t4p4s_gets_wrong():
    rng = Random(9)
    frames = [rng.randbytes(rng.randrange(1, 100)) for _ in range(5000)]
    frames += [
        bytes([0xA0]).ljust(32, b"\0") + bytes.fromhex(f"0001{checksum}")
        for checksum in ("0000fffe0000", "0000fffd0000")
    ]
    with running(awkward_program(), [1]) as built_in:
        expected = built_in.answers(1, frames)
    with running(awkward_program(), [1], Path(os.environ["P4VS_T4P4S_AWKWARD_SWITCH"])) as lowered:
        assert lowered.answers(1, frames) == expected
    assert {frame[0] for frame in expected} == set(range(6))  # each parser error, and none


@needs_switch()
def test_hosts_talk_through_it_and_its_death_is_one_message(tmp_path, network):
    one, _ = network.add_host(1), network.add_host(2)
    (tmp_path / "flows.txt").write_text("in_port=1,actions=2\nin_port=2,actions=1\n")
    command = ("run", tmp_path / "flows.txt", "--target", "t4p4s", "--port", "1=port1", "--port", "2=port2")
    with daemon(*command, "--max-restarts=0", prefix=network.switch.prefix, status=1) as switch:
        assert one.pings("10.0.0.2") and one.pings("fd00::2", "-s", "3000")
        (child,) = switch.children()
        os.kill(child, signal.SIGKILL)
        assert "the t4p4s target was killed" in switch.until("p4vs: error: ")
        switch.process.wait(60)
