"""Frames for connection tracking, rules that show its verdicts, and the comparison with Open vSwitch."""

from contextlib import contextmanager
from typing import NamedTuple

from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6DestUnreach, ICMPv6EchoReply, ICMPv6EchoRequest, IPv6, IPv6ExtHdrFragment
from scapy.layers.l2 import Ether

from p4vs._conntrack.commands import DUMP, connection_commands
from tests.support.switch import switch_with, translator_for

PORTS = (1, 2, 3)
PORTS_TEXT = "".join(f"{port} p{port} dummy\n" for port in PORTS)
_STATES = ("new", "est", "rel", "rpl", "inv", "trk", "snat", "dnat")


class Hosts(NamedTuple):
    client: str
    other_client: str
    server: str
    public: str
    router: str

    def nat(self, address, ports=""):
        address = f"[{address}]" if ":" in address else address
        return f"{address}:{ports}" if ports else address


V4 = Hosts("10.0.0.1", "10.0.0.3", "10.0.0.2", "192.0.2.1", "198.51.100.1")
V6 = Hosts("fd00::1", "fd00::3", "fd00::2", "2001:db8::1", "2001:db8:ffff::1")


def ip(src, dst, **fields):
    return (IPv6 if ":" in src else IP)(src=src, dst=dst, **fields)


def frame(packet):
    return bytes(Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / packet).ljust(60, b"\0")


def udp(src, dst, sport=4000, dport=53):
    return ip(src, dst) / UDP(sport=sport, dport=dport) / b"datagram"


def tcp(src, dst, flags="S", sport=4000, dport=80, **fields):
    return ip(src, dst) / TCP(sport=sport, dport=dport, flags=flags, **fields)


def ping(src, dst, identifier=7, answer=False):
    if ":" in src:
        return ip(src, dst) / (ICMPv6EchoReply if answer else ICMPv6EchoRequest)(id=identifier, data=b"ping")
    return ip(src, dst) / ICMP(type=0 if answer else 8, id=identifier) / b"ping"


def unreachable(src, dst, quoted):
    return ip(src, dst) / (ICMPv6DestUnreach() if ":" in src else ICMP(type=3, code=1)) / bytes(quoted)


def _carrier(packet):
    """The last header that every fragment repeats."""
    return packet.payload if packet.payload.name.startswith("IPv6 Extension") else packet


def fragment_of(packet, data, offset, more, number):
    head = packet.copy()
    carrier = _carrier(head)
    protocol = carrier.nh if head.version == 6 else head.proto
    carrier.remove_payload()
    if head.version == 6:
        return head / IPv6ExtHdrFragment(nh=protocol, offset=offset // 8, m=more, id=number) / data
    head.proto, head.frag, head.flags, head.id = protocol, offset // 8, int(more), number
    return head / data


def cut(packet, size, number=1):
    data = bytes(_carrier(packet).payload)
    starts = range(0, len(data), size)
    return [fragment_of(packet, data[at : at + size], at, at + size < len(data), number) for at in starts]


def both_versions(*rules):
    """From rules that hold `{ip}`."""
    return "".join(rule.replace("{ip}", version) + "\n" for rule in rules for version in ("ip", "ipv6"))


# Table 9 sends a packet to port 3 with ct_state, ct_zone and ct_mark in its Ethernet addresses.
SHOW = (
    "table=9,actions=move:ct_state[0..7]->eth_dst[0..7],move:ct_zone[]->eth_dst[8..23],"
    "move:ct_mark[]->eth_src[0..31],output:3\n"
)
# Port 1 may open connections, and port 2 may not.
FIREWALL = SHOW + both_versions(
    "in_port=1,{ip},actions=ct(commit,zone=1,table=9)", "in_port=2,{ip},actions=ct(zone=1,table=9)"
)


def translating(nat):
    return SHOW + "".join(
        f"in_port=1,{version},actions=ct(commit,zone=1,nat({nat}),table=9)\n"
        f"in_port=2,{version},actions=ct(zone=1,nat,table=9)\n"
        for version in ["ipv6" if "[" in nat else "ip"]
    )


def state_of(shown):
    return "|".join(name for bit, name in enumerate(_STATES) if shown[5] >> bit & 1 and name != "trk")


class Tracker:
    def __init__(self, switch):
        self.switch = switch
        self._commands = connection_commands(switch.player.controller.connections)

    def call(self, command, *arguments):
        return self._commands[command](arguments)

    def dump(self, *arguments):
        return sorted(self.call(DUMP, *arguments).splitlines())

    def send(self, *traffic, second=0):
        """What port 3 sends for (port, packet) pairs."""
        return self.switch.forward([(port, frame(packet)) for port, packet in traffic], second).get(3, [])

    def states(self, *traffic, second=0):
        return [state_of(shown) for shown in self.send(*traffic, second=second)]

    def drops(self):
        statistics = self.switch.statistics()
        assert not statistics["balance"] or statistics["balance"]["unaccounted"] == 0, statistics["balance"]
        return {reason: count for reason, count in statistics["drops"].items() if count}


@contextmanager
def tracking(rules, **settings):
    with switch_with(translator_for(rules, PORTS_TEXT), **settings) as switch:
        yield Tracker(switch)


def agrees_with(ovs, rules, traffic):
    """Both switches send the same frames and end with the same connections. Returns what port 3 sent."""
    frames = [(port, packet if isinstance(packet, bytes) else frame(packet)) for port, packet in traffic]
    ovs.call("dpctl/flush-conntrack")
    ovs.load(rules)
    expected = ovs.forward(frames)
    with tracking(rules) as tracker:
        sent = tracker.switch.forward(frames)
        assert sent.keys() == expected.keys()
        for at, (ours, theirs) in enumerate(zip(sent[3], expected[3], strict=True)):
            assert ours == theirs, f"frame {at}: {state_of(ours)} {ours.hex()}, not {state_of(theirs)} {theirs.hex()}"
        unshared = set(tracker.dump()) ^ set(ovs.call(DUMP).splitlines())
        assert not unshared, sorted(unshared)
    return expected.get(3, [])
