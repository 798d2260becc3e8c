"""The two tunnel passes: outer headers go on and come off, with their checksums."""

import struct

from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import GRE, Ether

import harness
from frames import eth, ipv4, udp
from harness import OUR_MAC
from launch import UNDERLAY
from runtime import PATIENCE

INNER = bytes(eth() / ipv4() / udp())
PEER_MAC = "02:00:00:00:0a:02"
OURS, PEER = {4: "192.0.2.1", 6: "2001:db8::1"}, {4: "192.0.2.2", 6: "2001:db8::2"}
ETHERNET, VNI = 0x6558, 0x123456 << 8
FOR_THE_UNDERLAY, NO_NEIGHBOUR, WITH_CONTEXT = 8, 9, 0x80
TRUNCATED, BAD_CHECKSUM, NESTED, NO_PORT, BAD_OPTION_LENGTH = 41, 43, 45, 46, 49
OPTIONS = bytes(range(252))


def wide(address):
    return address if ":" in address else f"::ffff:{address}"


def over(version, outward=False, **fields):
    ends = (OURS, PEER) if outward else (PEER, OURS)
    link = Ether(src=OUR_MAC, dst=PEER_MAC) if outward else Ether(src=PEER_MAC, dst=OUR_MAC)
    addresses = {"src": ends[0][version], "dst": ends[1][version]}
    if version == 4:
        return link / IP(**addresses, tos=0x2A, ttl=9, id=0, flags="DF", **fields)
    return link / IPv6(**addresses, tc=0x2A, hlim=9)


def vxlan(**fields):
    return UDP(dport=4789, **fields) / struct.pack("!HHI", 0x0800, 0, VNI)


def geneve(options, **fields):
    return UDP(dport=6081, **fields) / (struct.pack("!HHI", len(options) << 6, ETHERNET, VNI) + options)


class _Outward(harness.ProgramTest):
    def tunnel(self, port, version, neighbour=True, **arguments):
        """What enters `port` leaves by this tunnel."""
        self.megaflow({"in_port": port}, action_id=port)
        self.actions(port, "compound", end_id=port)
        self.runtime.insert("replica_end", {"end_id": port}, "encapsulate")
        arguments |= {
            "src": OURS[version],
            "dst": PEER[version],
            "next_hop": wide(PEER[version]),
            "tos": 0x2A,
            "ttl": 9,
        }
        arguments |= {"dont_fragment": 1} if version == 4 else {}
        self.runtime.insert("encapsulation", {"end_id": port}, f"tunnel_over_ipv{version}", **arguments)
        if neighbour:
            self.runtime.insert("neighbour", {"address": wide(PEER[version])}, "set_macs", src=OUR_MAC, dst=PEER_MAC)

    def expect_udp(self, headers, inner=INNER):
        """`headers` takes the source port, which the program chooses."""
        result = self.dataplane.poll(timeout=PATIENCE)
        source_port = Ether(result.packet)[UDP].sport
        self.assertIn(source_port, range(32768, 61000))
        self.assertEqual((result.port, result.packet.hex()), (UNDERLAY, bytes(headers(source_port) / inner).hex()))
        return source_port


class VxlanGoesOnAndFlowsGetTheirOwnSourcePorts(_Outward):
    def runTest(self):
        self.tunnel(1, 4, udp_port=4789, flags=0x0800, key=VNI)
        ports = []
        for frame in (INNER, INNER, bytes(eth() / ipv4() / udp(sport=5))):
            self.send(1, frame)
            ports.append(self.expect_udp(lambda port: over(4, True) / vxlan(sport=port, chksum=0), frame))
        self.assertEqual([port == ports[0] for port in ports], [True, True, False])


class GeneveGoesOnWithTheLongestOptionsAndAChecksum(_Outward):
    def runTest(self):
        self.tunnel(1, 6, udp_port=6081, flags=63 << 8, payload=ETHERNET, key=VNI, checksum=1)
        names = [
            f"options{size}_{letter}" for size in (128, 64, 32, 16, 8, 4) for letter in "abcdefgh"[: size // 16 or 1]
        ]
        pieces = dict(zip(names, struct.unpack("16s" * 15 + "8s4s", OPTIONS), strict=True))
        numbers = {name: int.from_bytes(piece, "big") for name, piece in pieces.items()}
        self.runtime.insert("geneve_options", {"end_id": 1}, "push_options", bytes=252, **numbers)
        self.send(1, INNER)
        self.expect_udp(lambda port: over(6, True) / geneve(OPTIONS, sport=port))


class GreGoesOnWithWhatItsFlagsAskFor(_Outward):
    def runTest(self):
        self.tunnel(1, 4, payload=ETHERNET)
        self.tunnel(2, 6, flags=0xA000, payload=ETHERNET, key=7, checksum=1)
        self.send(1, INNER)
        self.send(2, INNER)
        self.expect(
            (UNDERLAY, over(4, True) / GRE(proto=ETHERNET) / INNER),
            (UNDERLAY, over(6, True) / GRE(proto=ETHERNET, chksum_present=1, key_present=1, key=7) / INNER),
        )


class WithNoNeighbourTheControllerGetsTheFinishedPacket(_Outward):
    def runTest(self):
        self.tunnel(1, 4, neighbour=False, payload=ETHERNET)
        self.send(1, INNER)
        payload, metadata = self.runtime.packet_in()
        self.assertEqual(metadata["reason"], NO_NEIGHBOUR | WITH_CONTEXT)
        self.assertTrue(payload.endswith(bytes(12) + bytes(over(4, True) / GRE(proto=ETHERNET) / INNER)[12:]))
        self.expect()


class _Inward(harness.ProgramTest):
    def listen(self, version, udp_port):
        key = {"mac": OUR_MAC, "address": wide(OURS[version]), "udp_port": udp_port}
        self.runtime.insert("underlay_endpoint", key, "accept_endpoint")

    def source(self, version, key, action="name_source", **arguments):
        ends = {"remote": wide(PEER[version]), "local": wide(OURS[version]), "tos": 0x2A}
        key = key | ends | {"eth_type": 0x0800 if version == 4 else 0x86DD}
        self.runtime.insert("tunnel_source", key, action, 1, **arguments)


class EachSourceIsNamedToTheCaches(_Inward):
    def runTest(self):
        self.outputs(1, 2, 3)
        for port in (1, 2, 3):
            self.megaflow({"in_port": UNDERLAY, "tunnel_source": 70 + port, "nw_dst": ipv4().dst}, action_id=port)
        for version, udp_port in ((4, 4789), (6, 6081), (4, 0)):
            self.listen(version, udp_port)
        self.source(4, {"udp_port": 4789, "flags_and_payload": 0x0800_0000, "key": VNI}, source=71)
        last_option = {"options4_a": (int.from_bytes(OPTIONS[-2:], "big"), 0xFFFF), "checksummed": 1}
        self.source(6, {"udp_port": 6081, "flags_and_payload": 0x3F00_6558, "key": VNI} | last_option, source=72)
        self.source(4, {"flags_and_payload": 0xB000_6558, "key": 7}, source=73)
        self.send(UNDERLAY, over(4) / vxlan(chksum=0) / INNER)
        self.send(UNDERLAY, over(6) / geneve(OPTIONS) / INNER)
        self.send(
            UNDERLAY, over(4) / GRE(proto=ETHERNET, chksum_present=1, key_present=1, key=7, seqnum_present=1) / INNER
        )
        self.expect((1, INNER), (2, INNER), (3, INNER))


class AnUnknownSourceGoesWholeToTheController(_Inward):
    def runTest(self):
        self.listen(4, 4789)
        frame = bytes(over(4) / vxlan() / INNER)
        self.send(UNDERLAY, frame)
        payload, metadata = self.runtime.packet_in()
        self.assertEqual((metadata["reason"], payload[-len(frame) :]), (FOR_THE_UNDERLAY | WITH_CONTEXT, frame))
        self.expect()


class BadPacketsAreCountedByReason(_Inward):
    def runTest(self):
        self.listen(4, 4789)
        self.listen(4, 6081)
        refused = {"udp_port": 4789, "flags_and_payload": 0x0800_0000, "key": VNI, "checksummed": 1}
        self.source(4, refused, "refuse_source", event=NO_PORT)
        bad = {
            TRUNCATED: over(4) / vxlan() / INNER[:13],
            BAD_CHECKSUM: over(4) / vxlan(chksum=1) / INNER,
            NESTED: over(4) / vxlan() / bytes(over(4) / vxlan() / INNER),
            NO_PORT: over(4) / vxlan() / INNER,
            BAD_OPTION_LENGTH: over(4) / UDP(dport=6081) / bytes(geneve(OPTIONS).payload)[:100],
        }
        for frame in bad.values():
            self.send(UNDERLAY, frame)
        self.eventually(lambda: [self.runtime.counter("events", event)[0] for event in bad], [1] * len(bad))
        self.expect()
