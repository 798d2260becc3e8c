"""Finding, starting and stopping simple_switch_grpc, and what is said when that fails."""

import os
import signal
import socket
import sys
import threading
import time

import pytest
from finsy.proto import p4r

from p4vs._errors import P4vsError
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.program import builtin_program
from p4vs._targets.process import tethered
from p4vs_bmv2.port_list import PortList
from tests.bmv2.support import BMV2, SWITCH, bench, eventually, is_gone, needs_bmv2, script, switch_pid, udp
from tests.support.command import daemon, p4vs, refusal


def datapath(tmp_path):
    return "datapath", *BMV2, "--p4runtime", f"unix:{tmp_path}/p4runtime"


def test_a_missing_switch(tmp_path):
    bare = os.environ | {"PATH": str(tmp_path)}
    assert "cannot find simple_switch_grpc; build bmv2" in refusal(*datapath(tmp_path), env=bare)
    assert "cannot run /no/such" in refusal(*datapath(tmp_path), "--switch", "/no/such")
    report = p4vs("doctor", env=bare, check=False).stdout
    assert "target bmv2: cannot find simple_switch_grpc; build bmv2" in report
    assert "target dpdk: " in report and "target t4p4s: " in report


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("1.14.0-abcdef", "is version 1.14.0, and p4vs needs 1.15"),
        ("2.0.0", "is version 2.0.0"),
        ("libbmpi.so.0: cannot open", "it says 'libbmpi.so.0: cannot open'"),
        ("1.15.0", "has no P4Runtime server"),
        ("1.15.0 --grpc-server-addr", "the bmv2 target exited with status 3"),
    ],
)
def test_a_wrong_switch(tmp_path, answer, message):
    switch = script(tmp_path / "switch", f"#!/bin/sh\necho '{answer}'\nexit 3\n")
    assert message in refusal(*datapath(tmp_path), "--switch", switch)


@pytest.mark.parametrize(
    ("device", "message"),
    [("dpdk:net_null0", "cannot use 'dpdk:net_null0'"), ("no-such-link", "there is no interface 'no-such-link'")],
)
def test_a_wrong_port(tmp_path, device, message):
    assert message in refusal(*datapath(tmp_path), "--port", f"1={device}")


def test_an_interface_that_bmv2_would_pass_over(tmp_path, network):
    network.add_host(1)
    network.switch.run("ip", "link", "set", "port1", "down")
    for device, message in (("port1", "`ip link set port1 up`"), ("lo", "not an Ethernet interface")):
        command = (sys.executable, "-m", "p4vs", *datapath(tmp_path), "--port", f"1={device}")
        assert message in network.switch.run(*command, check=False).stderr


@needs_bmv2
def test_it_serves_only_on_loopback(network):
    command = (sys.executable, "-m", "p4vs", "datapath", *BMV2, "--p4runtime", "0.0.0.0:9559")
    assert "serves only on loopback" in network.switch.run(*command, check=False).stderr


@needs_bmv2
def test_two_switches_do_not_share_a_port():
    with daemon("datapath", *BMV2, "--p4runtime", "0") as first:
        assert first.address.startswith("127.0.0.1:")
        assert "Address already in use" in refusal("datapath", *BMV2, "--p4runtime", first.address)


@needs_bmv2
def test_any_client_becomes_primary_and_finds_the_program(tmp_path):
    with daemon(*datapath(tmp_path)) as running:
        for election_id in (p4r.Uint128(low=1), p4r.Uint128(high=1)):
            with Client(running.address, lambda _: None, election_id=election_id) as client:
                assert client.loaded_program().p4info == builtin_program("bmv2").p4info
        pid = switch_pid(running)
    assert is_gone(pid)
    assert not (tmp_path / "p4runtime").exists()


@needs_bmv2
@pytest.mark.parametrize("wrapped", [False, True])
def test_sigkill_leaves_no_process(tmp_path, wrapped):
    switch = script(tmp_path / "wrapper", f'#!/bin/sh\n"{SWITCH}" "$@"\nexit $?\n') if wrapped else SWITCH
    with daemon(*datapath(tmp_path), "--switch", switch, status=-signal.SIGKILL) as running:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.connect(str(tmp_path / "p4runtime"))
            server = int.from_bytes(probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)[:4], sys.byteorder)
        pids = [server, switch_pid(running)]
        running.process.kill()
        assert eventually(lambda: all(map(is_gone, pids)))


@needs_bmv2
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_death_under_datapath_is_one_message(tmp_path, how):
    with daemon(*datapath(tmp_path), status=1) as running:
        os.kill(switch_pid(running), how)
        assert "the bmv2 target was killed by" in running.until("error")
        running.process.wait(30)
    assert sum("error" in line for line in running.said) == 1


@needs_bmv2
def test_a_death_in_mid_replay_is_reported():
    def traffic(pid):
        for number in range(1000):
            if number == 500:
                os.kill(pid, signal.SIGKILL)
            yield 1, udp(number)

    with pytest.raises(P4vsError, match="the bmv2 target was killed by"), bench("actions=2") as switch:
        switch.send(traffic(PortList.noted_in(switch.controller.client.loaded_program()).pid))


@needs_bmv2
def test_cores_pins_it(tmp_path):
    core = max(os.sched_getaffinity(0))
    with daemon(*datapath(tmp_path), "--cores", core) as running:
        assert os.sched_getaffinity(switch_pid(running)) == {core}


def test_a_signal_that_another_thread_takes_still_ends_the_wait(tmp_path):
    def interrupt(*_):
        raise InterruptedError

    previous = signal.signal(signal.SIGUSR2, interrupt)
    try:
        with tethered("sleeping", ["sleep", "20"], tmp_path / "log") as process:
            started = time.monotonic()
            with pytest.raises(InterruptedError):
                threading.Timer(0.3, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGUSR2)).start()
                process.death()
            assert time.monotonic() - started < 15
    finally:
        signal.signal(signal.SIGUSR2, previous)


@needs_bmv2
@pytest.mark.timeout(60)
def test_a_program_that_bmv2_cannot_load_is_refused_with_its_reason(tmp_path):
    p4vs("export", "--out", tmp_path)
    config = tmp_path / "p4vs.json"
    config.write_text(config.read_text().replace('"mark_to_drop"', '"my_extern"'))
    assert "Unknown primitive action: my_extern" in refusal(*datapath(tmp_path), "--program", config)
