"""Loads RULES for a command. It imports little, since `p4vs rules` starts through it."""

import sys
from collections.abc import Iterable
from pathlib import Path

from p4vs._cli.messages import say
from p4vs._cli.progress import working
from p4vs._rules.load import load_pipeline
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.printing import format_rules

_WARNINGS_SHOWN = 20


def load_quietly(rules: str, ports: Path | None, extra_ports: Iterable[int] = (), vlan_limit: int = 1) -> Pipeline:
    with working("Reading the rules", hidden=rules == "-" and sys.stdin.isatty()) as work:
        return load_pipeline(rules, ports, extra_ports, vlan_limit=vlan_limit, progress=work.update)


def load(rules: str, ports: Path | None = None, extra_ports: Iterable[int] = (), vlan_limit: int = 1) -> Pipeline:
    pipeline = load_quietly(rules, ports, extra_ports, vlan_limit)
    if not pipeline.rules:
        say("warning", f"{rules} holds no rule, so every packet is dropped")
    for warning in pipeline.warnings[:_WARNINGS_SHOWN]:
        say("warning", str(warning))
    if len(pipeline.warnings) > _WARNINGS_SHOWN:
        say("warning", f"and {len(pipeline.warnings) - _WARNINGS_SHOWN} more warnings; `p4vs lint --all` shows them")
    return pipeline


def print_rules(pipeline: Pipeline) -> None:
    if pipeline.rules:
        print("\n".join(format_rules(pipeline.rules)))
