"""Three ports for a switch under test, with a workload's frames arriving on port 1 over and over."""

import os
import socket
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from time import monotonic, sleep

from bench.workloads import Workload
from p4vs._captures.reading import Capture
from p4vs._captures.writing import FILE_HEADER, pcap_record

FORWARDING_CORE = 1
_IN_NAMESPACE = "P4VS_BENCH_IN_NAMESPACE"
_SENDING_SECONDS = 600
_FRAMES_BETWEEN_PAUSES = 100


@dataclass(frozen=True)
class Rig:
    folder: Path
    devices: dict[int, str]  # as `p4vs run --port` takes them
    frame_count: int
    prefix: Sequence[str] = ()  # what to run the switch under
    environment: dict[str, str] = field(default_factory=dict)
    cores: tuple[int, ...] = (FORWARDING_CORE,)
    readers: dict[int, int] = field(default_factory=dict)  # for Open vSwitch: the CPU that is to read a port

    @property
    def rules(self) -> Path:
        return self.folder / "flows.txt"


@contextmanager
def background(command: Sequence[str | Path], log: Path, **environment: str) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output:
        settings = [f"{name}={value}" for name, value in environment.items()]
        with subprocess.Popen(["env", *settings, *command], stdout=output, stderr=output) as process:
            try:
                yield process
            finally:
                process.terminate()


def enter_own_network() -> None:
    """Starts the program again in a namespace of its own, for the interfaces and addresses that Open vSwitch needs."""
    if not os.environ.get(_IN_NAMESPACE):
        os.execvpe("unshare", ["unshare", "--net", *sys.orig_argv], os.environ | {_IN_NAMESPACE: "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def write_capture(path: Path, frames: Sequence[bytes]) -> None:
    path.write_bytes(FILE_HEADER + b"".join(pcap_record(0, frame) for frame in frames))


def looping_device(number: int, capture: Path) -> str:
    return f"dpdk:net_pcap{number},rx_pcap={capture},infinite_rx=1"


@contextmanager
def written(workload: Workload) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="p4vs-bench-") as scratch:
        folder = Path(scratch)
        (folder / "flows.txt").write_text(workload.rules)
        write_capture(folder / "frames.pcap", workload.frames)
        yield folder


@contextmanager
def in_memory(workload: Workload) -> Iterator[Rig]:
    """DPDK's pcap driver loops the frames from memory, and its null driver takes what is sent."""
    with written(workload) as folder:
        source = looping_device(0, folder / "frames.pcap")
        yield Rig(folder, {1: source, 2: "dpdk:net_null2,no-rx=1", 3: "dpdk:net_null3,no-rx=1"}, len(workload.frames))


@contextmanager
def on_veths(workload: Workload) -> Iterator[Rig]:
    """For a target with no DPDK ports: veths in a namespace of our own, and a process that sends into one."""
    name = f"p4vs-bench-{uuid.uuid4().hex[:8]}"
    inside = ["ip", "netns", "exec", name]
    subprocess.run(["ip", "netns", "add", name], check=True)
    try:
        script = "link set lo up\n" + "".join(
            f"link add port{n} type veth peer far{n}\n"
            + "".join(f"link set {end}{n} addrgenmode none\nlink set {end}{n} up\n" for end in ("port", "far"))
            for n in (1, 2, 3)
        )
        subprocess.run([*inside, "ip", "-batch", "-"], input=script, text=True, check=True)
        with written(workload) as folder:
            sender = [*inside, sys.executable, "-m", __name__, f"{folder}/frames.pcap", "far1"]
            with background(sender, folder / "sender.log"):
                yield Rig(folder, {n: f"port{n}" for n in (1, 2, 3)}, len(workload.frames), inside)
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)


def _send(capture: Path, interface: str) -> None:
    """Pauses now and then, to leave the switch most of the machine."""
    end = monotonic() + _SENDING_SECONDS
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as sender:
        sender.bind((interface, 0))
        for count, (_, _, frame) in enumerate(cycle(list(Capture(capture, 1)))):
            sender.send(frame)
            if count % _FRAMES_BETWEEN_PAUSES == 0:
                sleep(0.001)
                if monotonic() > end:
                    return


if __name__ == "__main__":
    _send(Path(sys.argv[1]), sys.argv[2])
