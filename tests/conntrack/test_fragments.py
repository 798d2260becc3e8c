"""Fragments are tracked and translated as one packet, and leave as the fragments that they were."""

import random

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import ICMPv6EchoReply, ICMPv6EchoRequest, IPv6ExtHdrDestOpt

from tests.conntrack.support import (
    FIREWALL,
    SHOW,
    V4,
    V6,
    agrees_with,
    both_versions,
    cut,
    fragment_of,
    frame,
    ip,
    state_of,
    tracking,
    translating,
    udp,
)

each_version = pytest.mark.parametrize("hosts", [V4, V6], ids=["ipv4", "ipv6"])
_DATA = random.Random(1).randbytes(65535)


def datagram(src, dst, size=3000, sport=4000, dport=53):
    return ip(src, dst) / UDP(sport=sport, dport=dport) / _DATA[:size]


def large_ping(src, dst, answer=False):
    if ":" in src:
        return ip(src, dst) / (ICMPv6EchoReply if answer else ICMPv6EchoRequest)(id=7, data=_DATA[:3000])
    return ip(src, dst) / ICMP(type=0 if answer else 8, id=7) / _DATA[:3000]


def on(port, packets):
    return [(port, packet) for packet in packets]


def same_packets(frames, packets):
    return [shown[12:] for shown in frames] == [frame(packet)[12:] for packet in packets]


@each_version
def test_a_firewall_agrees_with_open_vswitch(ovs, hosts):
    client, server = hosts.client, hosts.server
    traffic = on(2, cut(datagram(server, client, sport=53, dport=4000), 1400, 1))
    traffic += on(1, reversed(cut(datagram(client, server), 1400, 2)))
    traffic += on(2, cut(datagram(server, client, sport=53, dport=4000), 1400, 3))
    traffic += on(1, cut(large_ping(client, server), 1400, 4)) + on(2, cut(large_ping(server, client, True), 1400, 5))
    states = [state_of(shown) for shown in agrees_with(ovs, FIREWALL, traffic)]
    assert states == [state for state in ("new", "new", "est|rpl", "new", "est|rpl") for _ in range(3)]


@each_version
def test_nat_agrees_with_open_vswitch(ovs, hosts):
    traffic = on(1, cut(datagram(hosts.client, hosts.server), 1400, 1))
    traffic += on(2, reversed(cut(datagram(hosts.server, hosts.public, sport=53, dport=5000), 1400, 2)))
    sent = agrees_with(ovs, translating(f"src={hosts.nat(hosts.public, 5000)}"), traffic)
    assert same_packets(sent[:3], cut(datagram(hosts.public, hosts.server, sport=5000), 1400, 1))


@each_version
def test_any_sizes_in_any_order_through_two_actions(hosts):
    rules = SHOW + both_versions("{ip},actions=ct(zone=1,table=1)")
    version = "ip" if hosts is V4 else "ipv6"
    rules += f"table=1,{version},actions=ct(commit,zone=1,nat(src={hosts.nat(hosts.public)}),table=9)\n"
    rng = random.Random(2)
    with tracking(rules) as tracker:
        for number, size in enumerate((8, 8, 16, 64, 552, 1480, 8000), 1):
            data = _DATA[: min(size * rng.randint(2, 40), 65000) + rng.randrange(8)]
            segment = TCP(sport=number, dport=80, flags="A") / data
            fragments = cut(ip(hosts.client, hosts.server) / segment, size, number)
            sent = tracker.send(*on(1, rng.sample(fragments, len(fragments))))
            assert same_packets(sent, cut(ip(hosts.public, hosts.server) / segment, size, number))
            assert {state_of(shown) for shown in sent} == {"new|snat"}
        assert not tracker.drops()


def test_headers_before_the_data_are_kept():
    four = ip(V4.client, V4.server, options=[IPOption_NOP()] * 4) / UDP(sport=1, dport=2) / _DATA[:100]
    six = ip(V6.client, V6.server) / IPv6ExtHdrDestOpt() / UDP(sport=1, dport=2) / _DATA[:100]
    with tracking(FIREWALL) as tracker:
        for fragments in (cut(four, 56), cut(six, 56)):
            sent = tracker.send(*on(1, fragments))
            assert same_packets(sent, fragments) and [state_of(shown) for shown in sent] == ["new", "new"]


@each_version
def test_bad_fragments_are_dropped_by_name(hosts):
    whole, other = datagram(hosts.client, hosts.server, 40), datagram(hosts.client, hosts.server, 40, sport=1)

    def piece(number, start, end, more=True, packet=whole):
        return 1, fragment_of(packet, bytes(packet.payload)[start:end], start, more, number)

    with tracking(FIREWALL) as tracker:
        assert not tracker.send(piece(1, 0, 24), piece(1, 16, 48, False))
        assert not tracker.send(piece(2, 16, 48, False), piece(2, 0, 24))
        assert not tracker.send(piece(3, 0, 24), piece(3, 0, 24, packet=other))
        assert tracker.drops() == {"ct_fragment_overlap": 6}
        assert tracker.states(piece(4, 0, 24), piece(4, 0, 24), piece(4, 24, 48, False)) == ["new", "new"]
        assert not tracker.send(piece(5, 0, 21), piece(6, 8, 8), piece(7, 8, 16, False), piece(7, 24, 32))
        assert not tracker.send((1, fragment_of(whole, bytes(16), 65528, False, 8)))
        assert not tracker.send(*on(1, cut(datagram(hosts.client, hosts.server, 65450), 8000, 9)))
        assert not tracker.send(*on(1, cut(datagram(hosts.client, hosts.server, 256 * 8), 8, 10)))
        assert tracker.drops() == {
            "ct_fragment_overlap": 6,
            "ct_fragment_duplicate": 1,
            "ct_fragment_malformed": 4,
            "ct_fragment_too_big": 1 + 9 + 257,
        }


def test_wrong_checksums_are_invalid():
    whole = datagram(V4.client, V4.server)
    first = cut(whole, 1400)[0]
    first[IP].chksum = 1
    whole[UDP].chksum = 1
    with tracking(FIREWALL) as tracker:
        assert tracker.states((1, first)) == ["inv"]
        assert tracker.states(*on(1, cut(whole, 1400))) == ["inv"] * 3


def test_zones_are_apart_and_fragments_time_out():
    rules = SHOW + "in_port=1,ip,actions=ct(zone=1,table=9)\nin_port=2,ip,actions=ct(zone=2,table=9)\n"
    first, last = cut(datagram(V4.client, V4.server), 2000)
    with tracking(rules) as tracker:
        assert not tracker.send((1, first), (2, last))
        assert tracker.states((1, last), second=14) == ["new", "new"]
        assert not tracker.send((2, first), second=15.1)
        assert tracker.drops() == {"ct_fragment_timeout": 1}


@pytest.mark.parametrize(("size", "count", "room"), [(8, 4200, 4096), (60000, 300, 279)])
def test_a_flood_pushes_out_the_oldest(size, count, room):
    lone = frame(fragment_of(udp(V6.client, V6.server), bytes(size), 8, True, 0))
    with tracking(FIREWALL) as tracker:
        tracker.switch.forward([(1, lone[:58] + number.to_bytes(4) + lone[62:]) for number in range(count)])
        assert tracker.drops() == {"ct_fragment_evicted": count - room}
        assert tracker.states(*on(1, cut(datagram(V4.client, V4.server), 1400))) == ["new"] * 3
