"""Starts a switch that t4p4s compiled. It is linked with the built-in target's runtime, and starts the same way."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from p4vs._errors import P4vsError
from p4vs._p4runtime.program import builtin_program
from p4vs._targets.launch import Launch, Running
from p4vs_compiler.p4c import P4Program
from p4vs_dpdk.build import Datapath
from p4vs_dpdk.target import LIMITS, start_datapath
from p4vs_t4p4s.binary import check_switch, find_switch
from p4vs_t4p4s.sources import sources_for

__all__ = ["LIMITS", "export", "missing", "start"]


def export(program: P4Program, folder: Path) -> None:
    sources_for(program).write(folder)


def missing() -> list[str]:
    try:
        check_switch(find_switch(None), sources_for(builtin_program()).build_id)
    except P4vsError as error:
        return [str(error)]
    return []


@contextmanager
def start(launch: Launch) -> Iterator[Running]:
    binary = find_switch(launch.switch)
    check_switch(binary, sources_for(launch.program).build_id)
    with tempfile.TemporaryDirectory(prefix="p4vs-") as scratch:
        datapath = Datapath(binary, Path(scratch, "p4info.binpb"), Path(scratch, "program.json"))
        datapath.p4info.write_bytes(launch.program.p4info.SerializeToString(deterministic=True))
        datapath.device_config.write_bytes(launch.program.device_config)
        with start_datapath("t4p4s", datapath, launch) as running:
            yield running
