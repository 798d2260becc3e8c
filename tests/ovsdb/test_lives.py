"""The database, the controller and the datapath each go and come back."""

import json
import os
import signal
import subprocess

import pytest

from tests.support.command import P4VS, daemon, p4vs, refusal
from tests.support.userspace_ovs import Host, p4vs_host, until, userspace_ovs

BRIDGE = "add-br br0 -- set bridge br0 datapath_type=netdev -- add-port br0 port1 tag=5 -- add-port br0 port2 tag=5"


@pytest.fixture
def one(network):
    one, _ = network.add_host(1), network.add_host(2)
    return one


def test_forwarding_outlasts_the_database_and_the_datapath(network, one):
    with p4vs_host(network.switch) as host:
        host.vsctl(BRIDGE)
        host.server.kill()
        host.switch.until("lost; the bridges stay")
        assert one.pings("10.0.0.2")
        host.start_database()
        host.vsctl("set port port2 tag=6")
        assert not one.pings("10.0.0.2")
        host.vsctl("set port port2 tag=5")
        os.kill(host.switch.children()[0], signal.SIGKILL)
        host.switch.until("restarted the target")
        assert one.pings("10.0.0.2")
    assert not list(host.folder.glob("*.mgmt"))


def test_the_commands_of_p4vs_see_the_bridges_and_an_upgrade_keeps_them(network, one, tmp_path):
    control = f"--unixctl={tmp_path}/control"
    with p4vs_host(network.switch, control) as host:
        host.vsctl(f"{BRIDGE} -- add-port br0 own tag=5 -- set interface own type=internal")
        host("ip", "address", "add", "10.0.0.100/24", "dev", "own")
        host("ip", "link", "set", "own", "up")
        host.ofctl("add-flow br0 icmp,nw_dst=10.0.0.2,actions=drop")
        assert one.pings("10.0.0.100") and not one.pings("10.0.0.2")
        drops = p4vs("drops", control, "--port=port1").stdout
        assert "(port1)" in drops and "nw_dst=10.0.0.2" in drops
        assert json.loads(host.appctl("monitor/snapshot"))["levels"]["rules"] == 2
        host.appctl("budget/set port=port1,masks=32")
        assert "upgraded" in p4vs("upgrade", control).stdout
        host.vsctl("del-port port2 -- add-br br1 -- add-port br1 port2")
        assert one.pings("10.0.0.100")
        until(lambda: not json.loads(host.appctl("drops/show --json"))["balance"]["unaccounted"])


def test_the_switch_may_start_before_the_database_has_a_row(network, one):
    with Host(network.switch) as host:
        host(
            "ovsdb-client",
            "transact",
            host.database,
            '["Open_vSwitch",{"op":"delete","table":"Open_vSwitch","where":[]}]',
        )
        with host.p4vs("--buffers=8191"):
            host.vsctl(BRIDGE)
            assert one.pings("10.0.0.2")


def test_a_new_controller_takes_over_ports_and_megaflows(network, one):
    with Host(network.switch) as host:
        address = f"unix:{host.folder}/p4runtime"
        with daemon("datapath", f"--p4runtime={address}", "--buffers=8191", prefix=host.prefix):
            with host.p4vs(f"--p4runtime={address}", status=-signal.SIGKILL) as first:
                host.vsctl(f"{BRIDGE} -- set interface port1 ofport_request=7")
                host.vsctl("clear interface port1 ofport_request")
                assert one.pings("10.0.0.2")
                first.process.kill()
                assert one.pings("10.0.0.2")
            with host.p4vs(f"--p4runtime={address}") as second:
                assert any("kept" in line for line in second.said), second.said
                assert one.pings("10.0.0.2")
                host.vsctl("set port port2 tag=6")
                assert host.get("interface", "port1", "ofport") == 7
                assert not one.pings("10.0.0.2")


def test_a_host_moves_from_open_vswitch_and_back(network, one):
    with userspace_ovs(network.switch) as host:
        host.vsctl(BRIDGE)
        assert one.pings("10.0.0.2")
        refused = subprocess.run([*host.prefix, *P4VS, "run", "--ovsdb", host.database], capture_output=True, text=True)
        assert "another switch serves" in refused.stderr
        host.appctl("exit")
        until(lambda: not (host.folder / "ovs-vswitchd.pid").exists())
        with host.p4vs("--buffers=8191"):
            assert host.appctl("version").startswith("p4vs") and one.pings("10.0.0.2")
        host.start("ovs-vswitchd", "--disable-system", "--pidfile")
        host.vsctl("set port port1 other_config:any=thing")
        assert host.appctl("version").startswith("ovs-vswitchd") and one.pings("10.0.0.2")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--ovsdb=tcp:127.0.0.1:6640"], "write unix:"),
        (["--ovsdb=unix:db.sock", "flows.txt"], "RULES does not go with --ovsdb"),
        (["--ovsdb=unix:db.sock", "--port=1=eth0"], "ovs-vsctl add-port"),
        (["--ovsdb=unix:db.sock", "--target=bmv2"], "bmv2 cannot add ports"),
        (["--ovsdb=unix:db.sock"], "start ovsdb-server first"),
    ],
)
def test_a_wrong_command_line_is_refused(tmp_path, arguments, cause):
    assert cause in refusal("run", *arguments, cwd=tmp_path)
