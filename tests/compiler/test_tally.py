"""A stateful program through the back end: registers and counters, in packets and over P4Runtime."""

import random
import struct
from collections.abc import Iterator

import pytest
from finsy.proto import p4r

from tests.compiler.harness import Datapath, committed, running

ACCOUNTS = 16


@pytest.fixture(scope="module")
def started() -> Iterator[Datapath]:
    with running(committed("tally"), [1]) as datapath:
        yield datapath


@pytest.fixture
def tally(started: Datapath) -> Datapath:
    started.reset()
    return started


def deposit(account: int, amount: int, note: bytes = b"") -> bytes:
    return struct.pack("!BH", account, amount) + note


def receipt(balance: int, serial: int) -> bytes:
    return balance.to_bytes(3) + serial.to_bytes(4)


def balances_register(tally: Datapath) -> p4r.Entity:
    (register,) = (each for each in tally.program.p4info.registers if each.preamble.alias == "balances")
    return p4r.Entity(register_entry=p4r.RegisterEntry(register_id=register.preamble.id))


def stored_balances(tally: Datapath) -> list[int]:
    return [
        int.from_bytes(cell.register_entry.data.bitstring) for cell in tally.client.read([balances_register(tally)])
    ]


def test_each_packet_sees_all_before_it(tally: Datapath) -> None:
    rng, frozen = random.Random(2), 5
    tally.insert(tally.entry("frozen", {"account": frozen}, "NoAction", 1))
    balances, counts, frames, expected = [0] * ACCOUNTS, [(0, 0)] * ACCOUNTS, [], []
    for serial in range(2000):
        account, amount = rng.randrange(ACCOUNTS), rng.getrandbits(16)
        frames.append(deposit(account, amount, rng.randbytes(rng.randrange(40))))
        balances[account] = 0 if account == frozen else (balances[account] + amount) % 2**20
        counts[account] = counts[account][0] + 1, counts[account][1] + len(frames[-1])
        expected.append(receipt(balances[account], serial) + frames[-1])
    assert tally.answers(1, frames) == expected
    assert stored_balances(tally) == balances
    cells = tally.client.read([p4r.Entity(counter_entry={"counter_id": tally.schema.counter("deposits").id})])
    assert [(cell.counter_entry.data.packet_count, cell.counter_entry.data.byte_count) for cell in cells] == counts


def test_a_packet_sees_what_the_controller_wrote(tally: Datapath) -> None:
    cell = balances_register(tally)
    cell.register_entry.index.index, cell.register_entry.data.bitstring = 3, b"\x01\x00"
    assert not tally.client.write(p4r.Update.MODIFY, [cell])
    assert tally.answers(1, [deposit(3, 1)]) == [receipt(257, 0) + deposit(3, 1)]


def test_an_index_past_the_end_touches_nothing(tally: Datapath) -> None:
    frames = [deposit(account, 9) for account in (ACCOUNTS, ACCOUNTS, 255)]
    assert tally.answers(1, frames) == [receipt(1009, serial) + frame for serial, frame in enumerate(frames)]
    assert stored_balances(tally) == [0] * ACCOUNTS
