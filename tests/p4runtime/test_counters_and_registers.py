"""Sections 9.1.7, 9.3 and 9.7."""

import pytest
from finsy.proto import p4r

from p4vs._p4runtime.counter_cells import cells_of, cells_request
from tests.p4runtime.deviations import ours_only
from tests.p4runtime.messages import (
    DELETE,
    INSERT,
    MODIFY,
    answer,
    cell,
    counts,
    default,
    direct_counter,
    entry,
    exact,
    plain,
    register,
    unordered,
)

FRAME = 26  # a probe's header and payload
KEY = entry("counted", exact(1))


def counted(value=7, **fields):
    return entry("counted", exact(1), action=answer(value), **fields)


def test_counter_counts_on_from_what_is_written(primary):
    primary.probe("cells", 3)
    assert primary.read(cell(3)) == [cell(3, data=counts(1, FRAME))]
    primary.write(MODIFY, cell(3, data=counts(10, 1000)))
    primary.probe("cells", 3)
    assert primary.read(cell(3), cell(0)) == unordered([cell(3, data=counts(11, 1000 + FRAME)), cell(0, data={})])


def test_counter_with_no_index_is_every_cell(primary):
    primary.write(MODIFY, cell(data=counts(1, 2)))
    expected = unordered(cell(index, data=counts(1, 2)) for index in range(8))
    assert primary.read(cell()) == expected
    assert primary.read(p4r.Entity(counter_entry={})) == expected


def packed(*indexes):
    return cells_request(cell().counter_entry.counter_id, indexes).entities[0]


@ours_only
def test_packed_cells_are_those_of_plain_reads_in_the_order_asked(primary):
    primary.write(MODIFY, cell(5, data=counts(1 << 40, 1000)))
    primary.probe("cells", 3)
    (read,) = primary.read(packed(5, 0, 3, 5))
    assert list(cells_of(read)) == [(1 << 40, 1000), (0, 0), (1, FRAME), (1 << 40, 1000)]
    assert [list(cells_of(each)) for each in primary.read(packed())] == [[]]


@ours_only
def test_bad_requests_for_packed_cells_are_refused(primary):
    cut, unknown = packed(0), packed(0)
    cut.extern_entry.entry.value = bytes(5)
    unknown.extern_entry.extern_id += 999
    codes = primary.try_read(packed(0, 8), cut, packed(*[0] * 65_537), unknown)
    assert codes == ["OUT_OF_RANGE", "INVALID_ARGUMENT", "INVALID_ARGUMENT", "NOT_FOUND"]


def test_counter_write_with_no_data_changes_nothing(primary):
    primary.probe("cells", 3)
    primary.write(MODIFY, cell(3))
    assert primary.read(cell(3)) == [cell(3, data=counts(1, FRAME))]


@pytest.mark.parametrize(
    ("kind", "index", "code"),
    [
        pytest.param(INSERT, 0, "INVALID_ARGUMENT", id="insert"),
        pytest.param(DELETE, 0, "INVALID_ARGUMENT", id="delete"),
        pytest.param(MODIFY, -1, "INVALID_ARGUMENT", id="negative"),
        pytest.param(MODIFY, 8, "OUT_OF_RANGE", id="past the end"),
        pytest.param(MODIFY, 2**32, "OUT_OF_RANGE", id="past 32 bits"),
    ],
)
class TestBadCell:
    def test_of_a_counter(self, primary, kind, index, code):
        assert primary.try_write(kind, cell(index, data=counts(1, 1))) == [code]
        assert primary.read(cell(0)) == [cell(0, data={})]

    def test_of_a_register(self, primary, kind, index, code):
        assert primary.try_write(kind, register(index, 1)) == [code]
        assert primary.read(register(0)) == [register(0, 0)]


def test_direct_counter_reads_both_ways_and_only_when_asked(primary):
    primary.insert(counted(counter_data=counts(5, 500)))
    primary.probe("counted", small=1)
    total = counts(6, 500 + FRAME)
    assert primary.read(entry("counted", counter_data={})) == [counted(counter_data=total)]
    assert primary.read(direct_counter(KEY)) == [direct_counter(KEY, data=total)]
    assert primary.read(direct_counter(entry("counted"))) == [direct_counter(KEY, data=total)]
    assert primary.read(entry("counted")) == [counted()]


def test_direct_counter_outlives_a_modify_but_not_a_delete(primary):
    primary.insert(counted())
    primary.write(MODIFY, direct_counter(KEY, data=counts(5, 500)))
    primary.write(MODIFY, counted(8))
    assert primary.read(direct_counter(KEY)) == [direct_counter(KEY, data=counts(5, 500))]
    primary.write(DELETE, KEY)
    primary.insert(counted())
    assert primary.read(direct_counter(KEY)) == [direct_counter(KEY, data={})]


def test_direct_counter_write_with_no_data_changes_nothing(primary):
    primary.insert(counted(counter_data=counts(5, 500)))
    primary.write(MODIFY, direct_counter(KEY))
    assert primary.read(direct_counter(KEY)) == [direct_counter(KEY, data=counts(5, 500))]


def test_direct_counter_can_only_be_modified(primary):
    primary.insert(counted(), plain(1))
    for kind, of in ((INSERT, KEY), (DELETE, KEY), (MODIFY, entry("plain", exact(1)))):
        assert primary.try_write(kind, direct_counter(of, data={})) == ["INVALID_ARGUMENT"]


def test_direct_counter_of_an_absent_entry_is_not_found(primary):
    assert primary.try_write(MODIFY, direct_counter(KEY, data={})) == ["NOT_FOUND"]
    assert primary.try_read(direct_counter(KEY)) == ["NOT_FOUND"]


def test_default_entry_has_a_direct_counter(primary):
    of = default("counted")
    primary.write(MODIFY, default("counted", action=answer(3), counter_data=counts(5, 500)))
    primary.write(MODIFY, default("counted", action=answer(4)))
    assert primary.probe("counted") == 4
    assert primary.read(direct_counter(of)) == [direct_counter(of, data=counts(6, 500 + FRAME))]
    primary.write(MODIFY, direct_counter(of, data=counts(1, 2)))
    assert primary.read(default("counted", counter_data={}))[0].table_entry.counter_data.byte_count == 2
    primary.write(MODIFY, of)
    assert primary.read(direct_counter(of)) == [direct_counter(of, data={})]
    primary.probe("counted")
    primary.configure("VERIFY_AND_COMMIT")
    assert primary.read(direct_counter(of)) == [direct_counter(of, data={})]


def test_register_is_shared_with_the_data_plane(primary):
    primary.write(MODIFY, register(2, b"\0\0\x0f\xff"))
    assert primary.probe("memory", 2, small=5) == 0xFFF
    assert primary.read(register(2)) == [register(2, 5)]


def test_register_with_no_index_is_every_cell(primary):
    primary.write(MODIFY, register(value=0x123))
    assert primary.read(register()) == unordered(register(index, 0x123) for index in range(8))


def test_register_takes_only_data_of_its_type(primary):
    boolean = register(0)
    boolean.register_entry.data.bool = True
    assert primary.try_write(MODIFY, boolean, register(0), register(0, 0x1000)) in (
        ["INVALID_ARGUMENT", "INVALID_ARGUMENT", last] for last in ("OUT_OF_RANGE", "INVALID_ARGUMENT")
    )
