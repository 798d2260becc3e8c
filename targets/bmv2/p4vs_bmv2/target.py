"""Starts simple_switch_grpc and loads the program."""

import logging
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from finsy.proto import p4r

from p4vs._cache.datapath import Limits
from p4vs._cache.messages import Messages
from p4vs._cache.port_map import CPU_PORT
from p4vs._cache.upcalls import Upcalls
from p4vs._conntrack.table import ConnectionTable
from p4vs._errors import P4vsError
from p4vs._p4runtime.client import DEVICE_ID, Client
from p4vs._p4runtime.runtime_statistics import RuntimeStatistics
from p4vs._targets.adapter import Adapter
from p4vs._targets.launch import Launch, Running
from p4vs._targets.process import TargetProcess, tethered
from p4vs_bmv2 import thrift
from p4vs_bmv2.addresses import free_address, is_listening
from p4vs_bmv2.conntrack.questions import Questions
from p4vs_bmv2.conntrack.store import Store
from p4vs_bmv2.executable import Executable, find_executable
from p4vs_bmv2.interfaces import interface_address, is_veth
from p4vs_bmv2.port_list import BoundPort, PortList, kernel_counts
from p4vs_bmv2.sampling import with_sampling
from p4vs_bmv2.wire import QUEUE_DEPTH, DataplaneWire
from p4vs_compiler.p4c import P4Program

log = logging.getLogger("p4vs.bmv2")

LIMITS = Limits(
    megaflows=10_000,  # its ternary lookup is linear, and past this no faster than an upcall
    compiled=1000,
    multicast_groups=4095,
    replicas_a_port=QUEUE_DEPTH // 2,
    keeps_replica_order=False,
)
_LOWEST_ELECTION_ID = p4r.Uint128(low=1)  # so that whoever comes next can be primary
# From its logger, its servers and gRPC. The loader has no mark of its own.
_ROUTINE_LINE = re.compile(r"$|\[|Server listening|Thrift|WARNING|[DIWE]\d{4} ")
_START_SECONDS, _POLL_SECONDS = 60, 0.01


class _Bmv2Adapter(Adapter):
    def for_controller(self, program: P4Program) -> P4Program:
        return with_sampling(program)

    def can_adopt(self, client: Client, program: P4Program) -> bool:
        """Its connections' slots were known only to the controller that reserved them."""
        return False

    def connection_table(self, client: Client, messages: Messages, upcalls: Upcalls) -> ConnectionTable:
        store = Store(client, messages)
        upcalls.answer_tracker = Questions(messages, store).answer
        return store

    def find_ports(self, client: Client, program: P4Program) -> Callable[[], RuntimeStatistics]:
        if ports := PortList.noted_in(program):
            return ports.statistics
        raise P4vsError(
            f"the target at {client.address} is not bmv2, or another client has loaded its own program; "
            "start it with `p4vs datapath --target bmv2`"
        )


ADAPTER = _Bmv2Adapter()


def missing() -> list[str]:
    try:
        find_executable(None)
    except P4vsError as error:
        return [str(error)]
    return []


def export(program: P4Program, folder: Path) -> None:
    """The common files are all that this target needs."""


def _command(executable: Executable, launch: Launch, address: str, dataplane: str | None) -> list[str]:
    # With nanomsg it still opens no socket for notifications, since it passes them to P4Runtime.
    command = ["stdbuf", "-oL", str(executable.path)]  # or what it says about a program stays in its buffer
    command += ["--no-p4", "--device-id", str(DEVICE_ID), "--log-console", "--log-level", "warn"]
    command += thrift.OPTIONS if thrift.OPTIONS[0] in executable.options else ()
    for number, device in launch.devices.items():
        command.append(f"--interface={launch.ports.to_datapath[number]}@{device}")
    command += ["--", "--grpc-server-addr", address, "--cpu-port", str(CPU_PORT)]
    return command + (["--dp-grpc-server-addr", dataplane] if dataplane else [])


def _await_listening(address: str, process: TargetProcess) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not is_listening(address):
        if process.wait(_POLL_SECONDS):
            raise process.death()
        if time.monotonic() > deadline:
            raise P4vsError(f"the bmv2 target did not start in {_START_SECONDS} s; check that it runs by itself")


def _bound_ports(launch: Launch) -> list[BoundPort]:
    counts = kernel_counts(os.getpid())
    return [
        BoundPort(launch.ports.to_datapath[label], label, name, interface_address(label, name), counts.get(name, {}))
        for label, name in launch.devices.items()
    ]


def _load(program: P4Program, address: str, process: TargetProcess) -> None:
    """bmv2 answers OK to a program that it could not load, and only prints why."""
    with Client(address, lambda _: None, election_id=_LOWEST_ELECTION_ID) as client:
        said_before = len(process.output())
        client.load(program)
    for reason in process.output()[said_before:]:
        if not _ROUTINE_LINE.match(reason):
            raise P4vsError(f"bmv2 cannot load the program ({reason}); use only what v1model on bmv2 has")


def _pin(process: TargetProcess, cores: tuple[int, ...]) -> None:
    for thread in Path(f"/proc/{process.pid}/task").iterdir():
        try:
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cores)
        except OSError as error:
            named = ",".join(map(str, cores))
            raise P4vsError(f"cannot run bmv2 on CPU {named} ({error.strerror}); give --cores another") from None


@contextmanager
def start(launch: Launch) -> Iterator[Running]:
    if launch.credentials:
        raise P4vsError("p4vs does not serve bmv2 under TLS; give --p4runtime a unix socket, or use another target")
    bound = _bound_ports(launch)
    executable = find_executable(launch.switch)
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="p4vs-"))
        address = free_address(launch.address or f"unix:{scratch}/p4runtime")
        dataplane = free_address(f"unix:{scratch}/frames") if launch.stream else None
        if address.startswith("unix:"):
            stack.callback(Path(address.removeprefix("unix:")).unlink, missing_ok=True)
        command = _command(executable, launch, address, dataplane)
        process = stack.enter_context(tethered("bmv2", command, Path(scratch, "log")))
        if thrift.OPTIONS[0] in executable.options:
            thrift.confine(process)
        _await_listening(address, process)
        ports = PortList(process.pid, bound)
        _load(ports.note_in(launch.program), address, process)
        if any(is_veth(port.interface) for port in bound):  # we cannot see how the far end is set
            log.info("bmv2 finishes no checksums, so TCP and UDP need `ethtool -K DEV tx off` at a veth's far end")
        if launch.cores:
            _pin(process, launch.cores)
        if dataplane:
            wire = stack.enter_context(DataplaneWire(dataplane, launch.ports, launch.program.p4info))
            yield Running(address, process, wire, wire.statistics)
        else:
            yield Running(address, process, statistics=ports.statistics)
