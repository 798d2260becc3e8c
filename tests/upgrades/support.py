"""A real TCP connection through NAT, on a switch that lets only a SYN open one."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from p4vs._control_socket import run_command
from tests.conntrack.test_hosts import serve, stands_for
from tests.support import ovs
from tests.support.command import daemon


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


@contextmanager
def live_switch(network, folder, rules, *options, ports=("1=port1", "2=port2"), status=0):
    folder.mkdir(exist_ok=True)
    (folder / "flows.txt").write_text(rules)
    control = folder / "control"
    common = ["--buffers=8191", f"--unixctl={control}", f"--listen=punix:{folder}/openflow"]
    arguments = [folder, *common, *(f"--port={port}" for port in ports), *options]
    with daemon("run", *arguments, prefix=network.switch.prefix, status=status) as switch:
        switch.control, switch.openflow = control, f"unix:{folder}/openflow"
        switch.call = lambda command, *words: run_command(control, command, words)
        switch.datapath_pid = lambda: int(*_children(switch.process.pid))
        yield switch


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
