"""Open vSwitch's `dpctl/` commands for connections, with its arguments and its answers."""

from collections.abc import Callable, Sequence
from functools import partial

from p4vs._conntrack.table import ConnectionLimits, ConnectionTable, Selection
from p4vs._conntrack.text import connection_text, number, parse_pattern
from p4vs._errors import P4vsError
from p4vs._flow.words import quoted

DUMP, FLUSH = "dpctl/dump-conntrack", "dpctl/flush-conntrack"
EXPORT, IMPORT = "dpctl/export-conntrack", "dpctl/import-conntrack"
WITH_TIMEOUTS = ("-s", "--statistics")


def _after(name: str, argument: str) -> str:
    if not argument.startswith(f"{name}="):
        raise P4vsError(f"{quoted(argument)} is out of place; write {name}=N")
    return argument.removeprefix(f"{name}=")


def parse_selection(arguments: Sequence[str]) -> Selection:
    """From [zone=N] [ORIGINAL [REPLY]]."""
    zone, tuples = None, list(arguments)
    if tuples and tuples[0].startswith("zone="):
        zone = number("zone", _after("zone", tuples.pop(0)), 16)
    if len(tuples) > 2:
        raise P4vsError(f"{quoted(tuples[2])} is one too many; write [zone=N] [ORIGINAL [REPLY]]")
    original, reply = (*tuples, "", "")[:2]
    return Selection(parse_pattern(original, zone, is_reply=False), parse_pattern(reply, zone, is_reply=True))


def _zones(argument: str) -> list[int]:
    return [number("zone", each, 16) for each in _after("zone", argument).split(",")]


def _exactly(count: int, arguments: Sequence[str]) -> Sequence[str]:
    if len(arguments) != count:
        raise P4vsError(f"this command takes {count} argument{'s' * (count != 1)}, not {len(arguments)}")
    return arguments


def _dump(table: ConnectionTable, arguments: Sequence[str]) -> str:
    rest = [argument for argument in arguments if argument not in WITH_TIMEOUTS]
    with_timeouts = len(rest) < len(arguments)
    return "".join(f"{connection_text(each, with_timeouts)}\n" for each in table.connections(parse_selection(rest)))


def _flush(table: ConnectionTable, arguments: Sequence[str]) -> str:
    table.flush(parse_selection(arguments))
    return ""


def _set_limits(table: ConnectionTable, arguments: Sequence[str]) -> str:
    default, zones = None, {}
    for argument in arguments:
        if argument.startswith("default="):
            default = number("default", _after("default", argument), 32)
        else:
            zone, _, limit = argument.partition(",")
            zones[number("zone", _after("zone", zone), 16)] = number("limit", _after("limit", limit), 32)
    table.set_limits(ConnectionLimits(default_zone=default, zones=zones))
    return ""


def _delete_limits(table: ConnectionTable, arguments: Sequence[str]) -> str:
    table.set_limits(ConnectionLimits(zones=dict.fromkeys(_zones(_exactly(1, arguments)[0]))))
    return ""


def _get_limits(table: ConnectionTable, arguments: Sequence[str]) -> str:
    usage = table.usage()
    lines = [f"default limit={usage.default_zone_limit}\n"]
    for zone in _zones(_exactly(1, arguments)[0]) if arguments else usage.zone_limits:
        limit = usage.zone_limits.get(zone, usage.default_zone_limit)
        lines.append(f"zone={zone},limit={limit},count={usage.zone_counts.get(zone, 0)}\n")
    return "".join(lines)


def _set_table_limit(table: ConnectionTable, arguments: Sequence[str]) -> str:
    table.set_limits(ConnectionLimits(table=number("maxconns", _exactly(1, arguments)[0], 32)))
    return "setting maxconns successful\n"


def _get_table_limit(table: ConnectionTable, arguments: Sequence[str]) -> str:
    _exactly(0, arguments)
    return f"{table.usage().table_limit}\n"


def _get_count(table: ConnectionTable, arguments: Sequence[str]) -> str:
    _exactly(0, arguments)
    return f"{sum(table.usage().zone_counts.values())}\n"


def connection_commands(table: ConnectionTable) -> dict[str, Callable[[Sequence[str]], str]]:
    commands = {
        DUMP: _dump,
        FLUSH: _flush,
        "dpctl/ct-set-limits": _set_limits,
        "dpctl/ct-del-limits": _delete_limits,
        "dpctl/ct-get-limits": _get_limits,
        "dpctl/ct-set-maxconns": _set_table_limit,
        "dpctl/ct-get-maxconns": _get_table_limit,
        "dpctl/ct-get-nconns": _get_count,
    }
    return {name: partial(command, table) for name, command in commands.items()}
