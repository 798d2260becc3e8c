"""Parses the actions that change the rules."""

from p4vs._errors import P4vsError
from p4vs._flow.field_names import Subfield, find_field, is_field_name, parse_subfield
from p4vs._flow.forms import PORT, ones, parse_number
from p4vs._flow.match import parse_field_value
from p4vs._flow.port_numbers import widen
from p4vs._flow.words import quoted
from p4vs._rules import actions as a
from p4vs._rules.action_syntax import common
from p4vs._rules.action_syntax.common import Parser, Scope
from p4vs._rules.tokens import Reader, decimal, flag, number, read_arguments, split_argument, split_words

_TIMEOUTS = ("idle_timeout", "hard_timeout")
_ARGUMENTS: dict[str, Reader] = {
    **dict.fromkeys(("priority", *_TIMEOUTS, "fin_idle_timeout", "fin_hard_timeout"), decimal(16)),
    "cookie": number(64),
    "send_flow_rem": flag,
    "delete_learned": flag,
    "limit": decimal(32),
    "result_dst": common.destination_bit,
}


def _learn(text: str, scope: Scope) -> a.Action:
    readers: dict[str, Reader] = {"table": scope.names.table, **_ARGUMENTS}
    settings, specs = [], []
    for word in split_words(text):
        name, argument = split_argument(word)
        if name.lower() in readers:
            settings.append(word)
            continue
        try:
            specs.append(_spec(name, argument, scope))
        except P4vsError as error:
            raise error.within(word) from None
    return a.Learn(tuple(specs), **read_arguments(settings, readers))


def _spec(name: str, text: str, scope: Scope) -> a.LearnSpec:
    if name.lower() == "output":
        return a.LearnOutput(parse_subfield(text))
    if name.lower() == "load":
        source, target = common.split_arrow(text, "load:reg0[]->reg1[]")
        destination = common.destination(target)
        if source[0].isdigit():
            return a.LearnLoad(destination, parse_number(source, destination.width))
        return a.LearnLoad(destination, common.source_for(destination, source))
    find_field(name.partition("[")[0], ("table", *_ARGUMENTS, "load", "output"))
    destination = parse_subfield(name)
    if not text:
        return a.LearnMatch(destination, destination)
    if "[" in text or (is_field_name(text) and text != "IN_PORT"):
        return a.LearnMatch(destination, common.source_for(destination, text))
    return a.LearnMatch(destination, _constant(text, destination, scope))


def _constant(text: str, destination: Subfield, scope: Scope) -> int:
    field = destination.field
    if destination.width < field.width:
        return parse_number(text, destination.width)
    value, mask = parse_field_value(field, text, scope.names.ports)
    if ~mask & ones(field.width) or value >> field.width:
        raise P4vsError(f"{quoted(text)} is not an exact value of {field.width} bits; name some bits to match those")
    return widen(value) if field.form is PORT and field.width > 16 else value


def _fin_timeout(text: str, scope: Scope) -> a.Action:
    return a.FinTimeout(**read_arguments(split_words(text), dict.fromkeys(_TIMEOUTS, number(16))))


PARSERS: dict[str, Parser] = {"learn": _learn, "fin_timeout": _fin_timeout}
