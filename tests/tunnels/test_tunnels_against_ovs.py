"""The same tunnel ports, rules and random frames give the same frames from p4vs and from Open vSwitch."""

import random
from collections import defaultdict

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, Dot1Q, Ether

from tests.support.ovs import running_ovs
from tests.tunnels import support
from tests.tunnels.support import FAR, MACS, OUR_MAC, OURS, PEER, ROUTER, UNDERLAY, geneve, gre, option, outer, vxlan

OVS_UNDERLAY = 9
TUNNELS = {
    10: f"vxlan remote_ip={PEER[4]} key=5",
    11: f"vxlan remote_ip={PEER[4]} key=flow csum=true tos=inherit ttl=inherit df_default=false",
    12: f"vxlan remote_ip={PEER[6]} in_key=5 out_key=0x1234567 tos=0x28 ttl=9",
    13: "vxlan remote_ip=flow key=flow dst_port=8472",
    14: f"vxlan remote_ip=flow local_ip={OURS[4]} key=5",
    20: f"geneve remote_ip={PEER[4]} key=flow csum=true",
    21: f"geneve remote_ip={FAR[6]} key=flow tos=inherit",
    22: "geneve remote_ip=flow local_ip=flow key=flow",
    23: f"geneve remote_ip={FAR[4]} key=5",
    30: f"gre remote_ip={PEER[4]}",
    31: f"gre remote_ip={PEER[4]} key=flow csum=true ttl=inherit",
    32: f"gre remote_ip={PEER[6]} key=0x89abcdef",
    33: f"gre remote_ip={FAR[6]} csum=true",
}
RECEIVES_ONLY = 14  # a dummy Open vSwitch cannot be told that an address is its own, so it cannot send from one
OPTIONS = [(0x102, 0x80, 4), (0xFFFF, 1, 8), (0xFFFF, 2, 124), (0x108, 3, 100)]
TLV = [f"{{class={c},type={t},len={length}}}->tun_metadata{n}" for n, (c, t, length) in enumerate(OPTIONS)]
PORTS = "1 p1 dummy\n2 p2 dummy\n" + "".join(f"{number} t{number} {text}\n" for number, text in TUNNELS.items())


def sending_actions(rng):
    """With no `clone`, Open vSwitch's userspace datapath lets one port's settings leak into the next output."""
    writes = [
        f"set_field:{rng.choice((5, rng.getrandbits(24), rng.getrandbits(40)))}->tun_id",
        f"set_field:{rng.choice((PEER[4], FAR[4]))}->tun_dst",
        f"set_field:{rng.choice((PEER[6], FAR[6]))}->tun_ipv6_dst",
        "set_field:+oam->tun_flags",
        "set_field:02:00:00:00:00:77->eth_src",
        "push_vlan:0x8100,set_field:0x1007->vlan_vid",
        "move:eth_src[0..15]->tun_id[0..15]",
        *(f"set_field:{rng.getrandbits(8 * length):#x}->tun_metadata{n}" for n, (*_, length) in enumerate(OPTIONS)),
    ]
    actions = []
    for port in rng.sample([2, *sorted(TUNNELS.keys() - {RECEIVES_ONLY})], rng.choice((1, 1, 3))):
        actions += [*rng.sample(writes, rng.randrange(5)), f"clone(output:{port})"]
        writes = [write for write in writes if "vlan" not in write]
    return ",".join(actions)


def make_rules(rng):
    """Port 1's frames choose a way out by their address. A tunnel's frames show what came with them in theirs."""
    rules = [f"in_port=1,eth_dst=02:00:00:00:00:{way:02x},actions={sending_actions(rng)}" for way in range(60)]
    show = "move:tun_id[0..31]->eth_src[0..31],move:tun_src[0..7]->eth_src[32..39],move:tun_flags[0]->eth_src[41]"
    show += ",move:tun_ipv6_src[0..7]->eth_dst[24..31],resubmit(,1),resubmit(,2)"
    rules += [f"in_port={port},actions={show},load:{port}->eth_dst[0..7],goto_table:3" for port in TUNNELS]
    # Open vSwitch reads stray bytes from an option that is absent.
    rules += ["table=1,tun_metadata0,actions=move:tun_metadata0[0..7]->eth_dst[8..15]"]
    rules += ["table=2,tun_metadata2,actions=move:tun_metadata2[984..991]->eth_dst[16..23]"]
    rules += ["table=3,priority=9,tun_metadata1,actions=2", "table=3,priority=1,actions=1"]
    rules += ["table=3,priority=5,tun_id=6,actions=1,clone(output:20),clone(output:22),clone(output:31)"]
    return "\n".join(rules) + "\n"


def random_frame(rng):
    link = Ether(src=f"02:00:00:00:01:{rng.randrange(3):02x}", dst=f"02:00:00:00:00:{rng.randrange(60):02x}")
    tos, ttl = rng.choice((0, 1, 2, 3, 0xB8, 0xBB)), rng.choice((1, 17, 64))
    ip = rng.choice(
        (IP(src="10.0.0.1", dst="10.0.0.2", tos=tos, ttl=ttl), IPv6(src="fd::1", dst="fd::2", tc=tos, hlim=ttl))
    )
    data = rng.randbytes(rng.choice((18, 19, 1000)))
    transport = rng.choice((TCP(sport=rng.randrange(65536)), UDP(sport=9, dport=9), ICMP())) / data
    arp = ARP(hwsrc=link.src, psrc="10.0.0.1", pdst="10.0.0.2") / data
    return bytes(link / rng.choice((ip / transport, ip / transport, Dot1Q(vlan=3) / ip / transport, arp)))


def random_options(rng):
    choices = [option(c, t, bytes([rng.randrange(1, 3)]) * length) for c, t, length in OPTIONS]
    choices += [option(0x200, 5, rng.randbytes(rng.choice((0, 4, 20))))] * 2
    if rng.random() < 0.15:
        choices = [option(0x200, 0x85, bytes(4)), option(0x102, 0x80, bytes(8)), option(0x200, 5, bytes(4), words=9)]
    options = b"".join(rng.sample(choices, rng.randrange(4)))
    return options if len(options) <= 252 else b""


def random_arrival(rng):
    version, key, checksum = rng.choice((4, 4, 6)), rng.choice((5, 6, 0xABCDEF)), rng.choice((0, None, None, None, 1))
    port = rng.choice((4789, 4789, 8472))
    tunnel = rng.choice((
        vxlan(key, flags=rng.choice([0x0800] * 9 + [0x0880]), dport=port, chksum=checksum),
        geneve(key, random_options(rng), flags=rng.choice([0] * 9 + [0x80, 0x4000]), chksum=checksum),
        gre(rng.choice((None, key, 0x89ABCDEF)), chksum_present=checksum != 0, chksum=checksum or None,
            seqnum_present=rng.random() < 0.2),
    ))  # fmt: skip
    remote = rng.choice((PEER, PEER, FAR))[version]
    return bytes(outer(version, remote, tos=rng.choice((0, 0, 2, 3, 0xB8))) / tunnel / random_frame(rng))


def through_ovs(folder, traffic):
    with running_ovs([1, 2, OVS_UNDERLAY]) as bridge:
        setup = ["set", "bridge", "br0", f"other_config:hwaddr={OUR_MAC}"]
        for number, text in TUNNELS.items():
            kind, *options = text.split()
            setup += ["--", "add-port", "br0", f"t{number}", "--", "set", "interface", f"t{number}", f"type={kind}"]
            setup += [f"ofport_request={number}", *(f'options:{each.replace("=", "=" + chr(34))}"' for each in options)]
        bridge.vsctl(*setup)
        for version, length, everywhere in ((4, 24, "0.0.0.0/0"), (6, 64, "::/0")):
            bridge.call(f"netdev-dummy/ip{version}addr", "br0", f"{OURS[version]}/{length}")
            bridge.call("ovs/route/add", f"{OURS[version]}/{length}", "br0")
            bridge.call("ovs/route/add", everywhere, "br0", ROUTER[version])
        for address, mac in MACS.items():
            bridge.call("tnl/neigh/set", "br0", address, mac)
        bridge.ofctl("add-tlv-map", ",".join(TLV))
        wiring = f"in_port={OVS_UNDERLAY},actions=LOCAL\nin_port=LOCAL,actions={OVS_UNDERLAY}\n"
        bridge.load((folder / "flows.txt").read_text() + wiring)
        sent = bridge.forward((OVS_UNDERLAY if port == UNDERLAY else port, frame) for port, frame in traffic)
    return {UNDERLAY if port == OVS_UNDERLAY else port: frames for port, frames in sent.items()}


def but_for_source_port(frame):
    """Each switch has its own hash. So the port must be in range and the checksum right, and then both are cleared."""
    packet = Ether(frame)
    if not isinstance(udp := packet.payload.payload, UDP):
        return frame
    assert 32768 <= udp.sport < 61000
    at = len(frame) - len(udp)
    if udp.chksum:
        packet.payload.remove_payload()
        assert bytes(packet / UDP(sport=udp.sport, dport=udp.dport) / frame[at + 8 :]) == frame
    return frame[:at] + frame[at + 2 : at + 6] + bytes([bool(udp.chksum)]) + frame[at + 8 :]


def comparable(sent):
    """Copies to different tunnels may leave in any order."""
    found = defaultdict(list)
    for port, frames in sent.items():
        found[port] = [
            frame.hex() for frame in (sorted(map(but_for_source_port, frames)) if port == UNDERLAY else frames)
        ]
    return dict(found)


@pytest.mark.parametrize(("target", "seed"), [("dpdk", 1), ("dpdk", 2), ("bmv2", 3), ("t4p4s", 4)])
def test_random_frames_in_and_out(tmp_path, target, seed):
    support.require_target(target)
    rng = random.Random(seed)
    support.write_rules(tmp_path, make_rules(rng), PORTS, "\n".join(TLV))
    traffic = [(1, random_frame(rng)) for _ in range(250)] + [(UNDERLAY, random_arrival(rng)) for _ in range(250)]
    traffic += traffic  # the second time, from the caches
    expected = through_ovs(tmp_path, traffic)
    sent, _, statistics = support.replay(tmp_path, traffic, *support.KNOWN_NETWORK, f"--target={target}")
    assert all(len(expected[port]) > 20 for port in (1, 2, UNDERLAY))
    assert comparable(sent) == comparable(expected)
    assert statistics["run_by_controller"] == 0
