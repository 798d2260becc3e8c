"""A real TCP connection through NAT, on a switch that lets only a SYN open one."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from finsy.proto import p4i

from p4vs._control_socket import run_command
from p4vs._errors import P4vsError
from p4vs._p4runtime.program import builtin_program
from tests.conntrack.test_hosts import serve, stands_for
from tests.support import ovs
from tests.support.command import P4VS, Daemon, daemon

_PORTS = ("1=port1", "2=port2")


def strict_nat(inside=1, zone=1):
    nat = f"ct(commit,zone={zone},nat(src=10.0.0.100:20000-60000,random),exec(set_field:7->ct_mark))"
    return (
        "priority=9,arp,actions=all\n"
        f"priority=1,ip,actions=ct(zone={zone},nat,table=1)\n"
        f"table=1,in_port={inside},tcp,tcp_flags=+syn,ct_state=+trk+new,actions={nat},2\n"
        f"table=1,in_port={inside},icmp,ct_state=+trk+new,actions={nat},2\n"
        "table=1,ip,ct_mark=7,ct_state=+trk+est,actions=all\n"
    )


_ECHO = """
import socket, threading
def echo(peer):
    while data := peer.recv(1 << 16):
        peer.sendall(data)
with socket.create_server(("", 5000)) as server:
    print("listening", flush=True)
    while True:
        threading.Thread(target=echo, args=(server.accept()[0],), daemon=True).start()
"""
# It exchanges data all the time, and answers a line with whether more came back within that many seconds.
_TALKER = """
import random, socket, sys, threading, time
peer, rounds = socket.create_connection(("10.0.0.2", 5000), timeout=600), 0
def talk():
    global rounds
    while True:
        peer.sendall(data := random.randbytes({size}))
        assert peer.makefile("rb").read(len(data)) == data
        rounds += 1
        time.sleep({rest})
threading.Thread(target=talk, daemon=True).start()
for line in sys.stdin:
    goal, end = rounds + 5, time.monotonic() + float(line)
    while rounds < goal and time.monotonic() < end:
        time.sleep(0.01)
    print(rounds >= goal, flush=True)
"""


class Conversation:
    def __init__(self, network, client, rest=0.002, size=20000):
        command = [*client.prefix, sys.executable, "-c", _TALKER.format(rest=rest, size=size)]
        self._talker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        network.enter_context(self._talker)
        network.callback(self._talker.kill)

    def end(self):
        self._talker.kill()

    def goes_on(self, seconds=60):
        print(seconds, file=self._talker.stdin, flush=True)
        return self._talker.stdout.readline() == "True\n"


def client_and_server(network):
    client, server = network.add_host(1), network.add_host(2)
    stands_for(client, "10.0.0.100", server)
    serve(network, server, _ECHO)
    return client, server


def finish_own_checksums(host):
    """For a host behind DPDK's packet socket driver, which does not finish them."""
    if not shutil.which("ethtool"):
        pytest.skip("NOT TESTED WITH DPDK PORTS: this needs ethtool")
    host.run("ethtool", "-K", "eth0", "tx", "off")


def _children(pid):
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # the thread has just ended
            yield from (task / "children").read_text().split()


def _controller_options(folder, rules):
    folder.mkdir(exist_ok=True)
    (folder / "flows.txt").write_text(rules)
    return [folder, f"--unixctl={folder}/control", f"--listen=punix:{folder}/openflow"]


def _with_handles(switch, folder, parent, socket_of_parent):
    """`parent` is the command whose child the datapath is."""
    switch.control, switch.parent, switch.openflow = folder / "control", socket_of_parent, f"unix:{folder}/openflow"
    switch.call = lambda command, *words: run_command(switch.control, command, words)
    switch.datapath_pids = lambda: list(map(int, _children(parent.process.pid)))
    switch.datapath_pid = lambda: int(*_children(parent.process.pid))
    return switch


@contextmanager
def live_switch(network, folder, rules, *options, ports=_PORTS, status=0):
    arguments = [*_controller_options(folder, rules), "--buffers=8191", *(f"--port={port}" for port in ports), *options]
    with daemon("run", *arguments, prefix=network.switch.prefix, status=status) as switch:
        switch.upgrade = lambda *paths: switch.call("datapath/upgrade", *paths)
        yield _with_handles(switch, folder, switch, folder / "control")


@contextmanager
def switch_apart(network, folder, rules, *options, ports=_PORTS, of_datapath=()):
    """Its first controller. A test may end any of the commands."""
    address, parent = f"--p4runtime=unix:{folder}/p4runtime", folder / "parent"
    arguments = [*_controller_options(folder, rules), address, *options]
    with ExitStack() as stack:

        def start(*words):
            command = [*network.switch.prefix, *P4VS, *map(str, words)]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
            stack.callback(process.terminate)
            return Daemon(process)

        own = [f"--unixctl={parent}", "--buffers=8191", *(f"--port={port}" for port in ports), *of_datapath]
        (datapath := start("datapath", address, *own)).until("P4Runtime at")
        (switch := start("run", *arguments)).until("forwarding on")
        switch.datapath, switch.address = datapath, address.partition("=")[2]
        switch.another_controller = lambda *more: start("run", *arguments, *more)
        switch.upgrade = lambda *paths: run_command(parent, "datapath/upgrade-with", [str(switch.control), *paths])
        yield _with_handles(switch, folder, datapath, parent)


def kill_datapath(switch):
    os.kill(switch.datapath_pid(), signal.SIGKILL)


def ofctl(switch, command, *arguments):
    done = ovs.ofctl(command, switch.openflow, *arguments, version="OpenFlow14")
    assert not done.returncode, done.stderr
    return done.stdout


def statistics(switch):
    switch.process.send_signal(signal.SIGUSR1)
    line = switch.until('"packets"')
    return json.loads(line[line.index("{") :])


def never_less(before, after):
    """Of the statistics that only count."""
    for name in ("packets", "upcalls", "subtable_probes"):
        assert before[name] <= after[name], name
    assert sum(after[f"{kind}flow_hits"] - before[f"{kind}flow_hits"] for kind in ("micro", "mega")) >= 0
    assert all(count <= after["drops"][name] for name, count in before["drops"].items())
    assert all(meter["packets"] <= after["meters"][name]["packets"] for name, meter in before["meters"].items())


def shown(switch):
    return json.loads(run_command(switch.parent, "datapath/show", []))


def named(items, name):
    return next(each for each in items if getattr(each, "preamble", each).name == name)


def upgrade_to(switch, binary=None, edit=lambda _: None):
    """Without building anything."""
    program, p4info, folder = builtin_program(), p4i.P4Info(), switch.control.parent
    p4info.CopyFrom(program.p4info)
    edit(p4info)
    (folder / "p4info").write_bytes(p4info.SerializeToString())
    (folder / "config").write_bytes(program.device_config)
    return switch.upgrade(str(binary or shown(switch)["binary"]), f"{folder}/p4info", f"{folder}/config")


def script(folder, *words):
    path = folder / "datapath"
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    path.chmod(0o700)
    return path


def is_balanced(books):
    return books["unaccounted"] == books["in"]["from_earlier_datapaths"] == books["out"]["to_earlier_datapaths"] == 0


def failing_at(switch, folder, step, how):
    wrapper = Path(__file__).with_name("failing_datapath.py")
    return script(folder, sys.executable, wrapper, step, how, shown(switch)["binary"])


def is_refused(switch, cause, *arguments, **options):
    before = shown(switch)
    with pytest.raises(P4vsError, match=f"(?s)^the datapath was not upgraded: (?!the datapath was not).*{cause}"):
        upgrade_to(switch, *arguments, **options)
    assert shown(switch) == before and switch.datapath_pid() == before["pid"]
    assert switch.talk.goes_on() and switch.call("audit")
