"""The commands for bonds, LACP and BFD."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from p4vs._bridges.switchboard import Switchboard
from p4vs._control.switch_commands import Answer, as_lines
from p4vs._errors import P4vsError
from p4vs._flow.words import quoted, unknown
from p4vs._links import text
from p4vs._links.bond import Bond
from p4vs._links.lacp import Lacp
from p4vs._links.ports import LinkedPort
from p4vs._links.service import BridgeLinks

T = TypeVar("T")
Bridges = Sequence[BridgeLinks]
Printer = Callable[[Bridges, Sequence[str], float], Iterable[str]]


def _chosen(what: str, known: dict[str, T], arguments: Sequence[str]) -> list[T]:
    if len(arguments) > 1:
        raise P4vsError(f"name one {what}, or none")
    if arguments and arguments[0] not in known:
        raise unknown(what, arguments[0], known, f"there are {', '.join(sorted(known)) or 'none'}")
    return [known[name] for name in arguments or sorted(known)]


def _bonds(bridges: Bridges, arguments: Sequence[str]) -> list[tuple[BridgeLinks, LinkedPort, Bond]]:
    known = {name: (each, port, port.bond) for each in bridges for name, port in each.ports.items() if port.bond}
    return _chosen("bond", known, arguments)


def _lacp_ports(bridges: Bridges, arguments: Sequence[str]) -> list[tuple[LinkedPort, Lacp]]:
    known = {name: (port, port.lacp) for each in bridges for name, port in each.ports.items() if port.lacp}
    return _chosen("LACP port", known, arguments)


def _list_bonds(bridges: Bridges, arguments: Sequence[str], now: float) -> Iterator[str]:
    yield "bond\ttype\trecircID\tmembers"
    yield from (text.bond_summary(port, bond) for _, port, bond in _bonds(bridges, arguments))


def _show_bonds(bridges: Bridges, arguments: Sequence[str], now: float) -> Iterable[str]:
    return (line for _, port, bond in _bonds(bridges, arguments) for line in text.bond_lines(port, bond, now))


def _set_active_member(bridges: Bridges, arguments: Sequence[str], now: float) -> Iterator[str]:
    if len(arguments) != 2:
        raise P4vsError("write bond/set-active-member BOND MEMBER")
    [(links, port, bond)] = _bonds(bridges, arguments[:1])
    numbers = {member.name: number for number, member in bond.members.items()}
    [number], primary = _chosen("member", numbers, arguments[1:]), numbers.get(bond.settings.primary)
    if number not in bond.enabled:
        raise P4vsError(f"{quoted(arguments[1])} is disabled, and cannot be made active")
    if primary in bond.enabled and primary != number:
        raise P4vsError(f"the primary, {quoted(bond.settings.primary)}, is enabled; change other_config:bond-primary")
    yield "no change" if number == bond.active else "done"
    links.activate(port, bond, number)
    links.tend(now)


def _show_lacp(bridges: Bridges, arguments: Sequence[str], now: float) -> Iterable[str]:
    return (line for each in _lacp_ports(bridges, arguments) for line in text.lacp_lines(*each))


def _show_lacp_counts(bridges: Bridges, arguments: Sequence[str], now: float) -> Iterable[str]:
    return (line for each in _lacp_ports(bridges, arguments) for line in text.lacp_count_lines(*each))


def _show_bfd(bridges: Bridges, arguments: Sequence[str], now: float) -> Iterator[str]:
    ports = (port for each in bridges for port in each.ports.values())
    sessions = {port.interfaces[number].name: each for port in ports for number, each in port.sessions.items()}
    for name, session in _chosen("BFD interface", {name: (name, each) for name, each in sessions.items()}, arguments):
        if not arguments:
            yield f"---- {name} ----"
        yield from text.bfd_lines(session, now)


_PRINTERS: dict[str, Printer] = {
    "bond/list": _list_bonds,
    "bond/show": _show_bonds,
    "bond/set-active-member": _set_active_member,
    "lacp/show": _show_lacp,
    "lacp/show-stats": _show_lacp_counts,
    "bfd/show": _show_bfd,
}


def _run(printer: Printer, board: Switchboard, arguments: Sequence[str]) -> Answer:
    bridges = list(board.bridges.values())
    lines = list(printer([each.links for each in bridges], arguments, time.monotonic()))
    for bridge in bridges[:1]:
        yield from bridge.agent.switch.settled()
    return as_lines(lines)


LINK_COMMANDS = {name: partial(_run, printer) for name, printer in _PRINTERS.items()}
