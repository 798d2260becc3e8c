"""Changes rules and kills a process at random under real traffic, and then checks memory, the cache and the books.

Memory can only be watched in what survives, so one switch loses its controller and another its datapath. Needs root.
"""

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any

from bench import churn
from bench.restarts import Rig
from p4vs._control_socket import run_command
from tests.support.hosts import Network

VICTIMS = ("controller", "datapath")
_CHANGE_SECONDS, _SAMPLE_SECONDS, _SETTLE_SECONDS = 0.1, 1, 30
_PARTS = 6  # of the run; the first is its warm-up
_MOST_GROWTH = 0.05


def _megabytes(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def _only_child(pid: int) -> int:
    (child,) = (each for task in Path(f"/proc/{pid}/task").iterdir() for each in _children_of(task))
    return int(child)


def _children_of(task: Path) -> list[str]:
    with suppress(FileNotFoundError, ProcessLookupError):  # a thread may end meanwhile
        return (task / "children").read_text().split()
    return []


class Soak:
    def __init__(self, rig: Rig, folder: Path, victim: str, seed: int) -> None:
        self._rig, self._victim, self._seed = rig, victim, seed
        self._openflow, self._control = folder / "openflow", folder / "control"
        self._over = threading.Event()
        self.counts, self.sizes = Counter[str](), list[float]()

    def _start(self) -> None:
        self._rig.start_primary(f"--listen=punix:{self._openflow}", f"--unixctl={self._control}")

    def _ofctl(self, command: str, *arguments: str, rules: str = "") -> bool:
        words = ["ovs-ofctl", "-O", "OpenFlow15", "--timeout=60", command, f"unix:{self._openflow}", *arguments]
        return not subprocess.run(words, input=rules, text=True, capture_output=True).returncode

    def _churn(self, rng: Random) -> None:
        while not self._over.wait(_CHANGE_SECONDS):
            words, rules = churn.change(rng)
            self.counts["changes" if self._ofctl(*words, rules=rules) else "changes that met no controller"] += 1

    def _watch_memory(self) -> None:
        pid = self._rig.datapath.children()[0] if self._victim == "controller" else self._rig.primary.process.pid
        while not self._over.wait(_SAMPLE_SECONDS):
            self.sizes.append(_megabytes(pid))

    def _kill(self) -> None:
        primary = self._rig.primary
        if self._victim == "controller":
            primary.process.kill()
            primary.process.wait()
            self._start()
        else:
            os.kill(_only_child(primary.process.pid), signal.SIGKILL)
            primary.until("restarted the target")
        self.counts["kills"] += 1

    def run(self, seconds: float, mean_life: float, rate: int) -> None:
        self._start()
        rng = Random(self._seed)
        if not all(self._ofctl(*words) for words in churn.first_changes(rng)):
            raise RuntimeError("the switch refused a group or a meter")
        with self._rig.traffic(rate // 10) as self.flows, ThreadPoolExecutor() as pool:
            sprayer, end = self._rig.start_on(1, "churn", f"spray({rate})"), time.monotonic() + seconds
            tasks = pool.submit(self._churn, Random(self._seed + 1)), pool.submit(self._watch_memory)
            try:
                while time.monotonic() + (life := rng.uniform(0, 2 * mean_life)) < end:
                    time.sleep(life)
                    self._kill()
                time.sleep(max(end - time.monotonic(), 0))
            finally:
                self._over.set()
                sprayer.kill()
            for task in tasks:
                task.result()

    def audit(self) -> str:
        return run_command(self._control, "audit", []).strip()

    def books(self) -> dict[str, Any]:
        """Once no packet is on its way."""
        give_up = time.monotonic() + _SETTLE_SECONDS
        while True:
            books: dict[str, Any] = json.loads(run_command(self._control, "drops/show", ["--json"]))
            if not books["balance"]["unaccounted"] or time.monotonic() > give_up:
                return books
            time.sleep(0.2)

    def sizes_by_part(self) -> list[float]:
        step = len(self.sizes) / _PARTS
        return [statistics.median(self.sizes[int(part * step) : int((part + 1) * step)]) for part in range(_PARTS)]


def soak(victim: str, seconds: float, mean_life: float, rate: int, seed: int = 1) -> dict[str, Any]:
    with (
        tempfile.TemporaryDirectory() as name,
        Network() as network,
        Rig(network, Path(name), is_split=victim == "controller") as rig,
    ):
        switch = Soak(rig, Path(name), victim, seed)
        switch.run(seconds, mean_life, rate)
        books, drops = switch.books(), Counter[str]()
        for counts in books["drops_by_port"].values():
            drops.update(counts)
        return {
            **switch.counts,
            "survivor's MB": [round(size, 1) for size in switch.sizes_by_part()],
            "audit": switch.audit(),
            "balance": books["balance"],
            "drops": dict(drops.most_common()),
            "steady flows": switch.flows,
        }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--victims", nargs="+", choices=VICTIMS, default=VICTIMS, help="each has a switch of its own")
    parser.add_argument("--life", type=float, default=20, metavar="SECONDS", help="between kills, on average")
    parser.add_argument("--rate", type=int, default=500, metavar="N", help="new flows a second")
    arguments = parser.parse_args()
    if os.geteuid():
        sys.exit("this needs root, for network namespaces")
    settings, is_sound = (arguments.minutes * 60, arguments.life, arguments.rate), True
    with ThreadPoolExecutor() as pool:
        for victim, task in [(victim, pool.submit(soak, victim, *settings)) for victim in arguments.victims]:
            result = task.result()
            print(f"With kills of the {victim}:", *(f"  {name}: {each}" for name, each in result.items()), sep="\n")
            _, warm, *_, last = result["survivor's MB"]
            is_sound &= last <= warm * (1 + _MOST_GROWTH) and not result["balance"]["unaccounted"]
    sys.exit(not is_sound)


if __name__ == "__main__":
    main()
