"""The commands that need no target: trace and translate."""

from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from p4vs._captures.reading import Capture, in_time_order
from p4vs._cli import options
from p4vs._cli.options import Bindings, RuleSource
from p4vs._errors import P4vsError
from p4vs._flow.frame import extract
from p4vs._flow.port_numbers import format_port, is_real
from p4vs._flow.slots import IN_PORT
from p4vs._megaflows import listing
from p4vs._megaflows.offline import OfflineCache
from p4vs._rules.load import parse_packet, read_packets
from p4vs._rules.ports import Port
from p4vs._translation.trace import trace as trace_flow
from p4vs._translation.trace_text import format_trace
from p4vs._translation.translator import Translator

_SHORTEST_FRAME = 14


class Format(StrEnum):
    ODP = "odp"
    JSON = "json"
    P4RUNTIME = "p4runtime"


def _with_input_ports(translator: Translator, flows: list[int]) -> Translator:
    """With no ports file, a port that a packet comes in on exists."""
    pipeline = translator.pipeline
    new = {number for number in map(IN_PORT.get, flows) if is_real(number)} - pipeline.ports.keys()
    if pipeline.declared_ports or not new:
        return translator
    ports = pipeline.ports | {number: Port(number, format_port(number)) for number in new}
    return Translator(replace(pipeline, ports=ports), translator.refinements)


def trace(
    rules: options.Rules,
    flow: Annotated[str, typer.Argument(metavar="FLOW", help="A packet, such as in_port=1,tcp,nw_dst=10.0.0.2.")],
    ports: options.PortsFile = None,
    without: options.Without = None,
    vlan_limit: options.VlanLimit = 1,
) -> None:
    """Follow one packet through the tables, and show its megaflow."""
    translator = RuleSource(rules, ports, without, vlan_limit).translator()
    packet = parse_packet(flow, translator.pipeline)
    print(format_trace(trace_flow(_with_input_ports(translator, [packet]), packet), translator.pipeline))


def _captured_flows(bindings: Bindings, translator: Translator) -> Iterator[int]:
    captures = [Capture(Path(file), port) for port, file in bindings.resolve(translator.pipeline)]
    return (extract(frame, port) for _, port, frame in in_time_order(captures) if len(frame) >= _SHORTEST_FRAME)


def translate(
    rules: options.Rules,
    packets: Annotated[Path | None, typer.Option(metavar="FILE", help="Packets as for trace, one a line.")] = None,
    pcap: Annotated[list[str] | None, typer.Option(metavar="PORT=FILE", help="A capture and its input port.")] = None,
    form: Annotated[Format, typer.Option("--format")] = Format.ODP,
    ports: options.PortsFile = None,
    without: options.Without = None,
    vlan_limit: options.VlanLimit = 1,
) -> None:
    """Print the megaflows that some packets need."""
    if packets is None and not pcap:
        raise P4vsError("compiling ahead of traffic is not supported yet; give --packets FILE or --pcap PORT=FILE")
    bindings = Bindings("--pcap", "FILE", pcap)
    translator = RuleSource(rules, ports, without, vlan_limit).translator(bindings.numbers())
    flows = list(read_packets(packets, translator.pipeline)) if packets else []
    translator = _with_input_ports(translator, flows)
    needed = OfflineCache(translator)
    for flow in (*flows, *_captured_flows(bindings, translator)):
        needed.receive(flow)
    if form is Format.P4RUNTIME:
        from p4vs._switch.write_requests import write_requests  # gRPC takes a while to import

        for megaflow in needed:
            options.ordinary_port(translator.pipeline, IN_PORT.get(megaflow.flow))
        print(write_requests(translator, [megaflow.flow for megaflow in needed]), end="")
    else:
        print(listing.as_json(needed) if form is Format.JSON else listing.as_odp(needed), end="")
