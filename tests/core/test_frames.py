"""Reading and rewriting frames, where Open vSwitch cannot be the judge."""

from random import Random

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, IPv6ExtHdrRouting
from scapy.layers.l2 import Ether
from scapy.layers.sctp import SCTP

from p4vs._flow.frame import TOO_DEEP, dissect, extract
from p4vs._flow.slots import IN_PORT, SLOTS
from p4vs._translation.execute import apply_rewrite
from tests.support.layered_frames import layered_frame, writing
from tests.support.random_pipelines import random_frame

ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


def ipv4(src="10.0.0.1", **more):
    return ETHER / IP(src=src, dst="10.0.0.2", **more)


def ipv6(src="::1", dst="::2"):
    return ETHER / IPv6(src=src, dst=dst)


def test_the_fast_path_agrees_with_the_full_parse_at_every_length():
    rng = Random(1)
    for frame in (random_frame(rng) for _ in range(1000)):
        for size in range(14, len(frame) + 1):
            assert extract(frame[:size], 7) == dissect(frame[:size]).flow | 7 << IN_PORT.offset


@pytest.mark.parametrize("headers", range(7))
def test_a_fifth_extension_header_is_too_deep_but_still_parsed(headers):
    packet = ipv6()
    for _ in range(headers):
        packet /= IPv6ExtHdrDestOpt()
    flow = extract(bytes(packet / UDP(sport=1, dport=2)), 1)
    assert (bool(flow & TOO_DEEP), SLOTS["tp_dst"].get(flow)) == (headers > 4, 2)


def test_a_fifth_extension_header_is_too_deep_even_if_it_is_missing():
    flow = extract(
        bytes(ipv6() / IPv6ExtHdrDestOpt() / IPv6ExtHdrDestOpt() / IPv6ExtHdrDestOpt() / IPv6ExtHdrDestOpt(nh=60)), 1
    )
    assert flow & TOO_DEEP
    assert (SLOTS["ipv6_dst"].get(flow), SLOTS["nw_ttl"].get(flow)) == (2, 0)


@pytest.mark.parametrize("transport", [TCP, UDP, SCTP])
def test_checksums_come_out_as_if_computed_afresh(transport):
    before, after = transport(sport=1, dport=2) / b"hello", transport(sport=1, dport=999) / b"hello"
    assert apply_rewrite(bytes(ipv4() / before), writing(nw_src=0x01020304, nw_ttl=3, tp_dst=999)) == bytes(
        ipv4("1.2.3.4", ttl=3) / after
    )
    assert apply_rewrite(bytes(ipv6() / before), writing(ipv6_src=9, tp_dst=999)) == bytes(ipv6("::9") / after)


def test_icmp_checksums():
    assert apply_rewrite(bytes(ipv4() / ICMP(type=8, id=1)), writing(tp_src=0)) == bytes(ipv4() / ICMP(type=0, id=1))
    echo = ICMPv6EchoRequest()
    assert apply_rewrite(bytes(ipv6() / echo), writing(ipv6_src=9)) == bytes(ipv6("::9") / echo)


def test_udps_checksum_is_never_made_zero_nor_made_from_zero():
    frame = bytes(ipv4() / UDP(sport=1, dport=2, chksum=5))
    assert apply_rewrite(frame, writing(tp_dst=7))[-2:] == b"\xff\xff"
    assert apply_rewrite(frame[:-2] + b"\0\0", writing(tp_dst=7))[-2:] == b"\0\0"


def test_a_later_fragments_payload_is_left_alone():
    payload = bytes(range(1, 41))
    for packet in (ipv4(proto=6, frag=3), ipv6() / IPv6ExtHdrFragment(nh=6, offset=3)):
        frame = bytes(packet / payload)
        changed = apply_rewrite(frame, writing(nw_src=9, ipv6_src=9, tp_src=9))
        assert changed != frame
        assert changed.endswith(payload)


def test_behind_a_routing_header_only_the_source_is_in_the_checksum():
    rest = IPv6ExtHdrRouting(addresses=["::7"], segleft=1) / UDP(sport=1, dport=2)
    assert apply_rewrite(bytes(ipv6() / rest), writing(ipv6_src=8, ipv6_dst=9)) == bytes(ipv6("::8", "::9") / rest)


def test_protocol_0_is_not_rewritten():
    frame = bytes(ipv4(proto=0))
    assert apply_rewrite(frame, writing(nw_src=9)) == frame


def test_any_rewrite_of_any_frame_keeps_its_length():
    rng = Random(2)
    names = ("eth_src", "nw_src", "ipv6_dst", "nw_tos", "ipv6_label", "arp_sha", "tp_src", "tp_dst", "nd_target")
    for frame in (rng.choice((random_frame, layered_frame))(rng) for _ in range(3000)):
        rewrite = writing(**{name: rng.getrandbits(SLOTS[name].width) for name in names})
        assert len(apply_rewrite(frame, rewrite)) == len(frame)
