"""Offers a switch frames at a set rate, and counts and times what it sends. generator.c is the other side."""

import mmap
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bench.rigs import Rig, written
from bench.workloads import Workload

MOST_FRAMES = 1_000_000
UNPACED = 0
_ENDLESS = 1 << 62
_FRAME_COUNT, _RATE, _TOTAL, _IS_TIMED, _WANTED_TRIAL, _TRIAL, _TAKEN, _SENT, _SAMPLE_COUNT, _READ = range(10)
_SAMPLES_AT, _FRAMES_AT, _HEAD_BYTES = 128, 128 + (4 << 20), 126
_SETTLE_SECONDS, _PATIENCE = 0.05, 30


class Generator:
    def __init__(self, memory: mmap.mmap) -> None:
        self._memory, self._words, self._trials = memory, memoryview(memory).cast("Q"), 0

    @property
    def sent(self) -> int:
        """By the switch, in this trial."""
        return self._words[_SENT] if self._words[_TRIAL] == self._trials else 0

    @property
    def read(self) -> int:
        """By the switch, in this trial."""
        return self._words[_READ] if self._words[_TRIAL] == self._trials else 0

    @property
    def taken(self) -> int:
        """By the switch, in this trial, whether it sent them on or not."""
        return self._words[_TAKEN] if self._words[_TRIAL] == self._trials else 0

    def stop(self) -> None:
        self._words[_WANTED_TRIAL] = 0
        time.sleep(_SETTLE_SECONDS)

    def pause(self, is_paused: bool) -> None:
        """The trial goes on from the frame that it had reached."""
        self._words[_WANTED_TRIAL] = 0 if is_paused else self._trials

    def load(self, frames: Iterable[bytes]) -> None:
        self.stop()
        self._memory.seek(_FRAMES_AT)
        self._words[_FRAME_COUNT] = 0
        for frame in frames:
            self._memory.write(frame[:_HEAD_BYTES].ljust(_HEAD_BYTES, b"\0") + len(frame).to_bytes(2, "little"))
            self._words[_FRAME_COUNT] += 1

    def start(self, rate: float = UNPACED, total: int = _ENDLESS, is_timed: bool = False) -> None:
        """It goes through the loaded frames over and over."""
        self.stop()
        self._trials += 1
        self._words[_RATE], self._words[_TOTAL], self._words[_IS_TIMED] = round(rate), total, is_timed
        self._words[_WANTED_TRIAL] = self._trials

    def offer(self, rate: float, total: int, is_timed: bool = False, settle_seconds: float = _SETTLE_SECONDS) -> int:
        """Returns how many were lost."""
        self.start(rate, total, is_timed)
        time.sleep(total / rate)
        give_up, earlier = time.monotonic() + _PATIENCE, -1
        while self._words[_TRIAL] != self._trials or self._words[_TAKEN] < total or earlier != self.sent:
            if time.monotonic() > give_up:
                sys.exit("a switch stopped reading its port")
            earlier = self.sent
            time.sleep(settle_seconds)
        return total - self.sent

    def microseconds(self) -> list[float]:
        """From each frame's arrival to its sending in the last timed trial, in rising order."""
        samples = memoryview(self._memory)[_SAMPLES_AT:_FRAMES_AT].cast("I")[: self._words[_SAMPLE_COUNT]]
        return [each / 1000 for each in sorted(samples)]


def build(library: Path) -> None:
    flags = subprocess.run(["pkg-config", "--cflags", "libdpdk"], check=True, capture_output=True, text=True).stdout
    command = ["gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-shared", "-fPIC", *flags.split()]
    libraries = [f"-lrte_{name}" for name in ("ethdev", "mbuf", "mempool", "eal")]
    subprocess.run([*command, Path(__file__).with_suffix(".c"), "-o", library, *libraries], check=True)


def _shared_through(path: Path) -> Generator:
    with path.open("w+b") as file:
        file.truncate(_FRAMES_AT + MOST_FRAMES * (_HEAD_BYTES + 2))
        return Generator(mmap.mmap(file.fileno(), 0))


def _null_devices(*ports: int) -> dict[int, str]:
    return {port: f"dpdk:net_null{port},no-rx=1" for port in ports}


@contextmanager
def generated(workload: Workload) -> Iterator[tuple[Rig, Generator]]:
    with written(Workload(workload.rules, [])) as folder:
        build(folder / "generator.so")
        generator = _shared_through(folder / "generator")
        generator.load(workload.frames)
        environment = {"LD_PRELOAD": f"{folder}/generator.so", "BENCH_GENERATOR": f"{folder}/generator"}
        yield Rig(folder, _null_devices(1, 2, 3), 0, environment=environment), generator


def with_neighbour(rig: Rig) -> tuple[Rig, Generator]:
    """For a rig of `generated`: a second generator, whose frames arrive on port 4 and leave by port 5."""
    path = rig.folder / "neighbour"
    environment = rig.environment | {"BENCH_NEIGHBOUR": str(path)}
    return replace(rig, devices=rig.devices | _null_devices(4, 5), environment=environment), _shared_through(path)
