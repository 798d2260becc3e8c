"""Starts simple_switch_grpc and loads the program."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from finsy.proto import p4r

from p4vs._cache.datapath import Limits
from p4vs._errors import P4vsError
from p4vs._p4runtime.client import DEVICE_ID, Client
from p4vs._targets.launch import Launch, Running
from p4vs._targets.process import TargetProcess, tethered
from p4vs_bmv2.addresses import free_address, is_listening
from p4vs_bmv2.executable import Executable, find_executable
from p4vs_bmv2.interfaces import interface_address
from p4vs_compiler.p4c import P4Program

LIMITS = Limits(multicast_groups=4095)
_CPU_PORT = 510
_LOWEST_ELECTION_ID = p4r.Uint128(low=1)  # so that whoever comes next can be primary
_START_SECONDS, _POLL_SECONDS = 60, 0.01


def missing() -> list[str]:
    try:
        find_executable(None)
    except P4vsError as error:
        return [str(error)]
    return []


def export(program: P4Program, folder: Path) -> None:
    """The common files are all that this target needs."""


def _command(executable: Executable, launch: Launch, address: str) -> list[str]:
    command = [str(executable.path), "--no-p4", "--device-id", str(DEVICE_ID), "--log-console", "--log-level", "warn"]
    for number, device in launch.devices.items():
        command.append(f"--interface={launch.ports.to_datapath[number]}@{device}")
    return [*command, "--", "--grpc-server-addr", address, "--cpu-port", str(_CPU_PORT)]


def _await_listening(address: str, process: TargetProcess) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not is_listening(address):
        if process.wait(_POLL_SECONDS):
            raise process.death()
        if time.monotonic() > deadline:
            raise P4vsError(f"the bmv2 target did not start in {_START_SECONDS} s; check that it runs by itself")


@contextmanager
def start(launch: Launch) -> Iterator[Running]:
    for number, device in launch.devices.items():
        interface_address(number, device)
    executable = find_executable(launch.switch)
    with tempfile.TemporaryDirectory(prefix="p4vs-") as scratch:
        address = free_address(launch.address or f"unix:{scratch}/p4runtime")
        with tethered("bmv2", _command(executable, launch, address), Path(scratch, "log")) as process:
            _await_listening(address, process)
            with Client(address, lambda _: None, election_id=_LOWEST_ELECTION_ID) as client:
                client.load(launch.program)
            yield Running(address, process)
