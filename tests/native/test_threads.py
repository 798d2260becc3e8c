"""The tables under ThreadSanitizer."""

import subprocess
from pathlib import Path

from p4vs_dpdk.build import RUNTIME, Runtime
from p4vs_dpdk.steps import Step, make_all
from p4vs_dpdk.toolchain import find_toolchain


def test_a_writer_and_the_forwarder_never_race(tmp_path, monkeypatch):
    monkeypatch.setenv("P4VS_CFLAGS", "-O1 -Werror -fsanitize=thread -Wno-tsan")
    tools, here = find_toolchain(), Path(__file__).parent
    tables = [path for path in (RUNTIME / "tables").glob("*.c") if path.stem != "multicast"]
    steps = [Runtime(tools).c_step(source, here) for source in (here / "threads_test.c", *tables)]
    make_all("threads_test", steps)
    link = [*tools.c, *tools.extra_flags, *(str(step.output) for step in steps), *tools.libraries, "-pthread"]
    Step("threads_test", tmp_path / "test", link).make()
    # This sanitizer cannot start where the kernel spreads mappings as widely as recent ones do.
    can_fix_addresses = subprocess.run(["setarch", "-R", "true"], capture_output=True).returncode == 0
    done = subprocess.run([*["setarch", "-R"] * can_fix_addresses, tmp_path / "test"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "passed\n", "")
