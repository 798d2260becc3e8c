"""Builds two hosts under stock OVN, joined by Geneve, and shows that its features work. It needs root."""

import argparse
import os
import shutil
import signal
import sys
import time

from cloud import PATH, Cloud, Failure, cable

PROGRAMS = ("ovn-northd", "ovn-controller", "ovn-nbctl", "ovs-vsctl", "ip", "ping", "ethtool", "busybox")
# Each machine's host, logical switch and address.
MACHINES = {
    "vm1": (1, "red", "10.0.1.11"),
    "vm2": (2, "red", "10.0.1.12"),
    "vm3": (2, "blue", "10.0.2.13"),
    "vm4": (1, "blue", "10.0.2.14"),
}
BALANCED, PUBLIC, OUTSIDE = "10.0.9.1", "203.0.113.1", "203.0.113.9"
OPEN_PORT, CLOSED_PORT = 8080, 8081

SERVER = """
import socketserver, sys, threading
class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(f"{sys.argv[1]} {self.client_address[0]} {len(self.rfile.read())}".encode())
for port in sys.argv[2:]:
    threading.Thread(target=socketserver.ThreadingTCPServer(("", int(port)), Handler).serve_forever).start()
"""
CLIENT = """
import socket, sys
address, port, size, count, seconds = sys.argv[1], *map(int, sys.argv[2:])
for _ in range(count):
    with socket.create_connection((address, port), timeout=seconds) as connection:
        connection.sendall(bytes(size))
        connection.shutdown(socket.SHUT_WR)
        print(connection.makefile().read())
"""
ON_LEASE = """#!/bin/sh
[ "$1" = bound ] || exit 0
ip link set "$interface" mtu "$mtu" && ip address add "$ip/$mask" dev "$interface" && ip route add default via "$router"
"""


def build_logical_network(cloud):
    cloud.nbctl("lr-add router")
    for number, switch in enumerate(("red", "blue", "public"), 1):
        address, mac = f"10.0.{number}.1" if switch != "public" else PUBLIC, f"02:00:00:00:ff:0{number}"
        cloud.nbctl(
            f"ls-add {switch} -- lrp-add router to-{switch} {mac} {address}/24 -- lsp-add {switch} {switch}-router"
            f" -- lsp-set-type {switch}-router router -- lsp-set-addresses {switch}-router router"
            f" -- lsp-set-options {switch}-router router-port=to-{switch}"
        )
        if switch == "public":
            continue
        options = f"server_id={address} options:server_mac={mac} options:router={address} options:lease_time=3600"
        dhcp = cloud.nbctl(f"create dhcp_options cidr=10.0.{number}.0/24 options:mtu=1400 options:{options}")
        for name, (_, own_switch, own_address) in MACHINES.items():
            if own_switch == switch:
                cloud.nbctl(f"lsp-add {switch} {name} -- lsp-set-dhcpv4-options {name} {dhcp}")
                cloud.nbctl(f"lsp-set-addresses {name}", f"{mac_of(name)} {own_address}")
        cloud.nbctl(f"acl-add {switch} to-lport 200", f"ip4.src == 10.0.0.0/16 && tcp.dst == {CLOSED_PORT}", "drop")
        cloud.nbctl(f"acl-add {switch} to-lport 100 ip allow-related")
    backends = ",".join(f"{MACHINES[name][2]}:{OPEN_PORT}" for name in ("vm3", "vm4"))
    cloud.nbctl(f"lb-add web {BALANCED}:80 {backends} tcp -- ls-lb-add red web")
    cloud.nbctl(
        "lsp-add public uplink -- lsp-set-type uplink localnet -- lsp-set-addresses uplink unknown"
        " -- lsp-set-options uplink network_name=provider -- lrp-set-gateway-chassis to-public host1"
        f" -- lr-nat-add router snat {PUBLIC} 10.0.0.0/16"
    )


def mac_of(name):
    return f"02:00:00:00:00:0{name[-1]}"


def build(cloud, switches):
    cloud.start_ovn()
    build_logical_network(cloud)
    hosts = {number: cloud.place(f"host{number}") for number in (1, 2)}
    cable(hosts[1], "eth0", hosts[2])
    for number, host in hosts.items():
        cloud.start_host(host, switches[number - 1], f"192.0.2.{number}")
    machines = {name: cloud.place(name) for name in (*MACHINES, "outside")}
    for name, machine in machines.items():
        number = MACHINES[name][0] if name in MACHINES else 1
        cable(hosts[number], name, machine)
        if switches[number - 1] == "ovs":  # which cannot take a veth's unfinished checksums
            machine.run("ethtool -K eth0 tx off")
        machine.start("server", sys.executable, "-c", SERVER, name, OPEN_PORT, CLOSED_PORT)
        if name in MACHINES:
            machine.run(f"ip link set eth0 address {mac_of(name)}")
            hosts[number].run(f"ovs-vsctl add-port br-int {name} -- set interface {name} external_ids:iface-id={name}")
    machines["outside"].run(f"ip address add {OUTSIDE}/24 dev eth0")
    hosts[1].run("ovs-vsctl add-br br-ex -- set bridge br-ex datapath_type=netdev -- add-port br-ex outside")
    hosts[1].run("ovs-vsctl set open . external_ids:ovn-bridge-mappings=provider:br-ex")
    for name in MACHINES:
        cloud.nbctl(f"wait-until logical_switch_port {name} up=true")
    cloud.nbctl("--wait=hv sync")
    return hosts, machines


def talks(machine, address, port=OPEN_PORT, size=1, count=1, seconds=20):
    """For each connection: who answered, whom it saw, and how many bytes it got."""
    done = machine.tries(sys.executable, "-c", CLIENT, address, port, size, count, seconds)
    return [tuple(line.split()) for line in done.stdout.splitlines()]


def checks(cloud, machines):
    """Gives the name of each, and whether it passed."""
    script = cloud.folder / "on-lease"
    script.write_text(ON_LEASE)
    script.chmod(0o700)
    for name, (_, _, address) in MACHINES.items():
        machines[name].tries("busybox", "udhcpc", "-fnq", "-t20", "-T1", "-Omtu", "-ieth0", f"-s{script}")
        yield f"DHCP gives {name} {address}", f" {address}/24 " in machines[name].run("ip address show eth0")
    address_of = {name: address for name, (_, _, address) in MACHINES.items()}
    for what, one, other in (
        ("in one switch", "vm1", "vm2"),
        ("in one switch", "vm3", "vm4"),
        ("through the router", "vm1", "vm3"),
        ("through the router", "vm2", "vm4"),
    ):
        ping = machines[one].tries("ping", "-c1", "-w20", address_of[other])
        yield f"{one} pings {other} {what}", ping.returncode == 0
        answers = talks(machines[one], address_of[other], size=4 << 20)
        yield f"{one} sends {other} 4 MiB of TCP {what}", answers == [(other, address_of[one], str(4 << 20))]
    for one, other in (("vm1", "vm2"), ("vm2", "vm1")):
        is_closed = not talks(machines[one], address_of[other], CLOSED_PORT, seconds=1)
        is_served = talks(machines[other], "127.0.0.1", CLOSED_PORT)
        yield f"the ACL keeps {one} from {other}'s port {CLOSED_PORT}", is_closed and bool(is_served)
    for name in ("vm1", "vm2"):
        answers = talks(machines[name], BALANCED, 80, count=30)
        is_shared = len(answers) == 30 and {each[0] for each in answers} == {"vm3", "vm4"}
        yield f"the load balancer shares {name}'s connections between vm3 and vm4", is_shared
    for name in ("vm1", "vm3"):
        answers = talks(machines[name], OUTSIDE, size=1 << 20)
        yield f"SNAT shows {name} outside as {PUBLIC}", answers == [("outside", PUBLIC, str(1 << 20))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host1", choices=("p4vs", "ovs"), default="p4vs", help="its switch; it is the gateway too")
    parser.add_argument("--host2", choices=("p4vs", "ovs"), default="p4vs", help="its switch")
    parser.add_argument("--stay", action="store_true", help="keep it running afterwards, until Ctrl-C")
    arguments = parser.parse_args()
    if absent := [program for program in PROGRAMS if not shutil.which(program, path=PATH)]:
        sys.exit(f"{absent[0]} is missing; run scripts/setup --dev")
    if os.geteuid():
        sys.exit("this makes network namespaces; run it with sudo")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Cloud() as cloud:
        try:
            hosts, machines = build(cloud, (arguments.host1, arguments.host2))
        except Failure as failure:
            sys.exit(str(failure))
        failures = 0
        for name, passed in checks(cloud, machines):
            print(f"{'ok' if passed else 'FAILED':7}{name}", flush=True)
            failures += not passed
        for number, switch in enumerate((arguments.host1, arguments.host2), 1):
            if switch == "p4vs":
                print(f"host{number}: {hosts[number].run('ovs-appctl audit')}", end="", flush=True)
        if arguments.stay:
            print(
                f"Try: sudo OVS_RUNDIR={hosts[1].folder} ovs-vsctl show\nThe logs are under {cloud.folder}.", flush=True
            )
            time.sleep(10**9)
    sys.exit(bool(failures))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
