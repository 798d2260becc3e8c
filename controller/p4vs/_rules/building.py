"""Makes a pipeline from the statements of some files."""

from collections.abc import Callable, Iterable, Sequence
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
from p4vs._rules.ports import Port, parse_port_line
from p4vs._rules.references import named_ports, warn_of_missing
from p4vs._rules.report import Report
from p4vs._rules.rule_syntax import RuleParser
from p4vs._rules.saved.statements import Statement, read_statements
from p4vs._rules.tunnel_options import apply_tlv_command

MAX_RULES = 1_000_000
_PROGRESS_STEP = 2048

Progress = Callable[[int, int], None]  # statements read, and how many there are


class Source(NamedTuple):
    kind: str  # of a statement that does not show its own
    file: str
    text: str


def build_pipeline(
    sources: Sequence[Source], extra_ports: Iterable[int], vlan_limit: int, progress: Progress | None
) -> Pipeline:
    if vlan_limit not in (1, 2):
        raise P4vsError(f"the VLAN limit cannot be {vlan_limit}; write 1 or 2")
    report = Report()
    statements = [each for kind, file, text in sources for each in read_statements(text, kind, file, report)]
    if len(statements) > MAX_RULES:
        raise report.stop(statements[MAX_RULES].line, f"too many rules; the most is {MAX_RULES:,}")
    builder = _Builder(report)
    statements.sort(key=lambda statement: statement.kind != "port")  # a name may be given after its use
    for start in range(0, len(statements), _PROGRESS_STEP):
        if progress:
            progress(start, len(statements))
        builder.apply(statements[start : start + _PROGRESS_STEP])
    if progress:
        progress(len(statements), len(statements))
    report.finish()
    pipeline = builder.pipeline
    pipeline.rules, pipeline.vlan_limit = list(builder.rule_set.rules.values()), vlan_limit
    pipeline.declared_ports = any(source.kind == "port" for source in sources)
    if not pipeline.declared_ports:
        numbers = sorted({*filter(is_real, extra_ports), *named_ports(pipeline)})
        pipeline.ports = {number: Port(number, format_port(number)) for number in numbers} | pipeline.ports
    warn_of_missing(pipeline, report)
    pipeline.warnings = report.finish()
    return pipeline


class _Builder:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._port_names: dict[str, int] = {}
        self._table_names: dict[str, int] = {}
        actions = ActionReader(Names(self._port_names, self._table_names))
        self._rules, self._groups = RuleParser(actions, report), GroupTable(actions, report)
        self.rule_set = RuleSet()
        self.pipeline = Pipeline([], {}, groups=self._groups.groups)

    def apply(self, statements: Iterable[Statement]) -> None:
        report = self._report
        handlers: dict[str, Callable[[str], None]] = {
            "flow": self._flow,
            "group": lambda text: self._forget(map(a.Group, self._groups.apply(text))),
            "meter": lambda text: self._forget(map(a.Meter, apply_meter_command(self.pipeline.meters, text, report))),
            "tlv": lambda text: apply_tlv_command(self.pipeline.tlv_map, text),
            "port": self._port,
        }
        for kind, text, report.file, report.line in statements:
            try:
                handlers[kind](text)
            except P4vsError as error:
                report.error(error)

    def _flow(self, text: str) -> None:
        mod = self._rules.parse(text)
        if mod and not self.rule_set.apply(mod) and mod.command.startswith("modify"):
            self._report.warn("no-effect", f"'{mod.command}' matches no rule, so it does nothing")

    def _forget(self, actions: Iterable[a.Action]) -> None:
        if gone := set(actions):
            self.rule_set.delete_users_of(gone)

    def _port(self, text: str) -> None:
        port = parse_port_line(text)
        if port.number in self.pipeline.ports or port.name in self._port_names:
            repeated = str(port.number) if port.number in self.pipeline.ports else port.name
            raise P4vsError(f"port {quoted(repeated)} is listed twice; give each port its own number and name")
        self.pipeline.ports[port.number], self._port_names[port.name] = port, port.number
