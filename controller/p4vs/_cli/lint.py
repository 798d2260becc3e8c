"""`p4vs lint`."""

from enum import StrEnum
from typing import Annotated

import typer

from p4vs._answers.lint import checks, output
from p4vs._answers.lint.findings import Kind, Severity
from p4vs._answers.lint.subject import Subject
from p4vs._cli import options
from p4vs._cli.formats import Format, TextOrJson, errors_as, print_json
from p4vs._cli.loading import load_quietly
from p4vs._cli.progress import with_progress
from p4vs._rules.rule import LAST_TABLE


class FailOn(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"
    NEVER = "never"


_Entries = Annotated[
    list[int] | None,
    typer.Option(
        metavar="TABLE", min=0, max=LAST_TABLE, help="A table that a controller sends packets to. May be repeated."
    ),
]


def lint(
    rules: options.Rules,
    ports: options.PortsFile = None,
    form: Format = TextOrJson.TEXT,
    everything: Annotated[bool, typer.Option("--all", help="Show every finding and every rule, in full.")] = False,
    ignore: Annotated[list[Kind] | None, typer.Option(help="Leave out a kind of finding. May be repeated.")] = None,
    entry: _Entries = None,
    fail_on: Annotated[FailOn, typer.Option(help="Exit with 1 on a finding this grave or graver.")] = FailOn.WARNING,
) -> None:
    """Find shadowed and unreachable rules, overlaps, loops, and missing groups, meters and ports."""
    with errors_as(form):
        pipeline = load_quietly(rules, ports)
    steps = with_progress(checks.CHECKS, len(checks.CHECKS), "Checking")
    findings = [each for each in checks.lint(Subject(pipeline, entry or ()), steps) if each.kind not in (ignore or ())]
    if form is TextOrJson.JSON:
        print_json(output.as_data(findings))
    else:
        print(output.as_text(findings, len(pipeline.rules), everything))
    if fail_on is not FailOn.NEVER and any(each.severity.is_at_least(Severity(fail_on)) for each in findings):
        raise typer.Exit(1)
