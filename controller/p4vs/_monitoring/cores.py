"""Which threads of this host ran on which CPU, from /proc."""

import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from p4vs._monitoring.snapshot import Snapshot, printable

# Fields of /proc/PID/stat, counted from the one after the name.
_USER_TIME, _SYSTEM_TIME, _START_TIME, _CPU = 11, 12, 19, 36


class Thread(NamedTuple):
    pid: int
    name: str
    started: int  # in clock ticks
    seconds: float
    cpu: int  # on which it last ran


Threads = dict[int, Thread]


def read_threads() -> Threads:
    threads = {}
    for pid in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):  # it has ended, or is hidden from us
            for task in Path("/proc", pid, "task").iterdir():
                found = re.fullmatch(rb"\d+ \((.*)\) (.*)", (task / "stat").read_bytes(), re.DOTALL)
                if found:
                    name, fields = printable(found[1].decode(errors="replace")), found[2].split()
                    seconds = (int(fields[_USER_TIME]) + int(fields[_SYSTEM_TIME])) / os.sysconf("SC_CLK_TCK")
                    threads[int(task.name)] = Thread(
                        int(pid), name, int(fields[_START_TIME]), seconds, int(fields[_CPU])
                    )
    return threads


def _beside(before: Threads, now: Threads, core: dict[str, float]) -> list[tuple[int, str, float]]:
    seconds = Counter[int]()
    for number, thread in now.items():
        earlier = before.get(number)
        if number != core["thread"] and core["cpu"] in (thread.cpu, earlier and earlier.cpu):
            seconds[thread.pid] += thread.seconds - (earlier.seconds if earlier else 0)  # type: ignore[assignment]
    return [(each, now[each].name, spent) for each, spent in seconds.most_common() if spent > 0 and each in now]


def sharers(before: Threads, now: Threads, switch: Snapshot) -> dict[int, list[tuple[int, str, float]]] | None:
    """By forwarding thread: process ids and names, with their seconds on its CPU. None if it is not on this host."""
    datapath = switch["processes"].get("datapath")
    if not datapath or (pid := int(datapath["pid"])) not in now or now[pid].started != datapath["start_ticks"]:
        return None
    return {int(core["thread"]): _beside(before, now, core) for core in switch.get("cores", [])}
