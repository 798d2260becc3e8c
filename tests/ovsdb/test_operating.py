"""What operators and their agents do to a switch that is in service."""

import json
import re
import subprocess
from contextlib import ExitStack
from itertools import combinations
from random import Random

import pytest

from tests.ovsdb.test_bridges import TWO_PORTS, misses
from tests.support.userspace_ovs import until


def reaches(one, address):
    return one.run("ping", "-c1", "-i0.2", "-w20", address, check=False).returncode == 0


def test_mod_port_and_linux_switch_the_same_link(host, hosts):
    def is_up(name):
        return "UP" in json.loads(host("ip", "-json", "link", "show", name).stdout)[0]["flags"]

    host.vsctl(TWO_PORTS)
    host.vsctl("wait-until interface br0 admin_state=down")
    assert host.ofctl("show br0").count("PORT_DOWN") == 1
    host.ofctl("mod-port br0 br0 up")
    assert is_up("br0")
    host.ofctl("mod-port br0 port2 down")
    host.vsctl("wait-until interface port2 admin_state=down link_state=down")
    assert not is_up("port2") and misses(hosts[1], "10.0.0.2")
    host("ip", "link", "set", "port2", "up")
    host.vsctl("wait-until interface port2 admin_state=up link_state=up")
    assert "PORT_DOWN" not in host.ofctl("show br0") and reaches(hosts[1], "10.0.0.2")


def test_a_bridge_has_its_own_description_and_way_of_learning(host):
    def learn(count):
        for number in range(count):
            host.ofctl(f"packet-out br0 in_port=port1,packet={'ff' * 6}02000000aa{number:02x}88b5,actions=NORMAL")
        return host.appctl("fdb/show br0").count("02:00:00:00:aa")

    def forwards_bpdus():
        return "actions: drop" not in host.appctl("ofproto/trace br0 in_port=port1,dl_dst=01:80:c2:00:00:00")

    host.vsctl(TWO_PORTS)
    assert learn(12) == 12 and not forwards_bpdus()
    host.vsctl(
        "set bridge br0 other_config:mac-table-size=10 other_config:forward-bpdu=true"
        f" other_config:dp-desc=leaf other_config:dp-sn={'7' * 40}"
    )
    assert learn(0) == 0 and 8 <= learn(12) <= 10 and forwards_bpdus()
    assert f"Serial Num: {'7' * 31}\nDP Description: leaf" in host.ofctl("dump-desc br0")


def test_a_controller_may_name_the_run_folder_by_a_link(host, tmp_path):
    (tmp_path / "run").symlink_to(host.folder)
    host.vsctl(f"add-br br0 -- set-controller br0 punix:{tmp_path}/run/br0.other")
    assert "LOCAL(br0)" in host.ofctl(f"show unix:{host.folder}/br0.other")


def test_a_new_probe_interval_holds_for_a_controller_that_is_connected(host):
    host.vsctl("add-br br0 -- set-controller br0 unix:silent")
    row = host.vsctl("get bridge br0 controller").strip("[]")
    host.vsctl(f"set controller {row} inactivity_probe=0")
    awaits_an_echo = f"""
import socket
with socket.socket(socket.AF_UNIX) as server:
    server.bind("{host.folder}/silent")
    server.listen()
    switch = server.accept()[0]
    switch.settimeout(30)
    switch.sendall(bytes.fromhex("0400000800000001"))
    while switch.recv(99)[1] != 2:
        pass
"""
    with host.namespace.python(awaits_an_echo) as controller:
        host.vsctl(f"wait-until controller {row} is_connected=true")
        host.vsctl(f"set controller {row} inactivity_probe=1000")
    assert controller.returncode == 0


@pytest.mark.parametrize(("own", "far", "length"), [("10.0.0.100", "10.0.0.1", 24), ("fd00::100", "fd00::1", 64)])
def test_a_far_end_with_a_new_mac_is_known_as_soon_as_it_asks_for_us(host, hosts, own, far, length):
    host.vsctl("add-br br0 -- add-port br0 port1 -- add-br br1")
    host.vsctl(f"add-port br1 far -- set interface far type=vxlan options:remote_ip='\"{far}\"'")
    host("ip", "address", "add", f"{own}/{length}", "dev", "br0", *["nodad"] * (length == 64))
    host("ip", "link", "set", "br0", "up")
    host.vsctl("wait-until interface far status:tunnel_egress_iface=br0")
    for mac in ("02:00:00:00:bb:01", "02:00:00:00:bb:02"):
        hosts[1].run("ip", "link", "set", "eth0", "address", mac)
        assert reaches(hosts[1], own)
        host.vsctl("set bridge br1 external_ids:any=thing")
        host.appctl("revalidator/wait")
        assert re.search(rf"{far} +{mac}", host.appctl("tnl/neigh/show"))


class Site:
    """Three bridges that patches may join in a row, and the hosts' ports. Each method gives a change, and notes it."""

    def __init__(self, rng):
        self.rng, self.patched = rng, set()
        self.places = {}  # each port's bridge and VLAN

    def move_port(self):
        number = self.rng.randint(1, 4)
        bridge, tag = self.places[number] = self.rng.randrange(3), self.rng.choice((1, 1, 1, 2))
        return f"--if-exists del-port port{number} -- add-port br{bridge} port{number} tag={tag}"

    def remove_port(self):
        self.places.pop(number := self.rng.randint(1, 4), None)
        return f"--if-exists del-port port{number}"

    def patch(self):
        left = self.rng.randrange(2)
        ends = (left, f"east{left}", f"west{left}"), (left + 1, f"west{left}", f"east{left}")
        self.patched.add(left)
        return " -- ".join(
            f"--if-exists del-port {name} -- add-port br{bridge} {name}"
            f" -- set interface {name} type=patch options:peer={peer}"
            for bridge, name, peer in ends
        )

    def unpatch(self):
        self.patched.discard(left := self.rng.randrange(2))
        return f"--if-exists del-port {self.rng.choice(('east', 'west'))}{left}"

    def renew_bridge(self):
        bridge = self.rng.randrange(3)
        self.places = {number: place for number, place in self.places.items() if place[0] != bridge}
        self.patched -= {bridge - 1, bridge}
        return f"del-br br{bridge} -- add-br br{bridge}"

    def change_what_keeps_the_way(self):
        port, bridge = f"port{self.rng.randint(1, 4)}", f"br{self.rng.randrange(3)}"
        changes = (
            f"--if-exists set interface {port} ofport_request={self.rng.randint(1, 4)}",
            f"--if-exists set interface {port} ingress_policing_rate={self.rng.choice((0, 1_000_000))}",
            f"--if-exists set port {port} qos=@q -- --id=@q create qos type=linux-htb"
            f" other_config:max-rate={self.rng.randint(1, 3) * 10**9}",
            f"--if-exists clear port {port} qos",
            f"set bridge {bridge} mirrors=@m -- --id=@m create mirror select_all=true output_vlan=99",
            f"set open . other_config:vlan-limit={self.rng.randint(1, 2)}",
        )
        return self.rng.choice(changes)

    def change(self):
        often = self.move_port, self.patch, self.change_what_keeps_the_way
        return self.rng.choice((*often * 4, self.remove_port, self.unpatch, self.renew_bridge))()

    def joins(self, one, other):
        if one not in self.places or other not in self.places:
            return False
        (left, tag), (right, other_tag) = sorted((self.places[one], self.places[other]))
        return tag == other_tag and self.patched >= set(range(left, right))


@pytest.mark.parametrize("seed", range(2))
def test_random_changes_under_traffic_join_just_the_hosts_that_they_should(host, hosts, seed):
    site, joined = Site(Random(seed)), 0
    host.vsctl("add-br br0 -- add-br br1 -- add-br br2")
    for first in (site.move_port, site.patch) * 6:
        host.vsctl(f"-- {first()}")
    with ExitStack() as stack:
        for each in hosts.values():
            noise = [*each.prefix, "ping", "-qb", "-i0.01", "10.0.0.255"]
            pinger = stack.enter_context(subprocess.Popen(noise, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
            stack.callback(pinger.kill)
        for _ in range(25):
            host.vsctl(change := f"-- {site.change()}")
            pairs = list(combinations(hosts, 2))
            for one, other in pairs:
                if site.joins(one, other):
                    hosts[one].run("ip", "neighbour", "flush", "all")  # so that both are learned where they now are
                    assert reaches(hosts[one], f"10.0.0.{other}"), change
                    joined += 1
            if not site.joins(*(pair := site.rng.choice(pairs))):
                assert hosts[pair[0]].run("ping", "-c1", "-W0.05", f"10.0.0.{pair[1]}", check=False).returncode, change
            assert " 0 wrong" in host.appctl("audit"), change
    assert joined
    until(lambda: not json.loads(host.appctl("drops/show --json"))["balance"]["unaccounted"])
