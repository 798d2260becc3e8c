"""Starts a switch that t4p4s compiled. It is linked with the built-in target's runtime, and starts the same way."""

from contextlib import AbstractContextManager
from pathlib import Path

from p4vs._errors import P4vsError
from p4vs._p4runtime.program import builtin_program
from p4vs._targets.launch import Launch, Running
from p4vs_compiler.p4c import P4Program
from p4vs_dpdk.target import LIMITS, start_datapath
from p4vs_t4p4s.binary import check_switch, find_switch
from p4vs_t4p4s.sources import sources_for

__all__ = ["LIMITS", "binary_for", "export", "missing", "start"]


def export(program: P4Program, folder: Path) -> None:
    sources_for(program).write(folder)


def missing() -> list[str]:
    try:
        check_switch(find_switch(None), sources_for(builtin_program()).build_id)
    except P4vsError as error:
        return [str(error)]
    return []


def binary_for(program: P4Program, switch: Path | None) -> Path:
    binary = find_switch(switch)
    check_switch(binary, sources_for(program).build_id)
    return binary


def start(launch: Launch) -> AbstractContextManager[Running]:
    if len(launch.cores) > 1:
        raise P4vsError("the t4p4s target forwards on one core; give --cores one CPU, or use --target dpdk")
    return start_datapath("t4p4s", launch.binary or binary_for(launch.program, launch.switch), launch)
