"""Builds the C tests under AddressSanitizer and UBSan, and runs them."""

import os
import subprocess
from pathlib import Path

import pytest

from p4vs._building import Step, make_all
from p4vs_dpdk.build import RUNTIME, Runtime
from p4vs_dpdk.toolchain import find_toolchain

SANITIZED = "-Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
TABLES = [f"tables/{path.name}" for path in (RUNTIME / "tables").glob("*.c") if path.stem != "multicast"]
NEEDS = {
    "table_test": TABLES,
    "memo_test": TABLES,
    "ports_test": TABLES,
    "shortcuts_test": TABLES,
    "turns_test": [*TABLES, "io/turns.c"],
    "rx_queues_test": ["io/rx_queues.c", "tables/cores.c"],
    "connections_test": [
        "tables/cores.c",
        "tables/guard.c",
        "conntrack/connections.c",
        "conntrack/expectations.c",
        "conntrack/roles.c",
        "io/clock.c",
        "io/fatal.c",
    ],
    "shaper_test": ["io/shaper.c"],
    "offload_test": ["io/buffer.c", "io/fatal.c", "io/offload.c", "tables/cores.c"],
}


@pytest.mark.parametrize("name", NEEDS)
def test_c(name, tmp_path, monkeypatch):
    monkeypatch.setenv("P4VS_CFLAGS", SANITIZED)
    tools = find_toolchain()
    sources = [Path(__file__).with_name(f"{name}.c"), *(RUNTIME / source for source in NEEDS[name])]
    steps = [Runtime(tools).c_step(source, Path(__file__).parent, RUNTIME / "conntrack") for source in sources]
    make_all(name, steps)
    link = [*tools.c, *tools.extra_flags, *(str(step.output) for step in steps), *tools.libraries, "-pthread"]
    Step(name, tmp_path / name, link).make()
    dpdk = [
        "--no-huge",
        "--no-pci",
        "--no-shconf",
        "--no-telemetry",
        "-m256",
        f"--lcores=0@{min(os.sched_getaffinity(0))}",
    ]
    done = subprocess.run([tmp_path / name, *dpdk], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr
