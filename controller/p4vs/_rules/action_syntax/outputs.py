"""Parses the actions that send a packet somewhere, or choose where."""

import re
from functools import partial

from p4vs._errors import P4vsError
from p4vs._flow import port_numbers as ports
from p4vs._flow.field_names import is_field_name, parse_subfield
from p4vs._flow.words import one_of, quoted
from p4vs._rules import actions as a
from p4vs._rules.action_syntax.common import Parser, Scope, bare, destination, hex_bytes, simple
from p4vs._rules.groups import LAST_GROUP
from p4vs._rules.tokens import Reader, decimal, flag, number, read_arguments, split_words

_SHORTEST_FRAME = 14
_MOST_MEMBERS = 2048
_REASONS = ("action", "no_match", "invalid_ttl", "action_set", "group", "packet_out")
_HASHED = ("eth_src", "nw_src", "nw_dst", "symmetric_l3", "symmetric_l4", "symmetric_l3l4", "symmetric_l3l4+udp")
_MULTIPATH_ALGORITHMS = ("modulo_n", "hash_threshold", "hrw", "iter_hash")
_CONTROLLER_ARGUMENTS: dict[str, Reader] = {
    "max_len": number(16),
    "reason": partial(one_of, "reason", choices=_REASONS),
    "id": number(16),
    "userdata": hex_bytes,
    "pause": flag,
    "meter_id": number(32),
}


def output(text: str, scope: Scope) -> a.Action:
    port = ports.find_port(text, scope.names.ports)
    if port is None:
        if "=" in text:
            return _truncated(text, scope)
        if "[" in text or is_field_name(text):
            source = parse_subfield(text)
            if source.width > 64:
                raise P4vsError(f"{quoted(text)} is too wide for a port; give at most 64 bits")
            return a.OutputToField(source)
        port = scope.names.port(text)
    return a.Controller() if port == ports.CONTROLLER else a.Output(_reachable(port, text))


def _reachable(port: int, text: str) -> int:
    if ports.FIRST_RESERVED <= port <= ports.UNSET or port == ports.NONE:
        raise P4vsError(f"nothing can be sent to {quoted(text)}; write a port, in_port, local, normal, flood or all")
    return port


def _single_port(scope: Scope, text: str) -> int:
    port = scope.names.port(text)
    if port >= ports.FIRST_RESERVED and port not in (ports.IN_PORT, ports.LOCAL):
        raise P4vsError(f"{quoted(text)} is not a single port; write a port, in_port or local")
    return port


def _truncated(text: str, scope: Scope) -> a.Action:
    readers: dict[str, Reader] = {"port": partial(_single_port, scope), "max_len": number(32, _SHORTEST_FRAME)}
    given = read_arguments(split_words(text), readers)
    if len(given) < len(readers):
        raise P4vsError(f"{quoted(text)} needs a port and a length; write output(port=1,max_len=100)")
    return a.OutputTruncated(**given)


def _controller(text: str, scope: Scope) -> a.Action:
    if text[:1].isdigit():
        return a.Controller(number(16)(text))
    given = read_arguments(split_words(text), _CONTROLLER_ARGUMENTS)
    return a.Controller(controller_id=given.pop("id", 0), **given)


def _enqueue(text: str, scope: Scope) -> a.Action:
    found = re.fullmatch(r"(.+)[:q,] ?(\w{1,32})", text)
    if not found:
        raise P4vsError(f"{quoted(text)} is not a port and a queue; write enqueue(PORT,QUEUE)")
    return a.Enqueue(_single_port(scope, found[1]), number(32)(found[2]))


def _bundle(text: str, scope: Scope, stores: bool = False) -> a.Action:
    head, *tail = re.split(r"(?i)\b(?:members|slaves)\b:?", text, maxsplit=1)
    words = split_words(head)
    if not tail or len(words) != 4 + stores:
        shape = f"FIELDS,BASIS,ALGORITHM,ofport,{'DESTINATION,' * stores}members:PORT,..."
        raise P4vsError(f"{quoted(text)} has the wrong arguments; write ({shape})")
    one_of("member type", words[3], ("ofport",))
    members = split_words(tail[0].replace("[", " ").replace("]", " "))
    if len(members) > _MOST_MEMBERS:
        raise P4vsError(f"it has {len(members)} members; the most is {_MOST_MEMBERS}")
    return a.Bundle(
        one_of("set of fields", words[0], _HASHED),
        decimal(16)(words[1]),
        one_of("algorithm", words[2], ("active_backup", "hrw")),
        tuple(_member(member, scope) for member in members),
        destination(words[4]) if stores else None,
    )


def _member(text: str, scope: Scope) -> int:
    port = scope.names.port(text)
    if port == ports.CONTROLLER:
        raise P4vsError(f"{quoted(text)} cannot be a member; write a port").within(text)
    return port if port == ports.NONE else _reachable(port, text)


def _multipath(text: str, scope: Scope) -> a.Action:
    words = split_words(text)
    if len(words) != 6:
        shape = "FIELDS,BASIS,ALGORITHM,LINKS,ARGUMENT,DESTINATION"
        raise P4vsError(f"{quoted(text)} has the wrong arguments; write ({shape})")
    fields, basis, algorithm, links, argument, name = words
    target = destination(name)
    return a.Multipath(
        one_of("set of fields", fields, _HASHED),
        decimal(16)(basis),
        one_of("algorithm", algorithm, _MULTIPATH_ALGORITHMS),
        decimal(17, 1, 1 << min(target.width, 16))(links),
        decimal(32)(argument),
        target,
    )


def _sample(text: str, scope: Scope) -> a.Action:
    readers: dict[str, Reader] = {
        "probability": number(16, 1),
        **dict.fromkeys(("collector_set_id", "obs_domain_id", "obs_point_id"), number(32)),
        "sampling_port": scope.names.port,
        **dict.fromkeys(("ingress", "egress"), flag),
    }
    given = read_arguments(split_words(text), readers)
    if "probability" not in given:
        raise P4vsError("it needs a probability; write one from 1 to 65535, like probability=655")
    if given.get("sampling_port") == ports.NONE:
        del given["sampling_port"]
    directions = [name for name in tuple(given) if readers[name] is flag and given.pop(name)]
    return a.Sample(direction=directions[-1] if directions else "", **given)


PARSERS: dict[str, Parser] = {
    "output": output,
    "controller": _controller,
    "enqueue": _enqueue,
    "set_queue": simple(a.SetQueue, number(32)),
    "pop_queue": bare(a.PopQueue()),
    "group": simple(a.Group, number(32, 0, LAST_GROUP)),
    "bundle": _bundle,
    "bundle_load": partial(_bundle, stores=True),
    "multipath": _multipath,
    "sample": _sample,
}
