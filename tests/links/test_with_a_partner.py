"""Bonds, BFD and mirrors on a live p4vs, with a real Open vSwitch at the far end of its cables."""

import json
import re
import signal

import pytest

from tests.links.support import LACP, Site, enabled, fail_over_by_bfd, ip, states
from tests.support.command import daemon
from tests.support.hosts import Network, copies_a_file
from tests.support.userspace_ovs import Host, p4vs_host, until, userspace_ovs

BFD = "bfd:enable=true bfd:min_rx=100 bfd:mult=10"


@pytest.fixture(scope="module")
def lasting_site():
    with Network() as network:
        site = Site(network)
        with p4vs_host(site.near) as site.ours, userspace_ovs(site.far) as site.theirs:
            yield site


@pytest.fixture
def site(lasting_site):
    site = lasting_site
    for host, port in ((site.ours, "port1"), (site.theirs, "port2")):
        host.vsctl(f"add-br br0 -- set bridge br0 datapath_type=netdev -- add-port br0 {port}")
    yield site
    try:
        assert " 0 wrong" in site.ours.appctl("audit")
        assert not [line for line in site.ours.switch.said if "Traceback" in line]
        until(lambda: not site.balance()["unaccounted"])
    finally:
        for host in (site.ours, site.theirs):
            host.vsctl(" -- ".join(f"del-br {bridge}" for bridge in host.vsctl("list-br").split()))


def test_lacp(site):
    ours, theirs = site.ours, site.theirs
    ours.vsctl(f"add-bond br0 bond eth1 eth2 lacp=active {LACP} other_config:bond-rebalance-interval=1000")
    assert not enabled(ours)
    theirs.vsctl(f"add-bond br0 bond eth1 eth2 lacp=passive {LACP}")
    until(lambda: enabled(ours) == enabled(theirs) == ["eth1", "eth2"])
    assert copies_a_file(site.one, site.two, "10.0.0.2", 1 << 20)
    until(lambda: "kB load" in ours.appctl("bond/show"))
    until(lambda: ours.get("interface", "eth1", "lacp_current") is True)

    def party(host, who):
        return re.findall(rf"{who} (.*)", host.appctl("lacp/show bond"))

    until(lambda: party(ours, "actor") == party(theirs, "partner") and party(ours, "partner") == party(theirs, "actor"))
    layouts = [re.sub(r": .*", "", host.appctl("lacp/show")) for host in (ours, theirs)]
    assert layouts[0] == layouts[1]

    before = [int(site.sent_on(n)) for n in (1, 2)]
    spray = "import socket\nfor n in range(400): socket.socket(2, 2).sendto(b'', ('10.0.0.2', 1000 + n))"
    with site.one.python(spray) as sender:
        assert sender.wait() == 0
    until(lambda: all(int(site.sent_on(n)) - before[n - 1] > 100 for n in (1, 2)))
    assert len(ours.appctl("dpctl/dump-flows").splitlines()) < 100

    with site.silent(1):
        until(lambda: enabled(ours) == enabled(theirs) == ["eth2"])
        assert site.one.pings("10.0.0.2") and copies_a_file(site.one, site.two, "10.0.0.2", 1 << 20)
    until(lambda: enabled(ours) == enabled(theirs) == ["eth1", "eth2"])
    assert site.balance()["out"]["link_protocols"] > 4
    ours.vsctl("del-bond-iface eth1")
    until(site.is_joined)


def test_a_passive_bond_falls_back_until_its_partner_speaks(site):
    ours, theirs = site.ours, site.theirs
    theirs.vsctl("add-port br0 eth1 -- add-port br0 eth2")
    ours.vsctl(f"add-bond br0 bond eth1 eth2 lacp=passive {LACP}")
    assert not site.is_joined()
    ours.vsctl("set port bond other_config:lacp-fallback-ab=true")
    until(site.is_joined)
    assert "lacp_status: configured" in ours.appctl("bond/show")
    theirs.vsctl(f"del-port eth1 -- del-port eth2 -- add-bond br0 bond eth1 eth2 lacp=active {LACP}")
    until(lambda: "lacp_status: negotiated" in ours.appctl("bond/show") and site.is_joined())


@pytest.mark.parametrize("mode", ["active-backup", "balance-slb"])
def test_a_plain_switch_is_told_of_a_failover(site, mode):
    ours, theirs = site.ours, site.theirs
    theirs.vsctl("add-port br0 eth1 -- add-port br0 eth2 -- set interface eth1 ofport_request=11")
    ours.vsctl(f"add-bond br0 bond eth1 eth2 bond_mode={mode}")
    assert ours.appctl("bond/list").splitlines()[1:] == [f"bond\t{mode}\t0\teth1, eth2"]
    site.one.run("sh", "-c", "echo 1 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6; ip neighbour flush all")
    answer = site.one.run("ping", "-c5", "-i0.05", "10.0.0.2").stdout
    assert " 0% packet loss" in answer and "DUP" not in answer
    mac = json.loads(site.one.run("ip", "-json", "link", "show", "eth0").stdout)[0]["address"]

    def far_side_has_it_on():
        return [
            1 if line.split()[0] == "11" else 2 for line in theirs.appctl("fdb/show br0").splitlines() if mac in line
        ]

    site.one.run("ip", "neighbour", "flush", "all")  # so that it has nothing to say
    [used] = far_side_has_it_on()
    with site.unplugged(used):
        until(lambda: far_side_has_it_on() == [3 - used])
        assert enabled(ours) == [f"eth{3 - used}"] and site.is_joined()
        refused = ours("ovs-appctl", "bond/set-active-member", "bond", f"eth{used}", check=False)
        assert refused.returncode and "is disabled" in refused.stderr
    until(lambda: len(enabled(ours)) == 2)
    assert ours.appctl(f"bond/set-active-member bond eth{used}") == "done\n"
    until(lambda: ours.get("port", "bond", "bond_active_slave") == ours.get("interface", f"eth{used}", "mac_in_use"))
    assert site.one.pings("10.0.0.2")


def test_bfd_moves_a_fast_failover_group(site):
    for host, port in ((site.ours, "port1"), (site.theirs, "port2")):
        fail_over_by_bfd(host, port, BFD)
    until(lambda: states(site, "eth1") == ["true", "true"])
    ours, theirs = (host.get("interface", "eth1", "bfd_status") for host in (site.ours, site.theirs))
    assert ours.keys() == theirs.keys() and ours["state"] == theirs["remote_state"] == "up"
    layouts = [re.sub(r": .*", "", host.appctl("bfd/show")) for host in (site.ours, site.theirs)]
    assert layouts[0] == layouts[1]
    before = site.sent_on(2)
    assert site.one.pings("10.0.0.2") and site.sent_on(2) == before
    with site.silent(1):
        until(lambda: states(site, "eth1") == ["false", "false"])
        assert site.one.pings("10.0.0.2") and site.sent_on(2) != before
    until(lambda: states(site, "eth1") == ["true", "true"])
    site.ours.vsctl("set interface eth1 bfd:cpath_down=true bfd:min_rx=300")
    until(lambda: states(site, "eth1") == ["true", "false"])
    until(lambda: "TX Interval: Approx 300ms" in site.theirs.appctl("bfd/show eth1"))
    site.ours.vsctl("clear interface eth1 bfd")
    assert site.ours.get("interface", "eth1", "bfd_status") == {}


def test_bfd_on_a_tunnel_over_a_bond_feeds_bundle(site):
    """As OVN sets it up."""
    for number, host in enumerate((site.ours, site.theirs), 1):
        host.vsctl("add-br phy -- set bridge phy datapath_type=netdev")
        host.vsctl(f"add-bond phy bond eth1 eth2 lacp=active {LACP}")
        ip(host.namespace, f"address add 192.0.2.{number}/24 dev phy", "link set phy up")
        options = f"type=geneve options:key=flow options:remote_ip=192.0.2.{3 - number}"
        host.vsctl(f"add-port br0 tun -- set interface tun {options} {BFD} bfd:check_tnl_key=true bfd:oam=true")
    site.ours.ofctl("add-flow br0 in_port=port1,actions=bundle(eth_src,0,active_backup,ofport,members:tun,LOCAL)")

    def status():
        return site.ours.get("interface", "tun", "bfd_status")

    def chosen():
        return re.search(r"the port is (\w+)", site.ours.appctl("ofproto/trace br0 in_port=port1"))[1]

    until(lambda: states(site, "tun") == ["true", "true"])
    assert site.one.pings("10.0.0.2") and chosen() == str(site.ours.get("interface", "tun", "ofport"))
    site.ours("ip", "link", "set", "br0", "up")
    site.ours.vsctl("set interface tun bfd:forwarding_if_rx=true")
    with site.two.python("import os; os.execlp('ping', 'ping', '-qi0.05', '10.0.0.1')") as traffic:
        try:
            site.theirs.vsctl("clear interface tun bfd")
            until(lambda: {"state": "down", "forwarding": "true"}.items() <= status().items())
        finally:
            traffic.kill()
    site.ours.vsctl("remove interface tun bfd forwarding_if_rx")
    until(lambda: chosen() == "LOCAL")
    assert status()["diagnostic"] == "Control Detection Time Expired"


def test_a_mirror_row(site):
    ours = site.ours
    ours.vsctl("add-port br0 port3 -- add-port br0 eth1")
    site.theirs.vsctl("add-port br0 eth1")
    ours.ofctl("add-flow br0 priority=2,ipv6,actions=drop")
    assert site.one.pings("10.0.0.2") and site.three.pings("10.0.0.2")
    ours.vsctl(
        "-- --id=@in get port port1 -- --id=@out get port port3 -- set bridge br0 mirrors=@m "
        "-- --id=@m create mirror name=span select_src_port=@in select_dst_port=@in output_port=@out snaplen=60"
    )
    listener = """
import socket
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3)) as raw:
    raw.bind(("eth0", 3)), raw.settimeout(60), print(flush=True)
    frames = (frame for frame in iter(lambda: raw.recv(999), None) if frame[12:14] == b"\\x08\\0")
    print([(len(frame := next(frames)), frame[34]) for _ in range(6)])
"""
    with site.three.python(listener) as copies:
        copies.stdout.readline()
        assert site.one.pings("10.0.0.2")
        assert copies.stdout.read().strip() == str([(60, 8), (60, 0)] * 3)
    assert site.three.run("ping", "-c1", "-W0.3", "10.0.0.2", check=False).returncode
    until(lambda: ours.get("mirror", "span", "statistics").get("tx_packets", 0) >= 6)
    ours.vsctl("clear mirror span output_port")
    ours.switch.until("give it an output_port or an output_vlan")
    site.three.run("ip", "neighbour", "flush", "all")
    assert site.three.pings("10.0.0.2")


def test_each_bridge_has_its_own_mirrors_and_one_may_lead_to_a_tunnel(site):
    ours = site.ours
    ours.vsctl("add-br br1 -- add-port br1 port3 -- add-port br0 there -- add-port br1 back")
    ours.vsctl("set interface there type=patch options:peer=back -- set interface back type=patch options:peer=there")
    for bridge, key in (("br0", 7), ("br1", 8)):
        ours.vsctl(f"add-port {bridge} t{key} -- set interface t{key} type=gre options:remote_ip=192.0.2.{key}")
        mirror = f"--id=@m create mirror name={bridge} select_all=true output_port=@t"
        ours.vsctl(f"-- --id=@t get port t{key} -- {mirror} -- set bridge {bridge} mirrors=@m")
    actions = ours.appctl("ofproto/trace br0 in_port=port1,dl_src=02:00:00:00:00:01").rpartition("Datapath actions:")[2]
    assert re.findall(r"dst=192.0.2.(\d)", actions) == ["7", "8"]
    assert site.one.pings("10.0.0.3")


def test_lacp_goes_on_while_a_new_controller_waits_for_its_rules(network):
    site, bridge = Site(network), "add-br br0 -- set bridge br0 datapath_type=netdev -- add-port br0"
    with Host(site.near) as ours, userspace_ovs(site.far) as theirs:
        address = f"--p4runtime=unix:{ours.folder}/p4runtime"
        with daemon("datapath", address, "--buffers=8191", prefix=ours.prefix):
            with ours.p4vs(address, status=-signal.SIGKILL) as first:
                for host, port in ((ours, "port1"), (theirs, "port2")):
                    host.vsctl(f"{bridge} {port} -- add-bond br0 bond eth1 eth2 lacp=active {LACP}")
                until(lambda: len(enabled(ours)) == 2 and site.is_joined())
                first.process.kill()
            ours.vsctl("--no-wait set open . other_config:flow-restore-wait=true")
            with ours.p4vs(address):
                until(lambda: enabled(ours) == enabled(theirs) == ["eth1", "eth2"])
                assert ours.appctl("flow-restore-wait") == "true\n"
                ours.vsctl("clear open . other_config")
                until(site.is_joined)
                assert " 0 wrong" in ours.appctl("audit")
