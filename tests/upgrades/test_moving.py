"""Connections are exported from one switch and imported into another."""

import json
import re
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from fuzz import connections as fuzzed
from p4vs._conntrack.commands import DUMP, EXPORT, FLUSH, IMPORT, connection_commands
from p4vs._control.moving_commands import with_moving_commands
from p4vs._errors import P4vsError
from tests.conntrack.ftp import Session, active, helped
from tests.conntrack.support import FIREWALL, V4, V6, ping, state_of, tcp, tracking, translating, udp
from tests.support.command import p4vs, refusal
from tests.upgrades.support import Conversation, client_and_server, live_switch, strict_nat

_LONG = V4._replace(public="192.168.100.200")


def call(tracker, command, *arguments):
    table = tracker.switch.player.controller.connections
    switch = SimpleNamespace(cache=tracker.switch.cache, connections=table)
    return with_moving_commands(switch, connection_commands(table))[command](arguments)


@pytest.fixture
def give(tmp_path):
    def write_and_import(tracker, text, *changes):
        (tmp_path / "file").write_text(text)
        return call(tracker, IMPORT, str(tmp_path / "file"), *changes)

    return write_and_import


@pytest.fixture(scope="module")
def shared_firewall():
    with tracking(FIREWALL) as tracker:
        yield tracker


@pytest.fixture
def firewall(shared_firewall):
    shared_firewall.call(FLUSH)
    return shared_firewall


def opening(count, first=1):
    return [(1, udp(V4.client, V4.server, first + n)) for n in range(count)]


def test_a_tcp_connection_through_nat_moves_to_another_port_and_zone(network, tmp_path):
    client, _ = client_and_server(network)
    file = tmp_path / "connections"
    with live_switch(network, tmp_path / "old", strict_nat()) as old:
        talk = Conversation(network, client)
        assert talk.goes_on()
        network.switch.run("ip", "link", "set", "port1", "down")  # as a VM is paused
        p4vs("export-connections", "--unixctl", old.control, "--port", 1, "--out", file)
        listed = p4vs("connections", "--unixctl", old.control, "--port", 1).stdout
    assert file.stat().st_mode & 0o777 == 0o600
    with live_switch(network, tmp_path / "new", strict_nat(5, 9), ports=("5=port1", "2=port2")) as new:
        network.switch.run("ip", "link", "set", "port1", "up")
        assert not talk.goes_on(0.5)
        command = "import-connections", "--unixctl", new.control
        assert "for port 1, which this switch lacks" in refusal(*command, file)
        done = p4vs(*command, "-", "--port", 5, "--zone", 9, input=file.read_text())
        assert done.stdout == "imported 1 connection\n"
        assert new.call(DUMP, "port=5") == listed.replace("zone=1", "zone=9")
        assert talk.goes_on()


def _ftp_with_a_longer_address():
    session = Session(_LONG.client, _LONG.server, client_seen=_LONG.public)
    traffic = [*session.opening, session.say(1, active(_LONG.client), active(_LONG.public))]
    traffic += [session.say(2, "200 Okay\r\n"), session.say(1, "NOOP x"), session.say(1, active(V4.router))]
    traffic += [(2, tcp(_LONG.server, _LONG.public, "S", 20, 5000)), session.say(2, "150 Here\r\n")]
    return helped(_LONG, f"src={_LONG.public}"), [*traffic, (1, tcp(_LONG.client, _LONG.server, "SA", 5000, 20, ack=1))]


def _scaled_windows_and_pings():
    out, back, scale = (V6.client, V6.server), (V6.server, V6.public), [("WScale", 7)]
    traffic = [
        (1, tcp(*out, "S", seq=10, options=scale)),
        (2, tcp(*back, "SA", 80, 4000, seq=50, ack=11, options=scale)),
    ]
    traffic += [(1, ping(*out)), (1, tcp(*out, "A", seq=11, ack=51)), (2, ping(*back, answer=True)), (1, ping(*out))]
    traffic += [(2, tcp(*back, "A", 80, 4000, seq=seq, ack=11) / b"data") for seq in (500_000, 5_000_000)]
    return translating(f"src=[{V6.public}]"), [*traffic, (1, tcp(*out, "R", seq=11)), (1, tcp(*out, "S", seq=9))]


@pytest.mark.parametrize("case", [_ftp_with_a_longer_address, _scaled_windows_and_pings])
def test_moving_after_every_packet_changes_nothing(case, give):
    rules, traffic = case()
    with tracking(rules) as here, tracking(rules) as there:
        expected, listed, sent = here.send(*traffic), here.dump("-s"), []
        here.call(FLUSH)
        for packet in traffic:
            sent += here.send(packet)
            give(there, call(here, EXPORT))
            here.call(FLUSH)
            here, there = there, here
        assert list(map(state_of, sent)) == list(map(state_of, expected))
        assert sent == expected and here.dump("-s") == listed


def test_the_time_that_is_left_moves(give):
    with tracking(FIREWALL) as tracker:
        tracker.send(*opening(1))
        tracker.send(*opening(1, first=2), second=50)
        text = call(tracker, EXPORT)
        tracker.send((2, udp(V4.router, V4.client)), second=1000)
        give(tracker, text)
        replies = [(2, udp(V4.server, V4.client, 53, port)) for port in (1, 2)]
        assert tracker.states(*replies, second=1011) == ["new", "est|rpl"]


def test_a_port_has_the_connections_opened_towards_it(firewall):
    firewall.send(*opening(2), (1, udp(V4.client, V4.router, 3)), (2, udp(V4.server, V4.client, 53, 1)))
    exported = [json.loads(line) for line in call(firewall, EXPORT, "port=p2").splitlines()[1:]]
    assert [(each["original"]["sport"], each["answered"]) for each in exported] == [(1, True), (2, False)]
    assert [call(firewall, DUMP, *words).count("\n") for words in (["port=1"], ["port=3"], ["port=1", "zone=2"])] == [
        3,
        0,
        0,
    ]
    call(firewall, FLUSH, "port=2")
    assert [re.search(r"sport=(\d+)", line)[1] for line in firewall.dump()] == ["3"]


def test_a_clash_or_a_limit_leaves_nothing_applied(firewall, give):
    firewall.send(*opening(1200))
    text = call(firewall, EXPORT, "zone=1")
    firewall.call(FLUSH)
    firewall.send(*opening(1, first=1100))
    with pytest.raises(P4vsError, match=r"nothing was imported: .* original direction of udp.*sport=1100"):
        give(firewall, text)
    firewall.call("dpctl/ct-set-limits", "zone=4,limit=1000")
    with pytest.raises(P4vsError, match="the zone has no room"):
        give(firewall, text, "zone=1=4")
    assert len(firewall.dump()) == 1
    assert give(firewall, text, "zone=5") == "imported 1200 connections\n"
    assert len(firewall.dump("zone=5")) == 1200


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "file:1: this is not a file of connections"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2, and this switch reads version 1"),
        (lambda text: text[:-20], "file:3: the line is not whole JSON"),
        (lambda text: "".join(text.splitlines(True)[:2]), "ends after 1 of 2 connections"),
        (lambda text: text + text, "file:4: the header promises 2"),
        (lambda text: text.replace('port":2,"', 'port":1,"'), "line 2 has this"),
        (lambda text: text.replace('"mark":0', '"mark":-1'), "file:2: mark cannot be '-1'"),
        (lambda text: text.replace('"mark":0', '"mark":0,"colour":1'), "'colour' is not a field"),
        (lambda text: text.replace(V4.server, V6.server), "original.dst cannot be 'fd00::2'; write an IPv4"),
        (lambda text: text.replace('"dport":53', '"dport":54'), "not the reverse"),
        (lambda text: text.replace('"in_port":1', '"in_port":77'), "no port 77"),
        (lambda text: text + "[" * 8000, "file:4"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(firewall, give, damage, cause):
    firewall.send(*opening(2))
    text = call(firewall, EXPORT)
    firewall.call(FLUSH)
    with pytest.raises(P4vsError, match=re.escape(cause)):
        give(firewall, damage(text))
    assert not firewall.dump()
    assert give(firewall, "\ufeff" + text.replace("\n", "\r\n\r\n")) == "imported 2 connections\n"


def test_a_file_of_version_1_always_imports(firewall, give):
    text = Path(__file__).with_name("version-1.connections").read_text()
    assert give(firewall, text) == "imported 3 connections\n"
    assert sorted(call(firewall, EXPORT, "port=1").splitlines()) == sorted(text.splitlines())


def test_damaged_files_are_refused_or_read_whole():
    rng, seeds = Random(1), [re.findall(r'"[^"]*"|\w+|\W', seed.decode()) for seed in fuzzed.SEEDS]
    for _ in range(4000):
        pieces = list(rng.choice(seeds))
        for _ in range(rng.randrange(3)):
            pieces[rng.randrange(len(pieces))] = rng.choice(rng.choice((fuzzed.WORDS, rng.choice(seeds))))
        fuzzed.check("".join(pieces).encode())
