"""Sections 9.1.6 and 13: filters, wildcards and batches."""

import threading

import grpc
import pytest
from finsy.proto import p4r

from tests.p4runtime.deviations import ours_only
from tests.p4runtime.messages import (
    DELETE,
    MODIFY,
    answer,
    call,
    default,
    entry,
    exact,
    group,
    id_of,
    plain,
    ternary,
    unordered,
)

RANKED = [
    entry("ranked", ternary(1, 1), priority=1, action=answer(1), metadata=b"a"),
    entry("ranked", ternary(1, 1), priority=2, action=answer(2), controller_metadata=5),
    entry("ranked", ternary(2, 2), priority=2, action=call("add", 1, 2), metadata=b"b"),
]
FILTERS = {
    "table": (entry("ranked"), [0, 1, 2]),
    "key": (entry("ranked", ternary(1, 1), priority=2), [1]),
    "priority": (entry("ranked", priority=2), [1, 2]),
    "action": (entry("ranked", action={"action": {"action_id": id_of("answer")}}), [0, 1]),
    "metadata": (entry("ranked", metadata=b"b"), [2]),
    "controller_metadata": (entry("ranked", controller_metadata=5), [1]),
    "absent key": (entry("ranked", ternary(4, 4), priority=2), []),
}


@pytest.mark.parametrize("case", FILTERS)
def test_filter(primary, case):
    wanted, found = FILTERS[case]
    primary.insert(plain(1), *RANKED)
    assert primary.read(wanted) == unordered(RANKED[index] for index in found)


def test_table_zero_is_every_table_without_default_entries(primary):
    primary.insert(plain(1), *RANKED)
    constant = primary.read(entry("fixed"))
    assert len(constant) == 2
    assert primary.read(p4r.Entity(table_entry={})) == unordered([plain(1), *RANKED, *constant])


def test_read_needs_no_stream(primary, connect):
    primary.insert(plain(1))
    assert connect().read(entry("plain")) == [plain(1)]


def test_unknown_device_is_not_found(primary):
    assert primary.try_read(entry("plain"), device=2) == "NOT_FOUND"


@pytest.mark.parametrize(
    "bad",
    [
        p4r.Entity(),
        entry("plain", ternary(1, 1)),
        default("ranked", priority=1),
        entry("plain", time_since_last_hit={}),
    ],
    ids=["empty entity", "wrong kind of match", "default with a priority", "time that the table lacks"],
)
def test_batch_answers_its_good_requests_and_reports_on_each(primary, bad):
    primary.insert(plain(1), RANKED[0])
    batch, found = (entry("plain"), bad, entry("ranked")), []
    assert primary.try_read(*batch) == ["OK", "INVALID_ARGUMENT", "OK"]
    with pytest.raises(grpc.RpcError):
        for response in primary.responses(*batch):
            found += response.entities
    assert unordered(found) == unordered([plain(1), RANKED[0]])


def test_whole_state_can_be_read_with_one_wildcard_of_each_kind(primary):
    primary.insert(plain(1), group(1, (1, 1)))
    kinds = [field.name for field in p4r.Entity.DESCRIPTOR.fields if field.name != "packet_replication_engine_entry"]
    sessions = p4r.Entity(packet_replication_engine_entry={"clone_session_entry": {}})
    found = primary.read(group(0), sessions, *(p4r.Entity(**{kind: {}}) for kind in kinds))
    assert plain(1) in found and group(1, (1, 1)) in found
    assert sum(each.HasField("counter_entry") for each in found) == 8
    assert sum(each.HasField("register_entry") for each in found) == 8


@ours_only
def test_large_read_comes_in_pieces_that_a_stock_client_takes(primary):
    entries = [plain(key, metadata=bytes(1000)) for key in range(6000)]
    primary.insert(*entries)
    responses = list(primary.responses(entry("plain")))  # gRPC refuses a message over 4 MB
    assert len(responses) > 1
    assert unordered(each for response in responses for each in response.entities) == unordered(entries)


@ours_only
def test_one_request_cannot_copy_without_bound(primary):
    primary.insert(*(plain(key) for key in range(16000)))
    nothing_sent = entry("plain", metadata=b"no entry has this")
    assert primary.try_read(*[nothing_sent] * 64) == ["OK"] * 63 + ["RESOURCE_EXHAUSTED"]
    primary.write(DELETE, plain(1))


def test_request_sees_a_write_whole_or_not_at_all(primary, connect):
    keys, reader, done = range(200), connect(), threading.Event()
    primary.insert(*(plain(key, 0) for key in keys))

    def churn():
        value = 0
        while not done.is_set():
            value = (value + 1) % 4096
            primary.write(MODIFY, *(plain(key, value) for key in (keys[0], keys[-1])))

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        for _ in range(50):
            found = reader.read(entry("plain", exact(keys[0])), entry("plain"), entry("plain", exact(keys[-1])))
            ends = [each for each in found if each.table_entry.match[0].exact.value in (b"\0", bytes([keys[-1]]))]
            assert len(ends) == 4 and len({each.table_entry.action.action.params[0].value for each in ends}) == 1
    finally:
        done.set()
        thread.join()
