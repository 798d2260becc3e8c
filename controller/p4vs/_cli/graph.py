"""`p4vs graph`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from p4vs._answers.graph import Graph
from p4vs._cli import options
from p4vs._cli.formats import as_json, errors_as
from p4vs._cli.loading import load
from p4vs._cli.output_files import OutputFile
from p4vs._cli.progress import working


class GraphFormat(StrEnum):
    DOT = "dot"
    SVG = "svg"
    JSON = "json"


def graph(
    rules: options.Rules,
    form: Annotated[
        GraphFormat | None, typer.Option("--format", help="By default as the name of --out ends, or else dot.")
    ] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write it to this file.")] = None,
    ports: options.PortsFile = None,
) -> None:
    """Draw the tables and groups, and the jumps between them."""
    form = form or next((each for each in GraphFormat if out and out.suffix.lower() == f".{each}"), GraphFormat.DOT)
    with errors_as(form):
        file = OutputFile(out, rules, ports) if out else None
        drawn = Graph(load(rules, ports))
        if form is GraphFormat.JSON:
            text = as_json(drawn.as_data())
        else:
            with working("Drawing"):
                text = drawn.as_svg() if form is GraphFormat.SVG else drawn.as_dot()
        file.write(text) if file else print(text, end="")
