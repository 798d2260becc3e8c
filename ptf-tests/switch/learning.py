"""A miss installs a megaflow, and later packets hit it."""

import signal

from scapy.layers.l2 import Dot1Q
from scapy.layers.sctp import SCTP

import harness
from frames import eth, ipv4, tcp, udp

FRAME = eth() / ipv4() / tcp()


class MissInstallsAndSiblingsHit(harness.SwitchTest):
    def runTest(self):
        self.start("ip,nw_dst=10.4.0.0/16,actions=output:2")
        self.assertEqual(self.megaflows(), [])
        self.send(1, FRAME)
        self.expect((2, FRAME))
        (megaflow,) = self.megaflows()
        self.assertEqual(megaflow["nw_dst"], (0x0A040000, 0xFFFF0000))
        for frame in (FRAME, eth() / ipv4(src="10.9.9.9", dst="10.4.0.1") / udp(sport=1)):
            self.send(1, frame)
            self.expect((2, frame))
        self.assertEqual(self.hits_and_misses(), (2, 1))


class DropIsCachedAndKeptApart(harness.SwitchTest):
    def runTest(self):
        self.start("priority=2,tcp,tp_dst=22,actions=drop\npriority=1,actions=output:2")
        self.send(1, FRAME)
        self.expect((2, FRAME))
        blocked = eth() / ipv4() / tcp(dport=22)
        self.send(1, blocked)
        self.eventually(lambda: len(self.megaflows()), 2)
        self.send(1, blocked)
        self.eventually(self.hits_and_misses, (1, 2))
        self.expect()


class FirstAndLaterPacketsAreRewrittenAlike(harness.SwitchTest):
    def runTest(self):
        self.start("tcp,actions=output:2,dec_ttl,mod_tp_dst:443,output:3,mod_vlan_vid:7,output:4")
        routed = ipv4(ttl=60) / tcp(dport=443)
        for _ in range(2):
            self.send(1, FRAME)
            self.expect((2, FRAME), (3, eth() / routed), (4, eth() / Dot1Q(vlan=7) / routed))
        self.assertEqual(self.hits_and_misses(), (1, 1))


class BurstDuringAMissLosesNothing(harness.SwitchTest):
    def runTest(self):
        self.start("actions=output:2")
        frames = [bytes(eth() / ipv4(id=number) / udp()) for number in range(harness.BURST)]
        for frame in frames:
            self.send(1, frame)
        self.expect(*((2, frame) for frame in frames))
        self.assertEqual(len(self.megaflows()), 1)


class ControllerRunsWhatTheProgramCannot(harness.SwitchTest):
    def runTest(self):
        self.start("sctp,actions=set_field:9->sctp_dst,output:2")
        for _ in range(2):
            self.send(1, eth() / ipv4() / SCTP(sport=1, dport=2))
            self.expect((2, eth() / ipv4() / SCTP(sport=1, dport=9)))
        self.assertEqual(self.hits_and_misses(), (0, 2))


class NewRulesRepairTheCache(harness.SwitchTest):
    def runTest(self):
        self.start("ip,actions=output:2")
        for _ in range(3):
            self.send(1, FRAME)
            self.expect((2, FRAME))
        self.rules.write_text("ip,actions=output:3")
        self.switch.process.send_signal(signal.SIGHUP)
        self.switch.wait_for("reloaded")
        self.send(1, FRAME)
        self.expect((3, FRAME))
        self.assertEqual(self.hits_and_misses(), (3, 1))
