"""The P4 program on the real datapath, against Open vSwitch and against the controller."""

from random import Random

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6, IPv6ExtHdrDestOpt
from scapy.layers.l2 import Ether
from scapy.layers.sctp import SCTP, SCTPChunkData

from p4vs._flow.frame import TOO_DEEP, extract
from p4vs._flow.slots import PACKET_BITS
from p4vs._translation.translator import Translator
from tests.support.command import replay
from tests.support.layered_frames import layered_frame
from tests.support.ovs import through_ovs
from tests.support.random_pipelines import PORTS, PORTS_TEXT, copying_rules, random_frame, random_rules, random_traffic
from tests.support.switch import switch_with, translator_for, udp, uncached

ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


@pytest.mark.parametrize("seed", range(4))
def test_random_pipelines_forward_as_in_open_vswitch(seed, tmp_path):
    rng, legacy = Random(seed), seed % 2 == 1
    rules, traffic = random_rules(rng, legacy=legacy), random_traffic(rng, 300, like_ovs=True)
    expected = through_ovs(rules, PORTS, traffic, "OpenFlow10" if legacy else "OpenFlow15")
    sent, _ = replay(tmp_path, rules, traffic, ports=PORTS_TEXT)
    assert expected
    assert sent == expected


@pytest.mark.parametrize("seed", range(12))
def test_the_caches_do_what_the_rules_say(seed):
    rng = Random(seed)
    translator = translator_for(random_rules(rng, count=rng.choice((6, 15, 40)), legacy=seed % 3 == 0))
    traffic = random_traffic(rng, 600) * 2
    with switch_with(translator) as switch:
        assert switch.forward(traffic) == uncached(translator, traffic)
        statistics = switch.statistics()
    assert statistics["microflow_hits"] + statistics["megaflow_hits"] + statistics["upcalls"] == len(traffic)
    assert statistics["upcalls"] < len(traffic)
    assert {reason for reason, count in statistics["drops"].items() if count} <= {"punt"}  # of a spent TTL


@pytest.mark.parametrize("seed", range(4))
def test_the_datapath_copies_fields_and_counts_hops_as_the_controller_does(seed):
    rng = Random(seed)
    translator, traffic = translator_for(copying_rules(rng, 30)), random_traffic(rng, 1000)
    with switch_with(translator) as switch:
        assert switch.forward(traffic) == uncached(translator, traffic)


class _PinsEverything(Translator):
    def translate(self, flow):
        return super().translate(flow)._replace(mask=PACKET_BITS)


def _damaged(rng):
    frame = bytearray(rng.choice((random_frame, layered_frame))(rng))
    for _ in range(rng.randrange(3)):
        frame[rng.randrange(min(len(frame), 90))] = rng.getrandbits(8)
    return bytes(frame[: rng.choice((len(frame), rng.randint(14, len(frame))))])


def test_both_parsers_make_the_same_key():
    """A megaflow that pins every bit of the controller's key is hit only if the P4 parser agrees with it."""
    rng = Random(1)
    frames = [_damaged(rng) for _ in range(5000)]
    traffic = [(1, frame) for frame in frames if not extract(frame, 1) & TOO_DEEP]
    with switch_with(_PinsEverything(translator_for("actions=2").pipeline)) as switch:
        switch.forward(traffic)
        first_round = switch.statistics()["upcalls"]
        assert first_round == len({extract(frame, 1) for _, frame in traffic})
        assert switch.forward(traffic) == {2: [frame for _, frame in traffic]}
        assert switch.statistics()["upcalls"] == first_round


def test_every_truncation_of_a_frame_is_rewritten_safely():
    rules = "actions=mod_dl_src:02:00:00:00:00:09,mod_nw_dst:1.2.3.4,mod_tp_dst:7,dec_ttl,mod_vlan_vid:5,2,strip_vlan,3"
    rng, translator = Random(2), translator_for(rules)
    traffic = [(1, frame[:length]) for frame in (random_frame(rng) for _ in range(60)) for length in range(len(frame))]
    whole = [(port, frame) for port, frame in traffic if len(frame) >= 14]
    with switch_with(translator) as switch:
        assert switch.forward(traffic) == uncached(translator, whole)
        assert switch.statistics()["drops"]["runt"] == len(traffic) - len(whole)


def _v4(new, **fields):
    return ETHERNET / IP(src="10.0.0.1", dst="10.9.9.9" if new else "10.0.0.2", ttl=64 - new, **fields)


def _v6(new):
    return ETHERNET / IPv6(src="fd00::1", dst="fd00:9::9" if new else "fd00::2", hlim=64 - new)


_PACKETS = {
    "tcp": lambda new: _v4(new) / TCP(dport=7 if new else 80) / b"data",
    "udp with options": lambda new: _v4(new, options=[IPOption_NOP()] * 8) / UDP(dport=7 if new else 9) / b"odd",
    "icmp": lambda new: _v4(new) / ICMP(code=7 if new else 0) / b"data",
    "sctp": lambda new: _v4(new) / SCTP(dport=7 if new else 80) / SCTPChunkData(data=b"data"),
    "tcp6": lambda new: _v6(new) / IPv6ExtHdrDestOpt() / TCP(dport=7 if new else 80),
    "icmp6": lambda new: _v6(new) / ICMPv6EchoRequest(code=7 if new else 0),
    "five extensions": lambda new: (
        _v6(new)
        / IPv6ExtHdrDestOpt()
        / IPv6ExtHdrDestOpt()
        / IPv6ExtHdrDestOpt()
        / IPv6ExtHdrDestOpt()
        / IPv6ExtHdrDestOpt()
        / UDP(dport=7 if new else 9)
    ),
}


def test_rewritten_checksums_equal_fresh_ones():
    rules = "ip,actions=mod_nw_dst:10.9.9.9,dec_ttl,mod_tp_dst:7,2\n"
    rules += "ipv6,actions=set_field:fd00:9::9->ipv6_dst,dec_ttl,mod_tp_dst:7,2"
    with switch_with(translator_for(rules)) as switch:
        for name, make in _PACKETS.items():
            assert switch.forward([(1, bytes(make(0)))] * 2) == {2: [bytes(make(1))] * 2}, name
        assert switch.statistics()["run_by_controller"] == 4  # SCTP's ports, and the frame that the parser gives up on


def test_replicas_keep_their_own_rewrites_and_their_order():
    translator = translator_for("ip,actions=2,2,mod_nw_tos:4,3,2,push_vlan:0x88a8,4,pop_vlan,mod_nw_tos:8,2,in_port")
    traffic = [(1, udp()), (1, udp(payload=bytes(9000))), (1, udp(payload=bytes(65_000)))]
    with switch_with(translator) as switch:
        sent = switch.forward(traffic)
        assert switch.statistics()["run_by_controller"] == 0
    assert [frame[15] for frame in sent[2]] == [0, 0, 4, 8] * 3
    assert sent == uncached(translator, traffic)


def test_a_flood_of_large_frames_loses_nothing():
    ports = "".join(f"{number} p{number} dummy\n" for number in range(1, 101))
    traffic = [(1, udp(payload=bytes([index]) * 3000)) for index in range(70)]
    with switch_with(translator_for("actions=flood", ports)) as switch:
        assert switch.forward(traffic) == {port: [frame for _, frame in traffic] for port in range(2, 101)}


def test_an_action_list_too_long_for_the_datapath_runs_in_the_controller():
    translator = translator_for("ip,actions=" + ",".join(f"mod_nw_src:10.1.{n // 200}.{n % 200},2" for n in range(300)))
    with switch_with(translator) as switch:
        assert switch.forward([(1, udp())] * 2) == uncached(translator, [(1, udp())] * 2)
        assert switch.statistics()["run_by_controller"] == 2
