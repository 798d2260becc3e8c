"""Hosts and machines in network namespaces, with OVN's daemons. All that it makes goes when it is closed."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

PATH = os.pathsep.join((str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath), "/usr/sbin"))
PATIENCE_SECONDS = 600  # the first start of p4vs builds its datapath
_QUIET = "-vconsole:info", "-vsyslog:off"


class Failure(Exception):
    pass


@dataclass
class Place:
    """A namespace, with a folder in which Open vSwitch's and OVN's programs keep all their files."""

    cloud: "Cloud"
    namespace: str
    folder: Path

    def _command(self, words):
        folders = [f"{maker}_{kind}DIR={self.folder}" for maker in ("OVS", "OVN") for kind in ("RUN", "DB", "SYSCONF")]
        return ["ip", "netns", "exec", self.namespace, "env", f"PATH={PATH}", *folders, *map(str, words)]

    def tries(self, *words):
        return subprocess.run(self._command(words), capture_output=True, text=True, timeout=PATIENCE_SECONDS)

    def run(self, line, *more):
        """The words of `line` are split at spaces, and the others are not."""
        done = self.tries(*line.split(), *more)
        if done.returncode:
            raise Failure(f"`{line}` failed in {self.namespace}: {done.stderr.strip()}")
        return done.stdout

    def start(self, name, *words):
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(self._command(words), stdout=log, stderr=log, start_new_session=True)
        self.cloud.callback(process.wait)
        self.cloud.callback(process.terminate)
        return process

    def serve_database(self, name, *schema):
        self.run("ovsdb-tool create", self.folder / f"{name}.db", *schema)
        remote = f"--remote=punix:{self.folder}/{name}.sock"
        self.start(name, "ovsdb-server", self.folder / f"{name}.db", remote, *_QUIET)
        while not (self.folder / f"{name}.sock").exists():
            time.sleep(0.02)
        return f"unix:{self.folder}/{name}.sock"


class Cloud(ExitStack):
    def __enter__(self):
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="p4vs-ovn-")))
        return self

    def place(self, name):
        place = Place(self, f"{self.folder.name}-{name}", self.folder / name)
        place.folder.mkdir()
        subprocess.run(["ip", "netns", "add", place.namespace], check=True)
        self.callback(subprocess.run, ["ip", "netns", "delete", place.namespace])
        place.run("ip link set lo up")
        return place

    def start_ovn(self):
        self._central = central = self.place("central")
        schemas = Path(shutil.which("ovn-northd", path=PATH)).resolve().parents[1] / "share/ovn"
        self.north = central.serve_database("north", schemas / "ovn-nb.ovsschema")
        self.south = central.serve_database("south", schemas / "ovn-sb.ovsschema")
        central.start("northd", "ovn-northd", f"--ovnnb-db={self.north}", f"--ovnsb-db={self.south}", *_QUIET)
        self.nbctl("init")

    def nbctl(self, line, *more):
        return self._central.run(f"ovn-nbctl --db={self.north} --timeout={PATIENCE_SECONDS} {line}", *more).strip()

    def start_host(self, host, switch, address):
        """Its eth0 goes into br-phy, which gets the tunnels' address. That is the usual layout for OVS-DPDK too."""
        database = host.serve_database("db", "/usr/share/openvswitch/vswitch.ovsschema")
        host.run("ovs-vsctl --no-wait init")
        daemon = (
            ("p4vs", "run", "--ovsdb", database) if switch == "p4vs" else ("ovs-vswitchd", "--disable-system", *_QUIET)
        )
        process = host.start(switch, *daemon)
        host.run("ovs-vsctl --no-wait add-br br-phy -- set bridge br-phy datapath_type=netdev -- add-port br-phy eth0")
        while host.tries("ip", "link", "show", "br-phy").returncode:
            if process.poll() is not None:
                raise Failure(f"{switch} did not start: {(host.folder / f'{switch}.log').read_text().strip()}")
            time.sleep(0.1)
        host.run("ip link set eth0 arp off up")  # or Linux would answer for br-phy's address there too
        host.run(f"ip address add {address}/24 dev br-phy")
        host.run("ip link set br-phy up")
        settings = {
            "system-id": host.folder.name,
            "ovn-remote": self.south,
            "ovn-encap-type": "geneve",
            "ovn-encap-ip": address,
            "ovn-bridge-datapath-type": "netdev",
        }
        host.run("ovs-vsctl set open . ", *(f'external_ids:{key}="{value}"' for key, value in settings.items()))
        host.start("controller", "ovn-controller", database, *_QUIET)
        host.run(f"ovs-vsctl --timeout={PATIENCE_SECONDS} wait-until bridge br-int")


def cable(one, name, other):
    """The other end is eth0."""
    one.run(f"ip link add {name} type veth peer eth0 netns {other.namespace}")
    one.run(f"ip link set {name} addrgenmode none up")
    other.run("ip link set eth0 up")
