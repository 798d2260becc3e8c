"""Runs the files of examples/p4runtime-shell/ and examples/third-party-client/ against real hosts."""

import os
import re
import subprocess

import pytest

from p4vs._targets.launch import TARGETS
from tests.p4runtime.stock import PYTHON, ROOT, installed, needs_stock_clients
from tests.support.command import daemon, p4vs

SHELL, CLIENT = ROOT / "examples" / "p4runtime-shell", ROOT / "examples" / "third-party-client"
ADDRESS = "127.0.0.1:9559"  # inside the switch's namespace
BACKUP = "You are not the primary client"

pytestmark = needs_stock_clients


@pytest.fixture(params=TARGETS)
def name(request):
    installed(request.param)
    return request.param


@pytest.fixture
def hosts(network, name):
    made = [network.add_host(number) for number in (1, 2, 3)]
    ports = [f"--port={number}=port{number}" for number in (1, 2, 3)]
    with daemon("datapath", f"--target={name}", "--p4runtime=9559", *ports, prefix=network.switch.prefix):
        yield made


@pytest.fixture
def shell(network, tmp_path):
    def typed(line, *options):
        done = subprocess.run(
            [*network.switch.prefix, PYTHON, "-m", "p4runtime_sh", "--grpc-addr", ADDRESS, *options],
            input=f"{line}\nexit\n",
            cwd=SHELL,
            env=os.environ | {"IPYTHONDIR": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return typed


def reaches(host, address):
    return any(host.pings(address) for _ in range(5))


def test_shell_alone_writes_entries_that_forward(hosts, shell):
    assert not hosts[0].pings("10.0.0.2")
    assert BACKUP not in (said := shell("%run join_ports.py"))
    assert reaches(hosts[0], "10.0.0.2"), said


def test_shell_reads_as_a_backup_beside_the_controller(network, name, hosts, shell):
    arguments = (SHELL / "flows.txt", f"--target={name}", "--p4runtime=9559", "--max-idle=600000")
    with daemon("run", *arguments, prefix=network.switch.prefix):
        assert reaches(hosts[0], "10.0.0.2") and reaches(hosts[0], "10.0.0.2")
        said = shell("%run show_megaflows.py")
        assert BACKUP in said and '("megaflow")' in said and '("set_flow_and_actions")' in said
        assert re.search(r'\("nw_dst"\)\s+ternary {\s+value: "\\+x0a\\+x00\\+x00\\+x02"', said), said
        assert re.search(r"packets: [1-9]", said), said
        assert "PERMISSION_DENIED" in shell("%run join_ports.py")
        assert reaches(hosts[0], "10.0.0.2")


def test_shell_sets_the_exported_config(name, hosts, shell, tmp_path):
    out = tmp_path / "out"
    p4vs("export", f"--target={name}", "--out", out)
    shell("%run join_ports.py")
    assert '("in_port")' in shell("%run show_megaflows.py")
    assert '("in_port")' not in shell("%run show_megaflows.py", f"--config={out}/p4info.txtpb,{out}/p4vs.json")


def test_third_party_client_loads_translated_rules(network, name, hosts, tmp_path):
    out = tmp_path / "out"
    p4vs("export", f"--target={name}", "--out", out)
    translated = p4vs("translate", CLIENT / "flows.txt", "--packets", CLIENT / "packets.txt", "--format=p4runtime")
    (out / "requests.txtpb").write_text(translated.stdout)
    assert translated.stderr == "" and not hosts[0].pings("10.0.0.2")

    done = network.switch.run(PYTHON, CLIENT / "load.py", ADDRESS, out, out / "requests.txtpb")
    assert done.stdout == f"wrote {translated.stdout.count('type: INSERT')} entries\n"
    assert reaches(hosts[0], "10.0.0.2")
    assert not hosts[2].pings("10.0.0.1") and not hosts[0].pings("10.0.0.3")
    assert "lladdr" in hosts[2].run("ip", "neighbour", "show", "10.0.0.1").stdout  # ARP was flooded
    listener = hosts[1].python(
        "import socket; s = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP); s.settimeout(60);"
        "print(flush=True); print(s.recv(100)[1])"
    )
    with listener:
        listener.stdout.readline()
        assert reaches(hosts[0], "10.0.0.2") and listener.stdout.read() == "184\n"
