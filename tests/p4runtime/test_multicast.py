"""Section 9.5.1."""

import pytest

from tests.p4runtime.messages import CPU_PORT, DELETE, INSERT, MODIFY, encoded, group, packet_out, unordered

REFUSED = {
    "id zero": (INSERT, group(0, (1, 1)), "INVALID_ARGUMENT"),
    "replica twice": (INSERT, group(2, (1, 1), (1, 1)), "INVALID_ARGUMENT"),
    "modify to a replica twice": (MODIFY, group(1, (2, 1), (2, 1)), "INVALID_ARGUMENT"),
    "instance too large": (INSERT, group(2, (1, 1 << 16)), "INVALID_ARGUMENT"),
    "insert twice": (INSERT, group(1, (2, 2)), "ALREADY_EXISTS"),
    "modify what is absent": (MODIFY, group(2), "NOT_FOUND"),
    "delete what is absent": (DELETE, group(2), "NOT_FOUND"),
}


def instances(client, number, expected):
    """The replicas that reach the client. The probe after them shows that there are no more."""
    client.send(packet_out("group", number))
    found = sorted(client.packet_in()[1] for _ in range(expected))
    assert client.probe("plain") == 99
    return found


def test_insert_modify_and_delete_reach_the_data_plane(primary):
    primary.insert(group(1, (CPU_PORT, 0), (CPU_PORT, 0xFFFF)))
    assert instances(primary, 1, 2) == [0, 0xFFFF]
    primary.write(MODIFY, group(1, (CPU_PORT, 5)))
    assert instances(primary, 1, 1) == [5]
    primary.write(DELETE, group(1))
    assert instances(primary, 1, 0) == []


@pytest.mark.parametrize(
    "written",
    [group(1), group(1, (1, 0), (1, 1), (2, 0)), group(1, (encoded(300), 1)), group(1, (1, 1), metadata=b"note")],
    ids=["empty", "egress_port", "port", "metadata"],
)
def test_group_reads_back_as_written(primary, written):
    primary.insert(written, group(2, (3, 3)))
    assert primary.read(group(1, (9, 9))) == unordered([written])
    assert primary.read(group(0)) == unordered([written, group(2, (3, 3))])


@pytest.mark.parametrize("case", REFUSED)
def test_bad_group_gets_its_code_and_changes_nothing(primary, case):
    kind, entity, code = REFUSED[case]
    primary.insert(group(1, (1, 1)))
    assert primary.try_write(kind, entity) == [code]
    assert primary.read(group(0)) == [group(1, (1, 1))]
