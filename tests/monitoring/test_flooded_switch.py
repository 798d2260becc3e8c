"""A switch whose ports repeat captures without end: new flows on one, and a few known ones on another."""

import fcntl
import json
import os
import pty
import re
import shutil
import struct
import subprocess
import sys
import termios
from types import SimpleNamespace

import pytest

from p4vs._monitoring import diagnosis, metrics
from tests.monitoring.support import BY_FLOW, EXAMPLES, Metrics, eventually, findings
from tests.support.command import P4VS, daemon, p4vs, write_pcap
from tests.support.switch import udp

ODD_NAME = '[red]"a\\b{x}é'
CORE = max(os.sched_getaffinity(0))
RULES = f"""
in_port=1,udp,actions={BY_FLOW},3
in_port=2,ip,nw_dst=10.0.0.1,actions=3
in_port=2,ip,nw_dst=10.0.0.2,actions=dec_ttl,3
priority=77,in_port=2,ip,nw_dst=10.0.0.3,actions=drop
"""


@pytest.fixture(scope="module")
def flooded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flooded")
    (folder / "flows.txt").write_text(RULES)
    (folder / "ports.txt").write_text(f"1 {ODD_NAME} dummy\n2 steady dummy\n3 out dummy\n")
    ports = ["--port=3=dpdk:net_null0,no-rx=1"]
    for port, frames in ((1, map(udp, range(6000))), (2, map(udp, [1] * 6 + [2] * 3 + [3]))):
        capture = write_pcap(folder / f"{port}.pcap", enumerate(frames))
        ports.append(f"--port={port}=dpdk:net_pcap{port},rx_pcap={capture},infinite_rx=1")
    options = [f"--unixctl={folder}/control", "--metrics=0", f"--cores={CORE}", "--flow-limit=1000"]
    with daemon("run", folder, *ports, *options, "--compile-budget=0", f"--controller=unix:{folder}/absent") as switch:
        port = int(re.search(r"http://127\.0\.0\.1:(\d+)/metrics", "".join(switch.said))[1])
        yield SimpleNamespace(control=folder / "control", port=port)


def test_the_doctor_names_each_trouble(flooded):
    wanted = {"full table", "saturated slow path", "no controller"}
    found = eventually(lambda: (now := findings(flooded.control, 1)).keys() >= wanted and now)
    assert re.match(
        r"the megaflow table has [\d,]+ of 1,000 entries.*; port 1 .* has 9\d\d: raise", found["full table"]
    )
    assert f"port 1 ({ODD_NAME}) causes 100% of the upcalls" in found["saturated slow path"]
    assert "mask growth" not in found


def test_the_doctor_names_who_shares_the_core(flooded):
    code = f"import os; os.sched_setaffinity(0, [{CORE}])\n"
    code += "open('/proc/self/comm', 'w').write('hog\\x1b) (')\nwhile 1: pass"
    hog = subprocess.Popen([sys.executable, "-c", code])
    try:
        named = f"hog\\x1b) ( (pid {hog.pid}, "
        found = eventually(lambda: named in (now := findings(flooded.control, 1).get("shared core", "")) and now)
    finally:
        hog.kill()
        hog.wait()
    assert f"waited for CPU {CORE} for" in found


def test_top_as_plain_text(flooded):
    def report():
        text = p4vs("top", "--unixctl", flooded.control).stdout
        return text if "dst=10.0.0.3" in text and "mostly" in text else None

    text = eventually(report)
    flows = [line for line in text.splitlines() if "in_port(2)" in line]
    assert [re.search(r"dst=10\.0\.0\.(\d)", line)[1] for line in flows] == ["1", "2", "3"]
    assert "dec_ttl,3" in flows[1] and " drop " in flows[2]
    assert re.search(r"2 \(steady\) +rule +mostly table=0 priority=77,", text)
    assert f"1 ({ODD_NAME}) " in text and "\x1b" not in text and "! full table" in text
    assert p4vs("top", "--unixctl", flooded.control, "--count=2", "--interval=0.2").stdout.count("Packets/s") == 2


def test_top_on_a_terminal(flooded):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    settings, shown = termios.tcgetattr(theirs), b""
    environment = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
    command = [*P4VS, "top", "--unixctl", flooded.control, "--interval=0.2"]
    top = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment | {"TERM": "xterm"})
    try:
        while shown.count(b"WHY") < 2:  # the last heading, so all parts fit
            shown += os.read(ours, 1 << 16)
        os.write(ours, b"q")
        while b"\x1b[?1049l" not in shown:
            shown += os.read(ours, 1 << 16)
        assert top.wait(60) == 0 and termios.tcgetattr(theirs) == settings
    finally:
        top.kill()
        os.close(ours), os.close(theirs)
    assert b"2 (steady)" in shown and b"Traceback" not in shown


def promtool(*arguments, text=None):
    if not shutil.which("promtool"):
        pytest.skip("NOT CHECKED BY PROMETHEUS: this needs promtool, of the package prometheus")
    done = subprocess.run(["promtool", *map(str, arguments)], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_prometheus_takes_the_metrics(flooded):
    scraped = Metrics(flooded.port)
    assert scraped("port_receive_packets_total", port=1, name=ODD_NAME) > 0
    promtool("check", "metrics", text=scraped.text)


def test_the_examples_and_the_manual_name_only_what_exists(flooded):
    served = set(re.findall(r"^# TYPE (\w+)", Metrics(flooded.port).text, re.MULTILINE))
    assert served == {f"p4vs_{name}" for name, *_ in metrics.DEFINITIONS}
    for file in ("alerts.yml", "dashboard.json"):
        text = (EXAMPLES / file).read_text()
        assert (named := set(re.findall(r"p4vs_\w+", text))) and named <= served
        reasons = {name for names in re.findall(r'reason=~"(.*?)"', text) for name in names.split("|")}
        assert reasons <= diagnosis.FAULTY_DROPS <= diagnosis.MEANINGS.keys()
    manual = (EXAMPLES.parents[1] / "docs/monitoring.md").read_text()
    assert [name for name, *_ in metrics.DEFINITIONS if f"`{name}`" not in manual] == []


def test_prometheus_takes_the_examples(tmp_path):
    promtool("check", "config", EXAMPLES / "prometheus.yml")
    promtool("test", "rules", EXAMPLES / "alerts_test.yml")
    panels = json.loads((EXAMPLES / "dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")
