"""Either switch with a tunnel port, and port 1 or 3 as its underlay. Open vSwitch needs a network namespace for it."""

import struct
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from ipaddress import IPv4Address
from typing import NamedTuple

from bench.contenders import OURS, Switch, named
from bench.rigs import Rig
from p4vs._flow.protocols import UDP
from p4vs._underlay.frames import Datagram, checksum, datagram_frame

_ROUTE_RETRIES = 50
LOCAL, PEER = IPv4Address("198.51.100.1"), IPv4Address("198.51.100.2")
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
        datagram = Datagram(PEER, LOCAL, UDP, 64, start + bytes(2) + self.header + frame)
        total = checksum(datagram.pseudo_header() + datagram.payload) if self.checksum else 0
        to_mac, from_mac = (bytes.fromhex(mac.replace(":", "")) for mac in (OUR_MAC, PEER_MAC))
        return datagram_frame(
            to_mac, from_mac, datagram._replace(payload=start + total.to_bytes(2) + self.header + frame)
        )


# As Neutron and OVN set them up.
VXLAN = Tunnel("vxlan", 4789, bytes.fromhex("0800000000000500"), checksum=False)
GENEVE = Tunnel("geneve", 6081, bytes.fromhex("0240655800000500 0102800100000007"), True, "set_field:7->tun_metadata0,")


def _run(command: str, *more: str) -> None:
    subprocess.run([*command.split(), *more], check=True, capture_output=True)


def _on_p4vs(rig: Rig, tunnel: Tunnel, rules: str, underlay: int) -> AbstractContextManager[Switch]:
    ordinary = replace(rig, devices={port: device for port, device in rig.devices.items() if port != underlay})
    ports = rig.folder / "ports.txt"
    lines = [f"{port} p{port} dummy" for port in ordinary.devices]
    ports.write_text("\n".join([*lines, f"{TUNNEL_PORT} t {tunnel.kind} {' '.join(tunnel.options)}\n"]))
    rig.rules.write_text(f"{TLV}\n{rules}\n")
    options = [f"--ports={ports}", f"--port=underlay={rig.devices[underlay]}", f"--underlay-ip={LOCAL}/24"]
    return named(OURS, ordinary, *options, f"--underlay-mac={OUR_MAC}", f"--underlay-neighbour={PEER}={PEER_MAC}")


def _add_route(switch: Switch) -> None:
    """Open vSwitch refuses it until it has noticed the bridge's address."""
    command = "ovs/route/add", f"{LOCAL}/24", "br0"
    for _ in range(_ROUTE_RETRIES):
        with suppress(subprocess.CalledProcessError):
            switch.appctl(*command)
            return
        time.sleep(0.1)
    switch.appctl(*command)


@contextmanager
def _on_ovs(name: str, rig: Rig, tunnel: Tunnel, rules: str, underlay: int) -> Iterator[Switch]:
    rig.rules.write_text(
        f"priority=65535,in_port={underlay},actions=LOCAL\npriority=65535,in_port=LOCAL,actions={underlay}\n"
    )
    with named(name, rig) as switch:
        _run(
            f"ovs-vsctl --db=unix:{rig.folder}/db.sock set bridge br0 other_config:hwaddr={OUR_MAC} -- add-port br0 t"
            f" -- set interface t type={tunnel.kind} ofport_request={TUNNEL_PORT}",
            *(f"options:{option}" for option in tunnel.options),
        )
        _run(f"ip address add {LOCAL}/24 dev br0")
        _run("ip link set br0 up")
        _add_route(switch)
        switch.appctl("tnl/neigh/set", "br0", str(PEER), PEER_MAC)
        rig.rules.write_text(rules)
        _run(f"ovs-ofctl add-tlv-map unix:{switch.openflow} {TLV}")
        _run(f"ovs-ofctl -O OpenFlow13 add-flows unix:{switch.openflow} {rig.rules}")
        yield switch


def tunnelled(name: str, rig: Rig, tunnel: Tunnel, rules: str, underlay: int) -> AbstractContextManager[Switch]:
    return _on_p4vs(rig, tunnel, rules, underlay) if name == OURS else _on_ovs(name, rig, tunnel, rules, underlay)
