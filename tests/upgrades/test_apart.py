"""`p4vs upgrade` for a datapath and a controller that are two commands."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from bench.delays import timed_stream
from p4vs._errors import P4vsError
from p4vs._p4runtime.client import Client
from tests.openflow.support import until
from tests.support.command import daemon, p4vs, refusal
from tests.support.hosts import Network
from tests.upgrades.support import (
    Conversation,
    client_and_server,
    failing_at,
    is_balanced,
    is_refused,
    named,
    never_less,
    script,
    shown,
    statistics,
    strict_nat,
    switch_apart,
    upgrade_to,
)

_RULES = strict_nat() + "table=1,in_port=1,udp,ct_state=+trk+new,actions=ct(commit,zone=1),2\n"


@contextmanager
def talking(network, folder):
    client, server = client_and_server(network)
    with switch_apart(network, folder, _RULES, "--max-idle=600000") as switch:
        switch.hosts, switch.talk = (client, server), Conversation(network, client, size=100)
        assert switch.talk.goes_on()
        yield switch


def test_nothing_is_lost_and_the_standby_takes_over_only_when_the_primary_dies(network, tmp_path):
    with talking(network, tmp_path) as switch:
        standby = switch.another_controller("--standby")
        standby.until("standing by")
        with timed_stream(*switch.hosts, rate=1000) as stream:
            for count in (1, 2):
                before, old = statistics(switch), shown(switch)["pid"]
                done = p4vs("upgrade", f"--unixctl={switch.control}", f"--datapath={switch.parent}")
                assert "Linux-interface ports paused" in done.stdout
                never_less(before, statistics(switch))
                assert shown(switch)["upgrades"] == count and switch.datapath_pid() == shown(switch)["pid"] != old
                assert switch.talk.goes_on() and switch.call("audit")
                standby.until("standing by while")
        assert stream.sent == stream.arrived == stream.distinct > 0
        switch.process.kill()
        standby.until("forwarding on")
        assert switch.talk.goes_on() and switch.call("audit")
        switch.talk.end()
        until(lambda: is_balanced(statistics(standby)["balance"]))


@pytest.mark.parametrize("most", [1234, 0])
def test_limits_that_an_earlier_controller_set_are_carried(network, tmp_path, most):
    with talking(network, tmp_path) as switch:
        switch.call("dpctl/ct-set-limits", "default=50", "zone=7,limit=9")
        switch.call("dpctl/ct-set-maxconns", str(most))
        switch.process.kill()
        switch.another_controller().until("forwarding on")
        upgrade_to(switch)
        limits = switch.call("dpctl/ct-get-limits")
        assert "default limit=50" in limits and "zone=7,limit=9" in limits
        assert int(switch.call("dpctl/ct-get-maxconns")) == most


def _kill(switch):
    switch.process.kill()
    return switch.another_controller()


def _depose(switch):
    successor = switch.another_controller("--election-id=9,0")
    until(lambda: _has_primary(switch, 9))
    return successor


def _has_primary(switch, high):
    with closing(Client(switch.address, lambda _: None)) as client, closing(client.advisories()) as advisories:
        return next(advisories).election_id.high == high


def _is_stopped(pid):
    return ") T " in Path(f"/proc/{pid}/stat").read_text()


@pytest.mark.parametrize(
    ("unseat", "cause"), [(_kill, "it has ended"), (_depose, "another controller took|it has ended")]
)
def test_the_old_datapath_carries_on_if_the_controller_loses_its_seat_meanwhile(network, tmp_path, unseat, cause):
    with talking(network, tmp_path) as switch, ThreadPoolExecutor() as pool:
        before = shown(switch)
        upgrade = pool.submit(upgrade_to, switch, failing_at(switch, tmp_path, "hold", "SIGSTOP"))
        stopped = until(lambda: list(filter(_is_stopped, switch.datapath_pids())))
        successor = unseat(switch)
        os.kill(*stopped, signal.SIGCONT)  # so the ports do move
        with pytest.raises(P4vsError, match=f"was not upgraded: .*({cause})"):
            upgrade.result()
        assert shown(switch) == before and switch.datapath_pid() == before["pid"] and switch.talk.goes_on()
        successor.until("forwarding on")
        assert "upgraded" in upgrade_to(switch) and switch.talk.goes_on()


def test_both_commands_end_when_the_new_datapath_dies(network, tmp_path):
    with talking(network, tmp_path) as switch:
        upgrade_to(switch)
        os.kill(switch.datapath_pid(), signal.SIGKILL)
        assert "was killed" in switch.datapath.until("error") and switch.address in switch.until("error")
        assert (switch.datapath.process.wait(60), switch.process.wait(60)) == (1, 1)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Network() as network, talking(network, tmp_path_factory.mktemp("apart")) as switch:
        yield switch


@pytest.mark.parametrize(
    ("step", "how", "cause"),
    [("page", "SIGABRT", "Aborted"), ("go", "SIGSTOP", "did not take the ports"), ("done", "SIGABRT", "")],
)
def test_the_old_datapath_carries_on_if_the_new_one_fails(shared, tmp_path, step, how, cause):
    is_refused(shared, cause, failing_at(shared, tmp_path, step, how))


def test_a_build_that_does_not_start_or_fit_is_refused(shared, tmp_path):
    is_refused(shared, "exited with status 3.*no luck", script(tmp_path, "sh", "-c", "echo no luck; exit 3"))
    is_refused(
        shared, "the size of counter flows is 8", edit=lambda info: setattr(named(info.counters, "flows"), "size", 8)
    )


def test_sockets_that_are_missing_or_mixed_up_are_named(shared, tmp_path):
    controller, parent, before = shared.control, shared.parent, shown(shared)
    for options in (
        [f"--unixctl={controller}"],
        [f"--unixctl={parent}"],
        [f"--unixctl={parent}", f"--datapath={controller}"],
    ):
        assert "--datapath DATAPATH_SOCKET" in refusal("upgrade", *options)
    assert "no switch answers" in refusal("upgrade", f"--unixctl={tmp_path}/none", f"--datapath={parent}")
    with ExitStack() as stack:
        address, stranger = f"--p4runtime=unix:{tmp_path}/p4runtime", f"--unixctl={tmp_path}/control"
        stack.enter_context(daemon("datapath", address, "--buffers=8191"))
        stack.enter_context(daemon("run", address, stranger))
        assert "has another datapath" in refusal("upgrade", stranger, f"--datapath={parent}")
    assert shown(shared) == before and shared.talk.goes_on()
