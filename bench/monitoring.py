"""What one look at a switch with a full cache costs its controller: `python -m bench.monitoring`."""

import socket
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from bench import workloads
from bench.capacity import FULL_CACHE, NO_REFINEMENTS
from bench.contenders import NEVER_IDLE_MS, OURS, p4vs
from bench.measures import setup_rate
from bench.results import report
from bench.rigs import in_memory
from p4vs._monitoring.window import ask

_LOOKS = 15


def _scrape(path: Path) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(str(path))
        server.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        assert b"p4vs_megaflows" in server.makefile("rb").read()


def _time(name: str, look: Callable[[], object], megaflows: int) -> None:
    """With the wait for the controller's turn, so its own time is less."""
    times = []
    for _ in range(_LOOKS):
        time.sleep(0.7)
        start = time.monotonic()
        look()
        times.append(1000 * (time.monotonic() - start))
    report(
        name, OURS, f"median {statistics.median(times):.1f} ms, most {max(times):.1f} ms, at {megaflows:,} megaflows"
    )


def main() -> None:
    with in_memory(workloads.new_connections(FULL_CACHE)) as rig:
        metrics = rig.folder / "metrics"
        with p4vs(rig, "dpdk", *NO_REFINEMENTS, f"--max-idle={NEVER_IDLE_MS}", f"--metrics=unix:{metrics}") as switch:
            setup_rate(switch, FULL_CACHE, 120)
            _time("a report of top", lambda: ask(switch.control, with_flows=True), switch.megaflows())
            _time("a scrape", lambda: _scrape(metrics), switch.megaflows())


if __name__ == "__main__":
    main()
