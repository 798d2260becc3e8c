"""`p4vs upgrade` under real traffic, and each way in which it can fail."""

import json
import os
import re
import signal
import threading
from contextlib import ExitStack

import pytest
from finsy.proto import p4i
from google.protobuf import text_format

from bench.delays import timed_stream
from p4vs._p4runtime.program import builtin_program
from tests.openflow.support import until
from tests.support.command import p4vs, refusal
from tests.support.hosts import Network
from tests.upgrades.support import (
    Conversation,
    client_and_server,
    failing_at,
    finish_own_checksums,
    is_balanced,
    is_refused,
    kill_datapath,
    live_switch,
    named,
    never_less,
    ofctl,
    script,
    shown,
    statistics,
    strict_nat,
    upgrade_to,
)

_RULES = strict_nat() + "table=1,in_port=1,udp,ct_state=+trk+new,actions=ct(commit,zone=1),meter:1,2\n"
_MIXED_PORTS = ("1=port1", "2=dpdk:net_af_packet0,iface=port2")


def started(network, folder, *options, **ports):
    (folder / "meters.txt").write_text("meter=1,pktps,bands=type=drop,rate=1000000\n")
    return live_switch(network, folder, _RULES, "--max-idle=600000", *options, **ports)


def packets_of(switch, match):
    return int(re.search(r"n_packets=(\d+)", ofctl(switch, "dump-flows", match))[1])


def test_nothing_is_lost_and_all_is_counted(network, tmp_path):
    client, server = client_and_server(network)
    with started(network, tmp_path, "--zone-limit=7=9", "--compile-budget=0") as switch:
        talk = Conversation(network, client, rest=0)
        assert talk.goes_on()
        with timed_stream(client, server, rate=1000) as stream:
            for count in range(1, 4):
                before, old = statistics(switch), shown(switch)["pid"]
                if count == 1:
                    assert "Linux-interface ports paused" in p4vs("upgrade", "--unixctl", switch.control).stdout
                else:
                    upgrade_to(switch)
                never_less(before, statistics(switch))
                assert shown(switch)["upgrades"] == count and switch.datapath_pid() != old
                assert talk.goes_on() and switch.call("audit")
        assert stream.sent == stream.arrived == stream.distinct > 0
        assert (
            packets_of(switch, "table=1,udp") == statistics(switch)["meters"]["1"]["packets"] == stream.with_greetings
        )
        assert "zone=7,limit=9" in switch.call("dpctl/ct-get-limits")
        assert "leave out --datapath" in refusal(
            "upgrade", f"--unixctl={switch.control}", f"--datapath={switch.control}"
        )
        talk.end()
        until(lambda: is_balanced(statistics(switch)["balance"]))


_OPEN_MANY = """
import socket, sys, time
for count in range(10**9):
    socket.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b"", ("10.0.0.2", 1 + count))
    print(count + 1, flush=True)
    time.sleep(0.002)
"""


def test_connections_and_rules_that_come_meanwhile_are_carried(network, tmp_path):
    client, _ = client_and_server(network)
    with started(network, tmp_path, "--compile-budget=0") as switch, client.python(_OPEN_MANY) as opener:
        stop = threading.Event()

        def change_rules():
            while not stop.is_set():
                ofctl(
                    switch, "add-flow", f"table=1,priority=5,udp,tp_dst={os.urandom(1)[0]},ct_state=+inv,actions=drop"
                )
                switch.call("revalidator/purge")

        changing = threading.Thread(target=change_rules)
        try:
            changing.start()
            opener.stdout.readline()
            for _ in range(3):
                upgrade_to(switch)
        finally:
            stop.set()
            changing.join()
            opener.kill()
        opened = int(opener.stdout.read().split()[-1])
        until(lambda: switch.call("dpctl/dump-conntrack", "ct_nw_proto=17").count("\n") >= opened)
        assert switch.call("audit")


def test_a_changed_program_stays_through_restarts_until_it_crashes(network, tmp_path):
    client, _ = client_and_server(network)
    program, p4info = builtin_program(), p4i.P4Info()
    p4info.CopyFrom(program.p4info)
    config = json.loads(program.device_config)
    table = next(each for each in config["pipelines"][0]["tables"] if each["name"] == "megaflow")
    table["max_size"] = named(p4info.tables, "megaflow").size = 5000
    (tmp_path / "smaller.json").write_text(json.dumps(config))
    (tmp_path / "p4info.txtpb").write_text(text_format.MessageToString(p4info))
    (tmp_path / "switch").mkdir()
    with started(network, tmp_path / "switch") as switch:
        talk, first = Conversation(network, client), shown(switch)["binary"]
        assert talk.goes_on()
        kill_datapath(switch)
        switch.until("restarted")
        talk, before = Conversation(network, client), statistics(switch)
        assert talk.goes_on()
        p4vs("upgrade", "--unixctl", switch.control, "--program", tmp_path / "smaller.json")
        never_less(before, statistics(switch))
        assert talk.goes_on()
        kill_datapath(switch)
        switch.until("restarted")
        assert shown(switch)["program"] == str(tmp_path / "smaller.json") and shown(switch)["binary"] != first
        os.kill(switch.datapath_pid(), signal.SIGABRT)
        switch.until("the build before it comes back")
        switch.until("restarted")
        assert shown(switch)["binary"] == first and client.pings("10.0.0.2")


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A switch with a port of each kind, and a connection between them."""
    with Network() as network, ExitStack() as stack:
        client, server = client_and_server(network)
        finish_own_checksums(server)
        switch = stack.enter_context(started(network, tmp_path_factory.mktemp("mixed"), ports=_MIXED_PORTS))
        switch.talk = Conversation(network, client, size=100)
        assert switch.talk.goes_on()
        yield switch


def _set(find, **values):
    return lambda p4info: [setattr(find(p4info), name, value) for name, value in values.items()]


def _table(name):
    return lambda p4info: named(p4info.tables, name)


def _key(table, name):
    return lambda p4info: named(named(p4info.tables, table).match_fields, name)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda p4info: p4info.tables.remove(named(p4info.tables, "ct_marks")), "it has no table 'ct_marks'"),
        (_set(_key("megaflow", "nw_src"), name="source"), "table megaflow has no 'nw_src'"),
        (_set(_key("megaflow", "nw_src"), bitwidth=24), "the bitwidth of 'nw_src' in table megaflow is 24, not 32"),
        (_set(_key("megaflow", "nw_src"), match_type=p4i.MatchField.LPM), "is LPM, not TERNARY"),
        (lambda p4info: named(p4info.actions, "output").params.add(id=9, name="queue"), "no value for 'queue'"),
        (lambda p4info: named(p4info.tables, "action_list").action_refs.pop(0), "does not take action output"),
        (_set(lambda p4info: named(p4info.counters, "flows"), size=1024), "the size of counter flows is 1024"),
        (_set(_table("megaflow"), size=2), r"table megaflow has \d+ entries, and its new size is 2"),
    ],
)
def test_a_program_that_does_not_fit_is_refused_before_a_port_moves(mixed, edit, cause):
    before = statistics(mixed)["drops"]
    is_refused(mixed, cause, edit=edit)
    assert statistics(mixed)["drops"]["tx_link_down"] == before["tx_link_down"]


def test_a_build_that_does_not_start_is_refused(mixed, tmp_path):
    is_refused(mixed, "cannot start", tmp_path / "absent")
    is_refused(mixed, "exited with status 3.*no luck", script(tmp_path, "sh", "-c", "echo no luck; exit 3"))


@pytest.mark.parametrize(
    ("step", "how", "cause"),
    [
        ("page", "SIGABRT", "Aborted"),
        ("devices", "SIGABRT", "(Aborted|did not open the DPDK devices)"),
        ("hold", "SIGTERM", "new datapath"),
        ("go", "SIGSTOP", "did not take the ports"),
        ("done", "SIGABRT", "(Aborted|stopped as it began to forward)"),
    ],
)
def test_the_old_datapath_carries_on_if_the_new_one_fails(mixed, tmp_path, step, how, cause):
    is_refused(mixed, cause, failing_at(mixed, tmp_path, step, how))
    assert mixed.call("audit")


def test_dpdk_ports_move_too(mixed):
    for _ in range(2):
        before = statistics(mixed)
        assert re.fullmatch(r"upgraded; Linux-interface .* ms, DPDK ports paused for .* ms\n", upgrade_to(mixed))
        never_less(before, statistics(mixed))
        assert mixed.talk.goes_on()
