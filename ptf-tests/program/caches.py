"""Which of microflow, live_flow and megaflow decides, and what each counts."""

import harness
from frames import IPV4_KEY, TCP_KEY, eth, ipv4, ipv6, tcp
from runtime import DELETE, MODIFY, named

FRAME = eth() / ipv4() / tcp()
KEY = IPV4_KEY | TCP_KEY | {"pkt_len": len(FRAME)}
SIBLING = eth() / ipv4() / tcp(sport=4321)


class CacheTest(harness.ProgramTest):
    def setUp(self):
        super().setUp()
        self.outputs(2, 3, 4)
        self.slots = named(self.runtime.info.counters, "flows").size

    def leaves_by(self, port, frame=FRAME):
        self.send(1, frame)
        self.expect((port, frame))

    def misses(self, frame=FRAME, port=1):
        self.send(port, frame)
        self.expect_miss(port, frame)


class MegaflowMatchesOnlyItsMask(CacheTest):
    def runTest(self):
        self.megaflow({"in_port": 1, "nw_dst": ("10.4.0.0", "255.255.0.0"), "tp_dst": (0x50, 0xF0)}, action_id=2)
        self.leaves_by(2)
        self.leaves_by(2, eth(src="02:00:00:00:00:09") / ipv4(dst="10.4.9.9") / tcp(dport=0x15F))
        self.misses(eth() / ipv4(dst="10.5.5.6") / tcp())
        self.misses(eth() / ipv4() / tcp(dport=0x60))
        self.misses(port=3)
        self.assertEqual(self.events(), {"megaflow_hits": 2, "misses": 3})


class MaskAcrossAnIpv6Address(CacheTest):
    def runTest(self):
        self.megaflow({"ipv6_dst": ("fd00::1:8000:0:0:1", "ff00::1:8000:0:0:1")}, action_id=2)
        self.leaves_by(2, eth() / ipv6(dst="fd12::3:c000:0:0:3") / tcp())
        for address in ("fc00::1:8000:0:0:1", "fd00::8000:0:0:1", "fd00::1:0:0:0:1", "fd00::1:8000:0:0:0"):
            self.misses(eth() / ipv6(dst=address) / tcp())


class HighestPriorityWinsAtOnce(CacheTest):
    def runTest(self):
        low = self.megaflow({"in_port": 1}, action_id=2)
        self.leaves_by(2)
        self.leaves_by(2)  # a target that remembers hits has now done so
        high = self.megaflow({"tp_dst": 80}, action_id=3, priority=2)
        self.leaves_by(3)
        self.runtime.write(DELETE, high)
        self.leaves_by(2)
        self.runtime.write(DELETE, low)
        self.misses()


class MissEntryIsAMiss(CacheTest):
    def runTest(self):
        self.megaflow({"in_port": 1}, action_id=2)
        hole = self.runtime.insert("megaflow", {"tp_src": 4321}, "miss", 2)
        self.leaves_by(2)
        self.misses(SIBLING)
        self.misses(SIBLING)
        self.assertEqual(self.events(), {"megaflow_hits": 1, "misses": 2})
        self.assertEqual([self.runtime.counter("flows", slot)[0] for slot in (0, 1)], [0, 1])
        learned = self.megaflow({"tp_dst": 80}, action_id=3, priority=3)
        self.leaves_by(3, SIBLING)
        self.runtime.write(DELETE, learned)
        self.misses(SIBLING)
        self.runtime.write(DELETE, hole)
        self.leaves_by(2, SIBLING)


class ModifiedMegaflowTakesEffect(CacheTest):
    def runTest(self):
        self.megaflow({"in_port": 1}, action_id=2)
        self.leaves_by(2)
        changed = self.runtime.entry("megaflow", {"in_port": 1}, "set_flow_and_actions", 1, flow_id=1, action_id=3)
        self.runtime.write(MODIFY, changed)
        self.leaves_by(3)


class MicroflowComesBeforeMegaflow(CacheTest):
    def runTest(self):
        self.megaflow({"in_port": 1}, action_id=2, priority=1000)
        self.live_flow(7, action_id=3)
        microflow = self.microflow(KEY, flow_id=7)
        self.leaves_by(3)
        self.leaves_by(2, SIBLING)
        self.runtime.write(DELETE, microflow)
        self.leaves_by(2)
        self.assertEqual(self.events(), {"microflow_hits": 1, "megaflow_hits": 2})


class StaleMicroflowFallsThrough(CacheTest):
    def runTest(self):
        live = self.live_flow(7, action_id=3)
        self.microflow(KEY, flow_id=7)
        self.leaves_by(3)
        self.runtime.write(DELETE, live)
        self.misses()
        self.megaflow({"in_port": 1}, action_id=2, flow_id=8)
        self.leaves_by(2)
        self.assertEqual([self.runtime.counter("flows", slot)[0] for slot in (7, 8)], [1, 1])


class StaleMicroflowNeverReachesTheNextOwnerOfItsSlot(CacheTest):
    def runTest(self):
        self.microflow(KEY, flow_id=7)
        self.live_flow(self.slots + 7, action_id=4)
        self.misses()
        self.assertEqual(self.runtime.counter("flows", 7), (0, 0))


class BothCachesCountInTheFlowsSlot(CacheTest):
    def runTest(self):
        flow_id, longer = 2**32 - 1, SIBLING / bytes(100)
        self.megaflow({"in_port": 1}, action_id=2, flow_id=flow_id)
        self.live_flow(flow_id, action_id=2)
        self.microflow(KEY, flow_id)
        for frame in (FRAME, FRAME, longer):
            self.leaves_by(2, frame)
        self.assertEqual(self.runtime.counter("flows", self.slots - 1), (3, 2 * len(FRAME) + len(longer)))
        self.assertEqual(self.events(), {"microflow_hits": 2, "megaflow_hits": 1})


class BurstKeepsEachFrameApart(CacheTest):
    def runTest(self):
        for low_bits in range(3):
            self.megaflow({"tp_src": (low_bits, 3)}, action_id=2 + low_bits, flow_id=low_bits)
        frames = [(2 + n % 3, bytes(eth() / ipv4() / tcp(sport=4 * n + n % 3))) for n in range(harness.BURST)]
        for _, frame in frames:
            self.send(1, frame)
        self.expect(*frames)
        self.assertEqual([self.runtime.counter("flows", slot)[0] for slot in range(3)], [harness.BURST // 3] * 3)
