"""examples/faucet: stock Faucet switches two VLANs of real hosts on p4vs, and routes between them."""

import os
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.controllers.environment import CONTROLLER, ROOT, program
from tests.support.command import daemon
from tests.support.hosts import Namespace, Network, copies_a_file

VLANS = {1: 100, 2: 100, 3: 200, 4: 200}
PATIENCE = 120


@dataclass(frozen=True)
class Site:
    hosts: dict[int, Namespace]
    logs: Path

    def faucet_log(self):
        return "".join(path.read_text() for path in self.logs.glob("*.log"))


def address(number, version):
    return {4: f"10.0.{VLANS[number]}.{number}", 6: f"fd00:{VLANS[number]}::{number}"}[version]


def eventually(holds):
    give_up = time.monotonic() + PATIENCE
    while not (held := holds()) and time.monotonic() < give_up:
        time.sleep(0.1)
    return held


def add_host(network, number):
    host = network.add_host(number)
    host.run("ip", "address", "flush", "eth0", "scope", "global")
    host.run("ip", "address", "add", f"{address(number, 4)}/24", "dev", "eth0")
    host.run("ip", "address", "add", f"{address(number, 6)}/64", "dev", "eth0", "nodad")
    for router in (f"10.0.{VLANS[number]}.254", f"fd00:{VLANS[number]}::fe"):
        host.run("ip", "route", "add", "default", "via", router)
    return host


@contextmanager
def faucet(namespace, logs):
    environment = os.environ | {"PATH": f"{program('faucet').parent}{os.pathsep}{os.environ['PATH']}"}
    command = [*namespace.prefix, ROOT / "examples/faucet/start-faucet", logs]
    with subprocess.Popen(command, env=environment) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Network() as network:
        site = Site({number: add_host(network, number) for number in VLANS}, tmp_path_factory.mktemp("faucet"))
        options = [f"--controller={CONTROLLER}", "--buffers=8191", *(f"--port={n}=port{n}" for n in VLANS)]
        with faucet(network.switch, site.logs), daemon("run", *options, prefix=network.switch.prefix):
            assert eventually(lambda: "Cold start configuring DP" in site.faucet_log()), site.faucet_log()
            yield site
        assert "OFPErrorMsg" not in site.faucet_log() and "Traceback" not in site.faucet_log(), site.faucet_log()


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize(("near", "far", "ttl"), [(1, 2, 64), (4, 3, 64), (1, 3, 63), (4, 2, 63)])
def test_hosts_ping_and_copy_within_a_vlan_and_across_the_router(site, near, far, ttl, version):
    one, two, destination = site.hosts[near], site.hosts[far], address(far, version)
    assert eventually(lambda: one.pings(destination)), site.faucet_log()
    assert f" ttl={ttl} " in one.run("ping", "-c1", "-w20", destination).stdout
    assert copies_a_file(one, two, destination)


@pytest.mark.parametrize("router", ["10.0.100.254", "fd00:100::fe"])
def test_faucet_answers_pings_to_the_router(site, router):
    assert eventually(lambda: site.hosts[1].pings(router))


def test_only_the_router_joins_the_vlans(site):
    for number in (1, 2, 3):
        site.hosts[number].run("ip", "address", "add", f"192.168.0.{number}/24", "dev", "eth0")
    assert eventually(lambda: site.hosts[1].pings("192.168.0.2"))
    assert not site.hosts[1].pings("192.168.0.3")


def test_faucet_hears_of_a_link_that_goes_down(site):
    site.hosts[4].run("ip", "link", "set", "eth0", "down")
    assert eventually(lambda: "Port 4 (4) down" in site.faucet_log()), site.faucet_log()
