"""What the cores and the server share, under ThreadSanitizer."""

import subprocess
from pathlib import Path

import pytest

from p4vs._building import Step, make_all
from p4vs_dpdk.build import RUNTIME, Runtime
from p4vs_dpdk.toolchain import find_toolchain

_CONNECTIONS = ("conntrack", "connections", "shared_find", "nat_search", "expectations", "roles", "helpers")
NEEDS = {
    "threads_test": [f"tables/{path.stem}" for path in (RUNTIME / "tables").glob("*.c") if path.stem != "multicast"],
    "sharing_test": [
        *(f"conntrack/{name}" for name in _CONNECTIONS),
        "tables/cores",
        "tables/guard",
        "io/clock",
        "io/fatal",
    ],
}


@pytest.mark.parametrize("name", NEEDS)
def test_threads_never_race(name, tmp_path, monkeypatch):
    unused_parts_go = "-ffunction-sections -fdata-sections -Wl,--gc-sections"
    monkeypatch.setenv("P4VS_CFLAGS", f"-O1 -Werror -fsanitize=thread -Wno-tsan {unused_parts_go}")
    tools, here = find_toolchain(), Path(__file__).parent
    sources = [here / f"{name}.c", *(RUNTIME / f"{source}.c" for source in NEEDS[name])]
    steps = [Runtime(tools).c_step(source, here, RUNTIME / "conntrack") for source in sources]
    make_all(name, steps)
    link = [*tools.c, *tools.extra_flags, *(str(step.output) for step in steps), *tools.libraries, "-pthread"]
    Step(name, tmp_path / "test", link).make()
    # This sanitizer cannot start where the kernel spreads mappings as widely as recent ones do.
    can_fix_addresses = subprocess.run(["setarch", "-R", "true"], capture_output=True).returncode == 0
    done = subprocess.run([*["setarch", "-R"] * can_fix_addresses, tmp_path / "test"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "passed\n", "")
