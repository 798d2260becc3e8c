"""Passes `p4vs capture`'s requests on to the datapath. They run on the socket's threads, and change nothing here."""

import json
import struct
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from functools import partial

from finsy.proto import p4r

from p4vs._cache.events import Event
from p4vs._cache.port_map import CPU_PORT, DROP_PORT, NO_PORT
from p4vs._captures import protocol
from p4vs._captures.filters import INSTRUCTION_BYTES
from p4vs._control_socket import Commands
from p4vs._drops.books import reason_name
from p4vs._drops.names import MEANINGS, NOT_CAPTURED
from p4vs._errors import DownError, P4vsError
from p4vs._flow.match import parse_term
from p4vs._flow.port_numbers import CONTROLLER, UNDERLAY, UNDERLAY_NAME, find_port
from p4vs._flow.slots import PACKET_BITS, bits_of
from p4vs._flow.words import quoted, unknown
from p4vs._openflow.switch import Switch
from p4vs._rules.match_syntax import MatchBuilder
from p4vs._rules.pipeline import Pipeline
from p4vs._rules.report import Report
from p4vs._rules.tokens import split_argument, split_words

_EXTERN_TYPE = 0x88
_LOST_BYTES = 8
_IN_A_FRAME = PACKET_BITS & ~bits_of("recirc_id", "dp_hash")


def _ask(switch: Switch, command: str, number: int = 0, argument: bytes = b"") -> p4r.ExternEntry:
    entry = p4r.ExternEntry(extern_type_id=_EXTERN_TYPE, extern_id=number)
    entry.entry.type_url, entry.entry.value = command, argument
    (answer,) = switch.cache.datapath.read_request(p4r.ReadRequest(entities=[p4r.Entity(extern_entry=entry)]))
    return answer.extern_entry


def _reasons(switch: Switch) -> list[str]:
    try:
        return [reason_name(name) for name in _ask(switch, "reasons").entry.value.decode().splitlines()]
    except DownError:
        raise
    except P4vsError as error:
        raise P4vsError(f"this target cannot capture ({error}); use tcpdump on its interfaces") from None


def _ports(switch: Switch) -> list[tuple[int, int, str]]:
    names = {number: port.name for number, port in switch.ports.states().items()} | {UNDERLAY: UNDERLAY_NAME}
    bound = switch.cache.messages.ports.to_datapath.items()
    return [*((port, number, names[number]) for number, port in sorted(bound)), (CPU_PORT, CONTROLLER, "CONTROLLER")]


def _chosen_port(text: str, ports: list[tuple[int, int, str]], pipeline: Pipeline) -> int:
    names = {name: number for _, number, name in ports}
    number = find_port(text, {**pipeline.port_names, **names})
    if number in pipeline.tunnels:
        raise P4vsError(f"port {quoted(text)} is a tunnel, whose packets come by the underlay; write {UNDERLAY_NAME}")
    for port, each, _ in ports:
        if each == number:
            return port
    raise unknown("port", text, names, "write the number or the name of a port that has a device")


def _chosen_reasons(names: Sequence[str], reasons: Sequence[str]) -> list[bool]:
    for name in names:
        if name in NOT_CAPTURED:
            raise P4vsError(f"the datapath no longer has a packet when it is dropped as {name}; capture its port")
        if name != protocol.ALL_DROPS and (not name or name not in reasons):
            raise unknown("drop reason", name, MEANINGS, "`p4vs drops --names` lists them")
    spent = reason_name(str(Event.SPENT_COPY.value))
    return [each != spent and (protocol.ALL_DROPS in names or each in names) for each in reasons]


def _match(text: str, pipeline: Pipeline) -> tuple[int, int]:
    terms, report = [], Report()
    for word in split_words(text):
        name, argument = split_argument(word)
        terms.append((word, term := parse_term(name or word, argument, pipeline.port_names)))
        if term.mask & ~_IN_A_FRAME:
            raise P4vsError(f"{quoted(word)} is not in the frame; match on headers and in_port")
    report.open("--match", [text])
    report.line = 1
    value, mask, _ = MatchBuilder(report).combine(terms)
    if report.warnings:
        raise P4vsError(report.warnings[0].message)
    return value & mask, mask


def _request(arguments: Sequence[str]) -> tuple[protocol.Request, bytes]:
    def are_words(items: Iterable[object]) -> bool:
        return all(isinstance(item, str) for item in items)

    try:
        (request,) = map(json.loads, arguments)
        code = b64decode(request["filter"])
        head = struct.pack("<3I", request["kinds"], request["snap_length"], len(code) // INSTRUCTION_BYTES)
        if are_words([*request["ports"], *request["drops"], request["match"]]):
            return request, head
    except (ValueError, TypeError, KeyError, RecursionError, struct.error):
        pass
    raise P4vsError(f"{protocol.START} takes a request in JSON; run `p4vs capture`, which writes it")


def _start(switch: Switch, arguments: Sequence[str]) -> str:
    (request, head), pipeline = _request(arguments), switch.cache.translator.pipeline
    ports, reasons = _ports(switch), _reasons(switch)
    chosen = {_chosen_port(text, ports, pipeline) for text in request["ports"]}
    chosen |= {NO_PORT} if CPU_PORT in chosen else set()
    try:
        match = _match(request["match"], pipeline)
    except P4vsError as error:
        raise error.within(label="--match") from None
    wanted = [not chosen or port in chosen for port in range(DROP_PORT + 1)] + _chosen_reasons(
        request["drops"], reasons
    )
    number = _ask(switch, "start", argument=head + bytes(wanted) + b64decode(request["filter"])).extern_id
    return json.dumps(protocol.Started(id=number, ports=ports, reasons=reasons, match=match))


def _pass_on(switch: Switch, command: str, arguments: Sequence[str]) -> str:
    if len(arguments) != 1 or not arguments[0].isdecimal() or len(arguments[0]) > 10 or int(arguments[0]) >> 32:
        raise P4vsError(f"{command} takes the id that {protocol.START} gave")
    try:
        reply = _ask(switch, command.removeprefix("capture/"), int(arguments[0])).entry.value
    except P4vsError as error:  # the datapath's own words say it all
        raise P4vsError(str(error).rpartition("says UNKNOWN: ")[2]) from None
    lost = int.from_bytes(reply[:_LOST_BYTES], "little")
    return json.dumps(protocol.Piece(lost=lost, records=b64encode(reply[_LOST_BYTES:]).decode()))


def capture_commands(switch: Switch) -> Commands:
    passed_on = protocol.READ, protocol.RENEW, protocol.CLOSE, protocol.STOP
    return {protocol.START: partial(_start, switch), **{name: partial(_pass_on, switch, name) for name in passed_on}}
