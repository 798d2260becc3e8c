"""`--budget` and the `budget/` commands, on a running switch."""

import re

import pytest

from p4vs._control_socket import run_command
from p4vs._errors import P4vsError
from tests.openflow.support import until
from tests.support.command import daemon, refusal, write_pcap
from tests.support.switch import udp
from tests.tenants.test_budgets import GUARDED, MASK_MULTIPLIERS

PORTS = "1 quiet dummy\n2 noisy dummy\n3 p3 dummy\n4 p4 dummy\n5 far vxlan remote_ip=192.0.2.1\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("budgets")
    (folder / "flows.txt").write_text(GUARDED)
    (folder / "ports.txt").write_text(PORTS)
    write_pcap(folder / "in.pcap", [(0, frame) for _, frame in MASK_MULTIPLIERS])
    return folder


@pytest.fixture(scope="module")
def call(folder):
    options = [f"--port=noisy=dpdk:net_pcap1,rx_pcap={folder}/in.pcap", "--port=1=dpdk:net_null1,no-rx=1"]
    options += ["--budget=port=noisy,masks=100", "--budget=connections=7", "--compile-budget=0", "--max-idle=600000"]
    with daemon("run", folder, *options, "--buffers=8191", f"--unixctl={folder}/control"):
        yield lambda name, *arguments: run_command(folder / "control", name, arguments)


def test_budgets_are_shown_lowered_and_deleted(call):
    until(lambda: "upcalls=384" in call("budget/show", "port=noisy"))
    assert re.fullmatch(
        r"default megaflows=0,masks=1024,connections=7\n"
        r"port=2,megaflows=384,masks=(98|99|100)/100,connections=0/7,upcalls=384,narrowed=28\d,over_budget=0,displaced=0\n",
        call("budget/show", "port=noisy"),
    )
    call("budget/set", "port=2,masks=10,megaflows=50", "connections=0")
    assert re.search(r"port=2,megaflows=50/50,masks=[1-8]/10,connections=0,", call("budget/show"))
    assert "checked 50 megaflows: 0 wrong" in call("audit")
    call("budget/del", "port=2")
    assert re.search(r"port=2,megaflows=50,masks=\d/1024,", call("budget/show"))


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("budget/set", "write budget/set"),
        ("budget/set masks=5 port=9,masks=5", "no port '9'"),
        ("budget/set masks=5 port=far,connections=5", "is a tunnel"),
        ("budget/set port=noisey,masks=5", "did you mean 'noisy'"),
        ("budget/set mask=5", "did you mean 'masks'"),
        ("budget/set masks=-1", "write a number"),
        ("budget/set masks=1,masks=2", "twice"),
        ("budget/set port=1", "sets nothing"),
        ("budget/set masks", "is not a budget"),
        ("budget/del 2", "write port=PORT"),
    ],
)
def test_a_bad_command_changes_nothing(call, words, complaint):
    before = call("budget/show").splitlines()[0]
    with pytest.raises(P4vsError, match=complaint):
        call(*words.split())
    assert call("budget/show").splitlines()[0] == before


def test_a_bad_option_is_refused(folder, tmp_path):
    replay = "replay", folder, f"--in=1={write_pcap(tmp_path / 'in.pcap', [(0, udp())])}", f"--out={tmp_path}/out"
    assert "--budget: unknown budget 'flows'" in refusal(*replay, "--budget=flows=1")
    assert "no port '9'" in refusal(*replay, "--budget=port=9,masks=1")
    assert not list(tmp_path.glob("out/*"))
