"""Each path through the parser gives the whole flow key that Open vSwitch would."""

from scapy.layers.inet import ICMP, IPOption_NOP
from scapy.layers.inet6 import (
    ICMPv6DestUnreach,
    ICMPv6NDOptDstLLAddr,
    ICMPv6NDOptSrcLLAddr,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrFragment,
    IPv6ExtHdrHopByHop,
    IPv6ExtHdrRouting,
)
from scapy.layers.l2 import Dot1AD, Dot1Q
from scapy.layers.sctp import SCTP

import harness
from frames import (
    ARP_KEY,
    IPV4_KEY,
    IPV6_ADDRESSES_KEY,
    IPV6_KEY,
    PAYLOAD,
    PORTS_KEY,
    TCP_KEY,
    UDP_KEY,
    arp,
    eth,
    ipv4,
    ipv6,
    labels,
    link_key,
    solicitation,
    tcp,
    udp,
)
from runtime import DELETE, named

NO_TYPE = 0x05FF
FIRST, LATER, TOO_DEEP = 1, 3, 4
SNAP = bytes.fromhex("aaaa03 000000")


class KeyTest(harness.ProgramTest):
    def setUp(self):
        super().setUp()
        self.outputs(2, 3)
        self.live_flow(7, action_id=3)

    def check(self, frame, key):
        """The frame hits an entry for just this key in each cache, and leaves unchanged."""
        key = (
            {field.name: 0 for field in named(self.runtime.info.tables, "megaflow").match_fields}
            | {"pkt_len": len(frame)}
            | key
        )
        entries = [self.megaflow(key, action_id=2)]
        self.send(1, frame)
        self.expect((2, frame))
        entries.append(self.microflow(key, flow_id=7))
        self.send(1, frame)
        self.expect((3, frame))
        for entry in entries:
            self.runtime.write(DELETE, entry)


class OtherEthernetType(KeyTest):
    def runTest(self):
        self.check(eth(type=0x88B5) / PAYLOAD, link_key(0x88B5))
        self.check(eth(type=0x0600), link_key(0x0600))


class Vlan(KeyTest):
    def runTest(self):
        for tag, tpid in ((Dot1Q, 0x8100), (Dot1AD, 0x88A8)):
            frame = eth() / tag(prio=5, vlan=0x123) / ipv4() / udp()
            self.check(frame, IPV4_KEY | UDP_KEY | {"vlan_tpid": tpid, "vlan_tci": 0xB123})


class VlanZeroIsPresent(KeyTest):
    def runTest(self):
        self.check(
            eth() / Dot1Q(vlan=0) / ipv6() / tcp(), IPV6_KEY | TCP_KEY | {"vlan_tpid": 0x8100, "vlan_tci": 0x1000}
        )


class TwoVlans(KeyTest):
    def runTest(self):
        start = eth() / Dot1AD(vlan=1) / Dot1Q(vlan=2)
        tags = {"vlan_tpid": 0x88A8, "vlan_tci": 0x1001, "eth_type": 0x8100, "inner_vlan_tci": 0x1002}
        self.check(start / ipv4() / udp(), IPV4_KEY | UDP_KEY | tags | {"inner_eth_type": 0x0800})
        self.check(start / Dot1Q(vlan=3) / ipv4() / udp(), link_key(0) | tags | {"inner_eth_type": 0x8100})


class Labels(KeyTest):
    def runTest(self):
        for entries in ((0x5140,), (0x5040, 0x6140), (0x5040, 0x6040, 0x7140), (0x5040, 0x6040, 0x7040, 0x8140)):
            key = {f"mpls_lse{index}": entry for index, entry in enumerate(entries[:3])}
            self.check(eth(type=0x8847) / (labels(*entries) + bytes(ipv4() / udp())), link_key(0x8847) | key)
        self.check(eth(type=0x8848) / labels(0x5040, 0x6140)[:7], link_key(0x8848) | {"mpls_lse0": 0x5040})


class ShortVlan(harness.ProgramTest):
    def runTest(self):
        # Linux would drop this frame, so it goes in as a packet-out.
        self.megaflow(link_key(0x8100) | {"vlan_tpid": 0, "vlan_tci": 0}, action_id=0)
        self.runtime.packet_out(eth(type=0x8100) / b"\0\1", mode=harness.RECEIVE, port=1)
        self.eventually(self.events, {"megaflow_hits": 1})


class Snap(KeyTest):
    def runTest(self):
        self.check(eth(type=67) / (SNAP + b"\x08\x00" + bytes(ipv4() / udp())), IPV4_KEY | UDP_KEY)


class LlcHasNoType(KeyTest):
    def runTest(self):
        for rest in (b"\x42\x42\x03" + PAYLOAD, SNAP + b"\x05\xdc", SNAP[:5] + b"\x0c\x08\x00", SNAP):
            self.check(eth(type=len(rest)) / rest, link_key(NO_TYPE))


class Arp(KeyTest):
    def runTest(self):
        self.check(eth() / arp(), ARP_KEY | {"nw_proto": 2})
        self.check(eth(type=0x8035) / arp(op=3), ARP_KEY | {"eth_type": 0x8035, "nw_proto": 3})
        self.check(eth() / arp(op=0x101), ARP_KEY)


class UnsoundArp(KeyTest):
    def runTest(self):
        whole = bytes(eth() / arp())
        self.check(whole[:-1], link_key(0x0806))
        for offset in (15, 17, 18, 19):  # the two types and the two lengths
            self.check(whole[:offset] + b"\x09" + whole[offset + 1 :], link_key(0x0806))


class Ipv4Transports(KeyTest):
    def runTest(self):
        self.check(eth() / ipv4() / tcp(), IPV4_KEY | TCP_KEY)
        self.check(eth() / ipv4() / udp(), IPV4_KEY | UDP_KEY)
        self.check(eth() / ipv4() / SCTP(sport=1234, dport=80), IPV4_KEY | PORTS_KEY | {"nw_proto": 132})
        self.check(eth() / ipv4() / ICMP(type=3, code=4), IPV4_KEY | {"nw_proto": 1, "tp_src": 3, "tp_dst": 4})
        self.check(eth() / ipv4(proto=253) / PAYLOAD, IPV4_KEY | {"nw_proto": 253})


class Ipv4Options(KeyTest):
    def runTest(self):
        for size in (4, 40):
            self.check(eth() / ipv4(options=[IPOption_NOP()] * size) / tcp(), IPV4_KEY | TCP_KEY)


class Ipv4Fragments(KeyTest):
    def runTest(self):
        self.check(eth() / ipv4(flags="DF") / udp(), IPV4_KEY | UDP_KEY)
        self.check(eth() / ipv4(flags="MF") / udp(), IPV4_KEY | UDP_KEY | {"nw_frag": FIRST})
        self.check(eth() / ipv4(frag=9, proto=17) / PAYLOAD, IPV4_KEY | {"nw_proto": 17, "nw_frag": LATER})


class UnsoundIpv4(KeyTest):
    def runTest(self):
        self.check(bytes(eth() / ipv4())[:-1], link_key(0x0800))
        for fault in ({"ihl": 4}, {"len": 19}, {"len": 60}):
            self.check(eth() / ipv4(**fault) / udp(), link_key(0x0800))


class WrongChecksumsPass(KeyTest):
    def runTest(self):
        self.check(eth() / ipv4(chksum=1) / tcp(chksum=1), IPV4_KEY | TCP_KEY)


class ShortTransports(KeyTest):
    def runTest(self):
        for protocol, size in ((6, 19), (17, 7), (132, 11), (1, 7), (1, 3)):
            short = bytes(eth() / ipv4(proto=protocol) / bytes(tcp())[:size])
            self.check(short, IPV4_KEY | {"nw_proto": protocol})
            # Padding neither completes it nor counts.
            self.check(short + PAYLOAD, IPV4_KEY | {"nw_proto": protocol, "pkt_len": len(short)})


class UnsoundTcp(KeyTest):
    def runTest(self):
        for words in (4, 15):
            self.check(eth() / ipv4() / tcp(dataofs=words), IPV4_KEY | {"nw_proto": 6})


class Ipv6Transports(KeyTest):
    def runTest(self):
        self.check(eth() / ipv6() / tcp(), IPV6_KEY | TCP_KEY)
        self.check(eth() / ipv6() / udp(), IPV6_KEY | UDP_KEY)
        self.check(eth() / ipv6() / ICMPv6DestUnreach(code=4), IPV6_KEY | {"nw_proto": 58, "tp_src": 1, "tp_dst": 4})


class Ipv6Extensions(KeyTest):
    def runTest(self):
        routing = IPv6ExtHdrRouting(addresses=["fd00::1"])
        four = IPv6ExtHdrHopByHop() / IPv6ExtHdrDestOpt() / routing / IPv6ExtHdrDestOpt()
        for extensions in (IPv6ExtHdrHopByHop(), routing, four):
            self.check(eth() / ipv6() / extensions / udp(), IPV6_KEY | UDP_KEY)
        authentication = bytes([17, 4]) + bytes(22)
        self.check(eth() / ipv6(nh=51) / (authentication + bytes(udp(chksum=1))), IPV6_KEY | UDP_KEY)


class TooManyIpv6Extensions(KeyTest):
    def runTest(self):
        frame = eth() / ipv6()
        for _ in range(5):
            frame /= IPv6ExtHdrDestOpt()
        self.check(frame / udp(), IPV6_ADDRESSES_KEY | {"nw_frag": TOO_DEEP})


class Ipv6Fragments(KeyTest):
    def runTest(self):
        self.check(eth() / ipv6() / IPv6ExtHdrFragment() / udp(), IPV6_KEY | UDP_KEY)
        self.check(eth() / ipv6() / IPv6ExtHdrFragment(m=1) / udp(), IPV6_KEY | UDP_KEY | {"nw_frag": FIRST})
        self.check(eth() / ipv6() / IPv6ExtHdrFragment(offset=9) / udp(), IPV6_KEY | {"nw_proto": 44, "nw_frag": LATER})


class UnsoundIpv6(KeyTest):
    def runTest(self):
        self.check(bytes(eth() / ipv6())[:-1], link_key(0x86DD))
        self.check(eth() / ipv6(plen=40) / udp(), link_key(0x86DD))
        self.check(eth() / ipv6(nh=60) / bytes(7), IPV6_ADDRESSES_KEY)
        self.check(eth() / ipv6(nh=60) / (bytes([17, 1]) + bytes(13)), IPV6_ADDRESSES_KEY)


class NeighbourDiscovery(KeyTest):
    def runTest(self):
        start, first, second = eth() / ipv6() / solicitation(), "02:00:00:00:0a:01", "02:00:00:00:0b:02"
        source, target = ICMPv6NDOptSrcLLAddr(lladdr=first), ICMPv6NDOptDstLLAddr(lladdr=second)
        nonce, long = bytes([14, 1]) + bytes(6), bytes([14, 2]) + bytes(14)
        icmp = IPV6_KEY | {"nw_proto": 58, "tp_src": 135}
        key = icmp | {"nd_reserved": 0x12345678, "nd_target": solicitation().tgt}
        self.check(start, key)
        self.check(start / source, key | {"arp_sha": first, "nd_options_type": 1})
        self.check(start / target / source, key | {"arp_sha": first, "arp_tha": second, "nd_options_type": 2})
        self.check(start / (nonce + bytes(target)), key | {"arp_tha": second, "nd_options_type": 2})
        self.check(start / source / source, key | {"nd_target": 0, "nd_options_type": 1})
        self.check(start / long, key)
        self.check(start / (long + nonce), key | {"nw_frag": TOO_DEEP})
        self.check(start / (nonce * 3), key | {"nw_frag": TOO_DEEP})
        self.check(eth() / ipv6(nh=58) / bytes(solicitation(cksum=1))[:23], key | {"nd_target": 0})
        self.check(eth() / ipv6() / solicitation(code=1) / source, icmp | {"tp_dst": 1})


class JumboFrame(KeyTest):
    def runTest(self):
        self.check(eth() / ipv4() / udp() / (PAYLOAD * 280), IPV4_KEY | UDP_KEY)
