"""`p4vs run` as one end of a tunnel."""

from scapy.layers.inet import IP
from scapy.layers.l2 import ARP, GRE, Ether

import harness
from frames import eth, ipv4, udp
from harness import OUR_ADDRESS, OUR_MAC
from launch import UNDERLAY

INNER = bytes(eth() / ipv4(tos=0) / udp())
PEER_MAC, PEER = "02:00:00:00:0a:02", "192.0.2.2"
HEADER = GRE(proto=0x6558, key_present=1, key=7)


class TheFirstFrameWaitsForItsNeighbourAndTheRestHit(harness.SwitchTest):
    def runTest(self):
        self.start("in_port=1,actions=9\nin_port=9,tun_id=7,actions=2", ports=f"9 t gre remote_ip={PEER} key=7")
        sent = Ether(src=OUR_MAC, dst=PEER_MAC) / IP(src=OUR_ADDRESS, dst=PEER, id=0, flags="DF") / HEADER / INNER
        back = Ether(src=PEER_MAC, dst=OUR_MAC)
        answer = back / ARP(op=2, hwsrc=PEER_MAC, psrc=PEER, hwdst=OUR_MAC, pdst=OUR_ADDRESS)
        question = Ether(src=OUR_MAC, dst="ff:ff:ff:ff:ff:ff") / ARP(hwsrc=OUR_MAC, psrc=OUR_ADDRESS, pdst=PEER)
        self.send(1, INNER)
        self.expect((UNDERLAY, question))
        self.send(UNDERLAY, answer)
        self.expect((UNDERLAY, sent))
        for _ in range(3):
            self.send(1, INNER)
            self.send(UNDERLAY, back / IP(src=PEER, dst=OUR_ADDRESS) / HEADER / INNER)
            self.expect((UNDERLAY, sent), (2, INNER))
        self.assertEqual(self.hits_and_misses(), (5, 2))
