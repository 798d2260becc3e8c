"""What a target is asked to be, and what it is once it runs."""

import socket
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast, runtime_checkable

from p4vs._cache.datapath import Limits
from p4vs._cache.port_map import PortMap
from p4vs._defaults import BUFFERS
from p4vs._errors import P4vsError
from p4vs._flow.words import unknown
from p4vs._p4runtime.runtime_statistics import RuntimeStatistics
from p4vs._targets.adapter import Adapter, Wire
from p4vs._targets.process import TargetProcess
from p4vs._tls import Credentials
from p4vs_compiler.p4c import P4Program

TARGETS = ("dpdk", "bmv2", "t4p4s")


@dataclass(frozen=True)
class Launch:
    program: P4Program
    ports: PortMap
    devices: dict[int, str] = field(default_factory=dict)  # by OpenFlow number: an interface or dpdk:DEVARGS
    stream: socket.socket | None = None  # the frame stream, for the ports that have no device
    lockstep: bool = True  # with a stream: its frames take turns and set the clock, instead of running as if live
    address: str | None = None  # for P4Runtime; by default a private unix socket
    cores: tuple[int, ...] = ()  # a CPU for each forwarding thread; with none, one thread runs anywhere
    max_sleep: int = 0  # in microseconds: the longest nap of an idle core that polls
    buffers: int = BUFFERS
    switch: Path | None = None  # the target's program, if the user names it
    await_controller: bool = False  # read no port until ours is primary, so that the first frames are not lost
    credentials: Credentials | None = None  # with them, P4Runtime takes only clients under mutual TLS
    source: Path | None = None  # of the program, if the user names it
    binary: Path | None = None  # for the program, if it is built already
    is_again: bool = False  # another had these ports before, so an interface may have gone since
    taps: dict[int, int] = field(default_factory=dict)  # by OpenFlow number: those that are open already
    predecessor: socket.socket | None = None  # to a running datapath, which will hand over its state and its ports
    interim: str | None = None  # where it serves, without TLS, while that one still has `address`


@dataclass(frozen=True)
class Running:
    address: str
    process: TargetProcess
    # For a target without our runtime, in place of its frame stream and its statistics.
    wire: Wire | None = None
    statistics: Callable[[], RuntimeStatistics] | None = None
    # For one that is `Replaceable`.
    binary: Path | None = None
    orders: socket.socket | None = None


class Target(Protocol):
    """The module `target` of a package under targets/."""

    LIMITS: Limits
    start: Callable[[Launch], AbstractContextManager[Running]]
    missing: Callable[[], list[str]]  # what to install before it can run
    export: Callable[[P4Program, Path], None]  # adds what this target needs to a folder that has the common files


@runtime_checkable
class Replaceable(Protocol):
    """A target with our runtime, which can be restarted and upgraded under its controller."""

    binary_for: Callable[[P4Program, Path | None], Path]  # given --switch


def adapter_of(target: Target) -> Adapter:
    """A target without our runtime has an ADAPTER of its own."""
    return cast(Adapter, getattr(target, "ADAPTER", Adapter()))


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise unknown("target", name, TARGETS, f"write one of {', '.join(TARGETS)}")
    try:
        return cast(Target, import_module(f"p4vs_{name}.target"))
    except ModuleNotFoundError:
        raise P4vsError(f"the target '{name}' is not supported yet; use --target dpdk") from None
