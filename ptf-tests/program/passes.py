"""Ends, later passes, and the stages that are not the connection tracker."""

from scapy.layers.l2 import Dot1Q

import harness
from frames import eth, ipv4, udp
from harness import AFTER_STAGE, FENCE, HASH, POLICE, RESUME, SYMMETRIC_HASH, TO_CONTROLLER, WITH_CONTEXT
from runtime import MODIFY, named

FRAME = eth() / ipv4() / udp()
PUNT = harness.EVENTS.index("punt")
REASON_PUNT, REASON_FENCE = 6, 7
MILLIONTHS = 10**6


class PassTest(harness.ProgramTest):
    def setUp(self):
        super().setUp()
        self.outputs(2, 3)
        self.megaflow({"recirc_id": 0}, action_id=9)

    def end(self, action, variant=0, end_id=6, **arguments):
        self.runtime.insert("replica_end", {"end_id": end_id, "variant": variant}, action, **arguments)

    def later_miss(self, frame):
        """The context that comes before the frame."""
        payload, metadata = self.runtime.packet_in()
        self.assertEqual((metadata["in_port"], metadata["reason"]), (1, WITH_CONTEXT))
        self.assertEqual(payload[-len(frame) :], bytes(frame))
        return payload[: -len(frame)]


class EachReplicaHasItsOwnEnd(PassTest):
    def runTest(self):
        self.runtime.group(5, [(2, 0), (3, 1), (0, 2), (4, 3)])
        self.actions(9, "compound", group=5, rewrite_id=6, end_id=6)
        self.runtime.insert("rewrite", {"rewrite_id": 6}, "rewrite_link", inner_vlan=0x8100_0005)
        self.end("cut", max_len=40)
        self.end("cut", variant=1, max_len=4000)
        self.end("discard", variant=2, event=PUNT)
        self.send(1, FRAME)
        self.expect((2, bytes(eth() / Dot1Q(vlan=5) / ipv4() / udp())[:40]), (3, FRAME), (4, FRAME))
        self.eventually(self.events, {"megaflow_hits": 1, "punt": 1})


class NextPassSeesTheRewrittenFrameAndTheSamePort(PassTest):
    def runTest(self):
        self.actions(9, "compound", rewrite_id=6, end_id=6)
        self.runtime.insert(
            "rewrite", {"rewrite_id": 6}, "rewrite_ipv4", nw_ttl=9, nw_ttl_mask=0xFF, inner_vlan=0x8100_0005
        )
        self.end("look_up", recirc_id=77)
        self.megaflow({"recirc_id": 77, "in_port": 1, "nw_ttl": 9, "vlan_tci": 0x1005, "pkt_len": len(FRAME) + 4}, 2)
        self.send(1, FRAME)
        self.expect((2, eth() / Dot1Q(vlan=5) / ipv4(ttl=9) / udp()))
        self.assertEqual(self.events(), {"megaflow_hits": 2, "recirculations": 1})


class ReplicasGoOnWithListsOfTheirOwn(PassTest):
    def runTest(self):
        self.runtime.group(5, [(0, 0), (0, 1), (4, 2)])
        self.actions(9, "compound", group=5, end_id=6)
        self.end("continue_with", action_id=2)
        self.end("continue_with", variant=1, action_id=3)
        self.send(1, FRAME)
        self.expect((2, FRAME), (3, FRAME), (4, FRAME))
        self.assertEqual(self.events(), {"megaflow_hits": 1, "recirculations": 2})


class LoopIsDroppedAndCounted(PassTest):
    def runTest(self):
        self.actions(9, "compound", end_id=6)
        self.end("look_up", recirc_id=0)
        self.send(1, FRAME)
        self.eventually(self.events, {"megaflow_hits": 9, "recirculations": 8, "too_many_passes": 1})
        self.expect()


class LaterMissResumesWithItsContext(PassTest):
    def runTest(self):
        self.actions(9, "compound", stage=HASH, end_id=6)
        self.end("look_up", recirc_id=77)
        self.actions(10, "compound", end_id=7)
        self.end("look_up", end_id=7, recirc_id=78)
        self.send(1, FRAME)
        context = self.later_miss(FRAME)
        recirc_id, dp_hash = (int.from_bytes(context[at : at + 4], "big") for at in (13, 17))
        self.assertEqual(recirc_id, 77)
        self.assertNotEqual(dp_hash, 0)
        self.megaflow({"recirc_id": 78, "dp_hash": dp_hash, "in_port": 1}, action_id=3)
        self.runtime.packet_out(context + bytes(FRAME), mode=RESUME | WITH_CONTEXT, port=1, action_id=10)
        self.expect((3, FRAME))
        self.assertEqual(self.events(), {"megaflow_hits": 2, "misses": 1, "recirculations": 2})


class OnlyASymmetricHashIsTheSameBothWays(PassTest):
    def runTest(self):
        reply = eth() / ipv4(src=ipv4().dst, dst=ipv4().src) / udp(sport=80, dport=1234)
        self.actions(9, "drop")
        self.end("look_up", recirc_id=77)
        for stage, distinct in ((SYMMETRIC_HASH, 2), (HASH, 3)):
            self.runtime.write(
                MODIFY, self.runtime.entry("action_list", {"action_id": 9}, "compound", stage=stage, end_id=6)
            )
            contexts = set()
            for frame in (FRAME, reply, FRAME, eth() / ipv4() / udp(sport=1235)):
                self.send(1, frame)
                contexts.add(self.later_miss(frame))
            self.assertEqual(len(contexts), distinct)


class MeterTest(PassTest):
    def setUp(self):
        super().setUp()
        self.actions(9, "compound", stage=POLICE, stage_argument=4, port=2)
        self.offered = 0

    def set_time(self, seconds):
        entity = self.runtime.entry("meter_clock", {}, "set_time", microseconds=round(seconds * MILLIONTHS))
        entity.table_entry.is_default_action = True
        self.runtime.write(MODIFY, entity)

    def meter(self, **arguments):
        self.runtime.insert("meters", {"meter_id": 4}, "set_bands", slot=3, version=1, **arguments)

    def offer(self, count, passing):
        for _ in range(count):
            self.send(1, FRAME)
        self.offered += count
        self.eventually(lambda: self.runtime.counter("meter_input", 3), (self.offered, self.offered * len(FRAME)))
        self.expect(*[(2, FRAME)] * passing)


class EveryBandHolds(MeterTest):
    def runTest(self):
        self.meter(rate0=1, capacity0=8 * MILLIONTHS, rate1=2, capacity1=3 * MILLIONTHS)
        self.set_time(100)
        self.offer(5, passing=3)
        self.set_time(101)
        self.offer(3, passing=2)
        self.set_time(102.5)
        self.offer(3, passing=2)  # now the slower band is spent
        first = (
            3
            * named(self.runtime.info.counters, "band_drops").size
            // named(self.runtime.info.counters, "meter_input").size
        )
        self.assertEqual([self.runtime.counter("band_drops", first + band)[0] for band in (0, 1)], [1, 3])
        self.assertEqual(self.events()["meter"], 4)


class KilobitsCountTheFrameAlone(MeterTest):
    def runTest(self):
        self.meter(in_kilobits=1, rate0=1, capacity0=2 * len(FRAME) * 8000)
        self.set_time(100)
        self.runtime.packet_out(FRAME, mode=RESUME, port=1, action_id=9)
        self.expect((2, FRAME))
        self.offered = 1
        self.offer(2, passing=1)
        self.runtime.packet_out(FRAME, mode=AFTER_STAGE, port=1, action_id=9)
        self.expect((2, FRAME))


class MeterRefillsByTheTargetsClock(MeterTest):
    def runTest(self):
        self.meter(rate0=1000, capacity0=MILLIONTHS)
        for _ in range(3):  # `expect` waits far longer than a refill takes
            self.offer(1, passing=1)


class PuntsNeedTheirMeterAndKeepToIt(MeterTest):
    def runTest(self):
        self.actions(10, "compound", stage=TO_CONTROLLER, stage_argument=77, port=511)
        self.megaflow({"in_port": 1}, action_id=10, priority=2)
        self.send(1, FRAME)
        self.eventually(self.events, {"megaflow_hits": 1, "punt": 1})
        self.runtime.insert("meters", {"meter_id": 0}, "set_bands", version=1, rate0=1, capacity0=MILLIONTHS)
        self.set_time(100)
        self.send(1, FRAME)
        self.send(1, FRAME)
        payload, metadata = self.runtime.packet_in()
        self.assertEqual(metadata, {"in_port": 1, "ticket": 0, "reason": REASON_PUNT | WITH_CONTEXT})
        self.assertEqual((int.from_bytes(payload[5:9], "big"), payload[-len(FRAME) :]), (77, bytes(FRAME)))
        self.eventually(self.events, {"megaflow_hits": 3, "punt": 1, "punt_rate": 1})
        self.expect()


class FenceStaysBehindEarlierPasses(PassTest):
    def runTest(self):
        self.actions(50, "compound", end_id=50)
        self.end("look_up", end_id=50, recirc_id=77)
        for step in range(10, 50):
            self.actions(step, "compound", end_id=step)
            self.end("continue_with", end_id=step, action_id=step + 1)
        self.runtime.packet_out(FRAME, mode=RESUME, port=1, action_id=10)
        self.runtime.packet_out(FRAME, mode=FENCE)
        self.later_miss(FRAME)
        self.assertEqual(self.runtime.packet_in()[1]["reason"], REASON_FENCE | WITH_CONTEXT)
        self.expect()
