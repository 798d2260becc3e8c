"""Hosts in network namespaces of our own, each joined by a veth to a namespace for the switch."""

import os
import shutil
import subprocess
import sys
import uuid
from contextlib import ExitStack
from dataclasses import dataclass

import pytest


@dataclass(frozen=True)
class Namespace:
    name: str

    @property
    def prefix(self):
        return ["ip", "netns", "exec", self.name]

    def run(self, *command, check=True):
        done = subprocess.run([*self.prefix, *command], capture_output=True, text=True, timeout=120)
        assert not check or done.returncode == 0, done.stderr
        return done

    def python(self, code):
        return subprocess.Popen([*self.prefix, sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)

    def pings(self, address, *options):
        return self.run("ping", "-c3", "-i0.1", "-W1", *options, address, check=False).returncode == 0


class Network(ExitStack):
    def __enter__(self):
        if os.geteuid() != 0 or not shutil.which("ip") or not shutil.which("ping"):
            pytest.skip("NOT TESTED ON LINUX INTERFACES: this needs root, iproute2 and ping")
        self._tag = uuid.uuid4().hex[:8]
        self.switch = self._namespace("switch")
        return super().__enter__()

    def _namespace(self, role):
        name = f"p4vs-{self._tag}-{role}"
        done = subprocess.run(["ip", "netns", "add", name], capture_output=True, text=True)
        if done.returncode:
            pytest.skip(f"NOT TESTED ON LINUX INTERFACES: {done.stderr.strip()}")
        self.callback(subprocess.run, ["ip", "netns", "delete", name])
        namespace = Namespace(name)
        namespace.run("ip", "link", "set", "lo", "up")
        return namespace

    def add_host(self, number, mtu=1500):
        """Host N has 10.0.0.N and fd00::N on eth0. The switch's end is portN."""
        host, port = self._namespace(f"host{number}"), f"port{number}"
        size = ["mtu", str(mtu)]
        self.switch.run("ip", "link", "add", port, *size, "type", "veth", "peer", "eth0", *size, "netns", host.name)
        self.switch.run("ip", "link", "set", port, "addrgenmode", "none")
        self.switch.run("ip", "link", "set", port, "up")
        host.run("ip", "address", "add", f"10.0.0.{number}/24", "dev", "eth0")
        host.run("ip", "address", "add", f"fd00::{number}/64", "dev", "eth0", "nodad")
        host.run("ip", "link", "set", "eth0", "up")
        return host


_RECEIVER = """
import hashlib, socket
with socket.create_server(("", 5000), family=socket.AF_INET6, dualstack_ipv6=True) as server:
    server.settimeout(60)
    print("listening", flush=True)
    print(hashlib.file_digest(server.accept()[0].makefile("rb"), "sha256").hexdigest())
"""
_SENDER = """
import hashlib, random, socket
data = random.Random(1).randbytes({size})
with socket.create_connection(({address!r}, 5000), timeout=60) as connection:
    connection.sendall(data)
print(hashlib.sha256(data).hexdigest())
"""


def copies_a_file(one, two, address, size=8 << 20):
    with two.python(_RECEIVER) as receiver:
        assert receiver.stdout.readline() == "listening\n"
        with one.python(_SENDER.format(address=address, size=size)) as sender:
            sent = sender.stdout.read()
        return len(sent) == 65 and receiver.stdout.read() == sent
