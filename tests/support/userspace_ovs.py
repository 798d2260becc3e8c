"""A real ovsdb-server of our own in a network namespace, served by Open vSwitch's userspace datapath or by p4vs."""

import json
import os
import shlex
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.command import daemon
from tests.support.ovs import require_ovs


class Host(ExitStack):
    """Calling it runs one of Open vSwitch's commands there."""

    def __init__(self, namespace):
        super().__init__()
        self.namespace = namespace

    def __enter__(self):
        require_ovs()
        if not Path("/dev/net/tun").exists():
            pytest.skip("NOT TESTED WITH BRIDGES: their internal ports need /dev/net/tun")
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="p4vs-ovs-")))
        self.database = f"unix:{self.folder}/db.sock"
        self._inside = ["env", f"PATH={os.environ['PATH']}:/usr/sbin"]
        self._inside += [f"OVS_{name}DIR={self.folder}" for name in ("RUN", "DB", "LOG", "SYSCONF")]
        self.prefix = [*self.namespace.prefix, *self._inside]
        self("ovsdb-tool", "create")
        self.start_database()
        self.vsctl("--retry --no-wait init")
        return self

    def __call__(self, *command, check=True):
        return self.namespace.run(*self._inside, *command, check=check)

    def start(self, *command):
        process = self.enter_context(subprocess.Popen([*self.prefix, *command, "-vconsole:off", "-vsyslog:off"]))
        self.callback(process.kill)
        return process

    def start_database(self):
        (self.folder / "db.sock").unlink(missing_ok=True)
        self.server = self.start("ovsdb-server", f"--remote=p{self.database}")
        until(lambda: (self.folder / "db.sock").exists())

    def p4vs(self, *options, status=0):
        return daemon("run", "--ovsdb", self.database, *options, prefix=self.prefix, status=status)

    def vsctl(self, line):
        return self("ovs-vsctl", "--timeout=60", *shlex.split(line)).stdout.strip()

    def ofctl(self, line):
        return self("ovs-ofctl", *shlex.split(line)).stdout

    def appctl(self, line):
        return self("ovs-appctl", *shlex.split(line)).stdout

    def get(self, table, row, column):
        """Text, a number, a list or a dict."""
        ((value,),) = json.loads(self.vsctl(f"--format=json --columns={column} list {table} {row}"))["data"]
        return value if not isinstance(value, list) else dict(value[1]) if value[0] == "map" else value[1]


def until(is_so):
    give_up = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < give_up, "it never came to be so"
        time.sleep(0.05)


@contextmanager
def userspace_ovs(namespace):
    """For bridges with `datapath_type=netdev`."""
    with Host(namespace) as host:
        host.start("ovs-vswitchd", "--disable-system", "--pidfile")
        yield host


@contextmanager
def p4vs_host(namespace, *options):
    with Host(namespace) as host, host.p4vs("--buffers=8191", *options) as host.switch:
        yield host
