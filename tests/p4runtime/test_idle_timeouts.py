"""Sections 9.1.8 and 16.4. Load can only delay a notification, so the tests bound times from below."""

import time

import pytest

from tests.p4runtime.deviations import ours_only
from tests.p4runtime.messages import MODIFY, answer, entry, exact

TIMEOUT_NS = 500_000_000


@pytest.fixture
def address(own_server):
    """On a shared server, the entries of one test would notify the client of the next."""
    return own_server


def ageing(key, timeout=TIMEOUT_NS, **fields):
    return entry("ageing", exact(key), action=answer(7), idle_timeout_ns=timeout, **fields)


def idle_time(client):
    (found,) = client.read(entry("ageing", exact(1), time_since_last_hit={}))
    assert found.table_entry.HasField("time_since_last_hit")
    return found.table_entry.time_since_last_hit.elapsed_ns


def test_idle_entry_is_reported_again_and_again_and_stays(primary):
    written, start = ageing(1, controller_metadata=3), time.time_ns()
    primary.insert(written, ageing(2, timeout=0), ageing(3, timeout=3600 * 10**9))
    for round_number in (1, 2):
        notification = primary.next().idle_timeout_notification
        assert time.time_ns() >= start + round_number * TIMEOUT_NS * 0.9
        (reported,) = notification.table_entry
        reported.action.CopyFrom(written.table_entry.action)  # which the server may leave out
        assert reported == written.table_entry
    assert primary.read(entry("ageing", exact(1))) == [written]


def test_notification_has_the_metadata(primary):
    primary.insert(ageing(1, metadata=b"note"))
    assert primary.next().idle_timeout_notification.table_entry[0].metadata == b"note"


def test_timestamp_counts_from_the_epoch(primary):
    start = time.time_ns()
    primary.insert(ageing(1))
    assert start <= primary.next().idle_timeout_notification.timestamp <= time.time_ns()


def test_modify_can_give_an_entry_a_timeout(primary):
    primary.insert(ageing(1, timeout=0))
    primary.write(MODIFY, ageing(1))
    assert primary.next().idle_timeout_notification.table_entry[0].idle_timeout_ns == TIMEOUT_NS


@pytest.mark.parametrize("timeout", [3600 * 10**9, 0], ids=["long timeout", "no timeout"])
def test_hit_resets_the_time_since_the_last_hit(primary, timeout):
    primary.insert(ageing(1, timeout))
    time.sleep(1)
    assert idle_time(primary) >= 0.9e9
    start = time.monotonic_ns()
    assert primary.probe("ageing", 1) == 7
    assert idle_time(primary) <= time.monotonic_ns() - start + 0.1e9


def test_hit_puts_off_the_notification(primary):
    primary.insert(ageing(1, timeout=0))
    time.sleep(1)
    start = time.time_ns()
    assert primary.probe("ageing", 1) == 7
    primary.write(MODIFY, ageing(1))
    assert primary.next().idle_timeout_notification.table_entry
    assert time.time_ns() >= start + TIMEOUT_NS * 0.9


@ours_only
def test_notifications_come_in_pieces_that_a_stock_client_takes(primary):
    primary.insert(*(ageing(key, metadata=bytes(8000)) for key in range(1000)))
    waiting = set(range(1000))
    while waiting:
        reported = primary.next().idle_timeout_notification.table_entry
        waiting -= {int.from_bytes(each.match[0].exact.value) for each in reported}
        assert reported
