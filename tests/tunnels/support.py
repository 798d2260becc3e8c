"""An underlay, frames for it, and `p4vs replay` on it."""

import struct
from importlib import import_module

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import GRE, Ether

from tests.support.command import p4vs, read_pcap, replayed_statistics, write_pcap

UNDERLAY = "underlay"
OUR_MAC, PEER_MAC, ROUTER_MAC = "02:00:00:00:0a:01", "02:00:00:00:0a:02", "02:00:00:00:0a:fe"
OURS = {4: "192.0.2.1", 6: "2001:db8::1"}
PEER = {4: "192.0.2.2", 6: "2001:db8::2"}
ROUTER = {4: "192.0.2.254", 6: "2001:db8::fe"}
FAR = {4: "198.51.100.7", 6: "2001:db8:1::7"}

ADDRESSES = [f"--underlay-ip={OURS[4]}/24", f"--underlay-ip={OURS[6]}/64", f"--underlay-mac={OUR_MAC}"]
ROUTES = [f"--underlay-route=default={gateway}" for gateway in ROUTER.values()]
MACS = dict.fromkeys(PEER.values(), PEER_MAC) | dict.fromkeys(ROUTER.values(), ROUTER_MAC)
KNOWN_NETWORK = [*ADDRESSES, *ROUTES, *(f"--underlay-neighbour={address}={mac}" for address, mac in MACS.items())]
ETHERNET_PAYLOAD = 0x6558


def inner(number=0, **fields):
    ip = IP(**{"src": "10.0.0.1", "dst": "10.0.0.2"} | fields)
    return bytes(Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / ip / UDP(sport=number, dport=7) / bytes(30))


def outer(version=4, remote=None, tos=0, **fields):
    link, ends = Ether(src=PEER_MAC, dst=OUR_MAC), {"src": remote or PEER[version], "dst": OURS[version]} | fields
    return link / (IP(tos=tos, **ends) if version == 4 else IPv6(tc=tos, **ends))


def vxlan(vni, flags=0x0800, group=0, **udp):
    return UDP(**{"sport": 50000, "dport": 4789} | udp) / struct.pack("!HHI", flags, group, vni << 8)


def option(option_class, option_type, data, words=None):
    return struct.pack("!HBB", option_class, option_type, len(data) // 4 if words is None else words) + data


def geneve(vni, options=b"", flags=0, payload=ETHERNET_PAYLOAD, **udp):
    header = struct.pack("!HHI", len(options) // 4 << 8 | flags, payload, vni << 8)
    return UDP(**{"sport": 50000, "dport": 6081} | udp) / (header + options)


def gre(key=None, **fields):
    return GRE(**{"proto": ETHERNET_PAYLOAD, "key_present": key is not None, "key": key} | fields)


def require_target(target):
    if missing := import_module(f"p4vs_{target}.target").missing():
        pytest.skip(f"TUNNELS NOT TESTED ON {target}: {missing[0]}")


def write_rules(folder, rules, ports, tlv=""):
    for name, text in (("flows", rules), ("ports", ports), ("tlv", tlv)):
        (folder / f"{name}.txt").write_text(text)
    return folder


def replay(folder, traffic, *options):
    """Sends (port, frame) or (port, frame, seconds). Returns frames by port, drops by reason, and all figures."""
    inputs = {}
    for index, (port, frame, *seconds) in enumerate(traffic):
        inputs.setdefault(port, []).append((round(sum(seconds) * 10**6) + index, bytes(frame)))
    captures = [f"--in={port}={write_pcap(folder / f'in-{port}.pcap', frames)}" for port, frames in inputs.items()]
    p4vs("replay", folder, *captures, "--out", folder / "out", *options)
    sent = {
        int(path.stem) if path.stem.isdecimal() else path.stem: frames
        for path in (folder / "out").glob("*.pcap")
        if (frames := [frame for _, frame in read_pcap(path)])
    }
    statistics = replayed_statistics(folder / "out")
    return sent, {reason: count for reason, count in statistics["drops"].items() if count}, statistics
