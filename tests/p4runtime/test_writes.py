"""Sections 9.1, 10 and 12: what a write does, and the error for each bad one."""

import grpc
import pytest
from finsy.proto import p4r

from tests.p4runtime.client import details
from tests.p4runtime.deviations import ours_only
from tests.p4runtime.messages import (
    DELETE,
    INSERT,
    MODIFY,
    UNKNOWN_TABLE,
    answer,
    call,
    counts,
    entry,
    exact,
    id_of,
    lpm,
    optional,
    plain,
    ternary,
    unordered,
)


def ranked(*match, priority=1, value=7):
    return entry("ranked", *match, priority=priority, action=answer(value))


def prefix(value, length, result=7):
    return entry("prefixes", lpm(value, length), action=answer(result))


def with_action(action):
    return entry("plain", exact(2), action=action)


def with_params(*ids):
    return with_action({"action": {"action_id": id_of("add"), "params": [{"param_id": n, "value": b"1"} for n in ids]}})


MALFORMED = {
    "no table": p4r.Entity(table_entry={"match": [exact(1)], "action": answer(1)}),
    "exact field left out": entry("plain", action=answer(1)),
    "unknown field": entry("plain", exact(2), exact(2, field=9), action=answer(1)),
    "field twice": ranked(ternary(1, 1), ternary(1, 1)),
    "field with no match": entry("plain", {"field_id": 1}, action=answer(1)),
    "wrong kind of match": entry("plain", ternary(2, 0xFF), action=answer(1)),
    "priority in an exact table": plain(2, priority=1),
    "priority in an lpm table": entry("prefixes", lpm(1, 32), priority=1, action=answer(1)),
    "no priority": ranked(ternary(1, 1), priority=0),
    "empty mask": ranked(ternary(0, 0)),
    "bits outside the mask": ranked(ternary(3, 1)),
    "empty prefix": prefix(0, 0),
    "negative prefix": prefix(0, -1),
    "long prefix": prefix(0, 33),
    "bits outside the prefix": prefix(1, 24),
    "no action": entry("plain", exact(2)),
    "action of another table": with_action(call("NoAction")),
    "unknown action": with_action({"action": {"action_id": 0x01ABCDEF}}),
    "member in a direct table": with_action({"action_profile_member_id": 1}),
    "parameter left out": with_params(1),
    "parameter twice": with_params(1, 1),
    "unknown parameter": with_params(1, 2, 3),
    "keyless table": entry("keyless", action=answer(1)),
    "is_const": plain(2, is_const=True),
    "counter that the table lacks": plain(2, counter_data=counts(1, 1)),
    "meter that the table lacks": plain(2, meter_config={"cir": 1, "cburst": 1, "pir": 1, "pburst": 1}),
    "timeout that the table lacks": plain(2, idle_timeout_ns=10**9),
    "time_since_last_hit": entry("ageing", exact(2), action=answer(1), time_since_last_hit={}),
    "empty entity": p4r.Entity(),
}
REFUSED = {name: (INSERT, entity, "INVALID_ARGUMENT") for name, entity in MALFORMED.items()} | {
    "no type": (0, plain(2), "INVALID_ARGUMENT"),
    "insert twice": (INSERT, plain(1, 8), "ALREADY_EXISTS"),
    "modify what is absent": (MODIFY, plain(2), "NOT_FOUND"),
    "delete what is absent": (DELETE, plain(2), "NOT_FOUND"),
    "delete with is_const": (DELETE, plain(1, is_const=True), "INVALID_ARGUMENT"),
    "modify to a bad action": (MODIFY, entry("plain", exact(1), action=call("add", 1)), "INVALID_ARGUMENT"),
    "default-only action": (INSERT, with_action(call("only_default")), "PERMISSION_DENIED"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_bad_update_gets_its_code_and_changes_nothing(primary, case):
    kind, entity, code = REFUSED[case]
    primary.insert(plain(1))
    before = primary.state()
    assert primary.try_write(kind, entity) == [code]
    assert primary.state() == before


def test_unknown_table_is_refused(primary):
    unknown = p4r.Entity(table_entry={"table_id": UNKNOWN_TABLE, "action": answer(1)})
    assert primary.try_write(INSERT, unknown) in (["NOT_FOUND"], ["INVALID_ARGUMENT"])  # no section says which


def test_insert_modify_and_delete_reach_the_data_plane_before_they_return(primary):
    for kind, value, result in ((INSERT, 5, 5), (MODIFY, 6, 6), (DELETE, 6, 99)):
        primary.write(kind, plain(1, value))
        assert primary.probe("plain", 1) == result


def test_modify_without_an_action_keeps_it(primary):
    primary.insert(plain(1))
    primary.write(MODIFY, entry("plain", exact(1)))
    assert primary.read(entry("plain")) == [plain(1)]


def test_modify_replaces_the_metadata(primary):
    primary.insert(plain(1, metadata=b"old", controller_metadata=4))
    primary.write(MODIFY, plain(1))
    assert primary.read(entry("plain")) == [plain(1)]


def test_delete_looks_only_at_the_key(primary):
    primary.insert(plain(1, metadata=b"old"))
    primary.write(DELETE, entry("plain", exact(1), action={"action": {"action_id": 5}}, idle_timeout_ns=-1))
    primary.insert(plain(1))
    assert primary.read(entry("plain")) == [plain(1)]


def test_highest_priority_wins_and_is_part_of_the_key(primary):
    low, high = ranked(ternary(1, 1), value=1), ranked(ternary(1, 1), priority=2**31 - 1, value=3)
    primary.insert(low, high, ranked(optional(5), priority=2, value=2))
    assert primary.probe("ranked", 1, 5) == 3
    primary.write(DELETE, high)
    assert [primary.probe("ranked", *key) for key in ((1, 5), (1, 4), (0, 4))] == [2, 1, 0]


def test_longest_prefix_wins(primary):
    primary.insert(prefix(0x0A000000, 8, 2), prefix(0x0A000001, 32, 3), entry("prefixes", action=answer(1)))
    assert [primary.probe("prefixes", key) for key in (0x0A000001, 0x0A000002, 0x0B000001)] == [3, 2, 1]


def test_full_table_is_exhausted_until_an_entry_goes(primary):
    entries = [entry("counted", exact(key), action=answer(1)) for key in range(5)]
    primary.insert(*entries[:4])
    assert primary.try_write(INSERT, entries[4]) == ["RESOURCE_EXHAUSTED"]
    primary.write(DELETE, entries[0])
    primary.insert(entries[4])


def test_batch_goes_on_after_an_error_and_reports_on_each_update(primary):
    primary.insert(plain(1))
    batch = (plain(2), plain(1), MALFORMED["no priority"], plain(3))
    assert primary.try_write(INSERT, *batch) == ["OK", "ALREADY_EXISTS", "INVALID_ARGUMENT", "OK"]
    assert primary.read(entry("plain")) == unordered([plain(1), plain(2), plain(3)])


def test_only_a_failed_update_has_a_message(primary):
    with pytest.raises(grpc.RpcError) as caught:
        primary.stub.Write(primary.request(INSERT, plain(1), MALFORMED["no priority"]))
    good, bad = details(caught.value)
    assert good == p4r.Error() and "priority" in bad.message.lower()


def test_empty_batch_succeeds(primary):
    assert primary.try_write(INSERT) == "OK"


@pytest.mark.parametrize("wrong", [{"device_id": 2}, {"role": "unheard of"}], ids=["device", "role"])
def test_device_and_role_are_checked_before_the_election_id(primary, wrong):
    assert primary.try_write(INSERT, plain(1), election_id={"low": 1}, **wrong) == "NOT_FOUND"
    assert primary.configure("VERIFY", election_id={"low": 1}, **wrong) == "NOT_FOUND"


@pytest.mark.parametrize("atomicity", ["ROLLBACK_ON_ERROR", "DATAPLANE_ATOMIC"])
def test_optional_atomicity_is_unimplemented(primary, atomicity):
    assert primary.try_write(INSERT, plain(1), atomicity=atomicity) == "UNIMPLEMENTED"
    assert primary.read(entry("plain")) == []


@ours_only
@pytest.mark.parametrize("kind", ["action_profile_member", "value_set_entry", "digest_entry"])
def test_kind_that_we_lack_is_unimplemented(primary, kind):
    assert primary.try_write(INSERT, p4r.Entity(**{kind: {}})) == ["UNIMPLEMENTED"]
