"""What the live datapath does with a flow's packets while its first is with the controller."""

import time
from queue import SimpleQueue

import pytest
from finsy.proto import p4r

from p4vs._cache.cache import Cache, CacheSettings
from p4vs._cache.datapath import Limits
from p4vs._cache.messages import Messages
from p4vs._cache.port_map import PortMap
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.program import builtin_program
from p4vs._p4runtime.runtime_statistics import read_runtime_statistics
from p4vs._p4runtime.schema import Schema
from p4vs._targets.launch import Launch, find_target
from tests.support.command import read_pcap
from tests.support.switch import translator_for, udp


class SlowController:
    """Answers an upcall only when the test says so."""

    def __init__(self, client, arrived, messages, capture):
        self.client, self.messages, self._arrived, self._capture = client, messages, arrived, capture
        self.cache = Cache(translator_for("in_port=1,actions=2"), client, messages, Limits(), CacheSettings())

    def inject(self, frames, port=1):
        for frame in frames:
            self.client.send(self.messages.receive(frame, port))

    def upcalls(self):
        """All that the injected frames caused: a last frame on another port marks their end."""
        self.inject([udp(source_port=time.monotonic_ns() % 65536)], port=3)
        found = []
        while (upcall := self.messages.upcall(self._arrived.get(timeout=60))).datapath_port != 3:
            found.append(upcall)
        self.client.send(self.messages.resume(upcall, 0))
        return found

    def next_upcall(self):
        return self.messages.upcall(self._arrived.get(timeout=60))

    def wait(self, ready):
        deadline = time.monotonic() + 60
        while not ready(statistics := read_runtime_statistics(self.client)):
            assert time.monotonic() < deadline, statistics
            time.sleep(0.02)

    def sent(self, count):
        self.wait(lambda statistics: sum(port.tx_packets for port in statistics.ports) == count)
        return [frame for _, frame in read_pcap(self._capture)]


@pytest.fixture
def controller(tmp_path):
    ports, program, arrived = PortMap.of([1, 2]), builtin_program(), SimpleQueue()
    devices = {1: "dpdk:net_null0,no-rx=1", 2: f"dpdk:net_pcap0,tx_pcap={tmp_path}/2.pcap"}
    launch = Launch(program, ports, devices, buffers=16383)
    with find_target("dpdk").start(launch) as running, Client(running.address, arrived.put) as client:
        yield SlowController(client, arrived, Messages(Schema(program.p4info), ports), tmp_path / "2.pcap")


def numbered(count, source_port=1000):
    return [udp(source_port=source_port, payload=index.to_bytes(32)) for index in range(count)]


def test_a_flow_costs_one_upcall_and_keeps_its_order(controller):
    first, second = numbered(200), numbered(200, source_port=2000)
    controller.inject(frame for pair in zip(first, second, strict=True) for frame in pair)
    upcalls = controller.upcalls()
    assert [upcall.frame for upcall in upcalls] == [first[0], second[0]]
    controller.cache.handle(upcalls, now=0)
    sent = controller.sent(400)
    assert [frame for frame in sent if frame in first] == first
    assert [frame for frame in sent if frame in second] == second


def test_an_entry_that_stands_for_a_miss_holds_its_flow_too(controller):
    schema = Schema(builtin_program().p4info)
    entity = p4r.Entity(table_entry=p4r.TableEntry(table_id=schema.table("megaflow").id, priority=1))
    schema.action("miss").call(entity.table_entry, {})
    assert not controller.client.write(p4r.Update.INSERT, [entity])
    frames = numbered(50)
    controller.inject(frames)
    (upcall,) = controller.upcalls()
    assert upcall.frame == frames[0] and upcall.ticket


def test_a_packet_that_hits_does_not_pass_those_that_wait(controller):
    frames, other = numbered(4), numbered(1, source_port=2000)
    controller.inject(frames[:2] + other)
    waiting, another = controller.upcalls()
    controller.cache.handle([another], now=0)  # its megaflow covers both flows
    controller.inject(frames[2:])
    assert controller.upcalls() == []
    assert controller.sent(1) == other
    controller.cache.handle([waiting], now=0)
    assert controller.sent(5) == other + frames


def test_one_flow_cannot_fill_the_queue(controller):
    frames = numbered(600)
    controller.inject(frames)
    controller.cache.handle(controller.upcalls(), now=0)
    assert controller.sent(513) == frames[:513]
    controller.wait(lambda statistics: statistics.drops["miss_queue_full"] == 87)


def test_past_its_flows_the_queue_drops_counts_and_recovers(controller):
    controller.inject(udp(source_port=port) for port in range(1100))
    upcalls = [controller.next_upcall() for _ in range(1024)]
    controller.wait(lambda statistics: statistics.drops["miss_queue_full"] == 76)
    controller.cache.handle(upcalls, now=0)
    controller.sent(1024)
    controller.inject([udp(source_port=5000)])
    assert controller.sent(1025)[-1] == udp(source_port=5000)


def test_an_unanswered_upcall_times_out(controller):
    frames = numbered(4)
    controller.inject(frames[:3])
    (late,) = controller.upcalls()
    controller.wait(lambda statistics: statistics.drops["miss_timeout"] == 2)
    controller.inject(frames[3:])
    controller.cache.handle([late, *controller.upcalls()], now=0)
    assert controller.sent(2) == [frames[0], frames[3]]


@pytest.mark.parametrize("is_deposed", [False, True])
def test_what_waits_for_a_controller_that_has_gone_is_forwarded(controller, is_deposed):
    frames, other = numbered(4), numbered(1, source_port=2000)
    controller.inject(frames + other)
    _, another = controller.upcalls()
    controller.cache.handle([another], now=0)  # its megaflow covers both flows
    controller.sent(1)
    if not is_deposed:
        controller.client.close()
    with Client(controller.client.address, lambda _: None, election_id=p4r.Uint128(high=3)) as controller.client:
        assert controller.sent(4) == other + frames[1:]
