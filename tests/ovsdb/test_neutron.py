"""Neutron's layout, with rules of the kind that its agent writes, sends the frames that it sends in Open vSwitch.

p1, p2, p3 ── br-int ══ br-ex ── p4, the provider's VLAN trunk
                 ╚════ br-tun ── VXLAN by br-phy ── p5
"""

import json
import subprocess
import sys
from random import Random

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Dot1Q, Ether
from scapy.layers.vxlan import VXLAN

from tests.ovsdb import wires
from tests.support.ovs import running_ovs
from tests.support.userspace_ovs import p4vs_host, until

PORTS = (1, 2, 3, 4, 5)
OUR_MAC, EVERYONE = "02:00:00:00:aa:01", "ff:ff:ff:ff:ff:ff"
BRIDGES = {
    "br-int": {"p1": "", "p2": "", "p3": "", "patch-tun": "peer=patch-int", "int-br-ex": "peer=phy-br-ex"},
    "br-ex": {"p4": "", "phy-br-ex": "peer=int-br-ex"},
    "br-tun": {"patch-int": "peer=patch-tun", "to-2": "remote_ip=192.0.2.2", "to-3": "remote_ip=192.0.2.3"},
    "br-phy": {"p5": ""},
}
TAGS = {"p1": 1, "p2": 1, "p3": 2}
LEARN = (
    "learn(table=20,hard_timeout=300,priority=1,NXM_OF_VLAN_TCI[0..11],NXM_OF_ETH_DST[]=NXM_OF_ETH_SRC[],"
    "load:0->NXM_OF_VLAN_TCI[],load:NXM_NX_TUN_ID[]->NXM_NX_TUN_ID[],output:NXM_OF_IN_PORT[])"
)
RULES = {
    "br-int": """
        priority=10,arp,in_port=p1,actions=resubmit(,24)
        priority=9,in_port=p1,actions=resubmit(,25)
        priority=3,in_port=int-br-ex,dl_vlan=200,actions=mod_vlan_vid:2,resubmit(,60)
        priority=2,in_port=int-br-ex,actions=drop
        priority=0,actions=resubmit(,60)
        table=24,arp,in_port=p1,arp_spa=10.0.0.1,actions=resubmit(,25)
        table=25,in_port=p1,dl_src=fa:16:3e:00:00:01,actions=resubmit(,60)
        table=60,actions=NORMAL
    """,
    "br-ex": """
        priority=4,in_port=phy-br-ex,dl_vlan=2,actions=mod_vlan_vid:200,NORMAL
        priority=2,in_port=phy-br-ex,actions=drop
        priority=0,actions=NORMAL
    """,
    "br-tun": f"""
        in_port=patch-int,actions=resubmit(,2)
        in_port=to-2,actions=resubmit(,4)
        in_port=to-3,actions=resubmit(,4)
        table=2,dl_dst=00:00:00:00:00:00/01:00:00:00:00:00,actions=resubmit(,20)
        table=2,dl_dst=01:00:00:00:00:00/01:00:00:00:00:00,actions=resubmit(,22)
        table=4,tun_id=100,actions=mod_vlan_vid:1,resubmit(,10)
        table=10,actions={LEARN},output:patch-int
        table=20,priority=0,actions=resubmit(,22)
        table=22,dl_vlan=1,actions=strip_vlan,set_tunnel:100,output:to-2,output:to-3
    """,
    "br-phy": "actions=NORMAL",
}


def configuration(datapath_type):
    commands = []
    for bridge, interfaces in BRIDGES.items():
        commands += f"add-br {bridge}", f"set bridge {bridge} datapath_type={datapath_type} fail_mode=secure"
        for name, option in interfaces.items():
            commands.append(f"add-port {bridge} {name}" + (f" tag={TAGS[name]}" if name in TAGS else ""))
            if option:
                kind = "patch" if option.startswith("peer") else "vxlan options:key=flow"
                commands.append(f"set interface {name} type={kind} options:{option}")
    return " -- ".join((*commands, f"set bridge br-phy other_config:hwaddr={OUR_MAC}"))


def traffic(seed, count):
    """Machines 1 to 3 are here, 4 and 5 on the provider's network, and 6 to 9 behind the tunnels, where they move."""
    rng = Random(seed)
    for host in (2, 3):
        mac = f"02:00:00:00:aa:0{host}"
        yield 5, Ether(src=mac, dst=OUR_MAC) / ARP(op=2, hwsrc=mac, psrc=f"192.0.2.{host}", pdst="192.0.2.1")
    for _ in range(count):
        sender, receiver = rng.sample(range(1, 10), 2)
        claimed = sender if rng.random() < 0.9 else rng.randrange(1, 10)
        addresses = {
            "src": f"fa:16:3e:00:00:0{claimed}",
            "dst": rng.choice((f"fa:16:3e:00:00:0{receiver}",) * 3 + (EVERYONE,)),
        }
        source, destination = f"10.0.0.{claimed}", f"10.0.0.{receiver}"
        arp = ARP(hwsrc=addresses["src"], psrc=source, pdst=destination)
        payload = rng.choice((arp, IP(src=source, dst=destination) / UDP(sport=1, dport=2) / bytes(20)))
        if sender <= 3:
            yield sender, Ether(**addresses) / payload
        elif sender <= 5:
            yield 4, Ether(**addresses) / Dot1Q(vlan=rng.choice((200, 200, 200, 201))) / payload
        else:
            host = rng.choice((2, 3))
            outer = Ether(src=f"02:00:00:00:aa:0{host}", dst=OUR_MAC) / IP(src=f"192.0.2.{host}", dst="192.0.2.1")
            tunnel = UDP(sport=50000, dport=4789) / VXLAN(flags=8, vni=rng.choice((100, 100, 100, 101)))
            yield 5, outer / tunnel / Ether(**addresses) / payload


def comparable(sent):
    """Each switch chooses its own source port for a tunnel."""
    return sorted((port, (frame[:34] + frame[36:] if port == 5 else frame).hex()) for port, frame in sent)


def through_open_vswitch(frames, folder):
    with running_ovs(PORTS) as ovs:
        home = ovs.socket.parent
        captures = (f"set interface p{port} type=dummy options:tx_pcap={home}/{port}.pcap" for port in PORTS)
        ovs.vsctl(*" -- ".join(("del-br br0", configuration("dummy"), *captures)).split())
        ovs.call("netdev-dummy/ip4addr", "br-phy", "192.0.2.1/24")
        ovs.call("ovs/route/add", "192.0.2.0/24", "br-phy")
        for bridge in BRIDGES:
            ovs.socket = home / f"{bridge}.mgmt"
            ovs.ofctl("add-flows", folder / bridge, "--names", version="OpenFlow10")
        return [comparable((at, f) for at, sent in ovs.forward([each]).items() for f in sent) for each in frames]


def through_p4vs(namespace, frames, counts, folder):
    namespace.run("sysctl", "net.ipv6.conf.default.disable_ipv6=1")
    for port in PORTS:
        namespace.run(*f"ip link add p{port} up arp off type veth peer wire{port}".split())
        namespace.run(*f"ip link set wire{port} up arp off".split())
    with p4vs_host(namespace) as host:
        host.vsctl(configuration("netdev"))
        host("ip", "address", "add", "192.0.2.1/24", "dev", "br-phy")
        host("ip", "link", "set", "br-phy", "up")
        for bridge in BRIDGES:
            host.ofctl(f"add-flows {bridge} {folder / bridge}")
        until(lambda: host.get("interface", "to-2", "status").get("tunnel_egress_iface") == "br-phy")
        host.appctl("revalidator/wait")
        script = [PORTS, [(port, frame.hex(), count) for (port, frame), count in zip(frames, counts, strict=True)]]
        command = [*namespace.prefix, sys.executable, wires.__file__]
        done = subprocess.run(command, input=json.dumps(script), stdout=subprocess.PIPE, text=True, check=True)
        assert " 0 wrong" in host.appctl("audit")
    return [comparable((port, bytes.fromhex(frame)) for port, frame in sent) for sent in json.loads(done.stdout)]


def test_three_bridges_forward_as_in_open_vswitch(network, tmp_path):
    for bridge, rules in RULES.items():
        (tmp_path / bridge).write_text(rules)
    frames = [(port, bytes(packet)) for port, packet in traffic(seed=1, count=400)]
    expected = through_open_vswitch(frames, tmp_path)
    assert {port for sent in expected for port, _ in sent} == set(PORTS)
    ours = through_p4vs(network.switch, frames, list(map(len, expected)), tmp_path)
    for index, (sent, theirs) in enumerate(zip(ours, expected, strict=True)):
        assert sent == theirs, f"frame {index}"
