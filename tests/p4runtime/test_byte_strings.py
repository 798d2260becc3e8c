"""Sections 8.2 and 8.3: what is written reads back, in the shortest form."""

import pytest

from tests.p4runtime.messages import INSERT, answer, call, entry, exact, lpm, optional, plain, ternary

ONES = 2**128 - 1
ENTRIES = {
    "zero": plain(0, 0),
    "all ones": plain(2**32 - 1, 0xFFF),
    "wide parameter": entry("plain", exact(1), action=call("add", 0x100, ONES)),
    "metadata": plain(1, metadata=b"\0\xffcookie", controller_metadata=2**64 - 1),
    "prefix": entry("prefixes", lpm(0x00800000, 9), action=answer(1)),
    "prefix of zeros": entry("prefixes", lpm(0, 1), action=answer(1)),
    "no prefix": entry("prefixes", action=call("NoAction")),
    "short mask": entry("ranked", ternary(0, 0xF0), priority=9, action=answer(1)),
    "optional zero": entry("ranked", optional(0), priority=9, action=answer(1)),
    "every field": entry(
        "ranked", ternary(1, 3), optional(0xFFF), ternary(1 << 127, ONES, 3), priority=1, action=answer(1)
    ),
    "no field": entry("ranked", priority=2**31 - 1, action=answer(1)),
    "idle timeout": entry("ageing", exact(1), action=answer(1), idle_timeout_ns=3600 * 10**9 + 1),
}
UNFIT = {
    "empty key": plain(b""),
    "key of too many bytes": plain(1 << 32),
    "key of too many bits": entry("counted", exact(0x1000), action=answer(1)),
    "empty mask": entry("ranked", ternary(0, b""), priority=1, action=answer(1)),
    "mask of 129 bits": entry("ranked", ternary(1, 2 * ONES + 1, 3), priority=1, action=answer(1)),
    "empty parameter": plain(1, b""),
    "parameter of too many bits": plain(1, 0x1000),
}


@pytest.mark.parametrize("case", ENTRIES)
def test_entry_reads_back_as_written(primary, case):
    written = ENTRIES[case]
    primary.insert(written)
    key = entry("plain", *written.table_entry.match, priority=written.table_entry.priority)
    key.table_entry.table_id = written.table_entry.table_id
    assert primary.read(key) == [written]
    del key.table_entry.match[:]
    assert primary.read(key) == [written]


@pytest.mark.parametrize("zeros", [1, 3, 40])
def test_leading_zeros_are_accepted_and_not_read_back(primary, zeros):
    primary.insert(plain(bytes(zeros) + b"\x01", bytes(zeros) + b"\x07"))
    assert primary.read(entry("plain")) == [plain(1, 7)]
    assert primary.try_write(INSERT, plain(1)) == ["ALREADY_EXISTS"]


@pytest.mark.parametrize("case", UNFIT)
def test_value_that_does_not_fit_is_refused(primary, case):
    before = primary.state()
    # Section 8.3 asks for the first code, and sections 9.1.1 and 9.1.2 for the second.
    assert primary.try_write(INSERT, UNFIT[case]) in (["OUT_OF_RANGE"], ["INVALID_ARGUMENT"])
    assert primary.state() == before
