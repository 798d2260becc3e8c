"""The base classes. Test files name them through this module, or PTF would look for tests in them too."""

import tempfile
import time
from pathlib import Path

import ptf
from ptf import testutils
from ptf.base_tests import BaseTest

from launch import PORTS, running
from runtime import PATIENCE, Runtime

EVENTS = (
    "microflow_hits",
    "megaflow_hits",
    "misses",
    "runts",
    "recirculations",
    "too_many_passes",
    "meter",
    "punt",
    "no_underlay",
    "punt_rate",
)
CT_NAT_SPENT = 18  # another cell of `events`
SEND, RESUME, RECEIVE, AFTER_STAGE, FENCE = range(5)  # a packet-out's modes
WITH_CONTEXT = 0x80  # in a mode or a reason
NO_STAGE, TRACK, POLICE, HASH, SYMMETRIC_HASH, TO_CONTROLLER = range(6)
BURST = 24  # bmv2's capture buffer holds about 32 frames
OUR_MAC, OUR_ADDRESS = "02:00:00:00:0a:01", "192.0.2.1"  # on the underlay
UNDERLAY_OPTIONS = (f"--underlay-mac={OUR_MAC}", f"--underlay-ip={OUR_ADDRESS}/24")
_QUIET_SECONDS = 0.05


class _Test(BaseTest):
    maxDiff = None

    def setUp(self):
        super().setUp()
        self.dataplane = ptf.dataplane_instance
        self.dataplane.flush()

    def connect(self, address):
        self.runtime = Runtime(address)
        self.addCleanup(self.runtime.close)

    def send(self, port, frame):
        testutils.send_packet(self, port, bytes(frame))

    def expect(self, *expected):
        """These (port, frame) pairs leave the switch, in any order, and nothing else does."""
        seen = []
        while True:
            result = self.dataplane.poll(timeout=PATIENCE if len(seen) < len(expected) else _QUIET_SECONDS)
            if not isinstance(result, self.dataplane.PollSuccess):
                break
            seen.append((result.port, result.packet.hex()))
        self.assertEqual(self.runtime.unread_messages(), [])
        self.assertEqual(sorted(seen), sorted((port, bytes(frame).hex()) for port, frame in expected))

    def eventually(self, read, expected):
        deadline = time.monotonic() + PATIENCE
        while (value := read()) != expected and time.monotonic() < deadline:
            time.sleep(0.02)
        self.assertEqual(value, expected)

    def events(self):
        """The cells of the `events` counter that are not zero."""
        counts = {name: self.runtime.counter("events", index)[0] for index, name in enumerate(EVENTS)}
        return {name: count for name, count in counts.items() if count}


class ProgramTest(_Test):
    """The P4 program alone, with empty tables and this test as its controller."""

    def setUp(self):
        super().setUp()
        self.connect(testutils.test_param_get("address"))
        self.runtime.take_over()

    def actions(self, action_id, action, **arguments):
        return self.runtime.insert("action_list", {"action_id": action_id}, action, **arguments)

    def outputs(self, *ports):
        """Action list N sends to port N."""
        for port in ports:
            self.actions(port, "output", port=port)

    def megaflow(self, key, action_id, flow_id=1, priority=1):
        arguments = {"flow_id": flow_id, "action_id": action_id}
        return self.runtime.insert("megaflow", key, "set_flow_and_actions", priority, **arguments)

    def microflow(self, key, flow_id):
        return self.runtime.insert("microflow", key, "set_flow", flow_id=flow_id)

    def live_flow(self, flow_id, action_id):
        return self.runtime.insert("live_flow", {"flow_id": flow_id}, "set_actions", action_id=action_id)

    def expect_miss(self, port, frame):
        payload, metadata = self.runtime.packet_in()
        self.assertEqual((metadata["in_port"], payload.hex()), (port, bytes(frame).hex()))
        self.expect()


class SwitchTest(_Test):
    """`p4vs run`, which the test watches over P4Runtime."""

    def start(self, rules, max_idle_ms=600_000, ports=""):
        self.rules = Path(self.enterContext(tempfile.TemporaryDirectory()), "flows.txt")
        self.rules.write_text(rules)
        arguments = ["run", str(self.rules), f"--max-idle={max_idle_ms}", "--compile-budget=0", *UNDERLAY_OPTIONS]
        if ports:
            self.rules.with_name("ports.txt").write_text("".join(f"{n} p{n} dummy\n" for n in PORTS[:-1]) + ports)
            arguments.append(f"--ports={self.rules.with_name('ports.txt')}")
        self.switch = self.enterContext(running(testutils.test_param_get("target"), arguments))
        self.connect(self.switch.address)

    def megaflows(self):
        return self.runtime.matches("megaflow")

    def hits_and_misses(self):
        events = self.events()
        return events.get("microflow_hits", 0) + events.get("megaflow_hits", 0), events.get("misses", 0)
