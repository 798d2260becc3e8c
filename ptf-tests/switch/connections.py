"""`p4vs run` as a stateful firewall, and as a NAT. Port 1 is inside."""

from scapy.layers.inet import ICMP, UDP, fragment

import harness
from frames import eth, ipv4, ipv6, tcp, udp

CLIENT, OTHER_CLIENT, SERVER, PUBLIC = "10.0.0.1", "10.0.0.3", "10.0.0.2", "192.0.2.9"
# What may not come in leaves by port 3, so that no test has to wait for a drop.
FIREWALL = "".join(
    f"{ip},actions=ct(zone=1,nat,table=1)\n"
    f"table=1,{ip},in_port=1,ct_state=+trk+new,actions=ct(commit,zone=1{{nat}}),2\n"
    f"table=1,{ip},in_port=1,ct_state=+trk+est,actions=2\n"
    f"table=1,{ip},in_port=2,ct_state=+trk+rpl,actions=1\n"
    f"table=1,priority=1,{ip},actions=3\n"
    for ip in ("ip", "ipv6")
)
TRANSLATOR = "".join(line for line in FIREWALL.splitlines(keepends=True) if "ipv6" not in line)


def packet(src, dst, transport):
    return (ipv6 if ":" in src else ipv4)(src=src, dst=dst) / transport


def datagram(src, sport, dst, dport):
    return packet(src, dst, udp(sport=sport, dport=dport))


class _Test(harness.SwitchTest):
    def passes(self, in_port, sent, out_port, received=None):
        self.send(in_port, eth() / sent)
        self.expect((out_port, eth() / (received or sent)))


class OnlyRepliesComeIn(_Test):
    def runTest(self):
        self.start(FIREWALL.format(nat=""))
        for client, server in ((CLIENT, SERVER), ("fd00::1", "fd00::2")):
            self.passes(2, datagram(server, 53, client, 4000), 3)
            self.passes(1, datagram(client, 4000, server, 53), 2)
            self.passes(2, datagram(server, 53, client, 4000), 1)
            self.passes(2, datagram(server, 54, client, 4000), 3)
            self.passes(2, packet(server, client, udp(sport=53, dport=4000, chksum=1)), 3)


class TcpKeepsToItsWindow(_Test):
    def runTest(self):
        def back(flags, seq):
            return packet(SERVER, CLIENT, tcp(sport=80, dport=1234, flags=flags, seq=seq, ack=132))

        self.start(FIREWALL.format(nat=""))
        self.passes(1, packet(CLIENT, SERVER, tcp(flags="S", seq=100)), 2)
        self.passes(2, back("SA", 500), 1)
        self.passes(1, packet(CLIENT, SERVER, tcp(flags="A", seq=132, ack=532)), 2)
        self.passes(2, back("A", 1_000_000), 3)
        self.passes(2, back("RA", 600), 3)
        self.passes(2, back("A", 532), 1)


class SourceNatTranslatesRepliesAndErrorsUntilItIsSpent(_Test):
    def runTest(self):
        def error(addressee, port):
            return packet(SERVER, addressee, ICMP(type=3, code=3) / datagram(addressee, port, SERVER, 53))

        self.start(TRANSLATOR.format(nat=f",nat(src={PUBLIC}:5000-5001)"))
        for client, port in ((CLIENT, 5000), (OTHER_CLIENT, 5001)):
            self.passes(1, datagram(client, 5000, SERVER, 53), 2, datagram(PUBLIC, port, SERVER, 53))
            self.passes(2, datagram(SERVER, 53, PUBLIC, port), 1, datagram(SERVER, 53, client, 5000))
            self.passes(2, error(PUBLIC, port), 1, error(client, 5000))
        self.send(1, eth() / datagram(CLIENT, 7, SERVER, 53))
        self.eventually(lambda: self.runtime.counter("events", harness.CT_NAT_SPENT)[0], 1)
        self.expect()


class DestinationNatTranslatesFragmentsAsOne(_Test):
    def runTest(self):
        def fragments(dst, dport):
            return [eth() / each for each in fragment(packet(CLIENT, dst, UDP(dport=dport) / bytes(200)), 104)]

        self.start(TRANSLATOR.format(nat=f",nat(dst={SERVER}:8080)"))
        for each in reversed(fragments(PUBLIC, 80)):
            self.send(1, each)
        self.expect(*((2, each) for each in fragments(SERVER, 8080)))
        self.passes(2, datagram(SERVER, 8080, CLIENT, 53), 1, datagram(PUBLIC, 80, CLIENT, 53))


class MarksStayInTheirZone(_Test):
    def runTest(self):
        self.start(
            "ip,in_port=1,actions=ct(commit,zone=1,exec(set_field:7->ct_mark,set_field:9->ct_label)),2\n"
            "ip,in_port=2,actions=ct(zone=1,table=1)\n"
            "ip,in_port=4,actions=ct(zone=2,table=1)\n"
            "table=1,ip,ct_mark=7,ct_label=9,actions=1\n"
            "table=1,priority=1,actions=3\n"
        )
        self.passes(1, datagram(CLIENT, 4000, SERVER, 53), 2)
        self.passes(2, datagram(SERVER, 53, CLIENT, 4000), 1)
        self.passes(4, datagram(SERVER, 53, CLIENT, 4000), 3)
