"""Starts the datapath that build.py makes."""

import logging
import os
import re
import socket
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from p4vs._addresses import check_socket_path
from p4vs._cache.datapath import Limits
from p4vs._defaults import MOST_SLEEP
from p4vs._errors import P4vsError
from p4vs._p4runtime.port_commands import check_device_text
from p4vs._targets.launch import Launch, Running
from p4vs._targets.process import TargetProcess
from p4vs_compiler.p4c import P4Program
from p4vs_dpdk.build import build
from p4vs_dpdk.toolchain import missing

__all__ = ["LIMITS", "binary_for", "export", "missing", "start", "start_datapath"]

log = logging.getLogger("p4vs.dpdk")

LIMITS = Limits(packs_counters=True)
_PCI_DEVICE = re.compile(r"dpdk:((?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7](?:,.*)?)", re.IGNORECASE)
_NO_CARD = "ffff:ff:1f.7"  # with an empty list, DPDK would probe every card
_START_SECONDS = 120
_MOST_CORES = 64  # as in tables/cores.h
_BUFFERS_FOR_A_FURTHER_CORE = 8192  # for its cache, and its queues on the devices
_HUGEPAGES = Path("/sys/kernel/mm/hugepages")
# Puts the tables on transparent huge pages, which glibc does only for its first arena.
_ALLOCATOR = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1"}


def export(program: P4Program, folder: Path) -> None:
    """The common files are all that this target needs."""


def _cards(launch: Launch) -> list[str]:
    return [found[1] for device in launch.devices.values() if (found := _PCI_DEVICE.fullmatch(device))]


def _has_free_hugepages() -> bool:
    with suppress(OSError, ValueError):
        return any(int(count.read_text()) for count in _HUGEPAGES.glob("*/free_hugepages"))
    return False


def _dpdk_options(launch: Launch, on_hugepages: bool) -> list[str]:
    """DPDK touches only the devices that are named, and shares no file with any other DPDK process."""
    cards = [] if launch.predecessor else _cards(launch)  # which still holds them
    allowed = [f"--allow={card}" for card in cards or [_NO_CARD]]
    huge = [*allowed, "--in-memory", "--single-file-segments"]  # virtio-user can share only a few files
    memory = huge if on_hugepages else ["--no-pci", "--no-huge", "--no-shconf"]
    return [*memory, "--no-telemetry", "--log-level=*:warning"]


def _program_options(program: P4Program, folder: Path) -> list[str]:
    p4info, device_config = folder / "p4info.binpb", folder / "program.json"
    try:
        p4info.write_bytes(program.p4info.SerializeToString(deterministic=True))
        device_config.write_bytes(program.device_config)
    except OSError as error:
        raise P4vsError(f"cannot write in {folder} ({error.strerror}); set TMPDIR to another folder") from None
    return [f"--p4info={p4info}", f"--device-config={device_config}"]


def _command(binary: Path, launch: Launch, address: str, status_fd: int, scratch: Path) -> list[str]:
    command = [
        str(binary),
        f"--p4runtime={address}",
        f"--status-fd={status_fd}",
        f"--buffers={launch.buffers + _BUFFERS_FOR_A_FURTHER_CORE * len(launch.cores[1:])}",
    ]
    command += _program_options(launch.program, scratch)
    command += ["--again"] if launch.is_again else []
    command += [f"--predecessor-fd={launch.predecessor.fileno()}"] if launch.predecessor else []
    command += [f"--interim={launch.interim}"] if launch.interim else []
    if launch.credentials:
        private_key, certificate, ca_cert = launch.credentials.files(address)
        command += [f"--private-key={private_key}", f"--certificate={certificate}", f"--ca-cert={ca_cert}"]
    command += ["--await-controller"] if launch.await_controller else []
    command += [f"--max-sleep={launch.max_sleep}"] if launch.max_sleep else []
    command += [f"--core={core}" for core in launch.cores]
    command += [f"--stream-fd={launch.stream.fileno()}"] if launch.stream else []
    command += ["--lockstep"] if launch.stream and launch.lockstep else []
    for device in launch.devices.values():
        check_device_text(device)
    for number, in_datapath in launch.ports.to_datapath.items():
        command.append(f"--port={in_datapath}:{number}={launch.devices.get(number, '')}")
    return command


def _await_ready(name: str, status: socket.socket, process: TargetProcess) -> str:
    status.settimeout(_START_SECONDS)
    try:
        with status.makefile(errors="replace") as lines:
            word, _, rest = lines.readline().rstrip("\n").partition(" ")
    except TimeoutError:
        raise P4vsError(
            f"the {name} target did not start in {_START_SECONDS} s; check that its devices answer"
        ) from None
    if word == "ready":
        return rest
    if word != "error":
        raise process.death()
    details = process.output()[:1] if "DPDK" in rest else []
    raise P4vsError(rest + "".join(f" (DPDK: {line.strip()})" for line in details))


def binary_for(program: P4Program, _switch: Path | None) -> Path:
    return build(program).binary


def start(launch: Launch) -> AbstractContextManager[Running]:
    return start_datapath("dpdk", launch.binary or binary_for(launch.program, None), launch)


def _check_cores(launch: Launch) -> None:
    if len(launch.cores) > _MOST_CORES or len(set(launch.cores)) < len(launch.cores):
        raise P4vsError(f"the datapath forwards on up to {_MOST_CORES} different CPUs; give --cores fewer")
    if not 0 <= launch.max_sleep <= MOST_SLEEP:
        raise P4vsError(f"an idle core may sleep for 0 to {MOST_SLEEP} microseconds, not {launch.max_sleep}")


@contextmanager
def start_datapath(name: str, binary: Path, launch: Launch) -> Iterator[Running]:
    """For any binary that is linked with this runtime. Only DPDK can tell whether the hugepages will do."""
    _check_cores(launch)
    with ExitStack() as stack:
        running, refusal = None, None
        if not _cards(launch) and not launch.stream and _has_free_hugepages():
            try:
                running = stack.enter_context(_started(name, binary, launch, on_hugepages=True))
            except P4vsError as error:
                refusal = error
        running = running or stack.enter_context(_started(name, binary, launch, on_hugepages=bool(_cards(launch))))
        if refusal:
            log.info("the datapath runs without hugepages: %s", refusal)
        yield running


@contextmanager
def _started(name: str, binary: Path, launch: Launch, on_hugepages: bool) -> Iterator[Running]:
    ours, theirs = socket.socketpair()  # the datapath stops when this closes, even if we are killed
    with ours, theirs, tempfile.TemporaryDirectory(prefix="p4vs-") as scratch:
        address = launch.address or f"unix:{scratch}/p4runtime"
        if (first_address := launch.interim or address).startswith("unix:"):
            check_socket_path(Path(first_address.removeprefix("unix:")))
        command = _command(binary, launch, address, theirs.fileno(), Path(scratch))
        command += ["--", *_dpdk_options(launch, on_hugepages)]
        fds = [each.fileno() for each in (theirs, launch.stream, launch.predecessor) if each]
        taps = {label: fd for label, fd in launch.taps.items() if launch.devices.get(label, "").startswith("tap:")}
        fds += taps.values()
        own = {"RUNTIME_DIRECTORY": scratch} | {f"P4VS_TAP_{label}": str(fd) for label, fd in taps.items()}
        with TargetProcess(name, command, Path(scratch, "log"), fds, {**_ALLOCATOR, **os.environ, **own}) as process:
            theirs.close()
            yield Running(_await_ready(name, ours, process), process, binary=binary, orders=ours)
