"""The measurements: packets, setups and connections a second, and memory."""

import re
import statistics
import time
from itertools import pairwise
from pathlib import Path

from bench.contenders import Switch
from bench.generator import Generator

_SAMPLES = 5
_POLL_SECONDS = 0.2
_FILL_SECONDS, _FILL_POLL_SECONDS = 60, 0.01


def packet_rate(switch: Switch, warm_up: float, seconds: float = 1) -> float:
    """The median of a few samples of these seconds, once the caches are warm."""
    time.sleep(warm_up)
    marks = []
    for _ in range(_SAMPLES + 1):
        marks.append((switch.frames_sent(), time.monotonic()))
        time.sleep(seconds)
    return _median_rate(marks)


def full_rate(generator: Generator, warm_up: float, counts_drops: bool = False) -> float:
    """With frames always waiting."""
    generator.start()
    time.sleep(warm_up)
    marks = []
    for _ in range(_SAMPLES + 1):
        marks.append((generator.taken if counts_drops else generator.sent, time.monotonic()))
        time.sleep(_POLL_SECONDS)
    return _median_rate(marks)


def _median_rate(marks: list[tuple[int, float]]) -> float:
    return statistics.median((after - before) / (end - start) for (before, start), (after, end) in pairwise(marks))


def setup_rate(switch: Switch, wanted: int, seconds: float, poll_seconds: float = _POLL_SECONDS) -> float:
    """Megaflows a second, from the first look until the cache holds `wanted`, stops growing, or time is up."""
    first = last = (switch.megaflows(), time.monotonic())
    while last[0] < wanted and time.monotonic() < first[1] + seconds:
        time.sleep(poll_seconds)
        if (count := switch.megaflows()) > last[0]:
            last = (count, time.monotonic())
        elif last != first and time.monotonic() > last[1] + 2:
            break
    return (last[0] - first[0]) / (last[1] - first[1]) if last != first else 0


def fill_connections(switch: Switch, wanted: int) -> tuple[int, float]:
    """Lifts a limit of 0 until the table is full or time is up. Returns its count and the seconds, commands and all."""
    start, count = time.monotonic(), 0
    switch.appctl("dpctl/ct-set-maxconns", str(wanted))
    while count < wanted and time.monotonic() < start + _FILL_SECONDS:
        time.sleep(_FILL_POLL_SECONDS)
        count = int(switch.appctl("dpctl/ct-get-nconns"))
    return count, time.monotonic() - start


def resident_bytes(switch: Switch) -> list[int]:
    """Of the switch's own process, and then of each that it started, such as p4vs's datapath."""
    children = Path(f"/proc/{switch.pid}/task/{switch.pid}/children").read_text().split()
    return [
        int(re.findall(r"^Rss: +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)[0]) * 1024
        for pid in (switch.pid, *children)
    ]
