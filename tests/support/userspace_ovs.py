"""A real Open vSwitch of our own in a network namespace, for bridges with `datapath_type=netdev`."""

import os
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import pytest

from tests.support.ovs import require_ovs


@contextmanager
def userspace_ovs(namespace):
    """Yields a function that runs one of its commands, such as ovs-vsctl."""
    require_ovs()
    if not Path("/dev/net/tun").exists():
        pytest.skip("NOT TESTED AGAINST OPEN VSWITCH: its userspace datapath needs /dev/net/tun")
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="p4vs-ovs-"))
        inside = ["env", f"PATH={os.environ['PATH']}:/usr/sbin"]
        inside += [f"OVS_{name}DIR={folder}" for name in ("RUN", "DB", "LOG", "SYSCONF")]
        run = partial(namespace.run, *inside)

        def start(*command):
            process = subprocess.Popen([*namespace.prefix, *inside, *command, "-vconsole:off", "-vsyslog:off"])
            cleanup.enter_context(process)
            cleanup.callback(process.kill)

        run("ovsdb-tool", "create")
        start("ovsdb-server", f"--remote=punix:{folder}/db.sock")
        run("ovs-vsctl", "--retry", "--no-wait", "init")
        start("ovs-vswitchd", "--disable-system")
        yield run
