"""The systemd units, with their paths moved into a folder of the test's."""

import configparser
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import p4vs
from tests.support.userspace_ovs import Host

UNITS = [Path(__file__).parents[2] / "deploy" / name for name in ("p4vs-datapath.service", "p4vs.service")]


def moved(unit, folder):
    text = unit.read_text().replace("/opt/p4vs/bin/p4vs", f"{sys.executable} -m p4vs")
    return text.replace("/run/openvswitch", str(folder)).replace("/run/p4vs", str(folder))


def test_systemd_accepts_them(tmp_path):
    if not shutil.which("systemd-analyze") or not Path("/lib/systemd/system/ovsdb-server.service").exists():
        pytest.skip("UNITS NOT CHECKED: this needs systemd-analyze and Debian's openvswitch-switch")
    for unit in UNITS:
        (tmp_path / unit.name).write_text(moved(unit, tmp_path))
    done = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert done.returncode == 0 and "p4vs" not in done.stderr, done.stderr


def test_their_commands_say_when_they_are_ready_serve_the_database_and_can_be_upgraded(network):
    one = network.add_host(1)
    with Host(network.switch) as host, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"{host.folder}/notify")
        manager.settimeout(500)
        host.vsctl("--no-wait add-br br0")
        for unit in UNITS:
            settings = configparser.ConfigParser(interpolation=None)
            settings.read_string(moved(unit, host.folder))
            words = [word for word in settings["Service"]["ExecStart"].split() if not word.startswith("$")]
            service = host.enter_context(
                subprocess.Popen([*host.prefix, f"NOTIFY_SOCKET={host.folder}/notify", *words])
            )
            host.callback(service.terminate)
            assert manager.recv(99) == b"READY=1"
        assert "NORMAL" in host.ofctl("dump-flows br0")
        host.vsctl("add-port br0 port1")
        host("ip", "address", "add", "10.0.0.100/24", "dev", "br0")
        host("ip", "link", "set", "br0", "up")
        for _ in range(2):
            assert one.pings("10.0.0.100")
            p4vs("upgrade", f"--unixctl={host.folder}/p4vs.ctl", f"--datapath={host.folder}/datapath.ctl")
        assert one.pings("10.0.0.100")
        host.vsctl("del-port port1")
        assert not one.pings("10.0.0.100")
