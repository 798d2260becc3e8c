"""A file of exported connections: a line of JSON for the header, then one for each. docs/upgrades.md has the fields."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton
from typing import Any, NamedTuple

from p4vs._conntrack.packed import MOST_EXPECTED, MOST_STEPS, ROLES, Expected, Packed, Peer, Stream
from p4vs._conntrack.table import ANSWERS, ASKS, IPV6, Tuple
from p4vs._errors import P4vsError
from p4vs._flow.protocols import ICMP, ICMPV6, TCP, UDP
from p4vs._flow.words import quoted

FORMAT, VERSION = "p4vs-connections", 1
MOST_EXPORTED = 300_000  # which keeps a file within the size that is read

_DIRECTIONS = ("original", "reply")
_NAT = {"none": 0, "src": 0x40, "dst": 0x80}
_NAT_NAMES = {bits: name for name, bits in _NAT.items()}
_TCP_STATES = ("silent", "sent_syn", "established", "sent_fin", "finished", "reset")
_QUERIES = {(ICMP, 0): (8, 13, 15), (ICMPV6, IPV6): (128,)}
_HELPED_PROTOCOLS = {"ftp": TCP, "tftp": UDP}
_TIMEOUT_BITS = 32  # of milliseconds
_LONGEST_LINE = 8192
_U16, _U32 = 16, 32


class Export(NamedTuple):
    connections: Sequence[Packed]  # their ports are OpenFlow's
    port: int | None = None  # for which they were exported


def _tuple_fields(fields: Tuple) -> dict[str, object]:
    family, size = (AF_INET6, 16) if fields.kind & IPV6 else (AF_INET, 4)
    src, dst = (inet_ntop(family, address.to_bytes(size)) for address in fields[:2])
    return {"src": src, "dst": dst, "sport": fields.src_port, "dport": fields.dst_port}


def _direction_fields(each: Packed, side: int) -> dict[str, object]:
    fields = _tuple_fields((each.original, each.reply)[side]) | {"in_port": each.ports[side]}
    if each.peers:
        limit, sent, progress, scale, window = each.peers[side]
        fields["tcp"] = {"state": _TCP_STATES[progress], "sent": sent, "limit": limit, "window": window, "scale": scale}
    if each.role == "ftp":
        fields["ftp"] = each.streams[side]._asdict()
    return fields


def _expected_fields(expected: Expected) -> dict[str, object]:
    left, direction, own_port, port = expected
    return {"by": _DIRECTIONS[direction], "own_port": own_port, "port": port, "timeout_ms": -(-left // 1000)}


def _line(each: Packed) -> str:
    fields: dict[str, object] = {"zone": each.original.zone, "protocol": each.original.protocol}
    fields |= {name: _direction_fields(each, side) for side, name in enumerate(_DIRECTIONS)}
    fields |= {"nat": _NAT_NAMES[each.nat], "timeout_ms": -(-each.microseconds_left // 1000)}
    fields |= {"mark": each.mark, "label": hex(each.label)} | ({} if each.peers else {"answered": each.answered})
    if each.role == "related":
        fields["parent"] = _tuple_fields(each.parent)
    elif each.role:
        fields |= {"helper": each.role, "expected": list(map(_expected_fields, each.expected))}
    return json.dumps(fields, separators=(",", ":"))


def export_text(export: Export) -> str:
    header = {"format": FORMAT, "version": VERSION, "connections": len(export.connections), "port": export.port}
    return "\n".join((json.dumps(header), *map(_line, export.connections), ""))


def _number(name: str, value: object, bits: int) -> int:
    if type(value) is not int or value < 0 or value >> bits:
        raise P4vsError(f"{name} cannot be {quoted(json.dumps(value))}; write a number up to {(1 << bits) - 1}")
    return value


def _list(name: str, value: object, most: int) -> list[Any]:
    if not isinstance(value, list) or len(value) > most:
        raise P4vsError(f"{name} must be a list of at most {most}")
    return value


class _Fields:
    """A JSON object, each of whose members must be asked for."""

    def __init__(self, value: object, path: str = "") -> None:
        if not isinstance(value, dict):
            raise P4vsError(f"{path.rstrip('.') or 'the line'} must be a JSON object")
        self._left, self.path = value, path

    def __contains__(self, name: str) -> bool:
        return name in self._left

    def take(self, name: str) -> Any:
        if name not in self._left:
            raise P4vsError(f"{self.path}{name} is missing")
        return self._left.pop(name)

    def number(self, name: str, bits: int) -> int:
        return _number(self.path + name, self.take(name), bits)

    def choice(self, name: str, choices: Sequence[object]) -> int:
        if (value := self.take(name)) not in choices:
            listed = ", ".join(map(json.dumps, choices))
            raise P4vsError(f"{self.path}{name} cannot be {quoted(json.dumps(value))}; write one of {listed}")
        return choices.index(value)

    def inner(self, name: str) -> "_Fields":
        return _Fields(self.take(name), f"{self.path}{name}.")

    def address(self, name: str, kind: int | None) -> tuple[int, int]:
        """With its kind, which must be the one that is given."""
        text = self.take(name)
        kind = IPV6 * (":" in str(text)) if kind is None else kind
        with suppress(OSError, TypeError, ValueError):
            return int.from_bytes(inet_pton(AF_INET6 if kind else AF_INET, text)), kind
        raise P4vsError(f"{self.path}{name} cannot be {quoted(str(text))}; write an IPv{6 if kind else 4} address")

    def finish(self) -> None:
        for name in self._left:
            raise P4vsError(f"{quoted(self.path + name)} is not a field of this connection in version {VERSION}")


def _read_tuple(fields: _Fields, zone: int, protocol: int, kind: int | None) -> Tuple:
    src, kind = fields.address("src", kind)
    ports = fields.number("sport", _U16), fields.number("dport", _U16)
    return Tuple(src, fields.address("dst", kind)[0], *ports, zone, protocol, kind)


def _read_peer(fields: _Fields) -> Peer:
    span, progress = (fields.number("limit", _U32), fields.number("sent", _U32)), fields.choice("state", _TCP_STATES)
    peer = Peer(*span, progress, fields.number("scale", 8), fields.number("window", _U16))
    fields.finish()
    return peer


def _read_stream(fields: _Fields) -> Stream:
    def pair(name: str, value: object) -> tuple[int, ...]:
        return tuple(_number(fields.path + name, each, _U32) for each in _list(fields.path + name, value, 2))

    steps = tuple(pair("steps", step) for step in _list(f"{fields.path}steps", fields.take("steps"), MOST_STEPS))
    if any(len(step) != 2 for step in steps):
        raise P4vsError(f"each of {fields.path}steps must be two numbers")
    stream = Stream(fields.number("before_steps", _U32), steps, pair("mid_line", fields.take("mid_line")))
    fields.finish()
    return stream


def _read_expected(fields: _Fields) -> Expected:
    left, direction = 1000 * fields.number("timeout_ms", _TIMEOUT_BITS), fields.choice("by", _DIRECTIONS)
    expected = Expected(left, direction, fields.number("own_port", _U16), fields.number("port", _U16))
    fields.finish()
    return expected


def _read_label(text: object) -> int:
    with suppress(ValueError):
        if isinstance(text, str) and text.startswith("0x") and not int(text, 16) >> 128:
            return int(text, 16)
    raise P4vsError(f'label cannot be {quoted(json.dumps(text))}; write up to 128 bits like "0x1f"')


def _with_role(each: Packed, fields: _Fields, sides: Sequence[_Fields]) -> Packed:
    zone, protocol, kind = each.original[4:]
    if "parent" in fields:
        inner = fields.inner("parent")
        parent = _read_tuple(inner, zone, protocol, kind & IPV6)
        inner.finish()
        return each._replace(role="related", parent=parent)
    if "helper" not in fields:
        return each
    role = ROLES[1 + fields.choice("helper", tuple(_HELPED_PROTOCOLS))]
    if protocol != _HELPED_PROTOCOLS[role]:
        raise P4vsError(f"the {role} helper is for protocol {_HELPED_PROTOCOLS[role]}, not {protocol}")
    listed = _list("expected", fields.take("expected"), MOST_EXPECTED)
    expected = tuple(_read_expected(_Fields(value, "expected.")) for value in listed)
    streams = tuple(_read_stream(side.inner("ftp")) for side in sides) if role == "ftp" else each.streams
    return each._replace(role=role, expected=expected, streams=streams)


def _read_connection(fields: _Fields) -> Packed:
    zone, protocol = fields.number("zone", _U16), fields.number("protocol", 8)
    sides = [fields.inner(name) for name in _DIRECTIONS]
    original = _read_tuple(sides[0], zone, protocol, None)
    reply = _read_tuple(sides[1], zone, protocol, original.kind)
    nat = list(_NAT.values())[fields.choice("nat", tuple(_NAT))]
    if not nat and reply[:4] != (original.dst, original.src, original.dst_port, original.src_port):
        raise P4vsError('the reply is not the reverse of the original, so nat must be "src" or "dst"')
    if protocol in (ICMP, ICMPV6):
        if original.dst_port not in _QUERIES.get(original[5:], ()) or reply.src_port != original.dst_port:
            raise P4vsError("original.dport and reply.sport must both be the type of an ICMP query")
        original, reply = original._replace(kind=original.kind | ASKS), reply._replace(kind=reply.kind | ANSWERS)
    ports = tuple(side.number("in_port", _U16) for side in sides)
    left, mark = 1000 * fields.number("timeout_ms", _TIMEOUT_BITS), fields.number("mark", _U32)
    peers = tuple(_read_peer(side.inner("tcp")) for side in sides) if protocol == TCP else ()
    answered = not peers and bool(fields.choice("answered", (False, True)))
    each = Packed(original, reply, ports, nat, left, mark, _read_label(fields.take("label")), peers, answered)
    each = _with_role(each, fields, sides)
    for part in (fields, *sides):
        part.finish()
    return each


def _parsed(line: str) -> _Fields:
    if len(line) > _LONGEST_LINE:
        raise P4vsError(f"the line is too long; the most is {_LONGEST_LINE:,} characters")
    try:
        return _Fields(json.loads(line))
    except (ValueError, RecursionError):
        raise P4vsError("the line is not whole JSON; the file is damaged or cut short, so export it again") from None


def _read_header(line: str) -> tuple[int, int | None]:
    try:
        fields = _parsed(line)
        fields.choice("format", (FORMAT,))
    except P4vsError:
        raise P4vsError("this is not a file of connections; give one that `p4vs export-connections` wrote") from None
    if (version := fields.number("version", _U32)) != VERSION:
        raise P4vsError(f"the file has version {version}, and this switch reads version {VERSION}; upgrade its p4vs")
    if (count := fields.number("connections", _U32)) > MOST_EXPORTED:
        raise P4vsError(f"the file has {count:,} connections, and the most is {MOST_EXPORTED:,}")
    port = fields.take("port")
    return count, None if port is None else _number("port", port, _U16)


def _numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    number = at = 0
    while at < len(text):
        end = text.find("\n", at) + 1 or len(text)
        number += 1
        if line := text[at:end].strip():
            yield number, line
        at = end


def read_export(text: str, file: str) -> Export:
    lines, first_lines, connections = _numbered_lines(text.removeprefix("\ufeff")), dict[Tuple, int](), list[Packed]()
    number, line = next(lines, (1, ""))
    try:
        count, port = _read_header(line)
        for number, line in lines:
            if len(connections) == count:
                raise P4vsError(f"the header promises {count} connections, and there are more")
            connections.append(_read_connection(_parsed(line)))
            if (first := first_lines.setdefault(connections[-1].original, number)) != number:
                raise P4vsError(f"line {first} has this connection already")
        if len(connections) < count:
            raise P4vsError(f"the file ends after {len(connections)} of {count} connections; export it again")
    except P4vsError as error:
        raise error.within(label=f"{file}:{number}") from None
    return Export(connections, port)
