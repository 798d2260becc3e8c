"""`p4vs translate`."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from p4vs._ahead.search import Search
from p4vs._answers.describing import Describer
from p4vs._answers.packets import SHORTEST_FRAME, Packet, new_translator
from p4vs._answers.report.history import History
from p4vs._answers.report.recording import costs_of, receive_and_record
from p4vs._captures.reading import SECOND, Capture, in_time_order
from p4vs._cli import options
from p4vs._cli.compiled import log_coverage, print_compiled
from p4vs._cli.formats import errors_as, megaflow_data, print_json, warnings_of
from p4vs._cli.loading import load
from p4vs._cli.output_files import OutputFile
from p4vs._cli.progress import with_progress, working
from p4vs._defaults import COMPILE_BUDGET
from p4vs._errors import P4vsError
from p4vs._flow.frame import extract
from p4vs._flow.port_numbers import UNDERLAY
from p4vs._flow.slots import IN_PORT
from p4vs._megaflows.offline import OfflineCache
from p4vs._rules.load import read_packets
from p4vs._translation.translator import Translator


class Listing(StrEnum):
    ODP = "odp"
    JSON = "json"
    P4RUNTIME = "p4runtime"


def translate(
    rules: options.Rules,
    packets: Annotated[Path | None, typer.Option(metavar="FILE", help="Packets as for trace, one a line.")] = None,
    pcap: Annotated[list[str] | None, typer.Option(metavar="PORT=FILE", help="A capture and its input port.")] = None,
    form: Annotated[Listing, typer.Option("--format", help="How to print them.")] = Listing.ODP,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Also write a page on the hit rate, masks and costly rules."),
    ] = None,
    ct_next: options.CtNext = None,
    ports: options.PortsFile = None,
    without: options.Without = None,
    vlan_limit: options.VlanLimit = 1,
    compile_budget: options.CompileBudget = COMPILE_BUDGET,
) -> None:
    """Print the megaflows that some packets need, or with no packets, those that are compiled ahead of traffic."""
    with errors_as(form):
        if packets is None and not pcap:
            if report or ct_next:
                name = "--report" if report else "--ct-next"
                raise P4vsError(f"{name} is about packets; give --packets FILE or --pcap PORT=FILE")
            _compile(Translator(load(rules, ports, (), vlan_limit), options.refinements(without)), compile_budget, form)
            return
        bindings, states = options.Bindings("--pcap", "FILE", pcap), options.ct_states(ct_next)
        inputs = [str(each) for each in (packets, *(file for _, file in bindings.pairs)) if each]
        page = OutputFile(report, rules, ports, *inputs) if report else None
        pipeline = load(rules, ports, bindings.numbers(), vlan_limit)
        written = list(map(Packet, read_packets(packets, pipeline))) if packets else []
        captures = [Capture(Path(file), port) for port, file in bindings.resolve(pipeline)]
        if any(capture.port == UNDERLAY for capture in captures):
            raise P4vsError("--pcap: only replay takes the underlay; give --packets with in_port, tun_id and tun_src")

        cache, history = (
            OfflineCache(new_translator(pipeline, written, options.refinements(without)), states),
            History(),
        )
        total = len(written) + sum(capture.count for capture in captures)
        for packet in with_progress(chain(written, _captured(captures, timed=not written)), total, "Translating"):
            receive_and_record(cache, packet, history)

        describer = Describer(pipeline)
        listing = _write_requests(cache) if form is Listing.P4RUNTIME else None
        if page:
            from p4vs._answers.report.page import render

            with working("Writing the report"):
                source = "Rules from standard input" if rules == "-" else rules
                page.write(render(source, inputs, history, costs_of(cache, describer), pipeline.table_names))
    megaflows = (describer.megaflow(each.flow, each.translation, each.packets) for each in cache)
    if form is Listing.JSON:
        totals = {name: getattr(history.latest, name) for name in ("packets", "hits", "masks")}
        print_json({**totals, "megaflows": list(map(megaflow_data, megaflows)), **warnings_of(pipeline)})
    else:
        print("".join(f"{each}\n" for each in megaflows) if listing is None else listing, end="")


def _compile(translator: Translator, budget: int, form: Listing) -> None:
    if not translator.ports:
        raise P4vsError("the rules name no port to compile for; list the ports in --ports FILE, or give --packets FILE")
    search = Search(translator, translator.ports, budget)
    with working("Compiling"):
        for _ in search.run():
            pass
    if form is Listing.P4RUNTIME:
        from p4vs._switch.write_requests import write_requests  # gRPC takes a while to import

        print(write_requests(translator, search), end="")
        log_coverage(search, translator)
    else:
        print_compiled(search, translator, as_json=form is Listing.JSON)


def _captured(captures: Sequence[Capture], timed: bool) -> Iterator[Packet]:
    first = None
    for time, port, frame in in_time_order(captures):
        first = time if first is None else first
        if len(frame) >= SHORTEST_FRAME:
            yield Packet(extract(frame, port), frame, (time - first) / SECOND if timed else 0)


def _write_requests(cache: OfflineCache) -> str:
    from p4vs._switch.write_requests import write_requests  # gRPC takes a while to import

    for megaflow in cache:
        options.ordinary_port(cache.translator.pipeline, IN_PORT.get(megaflow.flow))
    return write_requests(cache.translator, [megaflow.flow for megaflow in cache])
