"""Loads a pipeline from a rule file, standard input or a folder."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import format_port, is_real
from p4vs._flow.slots import IN_PORT
from p4vs._flow.words import unsupported
from p4vs._rules.actions import Output, OutputToField, Resubmit
from p4vs._rules.flow_mods import RuleSet
from p4vs._rules.packets import parse_packet, read_packets
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.ports import Port, parse_ports
from p4vs._rules.rule import Rule
from p4vs._rules.rule_syntax import RuleParser
from p4vs._rules.text_files import content_lines, read_standard_input, read_text

__all__ = ["load_pipeline", "parse_packet", "parse_pipeline", "read_packets"]

MAX_RULES = 1_000_000

_NOT_YET = ("groups.txt", "meters.txt", "tlv.txt")
_REPLY_HEADER = re.compile(r"(NXST|OFPST)_FLOW reply\b(?!.*actions=)", re.IGNORECASE)
_STANDARD_INPUT = "<stdin>"


def load_pipeline(source: str, ports_file: Path | None = None, extra_ports: Iterable[int] = ()) -> Pipeline:
    """`extra_ports` are those that the command line names. They count only when there is no ports file."""
    path = Path(source)
    # Unlike Path's methods, these say no to a name that the system cannot look up, and reading it says why.
    if source != "-" and os.path.isdir(path):  # noqa: PTH112
        present = {name for name in (*_NOT_YET, "ports.txt") if os.path.lexists(path / name)}
        for name in _NOT_YET:
            if name in present:
                _refuse_content(path / name)
        if ports_file is None and "ports.txt" in present:
            ports_file = path / "ports.txt"
        path /= "flows.txt"
    ports = None if ports_file is None else parse_ports(read_text(ports_file), str(ports_file))
    if source == "-":
        return _build(read_standard_input(_STANDARD_INPUT), _STANDARD_INPUT, ports, extra_ports)
    return _build(read_text(path), str(path), ports, extra_ports)


def parse_pipeline(
    text: str, ports_text: str | None = None, extra_ports: Iterable[int] = (), file: str = "<rules>"
) -> Pipeline:
    """The same, from what the files would hold."""
    return _build(text, file, None if ports_text is None else parse_ports(ports_text, "<ports>"), extra_ports)


def _refuse_content(path: Path) -> None:
    if lines := content_lines(read_text(path), str(path)):
        raise P4vsError(f"{path}:{lines[0][0]}: {unsupported('file', path.name)}")


def _build(text: str, file: str, declared: dict[int, Port] | None, extra_ports: Iterable[int]) -> Pipeline:
    parser = RuleParser(file, {port.name: number for number, port in (declared or {}).items()})
    rule_set = RuleSet()
    lines = content_lines(text, file)
    if len(lines) > MAX_RULES:
        raise P4vsError(f"{file}:{lines[MAX_RULES][0]}: too many rules; the most is {MAX_RULES:,}")
    for number, line in lines:
        if _REPLY_HEADER.match(line):
            continue
        try:
            mod = parser.parse(line, number)
            if not rule_set.apply(mod) and mod.command.startswith("modify"):
                parser.warn(mod.rule, f"'{mod.command}' matches no rule, so it does nothing")
        except P4vsError as error:
            raise P4vsError(f"{file}:{number}: {error}") from None
    rules = list(rule_set.rules.values())
    if declared is None:
        for rule in islice((r for r in rules if any(isinstance(a, OutputToField) for a in r.actions)), 1):
            parser.warn(rule, "output to a field reaches only ports that are named elsewhere; list them with --ports")
        numbers = filter(is_real, {*extra_ports, *(port for rule in rules for port in _ports_named(rule))})
        return Pipeline(rules, {n: Port(n, format_port(n)) for n in sorted(numbers)}, False, parser.warnings)
    for port, rule in _missing_outputs(rules, declared).items():
        parser.warn(rule, f"port {format_port(port)} is not in the ports file, so output to it is skipped")
    return Pipeline(rules, declared, True, parser.warnings)


def _ports_named(rule: Rule) -> Iterator[int]:
    yield IN_PORT.get(rule.value)
    for action in rule.actions:
        if isinstance(action, (Output, Resubmit)) and action.port is not None:
            yield action.port


def _missing_outputs(rules: list[Rule], ports: dict[int, Port]) -> dict[int, Rule]:
    """Each port that is sent to but does not exist, and the first rule that sends to it."""
    missing: dict[int, Rule] = {}
    for rule in rules:
        for action in rule.actions:
            if isinstance(action, Output) and action.port not in ports and is_real(action.port):
                missing.setdefault(action.port, rule)
    return missing
