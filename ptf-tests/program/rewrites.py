"""Each rewrite action. Scapy computes the expected checksums from scratch; the program adjusts them."""

from scapy.layers.inet import ICMP, UDP, IPOption_NOP
from scapy.layers.inet6 import (
    ICMPv6EchoReply,
    ICMPv6EchoRequest,
    ICMPv6ND_NA,
    ICMPv6NDOptDstLLAddr,
    ICMPv6NDOptSrcLLAddr,
    IPv6ExtHdrHopByHop,
    IPv6ExtHdrRouting,
)
from scapy.layers.l2 import Dot1AD, Dot1Q
from scapy.layers.sctp import SCTP

import harness
from frames import PAYLOAD, arp, eth, ipv4, ipv6, labels, solicitation, tcp, udp
from runtime import DELETE, named

MAC, V4, V6 = "02:fe:dc:ba:98:76", "192.0.2.255", "2001:db8:ffff:eeee:dddd:cccc:bbbb:aaaa"
INNER = ipv4() / udp()


class RewriteTest(harness.ProgramTest):
    def setUp(self):
        super().setUp()
        self.actions(9, "output", port=2, rewrite_id=6)
        self.megaflow({"in_port": 1}, action_id=9)

    def check(self, action, before, after, **arguments):
        """A value with no mask replaces its whole field."""
        for each in named(self.runtime.info.actions, action).params:
            if each.name.endswith("_mask") and each.name.removesuffix("_mask") in arguments:
                arguments.setdefault(each.name, 2**each.bitwidth - 1)
        entry = self.runtime.insert("rewrite", {"rewrite_id": 6}, action, **arguments)
        self.send(1, before)
        self.expect((2, after))
        self.runtime.write(DELETE, entry)


class AbsentRewriteChangesNothing(RewriteTest):
    def runTest(self):
        self.send(1, eth() / INNER)
        self.expect((2, eth() / INNER))


class EthernetAddresses(RewriteTest):
    def runTest(self):
        self.check("rewrite_link", eth() / INNER, eth(src=MAC) / INNER, eth_src=MAC)
        after = eth(dst="02:66:77:88:98:7a") / INNER
        self.check("rewrite_link", eth() / INNER, after, eth_dst=MAC, eth_dst_mask=0xFFF0)


class PushVlans(RewriteTest):
    def runTest(self):
        self.check("rewrite_link", eth() / INNER, eth() / Dot1Q(prio=5, vlan=7) / INNER, inner_vlan=0x8100_A007)
        after = eth() / Dot1Q(vlan=8) / Dot1AD(vlan=7) / Dot1Q(vlan=1) / INNER
        self.check("rewrite_link", eth() / Dot1Q(vlan=1) / INNER, after, inner_vlan=0x88A8_0007, outer_vlan=0x8100_0008)


class PopVlan(RewriteTest):
    def runTest(self):
        tagged = eth() / Dot1Q(vlan=1) / INNER
        self.check("rewrite_link", tagged, eth() / INNER, pop_vlan=1)
        self.check("rewrite_link", eth() / Dot1AD(vlan=2) / Dot1Q(vlan=1) / INNER, tagged, pop_vlan=1)
        self.check("rewrite_link", eth() / INNER, eth() / INNER, pop_vlan=1)
        self.check("rewrite_link", eth() / Dot1AD(vlan=2) / Dot1Q(vlan=1) / INNER, eth() / INNER, pop_vlan=2)
        self.check("rewrite_link", tagged, eth() / INNER, pop_vlan=2)
        self.check("rewrite_link", tagged, eth() / Dot1Q(vlan=3) / INNER, pop_vlan=1, inner_vlan=0x8100_0003)


class Arp(RewriteTest):
    def runTest(self):
        after = eth(dst=MAC) / arp(op=1, hwsrc=MAC, pdst=V4)
        self.check("rewrite_arp", eth() / arp(), after, eth_dst=MAC, nw_proto=1, arp_sha=MAC, nw_dst=V4)
        self.check("rewrite_arp", eth() / arp(), eth() / arp(hwdst=MAC, psrc=V4), arp_tha=MAC, nw_src=V4)


class RarpIsLeftAlone(RewriteTest):
    def runTest(self):
        frame = eth(type=0x8035) / arp(op=3)
        self.check("rewrite_arp", frame, frame, nw_src=V4)


class Ipv4Addresses(RewriteTest):
    def runTest(self):
        for rest in (tcp(), udp(), ICMP() / PAYLOAD, SCTP(sport=1, dport=2)):
            after = eth() / ipv4(src=V4, dst="10.4.2.6") / rest
            self.check("rewrite_ipv4", eth() / ipv4() / rest, after, nw_src=V4, nw_dst=V4, nw_dst_mask=0xFF00)


class Ipv4TtlAndTos(RewriteTest):
    def runTest(self):
        after = eth() / ipv4(ttl=255, tos=0xB9) / tcp()
        self.check("rewrite_ipv4", eth() / ipv4() / tcp(), after, nw_ttl=255, nw_tos=0xB8, nw_tos_mask=0xFC)


class Ipv4Ports(RewriteTest):
    def runTest(self):
        for rest in (tcp, udp):
            after = eth() / ipv4() / rest(sport=65535, dport=0x1250)
            self.check("rewrite_ipv4", eth() / ipv4() / rest(), after, tp_src=65535, tp_dst=0x1234, tp_dst_mask=0xFF00)


class IcmpTypeAndCode(RewriteTest):
    def runTest(self):
        after = eth() / ipv4(dst=V4) / ICMP(type=0, code=1) / PAYLOAD
        self.check("rewrite_ipv4", eth() / ipv4() / ICMP() / PAYLOAD, after, nw_dst=V4, tp_src=0, tp_dst=1)


class EverythingUnderAVlanAndOptions(RewriteTest):
    def runTest(self):
        options = [IPOption_NOP()] * 8
        before = eth() / Dot1Q(vlan=1) / ipv4(options=options) / tcp()
        after = eth(src=MAC) / ipv4(options=options, dst=V4, ttl=1) / tcp(dport=443)
        self.check("rewrite_ipv4", before, after, eth_src=MAC, pop_vlan=1, nw_dst=V4, nw_ttl=1, tp_dst=443)


class UdpWithNoChecksumGetsNone(RewriteTest):
    def runTest(self):
        after = eth() / ipv4(dst=V4) / udp(dport=53, chksum=0)
        self.check("rewrite_ipv4", eth() / ipv4() / udp(chksum=0), after, nw_dst=V4, tp_dst=53)


class UdpChecksumOfZeroIsSentAsOnes(RewriteTest):
    def runTest(self):
        port = UDP(bytes(ipv4() / udp(dport=0))[20:]).chksum  # adding this makes the sum all ones
        self.check("rewrite_ipv4", eth() / INNER, eth() / ipv4() / udp(dport=port, chksum=0xFFFF), tp_dst=port)


class LaterFragmentKeepsItsPayload(RewriteTest):
    def runTest(self):
        before, after = (eth() / ipv4(frag=9, proto=6, **fields) / PAYLOAD for fields in ({}, {"dst": V4}))
        self.check("rewrite_ipv4", before, after, nw_dst=V4, tp_dst=1)


class UnsoundOrOtherHeaderIsLeftAlone(RewriteTest):
    def runTest(self):
        for rest in (ipv4(ihl=4) / udp(), ipv6() / udp()):
            self.check("rewrite_ipv4", eth() / rest, eth(src=MAC) / rest, eth_src=MAC, nw_ttl=1, tp_dst=1)


class Ipv6Addresses(RewriteTest):
    def runTest(self):
        for rest in (tcp(), udp(), ICMPv6EchoRequest(), IPv6ExtHdrHopByHop() / udp()):
            after = eth() / ipv6(src=V6, dst="fd09:a:b:eeee:dddd:e:f:1") / rest
            self.check(
                "rewrite_ipv6", eth() / ipv6() / rest, after, ipv6_src=V6, ipv6_dst=V6, ipv6_dst_mask=0xFFFFFFFF << 48
            )


class Ipv6LabelClassAndHopLimit(RewriteTest):
    def runTest(self):
        after = eth() / ipv6(fl=0x12345, tc=0xB9, hlim=1) / udp()
        self.check("rewrite_ipv6", eth() / ipv6() / udp(), after, ipv6_label=0x12345, nw_tos=0xB9, nw_ttl=1)


class Ipv6PortsAndIcmpType(RewriteTest):
    def runTest(self):
        self.check("rewrite_ipv6", eth() / ipv6() / tcp(), eth() / ipv6() / tcp(sport=1, dport=2), tp_src=1, tp_dst=2)
        self.check("rewrite_ipv6", eth() / ipv6() / ICMPv6EchoRequest(), eth() / ipv6() / ICMPv6EchoReply(), tp_src=129)


class RoutingHeaderKeepsTheChecksumsDestination(RewriteTest):
    def runTest(self):
        rest = IPv6ExtHdrRouting(addresses=["fd00::1"], segleft=1) / udp()
        self.check("rewrite_ipv6", eth() / ipv6() / rest, eth() / ipv6(dst=V6) / rest, ipv6_dst=V6)


class SolicitationBecomesAdvertisement(RewriteTest):
    def runTest(self):
        masks = {"nd_reserved": 32, "nd_target": 128, "nd_options_type": 8, "arp_tha": 48}
        arguments = {f"{name}_mask": 2**width - 1 for name, width in masks.items()}
        arguments |= {"nd_reserved": 0x6000_0000, "nd_target": V6, "nd_options_type": 2, "arp_tha": MAC}
        self.runtime.insert("nd_rewrite", {"rewrite_id": 6}, "rewrite_nd", **arguments)
        before = eth() / ipv6() / solicitation() / ICMPv6NDOptSrcLLAddr(lladdr="02:00:00:00:00:09")
        after = eth() / ipv6(src=V6) / ICMPv6ND_NA(R=0, S=1, O=1, tgt=V6) / ICMPv6NDOptDstLLAddr(lladdr=MAC)
        self.check("rewrite_ipv6", before, after, ipv6_src=V6, tp_src=136)


class Labels(harness.ProgramTest):
    def check(self, before, after, pops, pushes, eth_type):
        entries = {f"entry{index}": entry for index, entry in enumerate(pushes)}
        arguments = {"pops": pops, "pushes": len(pushes), "eth_type": eth_type, **entries}
        entry = self.runtime.insert("relabel", {"relabel_id": 6}, "change_labels", **arguments)
        self.send(1, before)
        self.expect((2, after))
        self.runtime.write(DELETE, entry)

    def runTest(self):
        self.actions(9, "compound", port=2, relabel_id=6)
        self.megaflow({"in_port": 1}, action_id=9)
        three = (0x5040, 0x6040, 0x7140)
        labelled = eth(type=0x8847) / (labels(*three) + bytes(INNER))
        self.check(eth() / INNER, labelled, 0, three, 0x8847)
        self.check(labelled, eth() / INNER, 3, (), 0x0800)
        self.check(labelled, eth(type=0x8848) / (labels(0x9040, 0x7140) + bytes(INNER)), 2, (0x9040,), 0x8848)
        after = eth() / Dot1Q(vlan=1, type=0x8847) / (labels(0x7140) + bytes(INNER))
        self.check(eth() / Dot1Q(vlan=1) / INNER, after, 0, (0x7140,), 0x8847)


class TtlCountsDown(RewriteTest):
    def runTest(self):
        self.check("rewrite_ipv4", eth() / INNER, eth() / ipv4(ttl=59) / udp(), dec_ttl=2)
        self.check("rewrite_ipv6", eth() / ipv6() / udp(), eth() / ipv6(hlim=60) / udp(), dec_ttl=1)


class CopiesSwapFields(RewriteTest):
    def runTest(self):
        ethernet, ipv4_addresses, ipv6_addresses, ports = 0x0003, 0x0300, 0x0C00, 0x6000
        self.check("rewrite_link", eth() / INNER, eth(src=eth().dst, dst=eth().src) / INNER, copies=ethernet)
        for action, ip, addresses in (("rewrite_ipv4", ipv4, ipv4_addresses), ("rewrite_ipv6", ipv6, ipv6_addresses)):
            after = eth() / ip(src=ip().dst, dst=ip().src) / tcp(sport=80, dport=1234)
            self.check(action, eth() / ip() / tcp(), after, copies=addresses | ports)
