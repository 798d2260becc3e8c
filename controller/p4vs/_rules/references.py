"""What rules and groups refer to: ports, groups, meters and tunnel options."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from p4vs._flow.field_names import Subfield
from p4vs._flow.forms import PORT
from p4vs._flow.port_numbers import CONTROLLER, format_port, is_real
from p4vs._flow.slots import IN_PORT, SLOTS
from p4vs._rules import actions as a
from p4vs._rules.groups import Group
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.report import Report
from p4vs._rules.rule import Rule

_OPTIONS_PRESENT = SLOTS["tun_options"]


def ports_sent_to(action: a.Action) -> tuple[int, ...]:
    if isinstance(action, (a.Output, a.OutputTruncated, a.Enqueue)):
        return (action.port,)
    if isinstance(action, a.Bundle):
        return action.members
    return (CONTROLLER,) if isinstance(action, a.Controller) else ()


def _first_uses(pipeline: Pipeline) -> Iterable[tuple[a.Action, Rule | Group]]:
    """Each action, nested ones too, and the first rule or group that has it."""
    # The parser shares equal lists and actions, so identity finds most repeats, and faster than equality.
    first_users = {id(rule.actions): rule for rule in reversed(pipeline.rules)}
    lists: dict[int, tuple[Iterable[a.Action], Rule | Group]] = {
        id(rule.actions): (rule.actions, rule) for rule in sorted(first_users.values(), key=attrgetter("line"))
    }
    for group in pipeline.groups.values():
        lists.update((id(bucket), (bucket.actions, group)) for bucket in group.buckets)
    uses: dict[int, tuple[a.Action, Rule | Group]] = {}
    for actions, user in lists.values():
        for action in actions:
            if id(action) not in uses:
                uses[id(action)] = action, user
                for each in a.walk(action.nested):
                    uses.setdefault(id(each), (each, user))
    return uses.values()


def named_ports(pipeline: Pipeline) -> set[int]:
    ports: set[int | None] = {IN_PORT.get(rule.value) for rule in pipeline.rules}
    ports.update(bucket.watch_port for group in pipeline.groups.values() for bucket in group.buckets)
    for action, _ in _first_uses(pipeline):
        ports.update(ports_sent_to(action))
        if isinstance(action, a.Resubmit):
            ports.add(action.port)
        elif isinstance(action, a.Sample):
            ports.add(action.sampling_port)
        elif isinstance(action, a.SetField) and action.field.form is PORT:
            ports.add(action.value)
    return {port for port in ports if port is not None and is_real(port)}


def warn_of_missing(pipeline: Pipeline, report: Report) -> None:
    """Once for each thing that is missing. A switch would refuse most, but a dump seldom comes with them."""
    first: dict[tuple[str, str], tuple[Rule | Group, str]] = {}
    for action, user in _first_uses(pipeline):
        for warning in _missing(action, pipeline):
            first.setdefault(warning, (user, str(action)))
    for rule in pipeline.rules:
        if rule.mask.bit_length() > _OPTIONS_PRESENT.offset:
            for option in range(_OPTIONS_PRESENT.width):
                if _OPTIONS_PRESENT.get(rule.mask) >> option & 1 and option not in pipeline.tlv_map:
                    first.setdefault(_unmapped(option), (rule, f"tun_metadata{option}"))
    for warning, (user, word) in first.items():
        report.file, report.line = user.file, user.line
        report.warn(*warning, word)


def _missing(action: a.Action, pipeline: Pipeline) -> Iterator[tuple[str, str]]:
    if pipeline.declared_ports:
        for port in ports_sent_to(action):
            if port not in pipeline.ports and is_real(port):
                yield "missing-port", f"port {format_port(port)} is not in the ports file, so output to it is skipped"
    elif isinstance(action, a.OutputToField):
        yield "no-ports-file", "output to a field reaches only ports that are named elsewhere; list them with --ports"
    if isinstance(action, a.Group) and action.group_id not in pipeline.groups:
        yield "missing-group", f"group {action.group_id} is not defined; add it to groups.txt"
    elif isinstance(action, a.Meter) and action.meter_id not in pipeline.meters:
        yield "missing-meter", f"meter {action.meter_id} is not defined; add it to meters.txt"
    for role in ("source", "destination", "field"):
        operand = getattr(action, role, None)
        option = getattr(operand.field if isinstance(operand, Subfield) else operand, "option", None)
        if option is not None and option not in pipeline.tlv_map:
            yield _unmapped(option)


def _unmapped(option: int) -> tuple[str, str]:
    return "missing-option", f"tun_metadata{option} is not mapped to a Geneve option; add it to tlv.txt"
