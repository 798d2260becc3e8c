"""Misses, and the three modes of a packet-out."""

from scapy.layers.l2 import Dot1Q

import harness
from frames import IPV4_KEY, PAYLOAD, UDP_KEY, eth, ipv4, udp
from harness import RECEIVE, RESUME, SEND

FRAME = eth() / ipv4() / udp()


class MissGoesWholeToTheController(harness.ProgramTest):
    def runTest(self):
        for port, frame in enumerate((FRAME, eth() / Dot1Q(vlan=5) / ipv4() / udp(), FRAME / (PAYLOAD * 280)), 1):
            self.send(port, frame)
            self.expect_miss(port, frame)
        self.assertEqual(self.events(), {"misses": 3})


class NothingIsHeldForAControllerThatReturnsNoTickets(harness.ProgramTest):
    def runTest(self):
        for _ in range(5):
            self.send(1, FRAME)
        self.assertEqual([self.runtime.packet_in()[0] for _ in range(5)], [bytes(FRAME)] * 5)


class SendSkipsTheTables(harness.ProgramTest):
    def runTest(self):
        self.outputs(2)
        self.megaflow({}, action_id=2)
        self.runtime.packet_out(FRAME, mode=SEND, port=3, action_id=2)
        self.expect((3, FRAME))
        self.assertEqual(self.events(), {})


class ResumeRunsTheNamedActionsAndCountsNothing(harness.ProgramTest):
    def runTest(self):
        self.runtime.insert("rewrite", {"rewrite_id": 6, "variant": 1}, "rewrite_ipv4", tp_dst=53, tp_dst_mask=0xFFFF)
        self.runtime.group(5, [(3, 0), (4, 1)])
        self.actions(9, "replicate", group=5, rewrite_id=6)
        self.outputs(2)
        self.megaflow({}, action_id=2)
        self.runtime.packet_out(FRAME, mode=RESUME, port=1, action_id=0)  # which drops it
        self.runtime.packet_out(FRAME, mode=RESUME, port=1, action_id=9)
        self.expect((3, FRAME), (4, eth() / ipv4() / udp(dport=53)))
        self.assertEqual(self.events(), {})


class ReceiveActsAsAnArrival(harness.ProgramTest):
    def runTest(self):
        self.outputs(2)
        self.megaflow(IPV4_KEY | UDP_KEY, action_id=2)
        self.runtime.packet_out(FRAME, mode=RECEIVE, port=1)
        self.expect((2, FRAME))
        self.runtime.packet_out(FRAME, mode=RECEIVE, port=3)
        self.expect_miss(3, FRAME)
        self.assertEqual(self.events(), {"megaflow_hits": 1, "misses": 1})


class RuntIsDroppedAndCounted(harness.ProgramTest):
    def runTest(self):
        self.runtime.packet_out(bytes(FRAME)[:13], mode=RECEIVE, port=1)
        self.eventually(self.events, {"runts": 1})
        self.expect()
