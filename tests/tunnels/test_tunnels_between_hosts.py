"""TCP crosses each kind of tunnel between `p4vs run` and an end that is not ours.

host 1 ── p4vs ══ underlay ══ host 2, with Linux's VXLAN device or an Open vSwitch of its own
"""

import json
import signal
from contextlib import contextmanager

import pytest

from tests.support.command import daemon
from tests.support.hosts import copies_a_file
from tests.support.userspace_ovs import userspace_ovs
from tests.tunnels import support
from tests.tunnels.support import OURS, PEER

INNER_MTU = "1400"
TLV = "{class=0x102,type=0x80,len=4}->tun_metadata0"
LENGTHS = {4: 24, 6: 64}


def add_addresses(host, device, *addresses):
    for address in addresses:
        host.run("ip", "address", "add", address, "dev", device, *["nodad"] * (":" in address))
    host.run("ip", "link", "set", device, "up")


@pytest.fixture
def hosts(network):
    near, far = network.add_host(1), network.add_host(2)
    near.run("ip", "link", "set", "eth0", "mtu", INNER_MTU)
    far.run("ip", "address", "flush", "eth0", "scope", "global")
    return near, far


def our_end(network, folder, version, *options):
    ports = ("--port=1=port1", "--port=underlay=port2", f"--underlay-ip={OURS[version]}/{LENGTHS[version]}")
    return daemon("run", folder, *ports, "--buffers=8191", *options, prefix=network.switch.prefix)


def carries_tcp_both_ways(switch, near, far):
    assert near.run("ping", "-c1", "-W20", "10.0.0.2"), "even the first packet gets through"
    assert copies_a_file(near, far, "10.0.0.2")
    assert copies_a_file(far, near, "10.0.0.1")
    switch.process.send_signal(signal.SIGUSR1)
    statistics = json.loads(switch.until('"packets"').removeprefix("p4vs: "))
    assert statistics["upcalls"] < statistics["packets"] / 20, "the datapath did the work"
    assert not [reason for reason, count in statistics["drops"].items() if count and reason.startswith("tunnel_")]


def add_linux_vxlan(far, version, *settings):
    add_addresses(far, "eth0", f"{PEER[version]}/{LENGTHS[version]}")
    device = f"ip link add tunnel mtu {INNER_MTU} type vxlan id 5 remote {OURS[version]} dstport 4789 dev eth0"
    if far.run(*device.split(), *settings, check=False).returncode:
        pytest.skip("NOT TESTED AGAINST LINUX: this kernel has no VXLAN")
    add_addresses(far, "tunnel", "10.0.0.2/24")


@pytest.mark.parametrize(("target", "version"), [("dpdk", 4), ("dpdk", 6), ("t4p4s", 4)])
def test_vxlan_to_linux(network, hosts, tmp_path, target, version):
    support.require_target(target)
    near, far = hosts
    add_linux_vxlan(far, version, "udpcsum")
    ports = f"1 vm dummy\n2 tunnel vxlan remote_ip={PEER[version]} key=5 csum=true"
    support.write_rules(tmp_path, "actions=NORMAL", ports)
    with our_end(network, tmp_path, version, f"--target={target}") as switch:
        carries_tcp_both_ways(switch, near, far)
        assert far.pings(OURS[version])


def test_group_policy_to_linux(network, hosts, tmp_path):
    """Linux turns a policy id into a packet mark and back, and marks a ping's reply as it was marked."""
    near, far = hosts
    add_linux_vxlan(far, 4, "gbp")
    far.run("sysctl", "net.ipv4.fwmark_reflect=1")
    rules = "in_port=1,actions=set_field:77->tun_gbp_id,2\narp,in_port=2,actions=1\nip,tun_gbp_id=77,actions=1"
    support.write_rules(tmp_path, rules, f"1 vm dummy\n2 tunnel vxlan remote_ip={PEER[4]} key=5 exts=gbp")
    with our_end(network, tmp_path, 4):
        assert near.pings("10.0.0.2")
        assert not far.pings("10.0.0.1")
        assert far.pings("10.0.0.1", "-m77")


def test_the_far_end_changes_its_mac_address(network, hosts, tmp_path):
    near, far = hosts
    add_linux_vxlan(far, 4)
    far.run("sysctl", "net.ipv4.conf.eth0.arp_notify=1")
    support.write_rules(tmp_path, "actions=NORMAL", f"1 vm dummy\n2 tunnel vxlan remote_ip={PEER[4]} key=5")
    with our_end(network, tmp_path, 4):
        assert near.pings("10.0.0.2")
        far.run("ip", "link", "set", "eth0", "address", "02:00:00:00:99:99")
        assert near.pings("10.0.0.2")


@contextmanager
def ovs_end(far, version, kind, options, rules):
    """Its userspace datapath, with the usual two bridges. The host has 10.0.0.2 on the inner one."""
    far.run("sysctl", "net.ipv4.conf.eth0.arp_ignore=8", "net.ipv6.conf.eth0.disable_ipv6=1")
    with userspace_ovs(far) as ovs:
        setup = f"""
            add-br outer -- set bridge outer datapath_type=netdev -- add-port outer eth0 --
            add-br inner -- set bridge inner datapath_type=netdev fail_mode=secure --
            set interface inner mtu_request={INNER_MTU} -- add-port inner tunnel --
            set interface tunnel type={kind} ofport_request=2 options:remote_ip="{OURS[version]}"
        """
        ovs("ovs-vsctl", *setup.split(), *(f"options:{each}" for each in options.split()))
        add_addresses(far, "outer", f"{PEER[version]}/{LENGTHS[version]}")
        add_addresses(far, "inner", "10.0.0.2/24")
        ovs("ovs-ofctl", "add-tlv-map", "inner", TLV)
        for rule in rules:
            ovs("ovs-ofctl", "add-flow", "inner", rule)
        yield


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("kind", ["geneve", "gre"])
def test_geneve_and_gre_to_open_vswitch(network, hosts, tmp_path, kind, version):
    """Each end takes only what has the key, and on Geneve the option, that the other's rules set."""
    near, far = hosts
    options = "key=flow csum=true"

    def rules(host_port, sent, wanted):
        fields = ("tun_id", "tun_metadata0") if kind == "geneve" else ("tun_id",)
        return [
            f"in_port={host_port},actions={''.join(f'set_field:{sent}->{field},' for field in fields)}2",
            f"in_port=2,{''.join(f'{field}={wanted},' for field in fields)}actions={host_port}",
        ]

    ports = f"1 vm dummy\n2 tunnel {kind} remote_ip={PEER[version]} {options}"
    support.write_rules(tmp_path, "\n".join(rules(1, 11, 22)), ports, TLV)
    with ovs_end(far, version, kind, options, rules("LOCAL", 22, 11)), our_end(network, tmp_path, version) as switch:
        carries_tcp_both_ways(switch, near, far)
