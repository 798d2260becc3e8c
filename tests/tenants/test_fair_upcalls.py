"""A port that floods new flows fills only its own share of each queue on the way to the controller."""

from random import Random

from p4vs._p4runtime.packet_in import PacketIn
from p4vs._switch.inbox import Inbox
from p4vs._tenants.turns import IN_ORDER, Turns
from tests.support.switch import udp
from tests.switch.test_miss_queue import controller, numbered  # noqa: F401

PORT_ID = 1


def packet_in(port, number=0):
    return PacketIn(number.to_bytes(4), {PORT_ID: port.to_bytes(2)})


def test_a_flood_leaves_another_port_its_upcalls(controller):  # noqa: F811
    controller.inject((udp(source_port=port) for port in range(1500)), port=2)
    controller.inject(udp(source_port=port) for port in range(100))
    ports = [upcall.datapath_port for upcall in controller.upcalls()]
    assert (ports.count(2), ports.count(1)) == (1024, 100)
    controller.wait(lambda statistics: statistics.drops_by_port == {2: {"miss_queue_full": 476}})


def test_a_flood_leaves_another_port_room_to_wait(controller):  # noqa: F811
    for flow in range(9):
        controller.inject(numbered(500, source_port=flow), port=2)
    frames = numbered(300)
    controller.inject(frames)
    controller.cache.handle([each for each in controller.upcalls() if each.datapath_port == 1], now=0)
    assert controller.sent(300) == frames
    controller.wait(lambda statistics: statistics.drops_by_port[2]["miss_queue_full"] == 9 * 499 - 4096)


def test_the_controller_answers_a_quiet_port_in_its_next_batch():
    inbox = Inbox()
    inbox.serve_ports_in_turn(PORT_ID)
    for number in range(9000):
        inbox.put(packet_in(2, number))
    quiet = [packet_in(1, number) for number in range(50)]
    for packet in quiet:
        inbox.put(packet)
    batch, _ = inbox.take(0)
    assert [packet for packet in batch if packet in quiet] == quiet and len(batch) == 256
    assert inbox.overflows_by_port == {2: 9000 - 8192}


def test_without_turns_nothing_is_reordered():
    inbox, packets = Inbox(), [packet_in(1 + number // 290, number) for number in range(300)]
    for packet in packets:
        inbox.put(packet)
    assert inbox.take(0)[0] + inbox.take(0)[0] == packets


def test_turns_keep_each_ports_order_and_what_is_in_order_overtakes_nothing():
    rng, turns, waiting = Random(1), Turns(), []
    for number in range(5000):
        if waiting and rng.random() < 0.3:
            port, items = turns.take(rng.randrange(1, 9))
            ahead = waiting if port == IN_ORDER else [each for each in waiting if each[0] == port]
            assert items and items == ahead[: len(items)]
            waiting = [each for each in waiting if each not in items]
        else:
            waiting.append(item := (rng.choice((IN_ORDER, 1, 2, 2, 2, 2, 3)), number))
            turns.add(item[0], item)
        assert len(turns) == len(waiting)
