"""The options that several commands share, and what their text means."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from p4vs._answers.ct_states import parse_ct_state
from p4vs._classifier.refinements import Refinements
from p4vs._cli.loading import load
from p4vs._defaults import MOST_COMPILED, MOST_SLEEP
from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import FIRST_RESERVED, UNDERLAY, UNDERLAY_NAME, find_port, is_real
from p4vs._flow.words import quoted
from p4vs._rules.load import parse_pipeline
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.ports import ORDINARY
from p4vs._rules.text_files import read_text

if TYPE_CHECKING:
    from p4vs._translation.translator import Translator


class Refinement(StrEnum):
    PRIORITY_SORTING = "priority-sorting"
    STAGED_LOOKUP = "staged-lookup"
    PREFIX_TRACKING = "prefix-tracking"
    PARTITIONING = "partitioning"
    MEGAFLOWS = "megaflows"


_RULES_HELP = "A file of rules in ovs-ofctl syntax, - for standard input, or a folder with flows.txt and ports.txt."
Rules = Annotated[str, typer.Argument(metavar="RULES", help=_RULES_HELP)]
OptionalRules = Annotated[str | None, typer.Argument(metavar="[RULES]", help=_RULES_HELP)]
PortsFile = Annotated[
    Path | None, typer.Option("--ports", metavar="FILE", help="The ports, as NUMBER NAME TYPE lines.")
]
Without = Annotated[
    list[Refinement] | None, typer.Option(help="Switch off one of the classifier's refinements. May be repeated.")
]
VlanLimit = Annotated[
    int, typer.Option(min=1, max=2, metavar="1|2", help="How many VLAN tags are parsed, as Open vSwitch's vlan-limit.")
]
CtNext = Annotated[
    list[str] | None,
    typer.Option(
        metavar="STATE",
        help="The ct_state that the next ct gives, such as trk,est. May be repeated; after that it is trk,new.",
    ),
]
TargetName = Annotated[str, typer.Option("--target", metavar="T", help="What runs the P4 program.")]
FlowLimit = Annotated[int, typer.Option(min=0, metavar="N", help="The most megaflows to keep.")]
CompileBudget = Annotated[
    int,
    typer.Option(
        min=0,
        max=MOST_COMPILED,
        metavar="N",
        help="The most entries to compile ahead of traffic. With 0, all are learned.",
    ),
]
MaxIdle = Annotated[int, typer.Option(min=1, metavar="MS", help="Evict a megaflow after this long without a packet.")]
Devices = Annotated[
    list[str] | None,
    typer.Option("--port", metavar="N=DEVICE", help="Bind a port to a Linux interface, or to dpdk:DEVARGS."),
]
Cores = Annotated[str | None, typer.Option(metavar="LIST", help="The CPUs that forward, such as 1, 2-5 or 0,2.")]
MaxSleep = Annotated[
    int, typer.Option(min=0, max=MOST_SLEEP, metavar="MICROSECONDS", help="Let an idle core that polls nap this long.")
]
Switch = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The switch that t4p4s compiled, or simple_switch_grpc.")
]
ProgramFile = Annotated[
    Path | None, typer.Option("--program", metavar="FILE", help="Your own P4 program, or p4c's JSON for it.")
]
Buffers = Annotated[int, typer.Option(min=8191, max=1 << 22, metavar="N", help="Packet buffers, of 2 KB each.")]


@dataclass(frozen=True)
class RuleSource:
    rules: str | None
    ports_file: Path | None
    without: Sequence[Refinement] | None = None
    vlan_limit: int = 1

    @property
    def has_pipe(self) -> bool:
        """A pipe gives its text only once."""
        paths = [Path(each) for each in (self.rules, self.ports_file) if each]
        return self.rules == "-" or any(path.exists() and not (path.is_file() or path.is_dir()) for path in paths)

    @property
    def can_be_read_again(self) -> bool:
        return self.rules is not None and not self.has_pipe

    def pipeline(self, extra_ports: Iterable[int] = ()) -> Pipeline:
        if self.rules is None:
            ports = read_text(self.ports_file) if self.ports_file else None
            return parse_pipeline("", ports, extra_ports, vlan_limit=self.vlan_limit)
        return load(self.rules, self.ports_file, extra_ports, self.vlan_limit)

    def translator(self, extra_ports: Iterable[int] = ()) -> "Translator":
        from p4vs._translation.translator import Translator  # which lint and graph can start without

        return Translator(self.pipeline(extra_ports), refinements(self.without))


def refinements(without: Sequence[Refinement] | None) -> Refinements:
    return Refinements(**{each.name.lower(): False for each in without or ()})


def ct_states(texts: Sequence[str] | None) -> list[int]:
    try:
        return list(map(parse_ct_state, texts or ()))
    except P4vsError as error:
        raise error.within(label="--ct-next") from None


class Bindings:
    """The PORT=VALUE arguments of one option. A port is a number, or a name from the ports file."""

    def __init__(self, option: str, value_name: str, arguments: Sequence[str] | None) -> None:
        self._option = option
        self.pairs = [argument.partition("=")[::2] for argument in arguments or ()]
        for argument, (port, value) in zip(arguments or (), self.pairs, strict=True):
            if not port or not value:
                raise P4vsError(f"{option} {quoted(argument)} lacks a part; write {option} PORT={value_name}")

    def numbers(self) -> list[int]:
        """The ports that are given by number."""
        return [number for port, _ in self.pairs if (number := find_port(port, {})) is not None]

    def resolve(self, pipeline: Pipeline) -> list[tuple[int, str]]:
        try:
            return [(_bound_port(pipeline, port), value) for port, value in self.pairs]
        except P4vsError as error:
            raise P4vsError(f"{self._option}: {error}") from None


def _bound_port(pipeline: Pipeline, text: str) -> int:
    if text == UNDERLAY_NAME and text not in pipeline.port_names:
        return UNDERLAY
    return ordinary_port(pipeline, pipeline.port_number(text))


def ordinary_port(pipeline: Pipeline, number: int) -> int:
    if not is_real(number):
        raise P4vsError(f"a switch cannot have port {number}; write 1 to {FIRST_RESERVED - 1}, or LOCAL")
    if number not in pipeline.ports:
        raise P4vsError(f"port {number} is not in the ports file; add a line like '{number} p{number} {ORDINARY}'")
    if (kind := pipeline.ports[number].kind) != ORDINARY:
        raise P4vsError(f"port {number} is a {kind} tunnel, whose packets come by the underlay; write {UNDERLAY_NAME}")
    return number


def devices_by_port(bindings: Bindings, pipeline: Pipeline) -> dict[int, str]:
    devices: dict[int, str] = {}
    for number, device in bindings.resolve(pipeline):
        if number in devices or device in devices.values():
            twice = f"port {number}" if number in devices else quoted(device)
            raise P4vsError(f"--port: {twice} is given twice; bind each port to one device of its own")
        devices[number] = device
    return devices


def forwarding_cores(text: str | None) -> tuple[int, ...]:
    if text is None:
        return ()
    ranges = [re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", part) for part in text.split(",")]
    spans = [range(int(found[1]), int(found[2] or found[1]) + 1) if found else None for found in ranges]
    if not all(spans):
        raise P4vsError(f"--cores {quoted(text)} is not a list of CPUs; write one like 1, 2-5 or 0,2")
    cores = sorted({core for span in spans for core in span or ()})
    if cores[-1] >= (os.cpu_count() or 1):
        raise P4vsError(f"--cores {text}: there is no such CPU; this machine has 0 to {(os.cpu_count() or 1) - 1}")
    return tuple(cores)
