"""p4vs and a real Open vSwitch, joined by two cables. Each has a host behind it.

    host 1 -- p4vs ==(near1, near2)== the wires' namespace ==(far1, far2)== Open vSwitch -- host 2

A cable is a process that relays frames, so that it can go silent and keep its carrier.
"""

import json
import re
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.hosts import Network, copies_a_file
from tests.support.userspace_ovs import p4vs_host, until, userspace_ovs

LACP = "bond_mode=balance-tcp other_config:lacp-time=fast"
BFD = "bfd:enable=true bfd:min_rx=100 bfd:mult=10"
_RELAY = """
import contextlib, select, socket
ends = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW) for _ in range(2)]
ends[0].bind(("near{n}", 3)), ends[1].bind(("far{n}", 3)), print(flush=True)
while True:
    for end in select.select(ends, [], [])[0]:
        with contextlib.suppress(OSError):
            ends[1 - ends.index(end)].send(end.recv(2000))
"""


def ip(namespace, *lines):
    subprocess.run([*namespace.prefix, "ip", "-batch", "-"], input="\n".join(lines), text=True, check=True)


class Site:
    def __init__(self, network):
        self.near, self.far, self.wires = network.switch, network._namespace("far"), network._namespace("wires")
        for each in (self.near, self.far, self.wires):
            each.run("sh", "-c", "echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6")
        self.one, self.two, self.three = (network.add_host(number) for number in (1, 2, 3))
        ip(self.near, f"link set port2 netns {self.far.name}")
        ip(self.far, "link set port2 up")
        self.two.run("ethtool", "-K", "eth0", "tx", "off")
        self._relays = {}
        for n in (1, 2):
            for side, namespace in (("near", self.near), ("far", self.far)):
                ip(self.wires, f"link add {side}{n} up type veth peer eth{n} netns {namespace.name}")
                ip(namespace, f"link set eth{n} arp off up")
                namespace.run("ethtool", "-K", f"eth{n}", "tx", "off")
            self.mend(n)
            network.callback(self.cut, n)

    def mend(self, n):
        self._relays[n] = self.wires.python(_RELAY.format(n=n))
        assert self._relays[n].stdout.readline()

    def cut(self, n):
        with self._relays[n] as relay:
            relay.kill()

    @contextmanager
    def silent(self, n):
        self.cut(n)
        try:
            yield
        finally:
            self.mend(n)

    @contextmanager
    def unplugged(self, n):
        ip(self.wires, f"link set near{n} down", f"link set far{n} down")
        try:
            yield
        finally:
            ip(self.wires, f"link set near{n} up", f"link set far{n} up")

    def sent_on(self, n):
        return self.ours.ofctl(f"dump-ports br0 eth{n}").partition("tx pkts=")[2].partition(",")[0]

    def is_joined(self):
        return self.two.run("ping", "-c1", "-W0.5", "10.0.0.1", check=False).returncode == 0

    def balance(self):
        return json.loads(self.ours.appctl("drops/show --json"))["balance"]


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


def enabled(host):
    return re.findall(r"member (\w+): enabled", host.appctl("bond/show bond"))


def test_lacp(site):
    ours, theirs = site.ours, site.theirs
    ours.vsctl(f"add-bond br0 bond eth1 eth2 lacp=active {LACP}")
    assert not enabled(ours)
    theirs.vsctl(f"add-bond br0 bond eth1 eth2 lacp=passive {LACP}")
    until(lambda: enabled(ours) == enabled(theirs) == ["eth1", "eth2"])
    assert copies_a_file(site.one, site.two, "10.0.0.2", 1 << 20)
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


def states(site, name):
    return [host.get("interface", name, "bfd_status").get("forwarding") for host in (site.ours, site.theirs)]


def test_bfd_moves_a_fast_failover_group(site):
    for host, port in ((site.ours, "port1"), (site.theirs, "port2")):
        host.ofctl("del-flows br0")
        host.vsctl(f"add-port br0 eth1 -- add-port br0 eth2 -- set interface eth1 {BFD}")
        buckets = "bucket=watch_port=eth1,output:eth1,bucket=watch_port=eth2,output:eth2"
        host.ofctl(f"-O OpenFlow13 add-group br0 group_id=1,type=ff,{buckets}")
        host.ofctl(f"-O OpenFlow13 add-flow br0 in_port={port},actions=group:1")
        host.ofctl(f"add-flow br0 priority=0,actions={port}")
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

    def chosen():
        return re.search(r"the port is (\w+)", site.ours.appctl("ofproto/trace br0 in_port=port1"))[1]

    until(lambda: states(site, "tun") == ["true", "true"])
    assert site.one.pings("10.0.0.2") and chosen() == str(site.ours.get("interface", "tun", "ofport"))
    site.ours("ip", "link", "set", "br0", "up")
    site.theirs.vsctl("clear interface tun bfd")
    until(lambda: chosen() == "LOCAL")
    assert site.ours.get("interface", "tun", "bfd_status")["diagnostic"] == "Control Detection Time Expired"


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
