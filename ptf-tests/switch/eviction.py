"""--max-idle."""

import time

import harness
from frames import eth, ipv4, tcp

RULES = "ip,actions=output:2"
FRAME = eth() / ipv4() / tcp()


class IdleMegaflowGoesAndComesBack(harness.SwitchTest):
    def runTest(self):
        self.start(RULES, max_idle_ms=500)
        for misses in (1, 2):
            self.send(1, FRAME)
            self.expect((2, FRAME))
            self.eventually(self.megaflows, [])
            self.assertEqual(self.hits_and_misses(), (0, misses))


class BusyMegaflowOutlivesAnIdleOne(harness.SwitchTest):
    def runTest(self):
        self.start(RULES, max_idle_ms=2000)
        self.send(3, FRAME)
        self.expect((2, FRAME))
        stalls, deadline, last = 0, time.monotonic() + 5, time.monotonic()
        while last < deadline or (len(self.megaflows()) > 1 and last < deadline + 20):
            self.send(1, FRAME)
            self.expect((2, FRAME))
            stalls += time.monotonic() - last > 1  # on a loaded machine the flow may really go idle
            last = time.monotonic()
        self.assertNotIn((3, 0xFFFF), [megaflow["in_port"] for megaflow in self.megaflows()])
        self.assertLessEqual(self.hits_and_misses()[1], 2 + stalls)
        self.eventually(self.megaflows, [])
        before = self.hits_and_misses()
        self.send(1, FRAME)  # a microflow that the controller left behind would forward it with no miss
        self.expect((2, FRAME))
        self.assertEqual(self.hits_and_misses(), (before[0], before[1] + 1))
