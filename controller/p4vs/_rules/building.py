"""Makes a pipeline from the statements of some files."""

import gc
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import format_port, is_real
from p4vs._flow.words import quoted
from p4vs._rules import actions as a
from p4vs._rules.action_syntax.reader import ActionReader
from p4vs._rules.flow_mods import RuleSet
from p4vs._rules.group_syntax import GroupTable
from p4vs._rules.meter_syntax import apply_meter_command
from p4vs._rules.names import Names
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.ports import Port, parse_port_line, unknown_options
from p4vs._rules.references import named_ports, warn_of_missing
from p4vs._rules.report import Report
from p4vs._rules.rule import ALL_TABLES
from p4vs._rules.rule_syntax import RuleParser
from p4vs._rules.statements import Statement, read_statements
from p4vs._rules.tunnel_options import apply_tlv_command

_PROGRESS_STEP = 2048
_NAMING = ("port", "table")
_NAMED_TABLES = ('table=["A-Za-z_]', 'TABLE=["A-Za-z_]')  # two searches are much quicker than one that ignores case

Progress = Callable[[int, int], None]  # statements read, and how many there are


class Source(NamedTuple):
    kind: str  # of a statement that does not show its own
    file: str
    text: str


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading makes many objects and no garbage, so the cycle collector would only search them again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def build_pipeline(
    sources: Sequence[Source], extra_ports: Iterable[int], vlan_limit: int, progress: Progress | None
) -> Pipeline:
    if vlan_limit not in (1, 2):
        raise P4vsError(f"the VLAN limit cannot be {vlan_limit}; write 1 or 2")
    report = Report()
    statements = [each for kind, file, text in sources for each in read_statements(text, kind, file, report)]
    builder = _Builder(report, next((source.file for source in sources if source.kind == "port"), None))
    builder.apply(each for each in statements if each.kind in _NAMING)  # a name may be given after its use
    statements = [each for each in statements if each.kind not in _NAMING]
    if any(re.search(pattern, source.text) for source in sources for pattern in _NAMED_TABLES):
        builder.number_tables(statements)
    for start in range(0, len(statements), _PROGRESS_STEP):
        builder.apply(statements[start : start + _PROGRESS_STEP])
        if progress:
            progress(min(start + _PROGRESS_STEP, len(statements)), len(statements))
    return builder.finish(extra_ports, vlan_limit)


class _Builder:
    def __init__(self, report: Report, ports_file: str | None) -> None:
        self._report, self._ports_file = report, ports_file
        self._port_numbers: dict[str, int] = {}
        self._table_numbers: dict[str, int] = {}
        self._names = Names(self._port_numbers, self._table_numbers)
        actions = ActionReader(self._names)
        self._rules, self._groups = RuleParser(actions, report), GroupTable(actions, report)
        self._rule_set = RuleSet()
        self._pipeline = pipeline = Pipeline([], {}, ports_file is not None, groups=self._groups.groups)
        self._handlers: dict[str, Callable[[str], None]] = {
            "flow": self._flow,
            "openflow10": self._modify_or_add,
            "group": lambda text: self._forget(map(a.Group, self._groups.apply(text))),
            "meter": lambda text: self._forget(map(a.Meter, apply_meter_command(pipeline.meters, text, report))),
            "tlv": lambda text: apply_tlv_command(pipeline.tlv_map, text),
            "port": self._port,
            "table": self._table,
        }

    def apply(self, statements: Iterable[Statement]) -> None:
        report = self._report
        for kind, text, report.file, report.line in statements:
            try:
                self._handlers[kind](text)
            except P4vsError as error:
                report.error(error)

    def number_tables(self, statements: Sequence[Statement]) -> None:
        from p4vs._rules.saved.table_numbers import number_tables  # few files need it

        try:
            self._table_numbers.update(number_tables(statements, self._table_numbers, self._report))
        except P4vsError as error:
            raise self._report.stop(self._report.line, str(error)) from None

    def finish(self, extra_ports: Iterable[int], vlan_limit: int) -> Pipeline:
        self._report.finish()
        pipeline = self._pipeline
        pipeline.rules, pipeline.vlan_limit = list(self._rule_set.rules.values()), vlan_limit
        pipeline.table_names = {number: name for name, number in self._table_numbers.items()}
        if not pipeline.declared_ports:
            numbers = sorted({*filter(is_real, extra_ports), *named_ports(pipeline), *pipeline.ports})
            pipeline.ports = {n: pipeline.ports.get(n) or Port(n, format_port(n)) for n in numbers}
        warn_of_missing(pipeline, self._report)
        pipeline.warnings = self._report.finish()
        return pipeline

    def _flow(self, text: str) -> None:
        mod = self._rules.parse(text)
        if mod and not self._rule_set.apply(mod) and mod.command.startswith("modify"):
            self._report.warn("no-effect", f"'{mod.command}' matches no rule, so it does nothing")

    def _modify_or_add(self, text: str) -> None:
        """OpenFlow 1.0's modify looks in every table, and adds the rule if it finds none."""
        if mod := self._rules.parse(text):
            table, mod.rule.table = mod.rule.table, mod.settings.get("table", ALL_TABLES)
            if not self._rule_set.apply(mod) and "cookie_filter" not in mod.settings:
                mod.command, mod.rule.table = "add", table
                self._rule_set.apply(mod)

    def _forget(self, actions: Iterable[a.Action]) -> None:
        if gone := set(actions):
            self._rule_set.delete_users_of(gone)

    def _port(self, text: str) -> None:
        if self._ports_file not in (None, self._report.file):
            return  # the ports file overrules what a script or a session says
        port, ports = parse_port_line(text), self._pipeline.ports
        if self._ports_file is None and self._port_numbers.get(port.name) == port.number:
            return
        if port.number in ports or port.name in self._port_numbers:
            repeated = str(port.number) if port.number in ports else port.name
            raise P4vsError(f"port {quoted(repeated)} is listed twice; give each port its own number and name")
        ports[port.number], self._port_numbers[port.name] = port, port.number
        for error in unknown_options(port):
            self._report.warn("no-effect", str(error), *error.trail)

    def _table(self, text: str) -> None:
        words = text.split(maxsplit=1)
        if len(words) < 2 or not words[0].isdigit():
            raise P4vsError(f"{quoted(text)} does not name a table; write NUMBER NAME, like '0 Classifier'")
        number, name = self._names.table(words[0]), words[1].strip().strip('"')
        if self._table_numbers.setdefault(name, number) != number:
            raise P4vsError(f"two tables are named {quoted(name)}; give each its own name").within(name)
