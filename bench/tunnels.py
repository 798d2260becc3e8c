"""Measures packets a second into and out of tunnels, for p4vs beside OVS-DPDK. Needs root, two CPUs and quiet."""

import argparse
import json
import os
import re
import struct
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from ipaddress import IPv4Address
from typing import NamedTuple

from bench import workloads
from bench.contenders import Switch, ovs_dpdk, p4vs, require_ovs_dpdk
from bench.measures import packet_rate
from bench.rigs import Rig, in_memory
from p4vs._flow.protocols import UDP
from p4vs._underlay.frames import Datagram, checksum, datagram_frame

OURS, PEER = IPv4Address("198.51.100.1"), IPv4Address("198.51.100.2")
OUR_MAC, PEER_MAC = "02:00:00:00:0a:01", "02:00:00:00:0a:02"
TLV = "{class=0x102,type=0x80,len=4}->tun_metadata0"
TUNNEL_PORT = 9


class Tunnel(NamedTuple):
    kind: str
    udp_port: int
    header: bytes
    checksum: bool
    action: str = ""

    @property
    def options(self) -> list[str]:
        return [f"remote_ip={PEER}", "key=5", f"csum={str(self.checksum).lower()}"]

    def wrap(self, frame: bytes) -> bytes:
        start = frame[34:36] + struct.pack("!HH", self.udp_port, 8 + len(self.header) + len(frame))
        datagram = Datagram(PEER, OURS, UDP, 64, start + bytes(2) + self.header + frame)
        total = checksum(datagram.pseudo_header() + datagram.payload) if self.checksum else 0
        to_mac, from_mac = (bytes.fromhex(mac.replace(":", "")) for mac in (OUR_MAC, PEER_MAC))
        return datagram_frame(
            to_mac, from_mac, datagram._replace(payload=start + total.to_bytes(2) + self.header + frame)
        )


# As Neutron and OVN set them up.
TUNNELS = (
    Tunnel("vxlan", 4789, bytes.fromhex("0800000000000500"), checksum=False),
    Tunnel("geneve", 6081, bytes.fromhex("0240655800000500 0102800100000007"), True, "set_field:7->tun_metadata0,"),
)


@dataclass(frozen=True)
class _CountedOnEntry(Switch):
    """p4vs does not show its underlay over OpenFlow. What enters port 1 leaves by it, if nothing is dropped."""

    def frames_sent(self) -> int:
        text = _run(f"ovs-ofctl -O OpenFlow13 --no-names dump-ports unix:{self.openflow}")
        return int(re.findall(r"port +1: rx pkts=(\d+)", text)[0])


def _run(command: str, *more: str) -> str:
    return subprocess.run([*command.split(), *more], check=True, capture_output=True, text=True).stdout


def _drops(rig: Rig, switch: Switch) -> dict[str, int]:
    switch.megaflows()  # which has it log its statistics
    return dict(json.loads(re.findall(r"\{.*\}", (rig.folder / "p4vs.log").read_text())[-1])["drops"])


def _of_p4vs(rig: Rig, tunnel: Tunnel, rule: str, underlay: int, warm_up: float) -> float:
    ports = rig.folder / "ports.txt"
    ports.write_text(f"1 a dummy\n2 b dummy\n{TUNNEL_PORT} t {tunnel.kind} {' '.join(tunnel.options)}\n")
    rig.rules.write_text(f"{TLV}\n{rule}\n")
    options = [f"--ports={ports}", f"--port=underlay={rig.devices[underlay]}", f"--underlay-ip={OURS}/24"]
    options += [f"--underlay-mac={OUR_MAC}", f"--underlay-neighbour={PEER}={PEER_MAC}"]
    ordinary = replace(rig, devices={port: rig.devices[port] for port in (1, 2) if port != underlay})
    with p4vs(ordinary, "dpdk", *options) as switch:
        time.sleep(warm_up)
        before = _drops(rig, switch)
        rate = packet_rate(switch if underlay == 1 else _CountedOnEntry(**vars(switch)), 0)
        lost = [reason for reason, count in _drops(rig, switch).items() if count != before[reason]]
    if lost:
        sys.exit(f"p4vs dropped packets: {', '.join(lost)}")
    return rate


def _of_ovs(rig: Rig, tunnel: Tunnel, rule: str, underlay: int, warm_up: float) -> float:
    rig.rules.write_text(f"in_port={underlay},actions=LOCAL\nin_port=LOCAL,actions={underlay}\n")
    with ovs_dpdk(rig) as switch:
        _run(
            f"ovs-vsctl --db=unix:{rig.folder}/db.sock set bridge br0 other_config:hwaddr={OUR_MAC} -- add-port br0 t"
            f" -- set interface t type={tunnel.kind} ofport_request={TUNNEL_PORT}",
            *(f"options:{option}" for option in tunnel.options),
        )
        _run(f"ip address add {OURS}/24 dev br0")
        _run("ip link set br0 up")
        for command in (f"ovs/route/add {OURS}/24 br0", f"tnl/neigh/set br0 {PEER} {PEER_MAC}"):
            _run(f"ovs-appctl -t {rig.folder}/vswitchd.ctl {command}")
        _run(f"ovs-ofctl add-tlv-map unix:{switch.openflow} {TLV}")
        _run(f"ovs-ofctl add-flow unix:{switch.openflow} {rule}")
        return packet_rate(switch, warm_up)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.tunnels", description=__doc__)
    parser.add_argument("--warm-up", type=float, default=5, metavar="SECONDS")
    parser.add_argument("--in-namespace", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    warm_up = arguments.warm_up
    require_ovs_dpdk()
    if not arguments.in_namespace:  # Open vSwitch needs an address in Linux
        os.execvp("unshare", ["unshare", "--net", *sys.orig_argv, "--in-namespace"])
    frames = workloads.paper().frames
    for tunnel in TUNNELS:
        directions = {
            "out": (frames, f"in_port=1,actions={tunnel.action}output:{TUNNEL_PORT}", 3),
            "in": (list(map(tunnel.wrap, frames)), f"in_port={TUNNEL_PORT},actions=output:2", 1),
        }
        for direction, (arriving, rule, underlay) in directions.items():
            with in_memory(workloads.Workload("", arriving)) as rig:
                theirs, ours = (measure(rig, tunnel, rule, underlay, warm_up) / 1e6 for measure in (_of_ovs, _of_p4vs))
            print(f"{tunnel.kind:<8}{direction:<5}p4vs {ours:.3f} Mpps   OVS-DPDK {theirs:.3f} Mpps", flush=True)


if __name__ == "__main__":
    main()
