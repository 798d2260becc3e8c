"""Runs files of os-ken's OpenFlow 1.3 switch tests, unchanged, in a namespace of their own.

The suite controls two switches that three veths join. It sends and receives frames through the tester, which is
always Open vSwitch, and judges the target.
"""

import json
import re
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.controllers.environment import CONTROLLER, VENV, program
from tests.support.command import daemon
from tests.support.hosts import Network
from tests.support.userspace_ovs import userspace_ovs

TARGETS = OVS, P4VS = "ovs", "p4vs"
PASSED, NOT_RUN = "OK", "The suite ended before this case."
_PORTS = (1, 2, 3)
_DATAPATH_IDS = {"target": f"{1:016x}", "tester": f"{2:016x}"}
_SECONDS_TO_START, _SECONDS_A_CASE = 120, 45  # those that measure a rate send for 30
_VERDICT = re.compile(r"^    \S.* (?:OK|ERROR\n +(.*))$", re.MULTILINE)


def suite_files(patterns):
    """Those whose path, like match/00_IN_PORT.json, holds one of the regular expressions."""
    program("osken-manager")
    [suite] = VENV.glob("lib/*/site-packages/os_ken/tests/switch/of13")
    paths = sorted(suite.rglob("*.json"))
    return [path for path in paths if any(re.search(each, str(path.relative_to(suite))) for each in patterns)]


def _cases(files):
    """In the suite's order. Each is numbered, since some in one file have the same description."""
    contents = sorted((json.loads(path.read_text()) for path in files), key=lambda content: content[0])
    return [
        f"{title} #{number} {case['description']}" for title, *cases in contents for number, case in enumerate(cases, 1)
    ]


def _join_switches(namespace):
    namespace.run("sysctl", "net.ipv6.conf.default.disable_ipv6=1")  # or Linux sends frames of its own
    for port in _PORTS:
        namespace.run("ip", "link", "add", f"target{port}", "type", "veth", "peer", f"tester{port}")
        for role in _DATAPATH_IDS:
            namespace.run("ip", "link", "set", f"{role}{port}", "up")


def _add_bridge(ovs, role):
    setup = f"""
        add-br {role} -- set bridge {role} datapath_type=netdev fail_mode=secure protocols=OpenFlow13
        other_config:datapath-id={_DATAPATH_IDS[role]} other_config:disable-in-band=true
        -- set-controller {role} {CONTROLLER}
    """
    for port in _PORTS:
        setup += f" -- add-port {role} {role}{port} -- set interface {role}{port} ofport_request={port}"
    ovs("ovs-vsctl", *setup.split())


def _run_tester(namespace, files, log):
    with tempfile.TemporaryDirectory(prefix="p4vs-suite-") as folder, log.open("w") as output:
        for number, path in enumerate(files):
            Path(folder, f"{number}.json").symlink_to(path)
        command = ["timeout", str(_SECONDS_TO_START + _SECONDS_A_CASE * len(_cases(files))), program("osken-manager")]
        command += ["--ofp-listen-host=127.0.0.1", "--ofp-tcp-listen-port=6653", f"--test-switch-dir={folder}"]
        command += [f"--test-switch-{role}={number}" for role, number in _DATAPATH_IDS.items()]
        subprocess.run([*namespace.prefix, *command, "os_ken.tests.switch.tester"], stdout=output, stderr=output)


def run_suite(target, files, log):
    """The verdict on each case: PASSED, or the suite's complaint."""
    with ExitStack() as cleanup:
        namespace = cleanup.enter_context(Network()).switch
        _join_switches(namespace)
        ovs = cleanup.enter_context(userspace_ovs(namespace))
        if target == OVS:
            _add_bridge(ovs, "target")
        else:
            options = [f"--controller={CONTROLLER}", f"--datapath-id={_DATAPATH_IDS['target']}", "--buffers=8191"]
            options += [f"--port={port}=target{port}" for port in _PORTS]
            switch = cleanup.enter_context(daemon("run", *options, prefix=namespace.prefix))
            cleanup.callback(lambda: log.with_suffix(".switch.log").write_text("".join(switch.said)))
        _add_bridge(ovs, "tester")
        _run_tester(namespace, files, log)
    verdicts = (complaint or PASSED for complaint in _VERDICT.findall(log.read_text().partition("Test report")[0]))
    return {case: next(verdicts, NOT_RUN) for case in _cases(files)}
