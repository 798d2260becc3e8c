"""The control socket's commands that are about bridges."""

from collections.abc import Callable, Sequence
from functools import partial

from p4vs._bridges.link_commands import LINK_COMMANDS
from p4vs._bridges.switchboard import Switchboard
from p4vs._control.switch_commands import COMMANDS, Answer, as_lines
from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import format_port

BoardCommand = Callable[[Switchboard, Sequence[str]], Answer]


def _in_one_bridge(name: str, board: Switchboard, arguments: Sequence[str]) -> Answer:
    names = {bridge.row.name for bridge in board.bridges.values()}
    bridge = next((word for word in arguments if word in names), arguments[0] if arguments else None)
    if bridge is None:
        raise P4vsError(f"write {name} BRIDGE")
    rest = list(arguments)
    rest.remove(bridge)
    return (yield from COMMANDS[name](board.bridge_named(bridge).agent.switch, rest))


def _flush_addresses(board: Switchboard, arguments: Sequence[str]) -> Answer:
    answer = ""
    for name in arguments or [bridge.row.name for bridge in board.bridges.values()]:
        answer = yield from _in_one_bridge("fdb/flush", board, [name])
    return answer


def _list(board: Switchboard, _: Sequence[str]) -> Answer:
    yield None
    return as_lines(sorted(bridge.row.name for bridge in board.bridges.values()))


def _show(board: Switchboard, _: Sequence[str]) -> Answer:
    yield None
    lines = ["p4vs@p4vs:"]
    for bridge in sorted(board.bridges.values(), key=lambda each: each.row.name):
        lines.append(f"  {bridge.row.name}:")
        for port in sorted(bridge.member.ports.values(), key=lambda each: each.name):
            lines.append(f"    {port.name} {format_port(port.number)}/{port.label}: ({port.kind})")
    return as_lines(lines)


def _show_routes(board: Switchboard, _: Sequence[str]) -> Answer:
    yield None
    underlay, link = board.tunnels.underlay, board.layout.underlay_link or "underlay"
    lines = ["Route Table:", *(f"Cached: {each.network} dev {link} SRC {each.ip}" for each in underlay.interfaces)]
    return as_lines(lines + [f"Cached: {prefix} dev {link} GW {via}" for prefix, via in underlay.gateways.items()])


def _show_neighbours(board: Switchboard, _: Sequence[str]) -> Answer:
    yield None
    link = board.layout.underlay_link or "underlay"
    rows = (f"{address!s:46}{mac.hex(':'):20}{link}" for address, mac in board.tunnels.neighbours().items())
    return as_lines([f"{'IP':46}{'MAC':20}Bridge", "=" * 74, *rows])


BOARD_COMMANDS: dict[str, BoardCommand] = {
    **LINK_COMMANDS,
    "dpif/show": _show,
    "fdb/flush": _flush_addresses,
    "fdb/show": partial(_in_one_bridge, "fdb/show"),
    "ofproto/list": _list,
    "ofproto/trace": partial(_in_one_bridge, "ofproto/trace"),
    "ovs/route/show": _show_routes,
    "tnl/arp/show": _show_neighbours,
    "tnl/neigh/show": _show_neighbours,
}
