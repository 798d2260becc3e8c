"""Sections 9.1.3 and 9.1.4."""

import pytest

from tests.p4runtime.messages import DELETE, INSERT, MODIFY, answer, call, counts, default, entry, exact, ternary

REFUSED = {
    "insert": (INSERT, default("plain", action=answer(1)), "INVALID_ARGUMENT"),
    "delete": (DELETE, default("plain"), "INVALID_ARGUMENT"),
    "match": (MODIFY, entry("plain", exact(1), is_default_action=True, action=answer(1)), "INVALID_ARGUMENT"),
    "priority": (MODIFY, default("ranked", priority=1, action=answer(1)), "INVALID_ARGUMENT"),
    "idle timeout": (MODIFY, default("ageing", action=answer(1), idle_timeout_ns=10**9), "INVALID_ARGUMENT"),
    "table-only action": (MODIFY, default("plain", action=call("only_entry")), "PERMISSION_DENIED"),
    "constant default": (MODIFY, default("prefixes", action=answer(1)), "PERMISSION_DENIED"),
    "insert a constant": (INSERT, entry("fixed", ternary(2, 2), priority=9, action=answer(1)), "PERMISSION_DENIED"),
    "delete a constant": (DELETE, entry("fixed", ternary(1, 15), priority=1), "PERMISSION_DENIED"),
    "modify a constant": (MODIFY, entry("fixed", ternary(1, 15), priority=1, action=answer(2)), "PERMISSION_DENIED"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_forbidden_update_changes_nothing(primary, case):
    kind, entity, code = REFUSED[case]
    before = primary.state()
    assert primary.try_write(kind, entity) == [code]
    assert primary.state() == before


def test_default_entry_starts_as_the_program_says(primary):
    assert primary.read(default("plain")) == [default("plain", action=answer(99))]
    assert primary.read(entry("plain")) == []


@pytest.mark.parametrize("table", ["plain", "keyless", "fixed"])
def test_default_entry_can_be_modified(primary, table):
    changed = default(table, action=answer(5), metadata=b"note")
    primary.write(MODIFY, changed)
    assert primary.read(default(table)) == [changed]
    assert primary.probe(table) == 5


def test_modify_with_no_action_resets_the_default_entry(primary):
    primary.write(MODIFY, default("plain", action=call("only_default"), metadata=b"note", controller_metadata=1))
    assert primary.probe("plain") == 1
    primary.write(MODIFY, default("plain", metadata=b"note"))
    assert primary.probe("plain") == 99
    assert primary.read(default("plain")) == [default("plain", action=answer(99))]


def test_constant_entries_read_with_priorities_in_their_order(primary):
    first, second = sorted((each.table_entry for each in primary.read(entry("fixed"))), key=lambda e: -e.priority)
    assert first.priority > second.priority > 0
    assert [each.action.action.params[0].value for each in (first, second)] == [b"\1", b"\2"]
    assert [primary.probe("fixed", key) for key in (0x11, 0x21)] == [1, 2]


def test_what_cannot_be_modified_reads_as_const(primary):
    assert [each.table_entry.is_const for each in primary.read(entry("fixed"), default("prefixes"))] == [True] * 3


def test_counter_of_a_constant_entry_can_be_modified(primary):
    found = primary.read(entry("fixed"))[0].table_entry
    primary.write(MODIFY, entry("fixed", *found.match, priority=found.priority, counter_data=counts(3, 300)))
    (after,) = primary.read(entry("fixed", *found.match, priority=found.priority, counter_data={}))
    assert (after.table_entry.counter_data.packet_count, after.table_entry.action) == (3, found.action)
