"""Loads RULES for a command."""

from pathlib import Path

from p4vs._cli.options import RuleSource
from p4vs._cli.progress import working
from p4vs._rules.load import load_pipeline
from p4vs._rules.pipeline import Pipeline


def load_quietly(rules: str, ports: Path | None) -> Pipeline:
    with working("Reading the rules"):
        return load_pipeline(rules, ports)


def load(rules: str, ports: Path | None) -> Pipeline:
    return RuleSource(rules, ports).pipeline()
