"""`p4vs trace`."""

import re
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from p4vs._answers.describing import Describer
from p4vs._answers.explaining import explanation
from p4vs._answers.packets import Packet, framed, new_translator, parse_hex
from p4vs._answers.results import Reason
from p4vs._answers.wording import counted
from p4vs._captures.reading import Capture
from p4vs._cli import options
from p4vs._cli.formats import Format, TextOrJson, errors_as, megaflow_data, print_json, rule_place, warnings_of
from p4vs._cli.loading import load
from p4vs._errors import P4vsError
from p4vs._flow.match_text import format_flow
from p4vs._flow.slots import IN_PORT
from p4vs._rules.load import parse_packet
from p4vs._rules.pipeline import Pipeline
from p4vs._translation import trace as tracing
from p4vs._translation.trace_text import pass_lines

_Flow = Annotated[
    str | None,
    typer.Argument(
        metavar="[FLOW]",
        help="A packet, such as in_port=1,tcp,nw_dst=10.0.0.2. With a frame, just its port and metadata.",
    ),
]
_Hex = Annotated[str | None, typer.Argument(metavar="[FRAME]", help="A frame's bytes, in hex.")]
_Pcap = Annotated[str | None, typer.Option(metavar="PORT=FILE", help="Take the frame from a capture.")]
_Number = Annotated[int | None, typer.Option(min=1, metavar="N", help="Which frame of the capture, counting from 1.")]


def trace(
    rules: options.Rules,
    flow: _Flow = None,
    frame: _Hex = None,
    pcap: _Pcap = None,
    number: _Number = None,
    explain: Annotated[bool, typer.Option("--explain", help="Name the rule behind each bit of the megaflow.")] = False,
    ct_next: options.CtNext = None,
    form: Format = TextOrJson.TEXT,
    ports: options.PortsFile = None,
    without: options.Without = None,
    vlan_limit: options.VlanLimit = 1,
) -> None:
    """Follow one packet through the tables, and show its megaflows."""
    with errors_as(form):
        _check_sources(flow, frame, pcap, number)
        states, pipeline = options.ct_states(ct_next), load(rules, ports, vlan_limit=vlan_limit)
        packet = Packet(parse_packet(flow or "", pipeline))
        if frame is not None:
            packet = framed(parse_hex(frame), packet.flow)
        elif pcap:
            packet = _captured(pcap, number or 1, packet.flow, pipeline)
    translator = new_translator(pipeline, [packet], options.refinements(without))
    passes, describer = tracing.trace(translator, packet.flow, packet.frame, states), Describer(pipeline)
    if form is TextOrJson.JSON:
        print_json({"passes": [_pass_data(traced, describer) for traced in passes], **warnings_of(pipeline)})
        return
    for traced in passes:
        print(*pass_lines(traced, pipeline), *explanation(describer.one_pass(traced)) if explain else (), sep="\n")


def _check_sources(flow: str | None, frame: str | None, pcap: str | None, number: int | None) -> None:
    if flow is None and not pcap:
        raise P4vsError("there is no packet to trace; give a FLOW such as in_port=1,tcp, or --pcap PORT=FILE")
    if frame is not None and pcap:
        raise P4vsError("there are two frames to trace; give either FRAME or --pcap")
    if number and not pcap:
        raise P4vsError("--number picks a frame from a capture; give --pcap PORT=FILE too")
    if flow and re.fullmatch("(0x)?[0-9a-fA-F :]{28,}", flow):
        raise P4vsError("a frame needs its port before it; write `p4vs trace RULES in_port=1 FRAME`")


def _captured(binding: str, number: int, metadata: int, pipeline: Pipeline) -> Packet:
    ((port, file),) = options.Bindings("--pcap", "FILE", [binding]).pairs
    metadata = metadata & ~IN_PORT.mask | pipeline.port_number(port) << IN_PORT.offset
    capture = Capture(Path(file), 0)
    if number > capture.count:
        raise P4vsError(f"{file} has {counted(capture.count, 'frame')}, so there is no frame {number}")
    return framed(next(islice(capture.in_file_order(), number - 1, None))[2], metadata)


def _pass_data(traced: tracing.TracedPass, describer: Describer) -> dict[str, object]:
    described = describer.one_pass(traced)
    return {
        "flow": described.flow,
        "events": [
            {**event._asdict(), "rule": event.rule and rule_place(describer.as_written(event.rule))}
            for event in traced.events
        ],
        "final_flow": None if traced.final_flow is None else format_flow(traced.final_flow),
        "megaflow": megaflow_data(described.megaflow),
        "reasons": list(map(_reason_data, described.reasons)),
    }


def _reason_data(reason: Reason) -> dict[str, object]:
    return {**vars(reason), "bits": [reason.bits[0], reason.bits[-1]], "rule": reason.rule and rule_place(reason.rule)}
