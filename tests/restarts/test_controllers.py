"""Controllers that come and go on one `p4vs datapath`, as a user runs them."""

import json
import re
import resource
import signal
import subprocess
from contextlib import ExitStack
from random import Random
from types import SimpleNamespace

import pytest
from finsy.proto import p4r

from bench import restarts
from p4vs._cache.messages import Messages, Reason, Upcall
from p4vs._cache.port_map import PortMap
from p4vs._cache.settings import CacheCounts
from p4vs._drops.ledger import Ledger
from p4vs._p4runtime.program import builtin_program
from p4vs._p4runtime.schema import Schema
from p4vs._switch.fences import Fences
from tests.monitoring.support import findings
from tests.openflow.support import appctl, ask, lines_of
from tests.support.command import P4VS, Daemon, daemon, refusal
from tests.support.ovs import require_ovs

DUMPS = ("dump-flows", "dump-groups", "dump-meters", "dump-tlv-map", "get-frags")


class Site(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.address = folder, f"--p4runtime=unix:{folder}/p4runtime"
        self.options = self.address, f"--listen=punix:{folder}/openflow", f"--unixctl={folder}/control"

    def start(self, *options, until="forwarding on"):
        process = subprocess.Popen([*P4VS, "run", *self.options, *options], stderr=subprocess.PIPE, text=True)
        self.callback(process.wait)
        self.callback(process.kill)
        (running := Daemon(process)).until(until)
        return running

    def ofctl(self, *words):
        return ask(self.folder / "openflow", *words, version="OpenFlow15")

    def appctl(self, *words):
        done = appctl(self.folder / "control", *words)
        return done.stdout + done.stderr

    def dumps(self):
        return [line for dump in DUMPS for line in lines_of(self.ofctl(dump, *["--no-stats"] * (dump == DUMPS[0])))]


@pytest.fixture
def site(network, tmp_path):
    require_ovs()
    with Site(tmp_path) as made:
        made.host, _ = network.add_host(1), network.add_host(2)
        ports = ("--port=1=port1", "--port=2=port2", "--buffers=8191")
        made.enter_context(daemon("datapath", made.address, *ports, prefix=network.switch.prefix))
        yield made


def kill(controller):
    controller.process.kill()
    controller.process.wait()


def test_kills_and_takeovers_lose_no_packet_of_established_flows(network, tmp_path):
    with restarts.Rig(network, tmp_path, keeps_state=False) as rig:
        rig.start_primary()
        with rig.traffic(rate=100) as counts:
            restarts.restart(rig, 1, Random(1))
            rules = tmp_path / "flows.txt"  # the same ways, by other entries and recirculation ids
            rules.write_text(rules.read_text().replace("ct(nat", "load:1->reg5[],ct(nat") + "udp,tp_dst=9,actions=drop")
            restarts.restart(rig, 1, Random(1))
            assert re.search("removed [1-9]", "".join(rig.primary.said))
            restarts.take_over(rig, 1)
    assert {flow: count["lost"] for flow, count in counts.items() if count["sent"] > 50} == dict.fromkeys(
        restarts.FLOWS, 0
    )


def test_a_standby_takes_the_state_and_the_sockets_and_yields_to_a_higher_id(site, tmp_path):
    state = f"--state={tmp_path}/state"
    primary = site.start(state)
    standby = site.start(state, "--standby", until="standing by")
    for change in (
        ("add-tlv-map", "{class=0x102,type=0x80,len=4}->tun_metadata0"),
        ("add-meter", "meter=1,pktps,band=type=drop,rate=100000"),
        ("add-group", "group_id=1,type=all,bucket=1,bucket=2"),
        ("add-flow", "cookie=0x2a,idle_timeout=500,send_flow_rem,ip,actions=meter:1,ct(commit,table=1)"),
        ("add-flow", "table=1,actions=group:1", "--bundle"),
        ("add-flow", "priority=0,actions=normal"),
        ("set-frags", "nx-match"),
    ):
        assert site.ofctl(*change) == ""
    before = site.dumps()
    assert site.host.pings("10.0.0.2")
    kill(primary)
    assert "repaired 0" in standby.until("megaflows")
    standby.until("forwarding on")
    assert site.dumps() == before and "icmp" in site.appctl("dpctl/dump-conntrack")
    assert "0 wrong" in site.appctl("audit")

    usurper = site.start(state, "--election-id=3,0")
    assert "another controller has taken the target" in standby.until("error") and standby.process.wait(60) == 1
    kill(usurper)
    site.start(state)  # though the target remembers a higher id
    assert site.dumps() == before and site.host.pings("10.0.0.2")


def test_a_standby_follows_a_hung_primary_with_all_that_was_changed(site, tmp_path):
    (tmp_path / "flows.txt").write_text("in_port=1,actions=2\n")
    options = tmp_path / "flows.txt", f"--state={tmp_path}/state", "--standby"
    primary, standby = site.start(*options, "--watchdog=5"), site.start(*options, until="standing by")
    standby.process.send_signal(signal.SIGHUP)  # a reload would discard the rule below
    assert site.ofctl("add-flow", "in_port=2,actions=1") == site.appctl("budget/set", "port=1,connections=3") == ""
    before = site.dumps()
    primary.process.send_signal(signal.SIGSTOP)
    standby.until("forwarding on")
    assert primary.process.wait() == -signal.SIGKILL and site.host.pings("10.0.0.2")
    assert site.dumps() == before and "connections=0/3" in site.appctl("budget/show", "port=1")


def test_a_controller_that_does_not_fit_the_target_deposes_nobody(site, tmp_path):
    site.start()
    (tmp_path / "ports.txt").write_text("1 only dummy\n")
    for option, cause in (
        ("--budget=port=9,masks=3", "no port '9'"),
        (f"--ports={tmp_path}/ports.txt", "port 2 is not in the ports file"),
        (tmp_path / "absent.txt", "absent.txt"),
    ):
        assert cause in refusal("run", site.address, "--election-id=9,0", option)
    assert site.ofctl("add-flow", "actions=normal") == "" and site.host.pings("10.0.0.2")


def test_a_primary_whose_host_vanishes_loses_its_seat(network):
    far, address = network.add_host(1), "--p4runtime=10.0.0.9:9559"
    network.switch.run("ip", "address", "add", "10.0.0.9/24", "dev", "port1")
    with (
        daemon("datapath", address, "--buffers=8191", prefix=network.switch.prefix),
        daemon("run", address, prefix=far.prefix, status=-signal.SIGKILL) as primary,
    ):
        far.run("ip", "link", "set", "eth0", "down")
        kill(primary)  # of which the target hears nothing
        with daemon("run", address, "--standby", prefix=network.switch.prefix) as standby:
            assert "taking over" in "".join(standby.said)


def test_entries_wait_for_rules_that_come_over_openflow(site, tmp_path):
    (tmp_path / "flows.txt").write_text("in_port=1,actions=2\nin_port=2,actions=1\n")
    kill(site.start(tmp_path / "flows.txt"))
    told = site.start("--flow-restore-wait")
    assert site.ofctl("add-flow", "in_port=1,actions=2") == "" and site.host.pings("10.0.0.2")
    assert (site.appctl("flow-restore-wait"), "wait for their rules" in site.appctl("audit")) == ("true\n", True)
    site.host.pings("10.0.0.2", "-c1", "-s2000")  # fragments are always learned
    told.process.send_signal(signal.SIGUSR1)
    assert json.loads(told.until("upcalls").removeprefix("p4vs: "))["drops"]["restoring"] > 0
    assert (
        site.ofctl("add-flow", "in_port=2,actions=1") == "" and site.appctl("flow-restore-wait", "false") == "false\n"
    )
    assert "kept 2, repaired 0, removed 0" in told.until("found") and site.host.pings("10.0.0.2", "-s2000")
    kill(told)

    by_default = site.start()
    assert site.host.pings("10.0.0.2") and site.ofctl("add-flow", "in_port=1,actions=2") == ""
    by_default.until("found")
    assert not site.host.pings("10.0.0.2", "-c1")


def test_a_switch_with_its_own_target_refuses_what_it_cannot_save(tmp_path):
    require_ovs()
    site, ports = Site(tmp_path), [f"--port={n}=dpdk:net_null{n},no-rx=1" for n in (1, 2)]
    run = ("run", *site.options[1:], *ports, "--buffers=8191", f"--state={tmp_path}/state")
    with daemon(*run, status=-signal.SIGKILL) as switch:
        assert site.ofctl("add-flow", "ip,actions=ct(table=1)") == ""
        trace = site.appctl("ofproto/trace", "in_port=1,ip")
        size = (tmp_path / "state/state").stat().st_size
        resource.prlimit(switch.process.pid, resource.RLIMIT_FSIZE, (size, size))
        assert "TABLE_FULL" in site.ofctl("add-flow", "tcp6,tp_dst=80,actions=ct(commit,table=2)")
        assert "File too large" in switch.until("cannot write")
        assert "budgets stay as they were" in site.appctl("budget/set", "masks=5")
        assert "masks=1024" in site.appctl("budget/show")
        assert "unwritable state" in findings(tmp_path / "control")
        before = site.dumps()
        kill(switch)
    with daemon(*run):
        assert site.dumps() == before and "tcp6" not in "".join(before)
        assert re.search(r"recirc\(\w+\)", trace)[0] in site.appctl("ofproto/trace", "in_port=1,ip")


def test_a_fence_of_an_earlier_controller_does_not_pass_for_ours():
    messages, sent = Messages(Schema(builtin_program().p4info), PortMap.of([1])), []
    cache = SimpleNamespace(counts=CacheCounts(upcalls=1), upcalls=SimpleNamespace(ledger=Ledger()))
    controller = SimpleNamespace(messages=messages, cache=cache, client=SimpleNamespace(send=sent.append))

    def returned(message):
        return Upcall(p4r.PacketOut.FromString(message).payload[:-1] + b"\1", 0, b"", reason=Reason.FENCE)

    next(Fences(controller).wait())
    has_passed = next((fences := Fences(controller)).wait())
    fences.note(returned(sent[0]))
    assert not has_passed()
    fences.note(returned(sent[1]))
    assert has_passed()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--port=1=a --standby", "give --p4runtime"),
        ("--port=1=a --watchdog=9", "give --p4runtime"),
        ("--p4runtime=unix:p --flow-restore-wait", "give --unixctl"),
        ("--p4runtime=unix:p --election-id=7", "write two 64-bit numbers"),
        ("--p4runtime=unix:p --state=file", "it is not a folder"),
    ],
)
def test_bad_options(tmp_path, options, message):
    (tmp_path / "file").touch()
    assert message in refusal("run", *options.split(), cwd=tmp_path)
