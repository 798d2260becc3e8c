"""States, zones, marks and timeouts, against Open vSwitch where it does what its manual says."""

import pytest
from scapy.layers.inet import GRE, ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import ICMPv6ND_NS, IPv6ExtHdrDestOpt
from scapy.layers.sctp import SCTP

from tests.conntrack.support import (
    FIREWALL,
    SHOW,
    V4,
    V6,
    agrees_with,
    both_versions,
    frame,
    ip,
    ping,
    state_of,
    tcp,
    tracking,
    udp,
    unreachable,
)

EITHER = pytest.mark.parametrize("hosts", [V4, V6], ids=["ipv4", "ipv6"])


def exchanges(hosts):
    client, server = hosts.client, hosts.server
    return [
        (udp(client, server), udp(server, client, 53, 4000)),
        (ping(client, server), ping(server, client, answer=True)),
        (tcp(client, server, seq=1), tcp(server, client, "SA", 80, 4000, ack=2)),
        (ip(client, server) / GRE(), ip(server, client) / GRE()),
    ]


def test_a_reply_establishes_a_connection(ovs):
    pairs = exchanges(V4) + exchanges(V6)
    traffic = [each for out, back in pairs for each in ((2, back), (1, out), (1, out), (2, back), (1, out))]
    states = list(map(state_of, agrees_with(ovs, FIREWALL, traffic)))
    assert states[:10] == ["new", "new", "new", "est|rpl", "est", "inv", "new", "new", "est|rpl", "est"]


def test_an_error_is_related_to_the_connection_that_it_quotes(ovs):
    traffic = []
    for hosts in (V4, V6):
        for out, back in exchanges(hosts):
            error = unreachable(hosts.router, hosts.client, out)
            traffic += [(2, error), (1, out), (2, error), (1, unreachable(hosts.client, hosts.server, back))]
            traffic += [(2, unreachable(hosts.router, hosts.other_client, out))]
            traffic += [(1, unreachable(hosts.router, hosts.client, bytes(out)[:19]))]
    with_options = IP(src=V4.client, dst=V4.server, options=[IPOption_NOP()] * 4) / UDP(sport=4000, dport=53)
    extended = ip(V6.client, V6.server) / IPv6ExtHdrDestOpt() / UDP(sport=4000, dport=53)
    traffic += [(2, with_options), (2, unreachable(V4.router, V4.client, with_options))]
    traffic += [(2, extended), (2, unreachable(V6.router, V6.client, extended))]
    states = list(map(state_of, agrees_with(ovs, FIREWALL, traffic)))
    assert states[:6] == ["inv", "new", "rel|rpl", "rel", "inv", "inv"]
    assert states[-3] == states[-1] == "rel|rpl"


def test_unsound_packets_are_invalid(ovs):
    v4, v6 = ip(V4.client, V4.server), ip(V6.client, V6.server)
    packets = [ip(V4.client, V4.server, chksum=1) / UDP(), v4 / ICMP(chksum=1), v4 / ICMP(code=1), v4 / ICMP(type=9)]
    packets += [v6 / ICMPv6ND_NS(), v6 / UDP(chksum=0), ip(V4.client, V4.server, proto=6) / b"short"]
    for network in (v4, v6):
        packets += [network / UDP(chksum=1), network / TCP(chksum=1), network / UDP(len=7), network / UDP(len=99)]
        packets += [network / UDP(sport=0), network / TCP(dport=0), network / TCP(dataofs=4), network / TCP(dataofs=9)]
        packets += [network / TCP(flags=flags) for flags in ("", "SF", "SR", "SA", "F", "SP")]
    assert set(map(state_of, agrees_with(ovs, FIREWALL, [(1, packet) for packet in packets]))) == {"inv"}


def test_checksums_are_checked_at_every_length(ovs):
    packets = [ip(V4.client, V4.server) / UDP(sport=1 + size) / (b"\xfe" * size) for size in (*range(70), 1471)]
    frames = [frame(packet) for packet in (*packets, ip(V4.client, V4.server) / UDP(chksum=0))]
    padded = frames[1].rstrip(b"\0").ljust(60, b"\xff")
    assert set(map(state_of, agrees_with(ovs, FIREWALL, [(1, each) for each in (*frames, padded)]))) == {"new"}


@EITHER
def test_zones_marks_labels_and_force(ovs, hosts):
    rules = SHOW + both_versions(
        "in_port=1,{ip},actions=ct(commit,zone=1,exec(set_field:0x35/0xff->ct_mark,set_field:0xab->ct_label)),"
        "ct(commit,zone=1,exec(set_field:0x100/0x104->ct_mark,load:3->ct_label[126..127]),table=8)",
        "in_port=2,{ip},actions=ct(zone=2,table=8),ct(zone=1,table=8)",
        "in_port=3,{ip},actions=load:0->in_port,ct(commit,force,zone=1,table=8)",
        "table=8,{ip},actions=move:ct_label[120..127]->eth_src[40..47],resubmit(,9)",
    )
    out, back = exchanges(hosts)[0]
    sent = agrees_with(ovs, rules, [(1, out), (2, back), (3, out), (3, back), (2, out), (1, out)])
    assert list(map(state_of, sent[:5])) == ["new", "new", "est|rpl", "est", "new"]
    assert sent[2][6:12].hex() == "c00000000131"


@EITHER
def test_rules_see_the_original_direction(ovs, hosts):
    version, address = ("ipv6", "ct_ipv6") if hosts is V6 else ("ip", "ct_nw")
    show = (
        f"move:{address}_src[0..7]->eth_src[0..7],move:{address}_dst[0..7]->eth_src[8..15],"
        "move:ct_nw_proto[]->eth_src[16..23],move:ct_tp_src[]->eth_dst[8..23],move:ct_tp_dst[]->eth_dst[24..39],3"
    )
    rules = f"{version},actions=ct(commit,table=1,nat(src={hosts.nat(hosts.public)}))\n" + "".join(
        f"table=1,{version},ct_state=+trk+{state},actions={show}\n" for state in ("new", "est", "rel")
    )
    traffic, outside = [], exchanges(hosts._replace(client=hosts.public))
    for (out, _), (translated, back) in zip(exchanges(hosts)[:2], outside, strict=False):
        traffic += [(1, out), (2, back), (2, unreachable(hosts.router, hosts.public, translated))]
    sent = agrees_with(ovs, rules, traffic)
    assert len(sent) == 6 and sent[0][:12] == sent[1][:12] == sent[2][:12]


def test_one_ct_builds_on_the_last_until_ct_clear(ovs):
    rules = SHOW + (
        f"in_port=1,ip,actions=ct(commit,zone=1,nat(dst={V4.server}),table=1)\n"
        "in_port=2,ip,actions=ct(zone=1,nat,table=1)\n"
        "table=1,udp,ip_ecn=0,actions=ct(zone=1,nat,table=9)\n"
        "table=1,udp,ip_ecn=1,actions=ct_clear,ct(zone=1,nat,table=9)\n"
        "table=1,udp,ip_ecn=2,actions=mod_tp_src:9,ct(zone=1,table=9)\n"
        "table=1,udp,ip_ecn=3,actions=ct(zone=1),ct(commit,zone=1,exec(set_field:5->ct_mark),table=9)\n"
    )
    traffic = []
    for ecn in range(4):
        out, back = udp(V4.client, V4.public, 4000 + ecn), udp(V4.server, V4.client, 53, 4000 + ecn)
        out.tos = back.tos = ecn
        traffic += [(1, out), (2, back), (1, out)]
    assert len(agrees_with(ovs, rules, traffic)) == 12


def test_sctp_connections_differ_by_port():
    def association(src, dst, sport, dport):
        return ip(src, dst) / SCTP(sport=sport, dport=dport)

    with tracking(FIREWALL) as tracker:
        assert tracker.states(
            (1, association(V4.client, V4.server, 1, 2)),
            (2, association(V4.server, V4.client, 2, 3)),
            (2, association(V4.server, V4.client, 2, 1)),
        ) == ["new", "new", "est|rpl"]


def test_each_state_has_open_vswitchs_timeout(ovs):
    def segments(port):
        def segment(flags, seq, ack, back=False):
            ends = (V4.server, V4.client, flags, 80, port) if back else (V4.client, V4.server, flags, port, 80)
            return 1 + back, tcp(*ends, seq=seq, ack=ack)

        handshake = [segment("S", 0, 0), segment("SA", 0, 1, back=True), segment("A", 1, 1)]
        return [*handshake, segment("FA", 1, 1), segment("FA", 1, 2, back=True), segment("A", 2, 2)]

    traffic = [each for count in range(1, 7) for each in segments(count)[:count]]
    traffic += [(1, out) for out, _ in exchanges(V6)]
    traffic += [each for out, back in exchanges(V4) for each in ((1, out), (2, back))]
    agrees_with(ovs, FIREWALL, traffic)
    with tracking(FIREWALL) as tracker:
        tracker.send(*traffic)
        assert tracker.dump("-s") == sorted(ovs.call("dpctl/dump-conntrack", "-s").splitlines())


def test_connections_time_out_by_the_captures_clock():
    out, back = exchanges(V4)[0]
    with tracking(FIREWALL) as tracker:
        tracker.send((1, out))
        assert tracker.states((2, back), second=59.9) == ["est|rpl"]
        assert tracker.states((2, back), second=89.8) == ["est|rpl"]
        assert tracker.states((2, back), second=119.9) == ["new"]
        assert tracker.dump() == []


def test_a_new_connection_costs_no_upcall():
    with tracking(FIREWALL) as tracker:
        tracker.send(*((1, udp(V4.client, V4.server, port)) for port in range(1, 201)))
        assert len(tracker.dump()) == 200
        assert tracker.switch.statistics()["upcalls"] == 1
