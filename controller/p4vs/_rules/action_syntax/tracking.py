"""Parses the connection tracker's actions."""

import re
from functools import partial
from typing import Any

from p4vs._errors import P4vsError
from p4vs._flow.field_names import Subfield, parse_subfield
from p4vs._flow.forms import IPV4, IPV6, parse_number
from p4vs._flow.words import one_of, quoted
from p4vs._rules import actions as a
from p4vs._rules.action_syntax.common import Parser, Scope, bare
from p4vs._rules.tokens import Reader, decimal, flag, read_arguments, split_argument, split_words

_PORTS = r"(?::(\d+)(?:-(\d+))?)?"
_IPV4_RANGE = rf"([\d.]+)(?:-([\d.]+))?{_PORTS}"
_IPV6_RANGE = rf"\[?([\w:.]++)\]?(?:-\[?([\w:.]++)\]?)?{_PORTS}"


def _ct(text: str, scope: Scope) -> a.Action:
    settings: list[str] = []
    actions: list[a.Action] = []
    nat_position = 0
    for word in split_words(text):
        name, argument = split_argument(word)
        is_exec = name.lower() == "exec"
        for inner in split_words(argument) if is_exec else (word,):
            if split_argument(inner)[0].lower() == "nat":  # which may stand in exec() too
                nat_position = len(actions)
            elif is_exec:
                actions += scope.read_nested(inner)
                continue
            settings.append(inner)
    given = read_arguments(settings, {**_CT_ARGUMENTS, "table": scope.names.table})
    if "commit" not in given and (actions or "force" in given or given.get("nat", a.Nat()).kind):
        raise P4vsError("force, exec(...) and nat(...) need 'commit'; write ct(commit,...)")
    return a.Ct(actions=tuple(actions), nat_position=nat_position, **given)


def _zone(text: str) -> Subfield | int:
    if text[:1].isdigit():
        return parse_number(text, 16)
    source = parse_subfield(text)
    if source.width != 16:
        raise P4vsError(f"{quoted(text)} has {source.width} bits and a zone has 16; write one like reg0[0..15]")
    return source


def _nat(text: str) -> a.Nat:
    given = read_arguments(split_words(text), _NAT_ARGUMENTS)
    for first, second in (("src", "dst"), ("hash", "random")):
        if first in given and second in given:
            raise P4vsError(f"'{first}' cannot go with '{second}'; remove one")
    kind = "src" if "src" in given else "dst"
    if kind not in given:
        if given:
            raise P4vsError(f"'{next(iter(given))}' needs src or dst; write it like nat(src=10.0.0.1,random)")
        return a.Nat()
    span = given.pop(kind)
    return a.Nat(kind, flags=frozenset(given), **span)


def _nat_range(text: str) -> dict[str, Any]:
    if not text:
        return {}
    version, form, width = (4, IPV4, 32) if text.count(":") < 2 else (6, IPV6, 128)
    found = re.fullmatch(_IPV4_RANGE if version == 4 else _IPV6_RANGE, text)
    if not found:
        raise P4vsError(f"{quoted(text)} is not a range; write one like 10.0.0.1-10.0.0.9:1024-2047 or [fd00::1]:80")
    first, last, first_port, last_port = found.groups()
    addresses = form.parse_value(first, width), form.parse_value(last or first, width)
    ports = decimal(16)(first_port or "0"), decimal(16)(last_port or first_port or "0")
    if addresses[0] > addresses[1] or ports[0] > ports[1]:
        raise P4vsError(f"{quoted(text)} runs backwards; write the lower end first")
    return {"ip_version": version, "addresses": addresses, "ports": ports if ports[1] else None}


def _stray_nat(text: str, scope: Scope) -> a.Action:
    raise P4vsError("it works only inside ct; write ct(nat(...))")


_NAT_ARGUMENTS: dict[str, Reader] = {
    **dict.fromkeys(("src", "dst"), _nat_range),
    **dict.fromkeys(("persistent", "hash", "random"), flag),
}
_CT_ARGUMENTS: dict[str, Reader] = {
    "commit": flag,
    "force": flag,
    "zone": _zone,
    "alg": partial(one_of, "helper", choices=("ftp", "tftp")),
    "nat": _nat,
    "exec": flag,  # read apart, and here only to be suggested
}
PARSERS: dict[str, Parser] = {"ct": _ct, "ct_clear": bare(a.CtClear()), "nat": _stray_nat}
