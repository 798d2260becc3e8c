"""On bmv2 the controller keeps the connections, and every frame and listing is still the built-in target's."""

import os
from itertools import count
from random import Random

import pytest
from scapy.layers.inet import IP, TCP, UDP, IPOption_NOP
from scapy.layers.l2 import Dot1Q
from scapy.layers.sctp import SCTP, SCTPChunkData

from p4vs._errors import P4vsError
from tests.bmv2.support import needs_bmv2
from tests.conntrack import test_random_actions as random_actions
from tests.conntrack import test_random_tcp as random_tcp
from tests.conntrack.ftp import Session, active, helped, passive
from tests.conntrack.support import (
    FIREWALL,
    PORTS_TEXT,
    V4,
    V6,
    cut,
    fragment_of,
    frame,
    ip,
    ping,
    state_of,
    tcp,
    tracking,
    translating,
    udp,
)
from tests.conntrack.test_fragments import datagram, on
from tests.conntrack.test_helpers import block, request
from tests.conntrack.test_limits import BY_PORT, opening
from tests.conntrack.test_nat import EITHER, conversations
from tests.support.switch import translator_for

pytestmark = needs_bmv2

SEEDS = int(os.environ.get("P4VS_BMV2_SEEDS", "2"))


class Pair:
    """Both targets, told the same things. They are slow to start, so the tests share them."""

    def __init__(self, bmv2, reference):
        self.bmv2, self._both, self._starts = bmv2, (bmv2, reference), count(0, 1000)

    def _agreed(self, ask):
        ours, expected = map(ask, self._both)
        assert ours == expected
        return ours

    def start(self, rules):
        self._start = next(self._starts)
        self.call("flush-conntrack")
        self.call("ct-set-maxconns", "1000")
        self.call("ct-del-limits", "zone=1")
        for each in self._both:
            each.switch.cache.change_rules(translator_for(rules, PORTS_TEXT))

    def call(self, command, *arguments):
        return self._agreed(lambda each: sorted(each.call(f"dpctl/{command}", *arguments).splitlines()))

    def send(self, traffic, second=0):
        frames = [(port, packet if isinstance(packet, bytes) else frame(packet)) for port, packet in traffic]
        sent = self._agreed(lambda each: each.switch.forward(frames, self._start + second).get(3, []))
        self._agreed(lambda each: each.drops())
        return list(map(state_of, sent))

    def questions(self):
        return self.bmv2.switch.statistics()["connection_upcalls"]


@pytest.fixture(scope="module")
def pair():
    with tracking("", target="bmv2") as bmv2, tracking("") as reference:
        yield Pair(bmv2, reference)


@EITHER
def test_only_the_first_packet_of_a_connection_needs_the_controller(pair, hosts):
    pair.start(translating(f"dst={hosts.nat(hosts.server, 8080)}"))
    before = pair.questions()
    states = pair.send(conversations((hosts.client, hosts.public, 4000, 80), (hosts.client, hosts.server, 4000, 8080)))
    assert states[:8] == ["new|dnat", "est|rpl|snat", "rel|rpl|snat", "rel|dnat"] * 2
    assert len(pair.call("dump-conntrack", "-s")) == pair.questions() - before == 3


@pytest.mark.parametrize(
    "nat", ["src=192.0.2.1", "src=192.0.2.1-192.0.2.9:5-9999,hash", "dst=[::1]-[::7]:80-81,persistent", "src"]
)
def test_nat_makes_the_same_choices(pair, nat):
    pair.start(translating(nat))
    clients, server = (("fd00::a", "fd00::b"), V6.server) if "[" in nat else (("10.0.1.1", "10.0.1.2"), V4.server)
    traffic = [(1, udp(client, server, port)) for client in clients for port in (511, 550, 1023, 65535)]
    assert len(pair.send(traffic + [(1, ping(client, server)) for client in clients])) == 10


def test_a_spent_range_drops_until_a_connection_times_out(pair):
    pair.start(translating("src=192.0.2.1:100-102"))
    assert len(pair.send(opening(4))) == 3
    assert pair.send([(2, udp(V4.server, V4.public, 53, 100))], second=1) == ["est|rpl|dnat"]
    assert pair.send(opening(4)[3:], second=30.9) == []
    assert pair.send(opening(4)[3:], second=31) == ["new|snat"]


def test_a_slot_that_is_used_again_keeps_nothing_of_its_last_connection(pair):
    pair.start(FIREWALL)
    out, back = (1, udp(V4.client, V4.server)), (2, udp(V4.server, V4.client, 53, 4000))
    assert pair.send([out, back, out]) == ["new", "est|rpl", "est"]
    pair.call("flush-conntrack", "ct_tp_dst=53")
    assert pair.send([back, out, out, back]) == ["new", "new", "new", "est|rpl"]
    assert pair.send([back, out, out], second=30) == ["new"] * 3
    assert pair.send([back], second=90) == ["new"]
    assert pair.call("dump-conntrack") == []


def test_limits_refuse_new_connections_and_keep_the_old(pair):
    pair.start(BY_PORT)
    pair.call("ct-set-maxconns", "40")
    pair.call("ct-set-limits", "zone=1,limit=2")
    assert len(pair.send(opening(3, port=1) + opening(40, port=2))) == len(pair.call("dump-conntrack")) == 40
    assert pair.call("ct-get-limits") == ["default limit=0", "zone=1,limit=2,count=2"]
    assert pair.send(opening(50, port=2)[-2:], second=59) == []
    assert pair.send(opening(50, port=2)[-2:], second=60) == ["new"] * 2
    assert pair.bmv2.call("dpctl/ct-get-nconns") == "2\n"
    with pytest.raises(P4vsError, match="at most 16383"):
        pair.bmv2.call("dpctl/ct-set-maxconns", "16384")


def test_checksums_leave_out_the_padding(pair):
    pair.start(FIREWALL)
    v4, v6 = ip(V4.client, V4.server), ip(V6.client, V6.server)
    with_options = IP(src=V4.client, dst=V4.server, options=[IPOption_NOP()] * 4)
    syn = TCP(options=[("NOP", None), ("MSS", 1400), ("WScale", 3), ("SAckOK", b"")])
    right = [v4 / UDP(chksum=0), v4 / UDP() / b"odd", v6 / UDP(), with_options / syn, v6 / syn, Dot1Q() / v4 / UDP()]
    right.append(ping(V4.client, V4.server))
    wrong = [v4 / UDP(chksum=1), v6 / UDP(chksum=0), v6 / TCP(chksum=1), ip(V4.client, V4.server, chksum=1) / UDP()]
    for padding in (b"", b"\x07"):
        states = pair.send([(2, frame(packet) + padding) for packet in right + wrong])
        assert states == ["new"] * len(right) + ["inv"] * len(wrong)


def test_sctp_ports_are_translated_with_their_crc(pair):
    pair.start(translating(f"dst={V4.server}:8080"))
    out = ip(V4.client, V4.public) / SCTP(sport=1, dport=80) / SCTPChunkData(data=b"payload!")
    back = ip(V4.server, V4.client) / SCTP(sport=8080, dport=1)
    assert pair.send([(1, out), (2, back)]) == ["new|dnat", "est|rpl|snat"]


def test_an_untranslated_connection_hides_one_with_the_same_reply(pair):
    pair.start(translating(f"src={V4.public}") + "in_port=3,ip,actions=load:0->in_port,ct(commit,zone=1,table=9)\n")
    pair.send([(1, udp(V4.client, V4.server)), (3, udp(V4.public, V4.server))])
    back = [(2, udp(V4.server, V4.public, 53, 4000))]
    assert pair.send(back) == ["est|rpl"]
    pair.call("flush-conntrack", f"ct_nw_src={V4.public}")
    assert pair.send(back) == ["est|rpl|dnat"]


def test_random_tcp_conversations(pair):
    pair.start(FIREWALL)
    rng = Random(1)
    states = pair.send([segment for port in range(1024, 1030) for segment in random_tcp.conversation(rng, port)])
    assert {"new", "est", "est|rpl", "inv"} <= set(states)
    pair.call("dump-conntrack", "-s")


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_actions(pair, seed):
    rng = Random(seed)
    pair.start(random_actions.random_rules(rng))
    assert len(pair.send([(rng.choice((1, 2)), random_actions.packet(rng)) for _ in range(30)])) >= 30
    pair.call("dump-conntrack")


@EITHER
def test_fragments_are_translated_as_one_packet(pair, hosts):
    pair.start(translating(f"src={hosts.nat(hosts.public, 5000)}"))
    traffic = on(1, cut(datagram(hosts.client, hosts.server), 1400, 1))
    traffic += on(2, reversed(cut(datagram(hosts.server, hosts.public, 40, 53, 5000), 16, 2)))
    assert pair.send(traffic) == ["new|snat"] * 3 + ["est|rpl|dnat"] * 3


@EITHER
def test_random_fragments_are_dropped_for_the_same_reasons(pair, hosts):
    pair.start(FIREWALL)
    rng, whole = Random(3), datagram(hosts.client, hosts.server, 24)
    spans = [(0, 16, True), (16, 32, False)] * 4 + [(8, 24, True), (0, 13, True), (8, 16, False), (8, 8, True)]
    traffic = [
        (1, fragment_of(whole, bytes(whole.payload)[start:end], start, more, rng.randrange(6)))
        for start, end, more in rng.choices(spans, k=40)
    ]
    assert pair.send(traffic)
    assert pair.send(on(1, cut(whole, 16, 1)), second=16) == ["new"] * 2
    assert len([reason for reason in pair.bmv2.drops() if "fragment" in reason]) == 4


@pytest.mark.parametrize(
    ("hosts", "extended"), [(V4._replace(public="192.168.100.200"), False), (V4, True), (V6, True)]
)
def test_ftp_is_rewritten_and_its_data_connections_are_related(pair, hosts, extended):
    pair.start(helped(hosts, f"src={hosts.nat(hosts.public)}"))
    session = Session(hosts.client, hosts.server, client_seen=hosts.public)
    said, told = (2 * active(address, 5000, extended) for address in (hosts.client, hosts.public))
    traffic = [*session.opening, session.say(1, said, told), session.say(2, passive(hosts.server, 6000, extended))]
    traffic += [traffic[3], session.say(2, options=[("SAck", (70, 90))]), session.say(1, active(hosts.other_client))]
    traffic += [(2, tcp(hosts.server, hosts.public, "S", port, 5000)) for port in (20, 19)]
    traffic += [(1, tcp(hosts.client, hosts.server, "SA", 5000, 20, ack=1))]
    traffic += [(1, tcp(hosts.client, hosts.server, "S", 4001, 6000))]
    assert ["rel" in state for state in pair.send(traffic)] == [False] * 8 + [True, False, True, True]
    assert any("helper=ftp" in line for line in pair.call("dump-conntrack"))


def test_ftp_lines_that_open_no_way(pair):
    pair.start(helped(V4))
    session = Session(V4.client, V4.server)
    unsound = ["PORT 10,0,0,1,19,392\r\n", "EPRT |1|10.0.0.1|5000\r\n", "EPRT |2|::1|5|\r\n", "EPRT |1|x|5|\r\n"]
    unsound += ["port 10,0,0,1,0,0\r\n", "EPRT |1|10.0.0.1|65536|\r\n", "PORT 10,0,0,1,19,13"]
    traffic = [session.say(1, text) for text in (*unsound, "RETR a long name ", active(V4.client))]
    states = pair.send([*session.opening, *traffic, (2, tcp(V4.server, V4.client, "S", 20, 5000))])
    assert states[3:] == ["est|inv"] * len(unsound) + ["est", "est", "new"]


def test_an_expectation_ends_with_its_time_or_its_parent(pair):
    def is_expected(port, second):
        return "rel" in pair.send([(2, tcp(V4.server, V4.client, "S", 20, port))], second)[0]

    pair.start(helped(V4))
    session = Session(V4.client, V4.server)
    pair.send([*session.opening, *(session.say(1, active(V4.client, port)) for port in range(5000, 5009))])
    assert [is_expected(5000, 0), is_expected(5001, 299), is_expected(5002, 301)] == [False, True, False]
    pair.send([session.say(1, active(V4.client))], second=301)
    pair.call("flush-conntrack")
    assert not is_expected(5000, 301)


def test_tftp_through_a_changed_port(pair):
    pair.start(helped(V4, f"src={V4.public}:6000"))
    traffic = [(1, request(V4.client, V4.server)), (2, block(V4.server, V4.public, 7000, 6000))]
    states = pair.send([*traffic, (1, block(V4.client, V4.server, 4000, 7000))])
    assert ["rel" in state for state in states] == [False, True, True]
