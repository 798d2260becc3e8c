"""Address translation: byte for byte as Open vSwitch where it has no choice, and by its manual elsewhere."""

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.layers.sctp import SCTP, SCTPChunkData

from tests.conntrack.support import (
    SHOW,
    V4,
    V6,
    agrees_with,
    frame,
    ip,
    ping,
    state_of,
    tcp,
    tracking,
    translating,
    udp,
    unreachable,
)

EITHER = pytest.mark.parametrize("hosts", [V4, V6], ids=["ipv4", "ipv6"])


def conversations(inside, outside):
    """For each protocol: a request, its reply, and an error about each. Both are (src, dst, sport, dport)."""
    traffic, router = [], (V6 if ":" in inside[0] else V4).router
    kinds = [
        (udp, udp),
        (lambda a, b, *_: ping(a, b), lambda a, b, *_: ping(a, b, answer=True)),
        (lambda a, b, *ports: tcp(a, b, "S", *ports), lambda a, b, *ports: tcp(a, b, "SA", *ports, ack=1)),
    ]
    for ask, answer in kinds:
        reply_inside, reply_outside = (answer(b, a, q, p) for a, b, p, q in (inside, outside))
        traffic += [(1, ask(*inside)), (2, reply_outside), (2, unreachable(router, outside[0], ask(*outside)))]
        traffic += [(1, unreachable(router, inside[1], reply_inside))]
    # Over IPv6, Open vSwitch leaves a wrong checksum in a quoted TCP header.
    return traffic[:-2] if router == V6.router else traffic


def network_of(shown):
    return Ether(shown).payload


@EITHER
def test_source_nat(ovs, hosts):
    traffic = conversations((hosts.client, hosts.server, 4000, 80), (hosts.public, hosts.server, 5000, 80))
    sent = agrees_with(ovs, translating(f"src={hosts.nat(hosts.public, 5000)}"), traffic)
    assert list(map(state_of, sent[:8])) == ["new|snat", "est|rpl|dnat", "rel|rpl|dnat", "rel|snat"] * 2


@EITHER
def test_destination_nat(ovs, hosts):
    traffic = conversations((hosts.client, hosts.public, 4000, 80), (hosts.client, hosts.server, 4000, 8080))
    sent = agrees_with(ovs, translating(f"dst={hosts.nat(hosts.server, 8080)}"), traffic)
    assert list(map(state_of, sent[:8])) == ["new|dnat", "est|rpl|snat", "rel|rpl|snat", "rel|dnat"] * 2


def test_a_collision_takes_the_next_port_of_its_class(ovs):
    ports = (5, 511, 550, 1023, 4000, 65535)
    traffic = [(1, udp(f"10.0.1.{host}", V4.server, port)) for host in range(3) for port in ports]
    traffic.append((1, ip(V4.client, V4.server) / UDP(sport=4000, dport=53, chksum=0)))
    sent = agrees_with(ovs, translating(f"src={V4.public}"), [each for each in traffic if each[1].sport != 550])
    assert [network_of(each).sport for each in sent[5:10]] == [6, 1, 600, 4001, 1024]


def test_nat_with_no_address_only_avoids_collisions(ovs):
    rules = SHOW + (
        f"ip,nw_dst={V4.public},actions=ct(commit,nat(dst={V4.server}),table=9)\n"
        f"ip,nw_dst={V4.server},actions=ct(commit,nat(src),table=9)\n"
        f"ip,nw_dst={V4.client},actions=ct(nat,table=9)\n"
    )
    traffic = [(1, udp(V4.client, V4.public)), (1, udp(V4.client, V4.server)), (1, udp(V4.client, V4.server, 7000))]
    traffic += [(2, udp(V4.server, V4.client, 53, port)) for port in (4000, 4001, 7000)]
    assert [network_of(each).sport for each in agrees_with(ovs, rules, traffic)[:3]] == [4000, 4001, 7000]


@pytest.mark.parametrize("flags", ["", ",hash", ",random"])
def test_a_range_is_used_up_and_then_drops(flags):
    with tracking(translating(f"src=192.0.2.1-192.0.2.3:100-109{flags}")) as tracker:
        sent = list(map(network_of, tracker.send(*((1, udp(V4.client, V4.server, 1 + n)) for n in range(35)))))
        assert sorted((each.src, each.sport) for each in sent) == [
            (f"192.0.2.{host}", port) for host in (1, 2, 3) for port in range(100, 110)
        ]
        assert tracker.drops() == {"ct_nat_spent": 5}
        replies = tracker.send(*((2, udp(V4.server, each.src, 53, each.sport)) for each in sent))
        assert [(network_of(each).dst, network_of(each).dport) for each in replies] == [
            (V4.client, 1 + n) for n in range(30)
        ]
        assert len(tracker.send((1, udp(V4.client, V4.server, 35)), second=31)) == 1


def test_hash_repeats_its_choice_and_random_does_not():
    def choices(flag):
        with tracking(translating(f"src={V4.public}:1024-65535,{flag}")) as tracker:
            for _ in range(2):
                yield [network_of(each).sport for each in tracker.send(*traffic)]
                tracker.call("dpctl/flush-conntrack")

    traffic = [(1, udp(V4.client, V4.server, port)) for port in range(2000, 2010)]
    (first, second), (third, fourth) = choices("hash"), choices("random")
    assert first == second != list(range(2000, 2010)) and third != fourth


def test_a_persistent_client_keeps_its_address():
    traffic = [(1, udp(f"10.0.1.{client}", f"10.0.2.{server}")) for client in range(12) for server in range(6)]
    with tracking(translating("src=192.0.2.1-192.0.2.200,persistent")) as tracker:
        chosen = [network_of(each).src for each in tracker.send(*traffic)]
    assert all(len(set(chosen[at : at + 6])) == 1 for at in range(0, 72, 6)) and len(set(chosen)) > 6


@EITHER
def test_pings_with_one_id_are_told_apart(hosts):
    with tracking(translating(f"src={hosts.nat(hosts.public)}")) as tracker:
        sent = tracker.send(
            (1, ping(hosts.client, hosts.server)),
            (1, ping(hosts.other_client, hosts.server)),
            (2, ping(hosts.server, hosts.public, 8, answer=True)),
            (2, unreachable(hosts.router, hosts.public, ping(hosts.public, hosts.server, 8))),
        )
    assert [each[12:] for each in sent[1:]] == [
        frame(ping(hosts.public, hosts.server, 8))[12:],
        frame(ping(hosts.server, hosts.other_client, answer=True))[12:],
        frame(unreachable(hosts.router, hosts.other_client, ping(hosts.other_client, hosts.server)))[12:],
    ]


def test_sctp_ports_are_translated_with_their_crc():
    def chunk(dst, dport):
        return ip(V4.client, dst) / SCTP(sport=1, dport=dport, tag=9) / SCTPChunkData(data=b"payload!")

    with tracking(translating(f"dst={V4.server}:8080")) as tracker:
        assert tracker.send((1, chunk(V4.public, 80)))[0][12:] == frame(chunk(V4.server, 8080))[12:]


@EITHER
def test_an_error_may_quote_any_part_of_a_tcp_header(hosts):
    def errors(addressee, port):
        quoted = bytes(tcp(addressee, hosts.server, sport=port) / b"x")
        return [unreachable(hosts.router, addressee, quoted[:-cut]) for cut in (1, 3, 5, 13)]

    with tracking(translating(f"src={hosts.nat(hosts.public, 5000)}")) as tracker:
        tracker.send((1, tcp(hosts.client, hosts.server)))
        sent = tracker.send(*((2, error) for error in errors(hosts.public, 5000)))
    assert [each[12:] for each in sent] == [frame(error)[12:] for error in errors(hosts.client, 4000)]


def test_committing_with_a_bare_nat_translates_nothing():
    with tracking(SHOW + "ip,actions=ct(commit,nat,table=9)\n") as tracker:
        sent = tracker.send((1, udp(V4.client, V4.server)), (2, udp(V4.server, V4.client, 53, 4000)))
    assert [(state_of(each), Ether(each)[IP].dst) for each in sent] == [("new", V4.server), ("est|rpl", V4.client)]
