"""A build with Thrift listens on every address. Where ours has none, a wrapper that does the same stands in."""

import subprocess
import sys

import pytest

from tests.bmv2.support import BMV2, SWITCH, needs_bmv2, script
from tests.support.command import daemon

pytestmark = needs_bmv2

WITH_THRIFT = f"""#!{sys.executable}
import os, socket, sys
arguments = sys.argv[1:]
if arguments == ["--help"]:
    print("--thrift-port arg", flush=True)
elif arguments != ["--version"]:
    port = 9090
    if "--thrift-port" in arguments:
        at = arguments.index("--thrift-port")
        port = int(arguments[at + 1])
        del arguments[at : at + 2]
    SERVE
os.execv({SWITCH!r}, [{SWITCH!r}, *arguments])
"""
LISTEN = "server = socket.create_server(('', port)); server.set_inheritable(True)"
CONNECT = "import socket; print(socket.socket().connect_ex(({!r}, {})))"


def has_thrift():
    return "--thrift-port" in subprocess.run([SWITCH, "--help"], capture_output=True, text=True).stdout


def start(tmp_path, network, name, switch):
    address = f"unix:{tmp_path}/{name}"
    return daemon("datapath", *BMV2, "--p4runtime", address, "--switch", switch, prefix=network.switch.prefix)


def listening_ports(network):
    rows = network.switch.run("ss", "-Hltn").stdout.splitlines()
    return [int(row.split()[3].rpartition(":")[2]) for row in rows]


def test_thrift_answers_only_on_loopback_and_two_switches_do_not_clash(tmp_path, network):
    host = network.add_host(1)
    network.switch.run("ip", "address", "add", "10.0.0.100/24", "dev", "port1")
    switch = SWITCH if has_thrift() else script(tmp_path / "switch", WITH_THRIFT.replace("SERVE", LISTEN))
    with start(tmp_path, network, "a", switch), start(tmp_path, network, "b", switch):
        ports = listening_ports(network)
        assert len(ports) == 2 and host.pings("10.0.0.100")
        for port in ports:
            assert network.switch.run(sys.executable, "-c", CONNECT.format("127.0.0.1", port)).stdout == "0\n"
            assert host.run(sys.executable, "-c", CONNECT.format("10.0.0.100", port)).stdout != "0\n"


def test_a_build_that_has_the_option_but_no_server(tmp_path, network):
    if has_thrift():
        pytest.skip("this bmv2 has a Thrift server, so it cannot stand in for one that has none")
    warning = "print('this target was compiled without Thrift support', flush=True)"
    with start(tmp_path, network, "a", script(tmp_path / "switch", WITH_THRIFT.replace("SERVE", warning))):
        assert listening_ports(network) == []
