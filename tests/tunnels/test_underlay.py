"""Neighbours, routes and bad packets, through `p4vs replay`."""

import random

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import (
    ICMPv6EchoReply,
    ICMPv6EchoRequest,
    ICMPv6ND_NA,
    ICMPv6ND_NS,
    ICMPv6NDOptDstLLAddr,
    ICMPv6NDOptSrcLLAddr,
    IPv6,
    IPv6ExtHdrFragment,
)
from scapy.layers.l2 import ARP, Ether

from tests.tunnels import support
from tests.tunnels.support import (
    ADDRESSES,
    FAR,
    KNOWN_NETWORK,
    OUR_MAC,
    OURS,
    PEER,
    PEER_MAC,
    ROUTER,
    ROUTER_MAC,
    ROUTES,
    UNDERLAY,
    geneve,
    gre,
    inner,
    option,
    outer,
    replay,
    vxlan,
)

BROADCAST = "ff:ff:ff:ff:ff:ff"
PORTS = f"""
    1 near4 dummy\n2 near6 dummy\n3 far4 dummy\n4 far6 dummy
    11 t1 vxlan remote_ip={PEER[4]} key=5
    12 t2 geneve remote_ip={PEER[6]} key=5
    13 t3 gre remote_ip={FAR[4]}
    14 t4 vxlan remote_ip={FAR[6]} key=5
"""
RULES = "".join(f"in_port={port},actions={port + 10}\nin_port={port + 10},actions={port}\n" for port in range(1, 5))
TARGETS = pytest.mark.parametrize("target", ["dpdk", "bmv2", "t4p4s"])


@pytest.fixture
def rules(tmp_path):
    return support.write_rules(tmp_path, RULES, PORTS, "{class=0x102,type=0x80,len=4}->tun_metadata0")


def question(address):
    if ":" not in address:
        return bytes(Ether(src=OUR_MAC, dst=BROADCAST) / ARP(hwsrc=OUR_MAC, psrc=OURS[4], pdst=address))
    last = address.rpartition(":")[2]
    group = Ether(src=OUR_MAC, dst=f"33:33:ff:00:00:{last:0>2}") / IPv6(src=OURS[6], dst=f"ff02::1:ff00:{last}")
    return bytes(group / ICMPv6ND_NS(tgt=address) / ICMPv6NDOptSrcLLAddr(lladdr=OUR_MAC))


def answer(address, mac):
    link = Ether(src=mac, dst=OUR_MAC)
    if ":" not in address:
        return link / ARP(op=2, hwsrc=mac, psrc=address, hwdst=OUR_MAC, pdst=OURS[4])
    return link / IPv6(src=address, dst=OURS[6]) / ICMPv6ND_NA(tgt=address, S=1) / ICMPv6NDOptDstLLAddr(lladdr=mac)


def carried(frames):
    """Of each: the MAC address that it goes to, and the inner frame."""
    return [(Ether(frame).dst, frame[-len(inner()) :]) for frame in frames]


@TARGETS
def test_frames_wait_for_their_next_hop(rules, target):
    support.require_target(target)
    hops = {1: (PEER[4], PEER_MAC), 2: (PEER[6], PEER_MAC), 3: (ROUTER[4], ROUTER_MAC), 4: (ROUTER[6], ROUTER_MAC)}
    traffic = []
    for port, hop in hops.items():
        traffic += [(port, inner(0)), (port, inner(1)), (UNDERLAY, answer(*hop)), (port, inner(2))]
    sent, drops, _ = replay(rules, traffic, *ADDRESSES, *ROUTES, f"--target={target}")
    assert sent[UNDERLAY][::4] == [question(address) for address, _ in hops.values()]
    del sent[UNDERLAY][::4]
    assert carried(sent[UNDERLAY]) == [(mac, inner(n)) for _, mac in hops.values() for n in range(3)]
    assert not drops


def test_a_silent_neighbour_is_asked_again_and_then_given_up(rules):
    late = (UNDERLAY, answer(PEER[4], PEER_MAC), 5)
    sent, drops, _ = replay(rules, [(1, inner(0)), (1, inner(1), 1.5), late, (1, inner(2), 5)], *ADDRESSES)
    assert sent[UNDERLAY][:2] == [question(PEER[4])] * 2
    assert carried(sent[UNDERLAY][2:]) == [(PEER_MAC, inner(2))]
    assert drops == {"tunnel_no_neighbour": 2}


def test_a_neighbour_moves_and_no_megaflow_changes(rules):
    moved = "02:00:00:00:0a:99"
    announcement = Ether(src=moved, dst=BROADCAST) / ARP(hwsrc=moved, psrc=PEER[4], pdst=PEER[4])
    traffic = [(UNDERLAY, answer(PEER[4], PEER_MAC)), (1, inner()), (UNDERLAY, announcement), (1, inner())]
    sent, _, statistics = replay(rules, traffic, *ADDRESSES, "--compile-budget=0")
    assert carried(sent[UNDERLAY]) == [(PEER_MAC, inner()), (moved, inner())]
    assert (statistics["installed"], statistics["revalidated"]) == (1, 0)


def test_a_tunnel_packet_shows_its_senders_mac_address(rules):
    sent, _, _ = replay(rules, [(UNDERLAY, outer() / vxlan(5) / inner()), (1, inner())], *ADDRESSES)
    assert carried(sent[UNDERLAY]) == [(PEER_MAC, inner())]


def test_it_answers_for_its_own_addresses_alone(rules):
    asker, back = Ether(src=PEER_MAC, dst=BROADCAST), Ether(src=OUR_MAC, dst=PEER_MAC)
    group = Ether(src=PEER_MAC, dst="33:33:ff:00:00:01") / IPv6(src=PEER[6], dst="ff02::1:ff00:1", hlim=255)
    routed = group.copy()
    routed.hlim = 254
    own_mac = ICMPv6NDOptSrcLLAddr(lladdr=PEER_MAC)
    ignored = [
        asker / ARP(hwsrc=PEER_MAC, psrc=PEER[4], pdst=ROUTER[4]),
        group / ICMPv6ND_NS(tgt="2001:db8:5::1") / own_mac,
        group / ICMPv6ND_NS(tgt=OURS[6], cksum=1) / own_mac,
        routed / ICMPv6ND_NS(tgt=OURS[6]) / own_mac,
        outer(4) / ICMP(chksum=1),
    ]
    back4, back6 = back / IP(src=OURS[4], dst=PEER[4], id=0, flags="DF"), back / IPv6(src=OURS[6], dst=PEER[6])
    answered = [
        (
            asker / ARP(hwsrc=PEER_MAC, psrc=PEER[4], pdst=OURS[4]),
            back / ARP(op=2, hwsrc=OUR_MAC, psrc=OURS[4], hwdst=PEER_MAC, pdst=PEER[4]),
        ),
        (
            group / ICMPv6ND_NS(tgt=OURS[6]) / own_mac,
            back6 / ICMPv6ND_NA(tgt=OURS[6], R=0, S=1) / ICMPv6NDOptDstLLAddr(lladdr=OUR_MAC),
        ),
        (outer(4) / ICMP(id=7) / b"odd", back4 / ICMP(type=0, id=7) / b"odd"),
        (outer(6) / ICMPv6EchoRequest(id=7, data=b"odd"), back6 / ICMPv6EchoReply(id=7, data=b"odd")),
    ]
    sent, _, _ = replay(rules, [(UNDERLAY, frame) for frame in ignored + [asked for asked, _ in answered]], *ADDRESSES)
    assert sent == {UNDERLAY: [bytes(reply) for _, reply in answered]}


def test_what_cannot_leave_is_counted(rules):
    assert replay(rules, [(1, inner())] * 2)[:2] == ({}, {"no_underlay": 2})
    assert replay(rules, [(3, inner())] * 2, *ADDRESSES)[:2] == ({}, {"tunnel_no_route": 2})
    assert replay(rules, [(1, inner())] * 2, *ADDRESSES)[1] == {"tunnel_no_neighbour": 2}


def test_flows_spread_over_source_ports_and_each_keeps_its_own(rules):
    sent, _, statistics = replay(rules, [(1, inner(n)) for n in range(400)] * 2, *KNOWN_NETWORK)
    ports = [int.from_bytes(frame[34:36]) for frame in sent[UNDERLAY]]
    assert ports[:400] == ports[400:] and len(set(ports)) > 380
    assert all(140 < sum(port % 4 == path for port in ports) < 260 for path in range(4))
    assert statistics["upcalls"] == 0


def test_a_checksum_of_zero_is_sent_and_taken_as_all_ones(rules):
    (probe,) = replay(rules, [(2, inner())], *KNOWN_NETWORK)[0][UNDERLAY]
    arrival = bytes(outer(6) / geneve(5) / inner())
    # A checksum, put in place of two zero bytes, brings the sum to zero.
    traffic = [(2, inner()[:-2] + probe[60:62]), (UNDERLAY, outer(6) / geneve(5) / (inner()[:-2] + arrival[60:62]))]
    sent, _, _ = replay(rules, traffic, *KNOWN_NETWORK)
    assert sent[UNDERLAY][0][60:62] == bytes(traffic[1][1])[60:62] == b"\xff\xff"
    assert len(sent[2]) == 1


BAD = {
    "underlay_not_for_us": [
        Ether(src=PEER_MAC, dst=ROUTER_MAC) / outer().payload / vxlan(5) / inner(),
        outer(dst=ROUTER[4]) / vxlan(5) / inner(),
        outer() / vxlan(5, dport=53) / inner(),
        outer() / vxlan(5, dport=0) / inner(),
        outer() / TCP(),
    ],
    "tunnel_truncated": [
        bytes(outer())[:30],
        bytes(outer() / vxlan(5) / inner())[:-1],
        bytes(outer(6) / geneve(5) / inner())[:-1],
        outer() / UDP(dport=4789) / b"\x08\0\0\0",
        outer() / vxlan(5) / inner()[:13],
        outer(4, FAR[4]) / gre(7) / inner()[:13],
    ],
    "tunnel_bad_header": [
        outer(options=[IPOption_NOP()] * 4) / vxlan(5) / inner(),
        outer() / vxlan(5, flags=0) / inner(),
        outer() / vxlan(5, flags=0x8800, group=7) / inner(),
        outer() / geneve(5, dport=4789) / inner(),
        outer(6) / geneve(5, payload=0x0800) / inner(),
        outer(4, FAR[4]) / gre(version=1) / inner(),
    ],
    "tunnel_bad_checksum": [
        outer(chksum=1) / vxlan(5) / inner(),
        outer(6) / geneve(5, chksum=1) / inner(),
        outer(4, FAR[4]) / gre(chksum_present=1, chksum=1) / inner(),
    ],
    "tunnel_fragment": [
        outer(flags="MF") / vxlan(5) / inner(),
        outer(6) / IPv6ExtHdrFragment(m=1) / geneve(5) / inner(),
    ],
    "tunnel_nested": [
        outer() / vxlan(5) / bytes(outer() / vxlan(5) / inner()),
        outer(6) / geneve(5) / bytes(outer(6) / gre() / inner()),
    ],
    "geneve_bad_option_length": [
        outer(6) / geneve(5, flags=63 << 8) / inner(),
        outer(6) / geneve(5, option(0x200, 1, bytes(4), words=2)) / inner(),
        outer(6) / geneve(5, option(0x102, 0x80, bytes(8))) / inner(),
    ],
    "geneve_unknown_critical_option": [outer(6) / geneve(5, option(0x200, 0x81, bytes(4))) / inner()],
    "tunnel_no_port": [outer() / vxlan(6) / inner(), outer(4, ROUTER[4]) / vxlan(5) / inner()],
}


@TARGETS
def test_bad_packets_are_dropped_by_name(rules, target):
    support.require_target(target)
    tenants_own = bytes(outer(dst="10.0.0.2") / vxlan(5) / inner())
    frames = [frame for frames in BAD.values() for frame in frames] + [outer() / vxlan(5) / tenants_own]
    sent, drops, _ = replay(rules, [(UNDERLAY, frame) for frame in frames * 2], *ADDRESSES, f"--target={target}")
    assert drops == {reason: 2 * len(frames) for reason, frames in BAD.items()}
    assert sent == {1: [tenants_own] * 2}


def test_an_option_that_no_field_maps_costs_no_upcalls(rules):
    def stamped(n):
        return outer(6) / geneve(5, option(0x200, 1, n.to_bytes(4)) + option(0x102, 0x80, bytes(4))) / inner()

    sent, _, statistics = replay(rules, [(UNDERLAY, stamped(n)) for n in range(50)], *ADDRESSES)
    assert (len(sent[2]), statistics["upcalls"], statistics["underlay_upcalls"]) == (50, 1, 1)


def test_every_damaged_packet_is_delivered_or_counted(rules):
    rng = random.Random(1)
    whole = [
        bytes(outer() / vxlan(5, chksum=0) / inner()),
        bytes(outer(6) / geneve(5, option(0x102, 0x80, bytes(4)) + option(0x200, 1, bytes(8)), chksum=0) / inner()),
        bytes(outer(4, FAR[4]) / gre(0, seqnum_present=1) / inner()),
    ]
    frames = [frame[:length] for frame in whole for length in range(14, len(frame))]
    for _ in range(1500):
        frame = bytearray(rng.choice(whole))
        frame[rng.randrange(34, 90)] ^= 1 << rng.randrange(8)
        frames.append(bytes(frame))
    sent, drops, _ = replay(rules, [(UNDERLAY, frame) for frame in frames], *ADDRESSES)
    assert len(drops) >= 6 and sum(drops.values()) + sum(map(len, sent.values())) == len(frames)
