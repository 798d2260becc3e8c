"""Output, drop and replication."""

from scapy.layers.l2 import Dot1Q

import harness
from frames import eth, ipv4, udp
from runtime import DELETE, MODIFY

FRAME = eth() / ipv4() / udp()


class ActionTest(harness.ProgramTest):
    def setUp(self):
        super().setUp()
        self.megaflow({"eth_type": 0x0800}, action_id=9)
        self.sent = 0

    def gives(self, *expected, port=1):
        self.send(port, FRAME)
        self.sent += 1
        self.eventually(lambda: self.runtime.counter("flows", 1)[0], self.sent)  # once, however many replicas
        self.expect(*expected)


class Output(ActionTest):
    def runTest(self):
        self.actions(9, "output", port=4)
        for port in (1, 2, 3, 4):  # the last sends it back
            self.gives((4, FRAME), port=port)


class Drop(ActionTest):
    def runTest(self):
        self.actions(9, "drop")
        self.gives()


class AbsentActionListDrops(ActionTest):
    def runTest(self):
        self.gives()


class AbsentPortDrops(ActionTest):
    def runTest(self):
        self.actions(9, "output", port=77)
        self.gives()


class OneWriteRepairsEveryMegaflow(ActionTest):
    def runTest(self):
        other = eth(type=0x88B5) / bytes(50)
        self.megaflow({"eth_type": 0x88B5}, action_id=9, flow_id=2)
        self.actions(9, "output", port=2)
        self.gives((2, FRAME))
        self.runtime.write(MODIFY, self.runtime.entry("action_list", {"action_id": 9}, "output", port=3))
        self.send(1, other)
        self.gives((3, FRAME), (3, other))


class Replicate(ActionTest):
    def runTest(self):
        self.runtime.group(5, [(1, 0), (2, 0), (4, 0)])
        self.actions(9, "replicate", group=5)
        self.gives((1, FRAME), (2, FRAME), (4, FRAME))
        group = self.runtime.group(5, [(3, 0), (77, 0)], MODIFY)
        self.gives((3, FRAME))
        self.runtime.write(DELETE, group)
        self.gives()


class ReplicaTwiceToOnePort(ActionTest):
    def runTest(self):
        self.runtime.group(5, [(2, 0), (2, 0x100)])
        self.actions(9, "replicate", group=5)
        self.gives((2, FRAME), (2, FRAME))


class EachReplicaGetsItsOwnRewrite(ActionTest):
    def runTest(self):
        self.runtime.insert("rewrite", {"rewrite_id": 6, "variant": 1}, "rewrite_link", inner_vlan=0x8100_0005)
        self.runtime.insert("rewrite", {"rewrite_id": 6, "variant": 2}, "rewrite_ipv4", nw_ttl=9, nw_ttl_mask=0xFF)
        self.runtime.group(5, [(2, 1), (3, 2), (3, 0x101), (4, 3)])
        self.actions(9, "replicate", group=5, rewrite_id=6)
        tagged = eth() / Dot1Q(vlan=5) / ipv4() / udp()
        self.gives((2, tagged), (3, eth() / ipv4(ttl=9) / udp()), (3, tagged), (4, FRAME))
