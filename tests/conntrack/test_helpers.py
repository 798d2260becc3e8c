"""The FTP and TFTP helpers."""

import pytest
from scapy.layers.inet import TCP, UDP
from scapy.layers.l2 import Ether

from tests.conntrack.ftp import Session, active, helped, passive
from tests.conntrack.support import SHOW, V4, V6, agrees_with, both_versions, cut, frame, ip, state_of, tcp, tracking

each_version = pytest.mark.parametrize("hosts", [V4, V6], ids=["ipv4", "ipv6"])
_LONG = V4._replace(public="192.168.100.200")


def text_of(shown):
    return bytes(Ether(shown)[TCP].payload).rstrip(b"\0").decode()


def with_room(rules):
    """Open vSwitch rewrites no text in a buffer that the frame fills. A passing tag makes it take a larger one."""
    return rules.replace(",actions=ct(zone=1", ",actions=push_vlan:0x8100,ct(zone=2),pop_vlan,ct(zone=1")


def is_sound(shown):
    packet = Ether(shown)
    del packet[TCP].chksum
    return bytes(packet) == shown


@each_version
@pytest.mark.parametrize("translated", [False, True], ids=["plain", "snat"])
def test_active_ftp_agrees_with_open_vswitch(ovs, hosts, translated):
    seen = hosts.public if translated else hosts.client
    session = Session(hosts.client, hosts.server, client_seen=seen)
    traffic = [*session.opening, (2, tcp(hosts.server, seen, "S", 20, 5000))]
    traffic += [session.say(1, active(hosts.client), active(seen)), session.say(2, "200 Okay\r\n")]
    traffic += [session.say(1, "LIST\r\n"), (2, tcp(hosts.server, seen, "S", 20, 5000))]
    traffic += [(1, tcp(hosts.client, hosts.server, "SA", 5000, 20, ack=1))]
    sent = agrees_with(ovs, with_room(helped(hosts, f"src={hosts.nat(seen)}" * translated)), traffic)
    assert text_of(sent[4]) == active(seen)
    assert ["rel" in state_of(shown) for shown in sent] == [False] * 7 + [True] * 2
    assert sent[-1][6:12] == (21 << 32 | 7).to_bytes(6)


@each_version
@pytest.mark.parametrize("translated", [False, True], ids=["plain", "dnat"])
def test_passive_ftp_agrees_with_open_vswitch(ovs, hosts, translated):
    seen = hosts.public if translated else hosts.server
    session = Session(hosts.client, hosts.server, server_seen=seen)
    traffic = [*session.opening, session.say(2, passive(hosts.server), passive(seen)), session.say(1, "LIST\r\n")]
    traffic += [session.say(2, "150 Here it comes\r\n"), (1, tcp(hosts.client, seen, "S", 4001, 5000))]
    traffic += [(2, tcp(hosts.server, hosts.client, "SA", 5000, 4001, ack=1))]
    sent = agrees_with(ovs, with_room(helped(hosts, f"dst={hosts.nat(hosts.server)}" * translated)), traffic)
    assert text_of(sent[3]) == passive(seen)
    assert ["rel" in state_of(shown) for shown in sent] == [False] * 6 + [True] * 2


def request(src, dst, sport=4000):
    return ip(src, dst) / UDP(sport=sport, dport=69) / b"\0\1file\0octet\0"


def block(src, dst, sport, dport):
    return ip(src, dst) / UDP(sport=sport, dport=dport) / b"\0\3\0\1data"


@each_version
@pytest.mark.parametrize("translated", [False, True], ids=["plain", "snat"])
def test_tftp_agrees_with_open_vswitch(ovs, hosts, translated):
    seen = hosts.public if translated else hosts.client
    traffic = [(1, request(hosts.client, hosts.server)), (2, block(hosts.server, seen, 7000, 4001))]
    traffic += [(2, block(hosts.server, seen, 7000, 4000)), (1, block(hosts.client, hosts.server, 4000, 7000))]
    sent = agrees_with(ovs, helped(hosts, f"src={hosts.nat(seen)}" * translated), traffic)
    assert ["rel" in state_of(shown) for shown in sent] == [False, False, True, True]


def test_tftp_through_a_changed_port():
    with tracking(helped(V4, f"src={V4.public}:6000")) as tracker:
        shown = tracker.send((1, request(V4.client, V4.server)), (2, block(V4.server, V4.public, 7000, 6000)))[1]
        assert shown[12:] == frame(block(V4.server, V4.client, 7000, 4000))[12:]


@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize("hosts", [_LONG, V4._replace(client=_LONG.public, public="1.1.1.1")], ids=["grows", "shrinks"])
def test_both_sides_keep_their_count(hosts, extended):
    """Beyond the window in all, with segments sent again, and with two announcements in one."""
    session = Session(hosts.client, hosts.server, client_seen=hosts.public)
    with tracking(helped(hosts, f"src={hosts.public}")) as tracker:
        tracker.send(*session.opening)
        position, earlier = 2**32 - 19, None
        for port in range(5000, 5024, 2):
            said, told = (
                f"{active(address, port, extended)}NOOP\r\n{active(address, port + 1, extended)}"
                for address in (hosts.client, hosts.public)
            )
            segment = session.say(1, said, told)
            after = (position + len(told)) % 2**32
            answer = session.say(2, "200 Okay\r\n", options=[("NOP", None), ("SAck", (position, after))])
            shown, answered = tracker.send(segment, answer)
            assert (text_of(shown), Ether(shown).seq, state_of(shown)) == (told, position, "est|snat")
            edges = (segment[1].seq, (segment[1].seq + len(said)) % 2**32)
            assert (Ether(answered).ack, dict(Ether(answered)[TCP].options)["SAck"]) == (edges[1], edges)
            assert is_sound(shown) and is_sound(answered)
            if earlier:
                assert tracker.send(earlier[0]) == [earlier[1]]
            position, earlier = after, (segment, shown)
        assert tracker.states(session.say(1, flags="R")) == ["est|snat"]


def test_two_clients_that_announce_one_port():
    with tracking(helped(V4, f"src={V4.public}")) as tracker:
        for sport, client, port in ((4000, V4.client, 5000), (4001, V4.other_client, 5001)):
            session = Session(client, V4.server, client_seen=V4.public, sport=sport)
            sent = tracker.send(*session.opening, session.say(1, active(client)))
            assert text_of(sent[-1]) == active(V4.public, port)
        sent = tracker.send(*((2, tcp(V4.server, V4.public, "S", 20, port)) for port in (5000, 5001)))
        reached = [(Ether(shown).payload.dst, Ether(shown).dport) for shown in sent]
        assert reached == [(V4.client, 5000), (V4.other_client, 5000)]


def test_an_announcement_in_fragments():
    session = Session(V4.client, V4.server, client_seen=_LONG.public)
    with tracking(helped(V4, f"src={_LONG.public}")) as tracker:
        tracker.send(*session.opening)
        sent = tracker.send(*((1, piece) for piece in cut(session.say(1, active(V4.client))[1], 32)))
        data = b"".join(shown[34 : 14 + Ether(shown).len] for shown in sent)
        assert len(sent) == 2 and data[20:].decode() == active(_LONG.public)


def is_expected(tracker, port, sport=20, second=0):
    return "rel" in tracker.states((2, tcp(V4.server, V4.client, "S", sport, port)), second=second)[0]


def test_what_opens_no_way():
    session = Session(V4.client, V4.server)
    with tracking(helped(V4)) as tracker:
        tracker.send(*session.opening)
        for text in (active(V4.other_client), "PORT 10,0,0,1,19,392\r\n", "EPRT |1|10.0.0.1|5000\r\n", "PORT 1\r\n"):
            assert tracker.states(session.say(1, text)) == ["est|inv"]
        harmless = [session.say(2, active(V4.server)), session.say(1, passive(V4.client))]
        harmless += [session.say(1, "RETR a long name "), session.say(1, active(V4.client))]
        assert tracker.states(*harmless) == ["est|rpl", "est", "est", "est"]
        assert not is_expected(tracker, 5000)


def test_expectations_end():
    session = Session(V4.client, V4.server)
    with tracking(helped(V4)) as tracker:
        tracker.send(*session.opening, *(session.say(1, active(V4.client, port)) for port in range(5000, 5009)))
        assert not is_expected(tracker, 5000)
        assert is_expected(tracker, 5001) and not is_expected(tracker, 5001, sport=21)
        assert is_expected(tracker, 5002, second=299) and not is_expected(tracker, 5003, second=301)
        tracker.send(session.say(1, active(V4.client)), second=301)
        tracker.call("dpctl/flush-conntrack")
        assert not is_expected(tracker, 5000, second=301)


def test_no_helper_unless_a_rule_asks():
    session = Session(V4.client, V4.server)
    with tracking(SHOW + both_versions("{ip},actions=ct(commit,table=9)")) as tracker:
        tracker.send(*session.opening, session.say(1, active(V4.client)))
        assert not is_expected(tracker, 5000)
