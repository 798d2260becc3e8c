"""Two switches, joined by two cables. Each has hosts behind it.

    hosts 1 and 3 -- ours ==(near1, near2)== the wires' namespace ==(far1, far2)== theirs -- host 2

A cable is a process that relays frames, so that it can go silent and keep its carrier.
"""

import json
import re
import subprocess
from contextlib import contextmanager

LACP = "bond_mode=balance-tcp other_config:lacp-time=fast"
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


def enabled(host):
    return re.findall(r"member (\w+): enabled", host.appctl("bond/show bond"))


def states(site, name):
    return [host.get("interface", name, "bfd_status").get("forwarding") for host in (site.ours, site.theirs)]


def fail_over_by_bfd(host, port, settings):
    host.ofctl("del-flows br0")
    host.vsctl(f"add-port br0 eth1 -- add-port br0 eth2 -- set interface eth1 {settings}")
    buckets = "bucket=watch_port=eth1,output:eth1,bucket=watch_port=eth2,output:eth2"
    host.ofctl(f"-O OpenFlow13 add-group br0 group_id=1,type=ff,{buckets}")
    host.ofctl(f"-O OpenFlow13 add-flow br0 in_port={port},actions=group:1")
    host.ofctl(f"add-flow br0 priority=0,actions={port}")
