"""Sections 14, 15 and 17: the config's actions, its cookie, and Capabilities."""

import re

import pytest
from finsy.proto import p4i, p4r

from tests.p4runtime.client import outcome
from tests.p4runtime.deviations import ours_only
from tests.p4runtime.messages import (
    CPU_PORT,
    INSERT,
    MODIFY,
    PROGRAM,
    answer,
    cell,
    counts,
    default,
    entry,
    group,
    packet_out,
    plain,
    register,
)

GROUP = 9  # no other file uses it, since bmv2 never forgets its replicas
WITH_CONFIG = ["VERIFY", "VERIFY_AND_SAVE", "VERIFY_AND_COMMIT", "RECONCILE_AND_COMMIT"]


def fill(client):
    client.insert(plain(1), group(GROUP, (CPU_PORT, 4)))
    client.write(MODIFY, default("plain", action=answer(5)), cell(1, data=counts(1, 2)))


@pytest.mark.parametrize(
    ("response_type", "fields"),
    [
        pytest.param("ALL", {"p4info", "p4_device_config"}, id="all"),
        pytest.param("COOKIE_ONLY", set(), id="cookie"),
        pytest.param("P4INFO_AND_COOKIE", {"p4info"}, id="p4info"),
        pytest.param("DEVICE_CONFIG_AND_COOKIE", {"p4_device_config"}, id="device config"),
    ],
)
def test_config_reads_back_in_the_parts_asked_for(primary, response_type, fields):
    assert primary.configure("VERIFY_AND_COMMIT", cookie=2**64 - 1) == "OK"
    parts = {"p4info": PROGRAM.p4info, "p4_device_config": PROGRAM.device_config}
    expected = p4r.ForwardingPipelineConfig(cookie={"cookie": 2**64 - 1}, **{name: parts[name] for name in fields})
    assert primary.config(response_type) == expected


def test_cookie_zero_is_not_no_cookie(primary):
    for cookie in (0, None):
        primary.configure("VERIFY_AND_COMMIT", cookie=cookie)
        assert primary.config().HasField("cookie") == (cookie is not None)


def test_package_info_reads_back_as_set(primary):
    config = primary.config()
    config.p4info.pkg_info.version = "2.0"
    assert primary.configure("VERIFY_AND_COMMIT", config=config) == "OK"
    assert primary.config() == config


def test_config_of_an_unknown_device_is_not_found(primary):
    assert outcome(lambda: primary.config(device=2)) == "NOT_FOUND"


def test_verify_changes_nothing(primary):
    fill(primary)
    before = primary.state(), primary.config()
    assert primary.configure("VERIFY", cookie=9) == "OK"
    assert (primary.state(), primary.config()) == before


def test_verify_and_commit_clears_the_state(primary):
    empty = primary.state()
    fill(primary)
    primary.probe("memory", 1, small=3)
    assert primary.configure("VERIFY_AND_COMMIT") == "OK"
    assert primary.state() == empty
    assert (primary.probe("plain", 1), primary.probe("memory", 1)) == (99, 0)


def test_verify_and_commit_clears_replicas(primary):
    fill(primary)
    primary.configure("VERIFY_AND_COMMIT")
    primary.insert(group(GROUP, (CPU_PORT, 8)))
    primary.send(packet_out("group", GROUP))
    assert (primary.packet_in()[1], primary.probe("plain")) == (8, 99)


def test_reconcile_keeps_the_entries(primary):
    primary.insert(plain(1))
    assert primary.configure("RECONCILE_AND_COMMIT", cookie=9) == "OK"
    assert (primary.probe("plain", 1), primary.config().cookie.cookie) == (7, 9)


def test_saved_config_takes_writes_that_packets_see_only_after_commit(primary):
    primary.insert(plain(1, 1), plain(2, 2))
    assert primary.configure("VERIFY_AND_SAVE", cookie=9) == "OK"
    assert primary.read(entry("plain")) == []
    primary.insert(plain(1, 11))
    assert primary.try_write(INSERT, plain(1, 12)) == ["ALREADY_EXISTS"]
    assert primary.read(entry("plain")) == [plain(1, 11)]
    assert [primary.probe("plain", key) for key in (1, 2)] == [1, 2]
    assert primary.configure("COMMIT", config=None) == "OK"
    assert [primary.probe("plain", key) for key in (1, 2)] == [11, 99]
    assert primary.read(entry("plain")) == [plain(1, 11)] and primary.config().cookie.cookie == 9


def test_saved_config_has_its_own_groups_and_registers(primary):
    def seen():
        primary.send(packet_out("group", GROUP))
        return primary.packet_in()[1], primary.probe("memory", 1)

    fill(primary)
    primary.configure("VERIFY_AND_SAVE")
    primary.insert(group(GROUP, (CPU_PORT, 8)))
    primary.write(MODIFY, register(1, 6))
    assert seen() == (4, 0)
    primary.configure("COMMIT", config=None)
    assert seen() == (8, 6)


def test_saving_again_starts_afresh(primary):
    empty = primary.state()
    primary.configure("VERIFY_AND_SAVE")
    fill(primary)
    assert primary.configure("VERIFY_AND_SAVE") == primary.configure("COMMIT", config=None) == "OK"
    assert primary.state() == empty


def test_commit_needs_a_saved_config(primary):
    assert primary.configure("COMMIT", config=None) == "NOT_FOUND"


def test_commit_takes_no_config(primary):
    primary.configure("VERIFY_AND_SAVE")
    refused = primary.configure("COMMIT")
    assert (refused, primary.configure("COMMIT", config=None)) == ("INVALID_ARGUMENT", "OK")


@pytest.mark.parametrize("action", WITH_CONFIG)
def test_other_actions_need_a_config(primary, action):
    primary.insert(plain(1))
    assert primary.configure(action, config=None) == "INVALID_ARGUMENT"
    assert primary.probe("plain", 1) == 7


def test_request_needs_an_action(primary):
    assert primary.configure("UNSPECIFIED") == "INVALID_ARGUMENT"


@ours_only
@pytest.mark.parametrize("action", WITH_CONFIG)
def test_another_program_is_refused_and_changes_nothing(primary, action):
    fill(primary)
    before, resized = primary.state(), p4i.P4Info.FromString(PROGRAM.p4info.SerializeToString())
    resized.tables[0].size += 1
    for config in ({"p4info": resized}, {"p4info": PROGRAM.p4info, "p4_device_config": b"{}"}):
        assert primary.configure(action, config=config) == "INVALID_ARGUMENT"
    assert primary.state() == before


def test_capabilities_give_a_semantic_version(connect):
    version = connect().stub.Capabilities(p4r.CapabilitiesRequest()).p4runtime_api_version
    assert re.fullmatch(r"1\.\d+\.\d+(-[\w.]+)?", version)
