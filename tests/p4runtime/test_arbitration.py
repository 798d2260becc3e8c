"""Sections 5 and 16.2: which client is primary, and who is told."""

import threading

import pytest
from finsy.proto import p4r

from tests.p4runtime.client import fresh_election
from tests.p4runtime.deviations import ours_only
from tests.p4runtime.messages import DELETE, INSERT, entry, packet_out, plain


@pytest.fixture
def address(own_server):
    """A server remembers roles and ids for as long as it runs."""
    return own_server


def test_lower_id_is_a_backup_that_can_only_read(primary, connect):
    primary.insert(plain(1))
    backup = connect()
    assert backup.claim(primary.election - 1) == ("ALREADY_EXISTS", primary.election)
    assert backup.try_write(INSERT, plain(2)) == "PERMISSION_DENIED"
    assert backup.configure("VERIFY_AND_COMMIT") == "PERMISSION_DENIED"
    assert backup.read(entry("plain")) == [plain(1)]
    assert primary.probe("plain", 1) == 7  # and the primary was told nothing


def test_higher_id_takes_over(primary, connect):
    successor, election = connect(), primary.election + 1
    assert successor.claim(election) == ("OK", election)
    assert primary.advice() == ("ALREADY_EXISTS", election)
    assert primary.try_write(INSERT, plain(1)) == "PERMISSION_DENIED"
    successor.insert(plain(1))


def test_backup_is_not_promoted_until_it_claims_the_highest_id(primary, connect):
    backup = connect()
    backup.claim(primary.election - 1)
    primary.close()
    assert backup.advice() == ("NOT_FOUND", primary.election)
    assert backup.try_write(INSERT, plain(1)) == "PERMISSION_DENIED"
    assert backup.claim(primary.election) == ("OK", primary.election)
    backup.insert(plain(1))


def test_id_of_a_primary_that_left_cannot_write(primary, connect):
    backup = connect()
    backup.claim(None)
    primary.close()
    backup.advice()
    backup.election = primary.election
    assert backup.try_write(INSERT, plain(1)) == "PERMISSION_DENIED"


def test_primary_can_step_down(primary, connect):
    backup, highest = connect(), primary.election
    backup.claim(highest - 2)
    assert primary.claim(highest - 1) == backup.advice() == ("NOT_FOUND", highest)
    assert primary.try_write(INSERT, plain(1)) == "PERMISSION_DENIED"


def test_primary_can_raise_its_id(primary, connect):
    backup, election = connect(), primary.election + 1
    backup.claim(election - 2)
    assert primary.claim(election) == ("OK", election)
    assert backup.advice() == ("ALREADY_EXISTS", election)


def test_id_in_use_ends_the_stream(primary, connect):
    assert connect().claim(primary.election) == "INVALID_ARGUMENT"
    backup = connect()
    backup.claim(primary.election - 1)
    assert backup.claim(primary.election) == "INVALID_ARGUMENT"
    primary.insert(plain(1))


def test_any_number_of_clients_may_have_no_id(primary, connect):
    for client in (connect(), connect()):
        assert client.claim(None) == ("ALREADY_EXISTS", primary.election)
        assert client.try_write(INSERT, plain(1)) == "PERMISSION_DENIED"


def test_no_id_is_below_zero(connect):
    standby = connect()
    assert standby.claim(None, "zero") == ("NOT_FOUND", None)
    assert connect().claim(0, "zero") == ("OK", 0)
    assert standby.advice() == ("ALREADY_EXISTS", 0)


def test_high_half_of_an_id_counts_first(connect):
    assert connect().claim(1 << 64) == ("OK", 1 << 64)
    assert connect().claim((1 << 64) - 1) == ("ALREADY_EXISTS", 1 << 64)


def test_unknown_device_ends_the_stream(connect):
    assert connect().claim(fresh_election(), device=2) == "NOT_FOUND"


@pytest.mark.parametrize("change", [{"device": 2}, {"role": "other"}], ids=["device", "role"])
def test_stream_keeps_its_device_and_role(primary, change):
    assert primary.claim(primary.election, **change) == "FAILED_PRECONDITION"


def test_each_role_has_its_own_primary(primary, connect):
    other = connect()
    assert other.claim(1, "second") == ("OK", 1)
    other.insert(plain(1))
    primary.insert(plain(2))
    assert primary.probe("plain", 1) == 7


def test_unknown_role_config_ends_the_stream(connect):
    client = connect()
    role = {"name": "configured", "config": {"type_url": "type.googleapis.com/unheard.Of", "value": b"\xff"}}
    client.send(p4r.StreamMessageRequest(arbitration={"device_id": 1, "election_id": {"low": 1}, "role": role}))
    assert client.next() == "INVALID_ARGUMENT"


def test_packets_go_to_the_primary_only(primary, connect):
    backup = connect()
    backup.claim(None)
    assert primary.probe("plain") == 99
    backup.send(None)
    assert backup.next() == "OK"


@pytest.mark.parametrize("arbitrates", [True, False], ids=["backup", "stranger"])
def test_packet_out_of_another_client_is_dropped(primary, connect, arbitrates):
    primary.insert(plain(1))
    other = connect()
    if arbitrates:
        other.claim(None)
    other.send(packet_out("plain", 1))
    other.send(None)
    while not isinstance(other.next(), str):  # the server may report the error
        pass
    assert primary.probe("plain", 2) == 99


def test_no_write_of_the_old_primary_lands_after_the_new_one_is_named(primary, connect):
    entries = [plain(key) for key in range(2000)]

    def churn():
        while "OK" == primary.try_write(INSERT, *entries) == primary.try_write(DELETE, *entries):
            writing.set()

    writing, thread = threading.Event(), threading.Thread(target=churn)
    successor = connect()
    thread.start()
    assert writing.wait(60)
    successor.claim(primary.election + 1)
    seen = len(successor.read(entry("plain")))
    thread.join()
    assert len(successor.read(entry("plain"))) == seen


@ours_only
def test_limits_on_roles_and_clients_leave_the_default_role_usable(connect):
    assert [connect().claim(1, f"role{n}") for n in range(17)] == [("OK", 1)] * 16 + ["RESOURCE_EXHAUSTED"]
    assert [connect().claim(None) for _ in range(17)] == [("NOT_FOUND", None)] * 16 + ["RESOURCE_EXHAUSTED"]
