"""vhost-user ports, with DPDK's virtio-user and with a front end that also misbehaves."""

import mmap
import os
import random
import socket
import struct

import pytest

from p4vs._errors import P4vsError
from tests.ports import front_end as virtio
from tests.ports.front_end import INDIRECT, MEMORY_BYTES, NEXT, NO_REQUEST, OFFLOADS, SIZE, Guest, Request
from tests.ports.segments import large_segment
from tests.ports.support import eventually, switch_in
from tests.support.command import daemon, write_pcap
from tests.support.hosts import copies_a_file
from tests.support.switch import udp

PAIRS = "in_port=1,actions=2\nin_port=2,actions=1\nin_port=3,actions=4\nin_port=4,actions=3\n"


@pytest.fixture(scope="module")
def switch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vhost")
    with switch_in(None, folder, PAIRS, max_sleep=500) as running:
        running.path = lambda number: folder / str(number)
        for number in (1, 2, 3, 4):
            running.add(number, f"vhost:{running.path(number)}")
        yield running
        assert running.supervisor.restarts == 0 and running.balances()


@pytest.fixture
def guests(switch):
    made = []

    def connect(number, *arguments, **options):
        made.append(Guest(*arguments, **options))
        return made[-1].connect(switch.path(number))

    yield connect
    for each in made:
        each.close()
    eventually(lambda: not any(port.link_up for port in switch.ports().values()))


@pytest.mark.parametrize(
    "features", [virtio.PLAIN, OFFLOADS, virtio.INDIRECT_DESC], ids=["plain", "offloads", "legacy"]
)
def test_frames_of_any_layout_pass(guests, features):
    one, two, chance = guests(1, features), guests(2, features), random.Random(1)
    for _ in range(SIZE + 10):
        frame = udp(payload=chance.randbytes(chance.randrange(9000 if features & virtio.MRG_RXBUF else 1400)))
        cuts = sorted(chance.sample(range(1, len(frame)), chance.randrange(4)))
        one.send(frame, cuts=cuts, indirect=bool(cuts) and chance.random() < 0.5)
        assert two.receive() == (NO_REQUEST, frame)


def test_the_link_follows_guests_that_come_and_go(switch, guests):
    two = guests(2)
    for _ in range(3):
        assert not switch.ports()[1].link_up
        with guests(1) as one:
            assert switch.ports()[1].link_up and one.passes_to(two, udp()) and two.passes_to(one, udp())
        eventually(lambda: not switch.ports()[1].link_up)
    two.send(udp())
    eventually(lambda: switch.statistics()["drops_by_port"].get(2, {}).get("tx_link_down"))


def test_a_second_front_end_does_not_take_the_port(guests):
    one, two = guests(1), guests(2)
    guests(1).close()
    assert two.passes_to(one, udp())


def test_each_queue_is_read_until_the_guest_disables_it(guests):
    one, two = guests(1, pairs=3), guests(2)
    for pairs in ((0, 1, 2), (0, 2)):
        for pair in pairs:
            one.send(udp(pair), pair=pair)
            assert two.receive()[1] == udp(pair)
        one.tell(virtio.SET_VRING_ENABLE, "II", 3, 0)
    one.tell(virtio.SET_VRING_ENABLE, "II", 0, 0)
    two.send(udp())
    assert one.receive(pair=1)[1] == udp()
    assert one.ask(virtio.GET_VRING_BASE, struct.pack("<II", 5, 0)) >> 32 == 2


def test_frames_that_a_guest_has_no_room_for_are_named(switch, guests):
    one, two = guests(1), guests(2, virtio.VERSION_1)
    one.send(udp(payload=bytes(3000)))
    assert one.passes_to(two, udp())
    for _ in range(SIZE + 5):
        one.send(udp())
    eventually(lambda: switch.statistics()["drops_by_port"][1].get("tx_queue_full") == 5)
    assert switch.statistics()["drops_by_port"][1]["tx_over_mtu"] == 1


def test_a_guest_is_called_only_when_it_asks(guests):
    one, two = guests(1), guests(2, virtio.PLAIN | virtio.EVENT_IDX)
    queue = two.queues[0]
    queue.put16(queue.available + 4 + 2 * SIZE, 2)
    assert one.passes_to(two, udp()) and one.passes_to(two, udp()) and not queue.was_called()
    assert one.passes_to(two, udp()) and eventually(queue.was_called)
    assert two.passes_to(one, udp()) and eventually(one.queues[0].was_called)
    one.queues[0].put16(one.queues[0].available, 1)
    assert two.passes_to(one, udp()) and two.passes_to(one, udp()) and not one.queues[0].was_called()


def test_what_is_written_during_a_migration_is_logged(guests):
    one, two, size = guests(1), guests(2), MEMORY_BYTES // virtio.PAGE_BYTES // 8
    with os.fdopen(os.memfd_create("log"), "r+b") as file:
        file.truncate(size)
        two.ask(virtio.SET_LOG_BASE, struct.pack("<QQ", size, 0), [file.fileno()])
        two.tell(virtio.SET_FEATURES, "Q", two.features | virtio.LOG_ALL)
        before = two.memory[:]
        one.send(udp(payload=b"x" * 9000))
        eventually(two.queues[0].used_count)
        two.tell(virtio.SET_FEATURES, "Q", two.features)  # which waits for the core
        logged = int.from_bytes(mmap.mmap(file.fileno(), size)[:], "little")
    pages = range(0, MEMORY_BYTES, virtio.PAGE_BYTES)
    changed = [at for at in pages if before[at : at + virtio.PAGE_BYTES] != two.memory[at : at + virtio.PAGE_BYTES]]
    assert len(changed) == 4 and all(logged >> at // virtio.PAGE_BYTES & 1 for at in changed)


# Descriptor 0 as address, length, flags and next; and the head that is offered.
BAD_CHAINS = {
    "outside its memory": ((MEMORY_BYTES, 100), 0),
    "over the end": ((MEMORY_BYTES - 50, 100), 0),
    "wrapping round": ((2**64 - 8, 100), 0),
    "huge": ((0, 2**32 - 1), 0),
    "too long": ((0, 70000), 0),
    "only a header": ((0, 12), 0),
    "empty and endless": ((0, 0, NEXT, 0), 0),
    "endless": ((0, 1, NEXT, 0), 0),
    "next is too high": ((0, 100, NEXT, SIZE), 0),
    "head is too high": ((0, 100), 65535),
    "table outside": ((MEMORY_BYTES - 16, 32, INDIRECT), 0),
    "table in a table": ((2 << 20, 16, INDIRECT), 0),
    "table of nothing": ((0, 15, INDIRECT), 0),
}


def test_a_bad_descriptor_is_an_error_of_its_own_port(switch, guests):
    one, two, errors = guests(1), guests(2), switch.ports()[1].rx_errors
    queue = one.queues[1]
    for name, (descriptor, head) in BAD_CHAINS.items():
        queue.describe(0, *descriptor)
        queue.offer(head)
        queue.await_all()
        errors += 1
        assert one.passes_to(two, udp()) and switch.ports()[1].rx_errors == errors, name


def test_a_bad_offload_header_is_an_error_of_its_own_port(switch, guests):
    one, two, errors = guests(1, OFFLOADS), guests(2, OFFLOADS), switch.ports()[1].rx_errors
    good, frame = large_segment(60000)
    changes = {
        "csum_start": (0, 35, 65535),
        "csum_offset": (65535,),
        "gso_size": (0, 1),
        "gso_type": (3, 99),
        "flags": (0,),
    }
    bad = [good._replace(**{name: value}) for name, values in changes.items() for value in values]
    for request in (*bad, Request(flags=1, csum_start=len(frame) - 1)):
        one.send(frame, request)
        errors += 1
        assert one.passes_to(two, udp()) and switch.ports()[1].rx_errors == errors, request


def test_a_guest_that_writes_anything_harms_no_other(switch, guests):
    one, two, three, four = (guests(number, OFFLOADS) for number in (1, 2, 3, 4))
    chance, before = random.Random(2), switch.ports()[1]

    def some(*usual):
        return chance.choice([*usual, chance.getrandbits(16)])

    for _ in range(60):
        request, frame = large_segment(chance.randrange(3000), chance.randrange(1, 1500), six=chance.random() < 0.5)
        data = bytearray(request.packed() + b"\0\0" + frame)
        for _ in range(2):
            data[chance.randrange(66)] = chance.randrange(100)
        one.memory[: len(data)] = data
        for queue in one.queues:
            for index in range(SIZE):
                address = some(0, 0, queue.descriptors, queue.used, virtio.SEAM - 9, MEMORY_BYTES - 9, 2**64 - 9)
                length = some(len(data), len(data), 0, 16, 4096, 2**32 - 1)
                queue.describe(index, address, length, some(0, 0, NEXT, INDIRECT), some(index, 7))
            queue.offered = queue.used_count() + some(0, 0, 0, 0)
            for _ in range(chance.randrange(40)):
                queue.offer(some(*range(9)))
        two.send(frame, request)
        assert three.passes_to(four, udp())
    after = switch.ports()[1]
    assert after.rx_errors > before.rx_errors and after.rx_packets > before.rx_packets
    assert after.tx_dropped > before.tx_dropped and after.tx_packets > before.tx_packets


def test_memory_that_is_taken_away_is_left_alone(guests):
    one, two, three, four = (guests(number) for number in (1, 2, 3, 4))
    one.share_memory(starts=[virtio.SEAM])  # which has no ring
    two.send(udp())
    one.share_memory()
    one.ask(virtio.SET_MEM_TABLE, struct.pack("<5Q", 1, 0, 0, 0, 0), [one.queues[0].kick])
    one.tell(virtio.SET_OWNER, "")
    two.send(udp())
    assert three.passes_to(four, udp())


def test_a_socket_that_cannot_be_made_is_refused(switch, tmp_path):
    (tmp_path / "file").write_text("kept")
    with socket.create_server(str(tmp_path / "taken"), family=socket.AF_UNIX):
        for device, cause in {
            f"vhost:{tmp_path}/file": "is not a socket",
            f"vhost:{tmp_path}/taken": "already in use by another process",
            f"vhost:{tmp_path}/absent/socket": "No such file",
            f"vhost-client:{switch.path(1)}": "already in use by another port",
            "vhost:" + "x" * 108: "needs 1 to 107 bytes",
        }.items():
            with pytest.raises(P4vsError, match=cause):
                switch.add(5, device)
    switch.add(5, f"vhost:{tmp_path}/taken")
    with Guest().connect(tmp_path / "taken") as guest:
        switch.remove(5)
        assert guest.socket.recv(1) == b""
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_guests_carry_on_with_a_new_datapath(tmp_path):
    with switch_in(None, tmp_path, PAIRS) as switch, Guest() as one, Guest() as two:
        switch.add(1, f"vhost-client:{tmp_path}/1")
        switch.add(2, f"vhost:{tmp_path}/2")
        with socket.create_server(str(tmp_path / "1"), family=socket.AF_UNIX) as listener:
            listener.settimeout(60)
            for change in (lambda: None, switch.restart, switch.upgrade):
                change()
                one.start(listener.accept()[0])
                two.connect(tmp_path / "2")
                assert one.passes_to(two, udp()) and two.passes_to(one, udp())


def test_two_cores_share_guests_whose_queues_come_and_go(tmp_path):
    cpus, rules = tuple(sorted(os.sched_getaffinity(0))[:2]), "in_port=1,actions=2\nin_port=3,actions=4\n"
    capture = write_pcap(tmp_path / "in.pcap", [(0, udp())])
    with switch_in(None, tmp_path, rules, cores=cpus, max_sleep=500) as switch, Guest(pairs=4) as one, Guest() as two:
        for number in (1, 2, 4):
            switch.add(number, f"vhost:{tmp_path}/{number}")
        switch.add(3, f"dpdk:net_pcap0,rx_pcap={capture},infinite_rx=1")
        one.connect(tmp_path / "1")
        two.connect(tmp_path / "2")
        for pairs in (1, 3, 2, 4):
            with Guest(pairs=pairs).connect(tmp_path / "4") as flooded:
                eventually(lambda: any(queue.used_count() for queue in flooded.queues))
                flooded.share_memory()
                one.send(udp(pairs), pair=pairs - 1)
                assert two.receive()[1] == udp(pairs)
            eventually(lambda: not switch.ports()[4].link_up)
        assert all(core["rx_packets"] for core in switch.controller.runtime_statistics().cores)
        switch.remove(3)
        assert switch.balances() and switch.supervisor.restarts == 0


def test_tcp_crosses_a_virtio_user_guest(network, tmp_path):
    one, two = network.add_host(1), network.add_host(2)
    (tmp_path / "flows.txt").write_text("actions=all")
    common, prefix = ("run", tmp_path / "flows.txt", "--buffers=8191"), network.switch.prefix
    with (
        daemon(*common, "--port=1=port1", f"--port=2=vhost:{tmp_path}/socket", prefix=prefix),
        daemon(*common, "--port=1=port2", f"--port=2=dpdk:net_virtio_user0,path={tmp_path}/socket", prefix=prefix),
    ):
        assert copies_a_file(one, two, "10.0.0.2", 1 << 20) and copies_a_file(two, one, "fd00::1", 1 << 20)
