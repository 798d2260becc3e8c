"""The commands that export and import connections, and that list or flush those of a port."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

from p4vs._conntrack import moving
from p4vs._conntrack.commands import DUMP, EXPORT, FLUSH, IMPORT, WITH_TIMEOUTS, parse_selection
from p4vs._conntrack.export_file import export_text, read_export
from p4vs._conntrack.runtime_table import RuntimeTable
from p4vs._conntrack.text import connection_text, number
from p4vs._control_socket import Commands
from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import UNDERLAY, UNDERLAY_NAME, format_port, parse_port
from p4vs._flow.words import quoted
from p4vs._openflow.switch import Switch
from p4vs._rules.text_files import read_text

_IMPORT_USAGE = "write FILE [zone=[OLD=]NEW]... [port=[OLD=]NEW]..."


def _table(switch: Switch) -> RuntimeTable:
    if not isinstance(switch.connections, RuntimeTable):
        raise P4vsError("this target keeps no port or TCP window that can be read; use the dpdk or t4p4s target")
    return switch.connections


def _port_number(switch: Switch, text: str) -> int:
    """All tunnel ports stand for the underlay."""
    translator = switch.cache.translator
    port = UNDERLAY if text == UNDERLAY_NAME else parse_port(text, translator.pipeline.port_names)
    return UNDERLAY if port in translator.tunnels else port


def _own_port(switch: Switch, text: str) -> int:
    if (port := _port_number(switch, text)) not in switch.cache.messages.ports.to_datapath:
        raise P4vsError(f"this switch has no port {quoted(text)}; name one that has a device")
    return port


def _split_port(switch: Switch, arguments: Sequence[str]) -> tuple[int | None, list[str]]:
    named = [argument.removeprefix("port=") for argument in arguments if argument.startswith("port=")]
    if len(named) > 1:
        raise P4vsError("give port=N once")
    rest = [argument for argument in arguments if not argument.startswith("port=")]
    return _own_port(switch, named[0]) if named else None, rest


def _export(switch: Switch, arguments: Sequence[str]) -> str:
    table, (port, rest) = _table(switch), _split_port(switch, arguments)
    return export_text(moving.export(table, switch.cache.messages.ports, parse_selection(rest), port))


def _by_port(switch: Switch, name: str, otherwise: Callable[[Sequence[str]], str], arguments: Sequence[str]) -> str:
    port, rest = _split_port(switch, arguments)
    if port is None:
        return otherwise(arguments)
    table, terms = _table(switch), [each for each in rest if name == FLUSH or each not in WITH_TIMEOUTS]
    found = moving.of_port(table, parse_selection(terms), switch.cache.messages.ports.key_port(port))
    if name == DUMP:
        return "".join(f"{connection_text(each.listed(), len(terms) < len(rest))}\n" for each in found)
    moving.remove_all(table, found)
    return ""


def _changes(
    what: str, texts: Sequence[str], old_of: Callable[[str], int], new_of: Callable[[str], int], only: Collection[int]
) -> dict[int, int]:
    """From [OLD=]NEW. Without OLD, the file must have `only` one."""
    changes: dict[int, int] = {}
    for old_text, _, new_text in (text.rpartition("=") for text in texts):
        if not old_text and len(only) > 1:
            raise P4vsError(f"the file is not of one {what}; write OLD=NEW in place of {quoted(new_text)}")
        new = new_of(new_text)
        for old in [old_of(old_text)] if old_text else only:
            if changes.setdefault(old, new) != new:
                raise P4vsError(f"{what} {old} is given two new numbers; give it one")
    return changes


def _import(switch: Switch, arguments: Sequence[str]) -> str:
    table, options = _table(switch), {"zone": list[str](), "port": list[str](), "name": list[str]()}
    if not arguments:
        raise P4vsError(f"no file is named; {_IMPORT_USAGE}")
    for argument in arguments[1:]:
        key, _, value = argument.partition("=")
        if key not in options:
            raise P4vsError(f"{quoted(argument)} is out of place; {_IMPORT_USAGE}")
        options[key].append(value)
    path = Path(arguments[0])
    if not path.is_absolute() or (path.exists() and not path.is_file()):
        raise P4vsError(f"the switch cannot read {quoted(arguments[0])}; give the absolute path of a plain file")
    name = (*options["name"], str(path))[0]
    connections, port = read_export(read_text(path), name)
    zones, ports = {each.original.zone for each in connections}, {at for each in connections for at in each.ports}
    zone_number = partial(number, "zone", bits=16)
    new_zones = _changes("zone", options["zone"], zone_number, zone_number, zones)
    new_ports = _changes("port", options["port"], _old_port, partial(_own_port, switch), [port] if port else ports)
    try:
        if port and new_ports.get(port, port) not in switch.cache.messages.ports.to_datapath:
            raise P4vsError(f"it is for port {format_port(port)}, which this switch lacks; give another")
        moving.add_all(table, moving.relocated(connections, switch.cache.messages.ports, new_zones, new_ports))
    except P4vsError as error:
        raise P4vsError(f"{name}: nothing was imported: {error}") from None
    return f"imported {len(connections)} connection{'s' * (len(connections) != 1)}\n"


def _old_port(text: str) -> int:
    """The other switch's names are not known here."""
    return UNDERLAY if text == UNDERLAY_NAME else parse_port(text, {})


def with_moving_commands(switch: Switch, commands: Commands) -> Commands:
    by_port = {name: partial(_by_port, switch, name, commands[name]) for name in (DUMP, FLUSH)}
    return {**commands, **by_port, EXPORT: partial(_export, switch), IMPORT: partial(_import, switch)}
