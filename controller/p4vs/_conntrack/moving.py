"""Takes the connections of a port or a zone from one switch, and gives them to another."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from p4vs._cache.port_map import PortMap
from p4vs._conntrack.export_file import MOST_EXPORTED, Export
from p4vs._conntrack.packed import Packed, pack
from p4vs._conntrack.runtime_table import RuntimeTable, Step
from p4vs._conntrack.table import IPV6, Selection, Tuple
from p4vs._conntrack.text import connection_text
from p4vs._errors import P4vsError
from p4vs._flow.port_numbers import NONE, format_port

_ORIGINAL_TAKEN, _REPLY_TAKEN = 101, 102
_REFUSALS = {
    1: "the table has no room for {}; raise the limit with dpctl/ct-set-maxconns",
    2: "the zone has no room for {}; raise its limit with dpctl/ct-set-limits",
    4: "its port has no room for {}; raise the port's budget of connections",
    _ORIGINAL_TAKEN: "this switch has the original direction of {} already; flush that, or import into another zone",
    _REPLY_TAKEN: "another connection has the reply direction of {}; flush that, or import into another zone",
}


def _sender(direction: Tuple) -> tuple[int, ...]:
    return direction.src, direction.zone, direction.kind & IPV6


def of_port(table: RuntimeTable, selection: Selection, port: int) -> Iterator[Packed]:
    """Those with a direction that comes in by this port of the datapath, and those that wait for its first reply."""
    senders, unanswered = set[tuple[int, ...]](), list[Packed]()
    for each in table.export(selection, port):
        if port not in each.ports:
            unanswered.append(each)
            continue
        if each.ports[0] == port:
            senders.add(_sender(each.original))
        else:
            senders.add(_sender(each.reply))
        yield each
    yield from (each for each in unanswered if _sender(each.reply) in senders)


def export(table: RuntimeTable, ports: PortMap, selection: Selection, port: int | None) -> Export:
    found: dict[Tuple, Packed] = {}  # one that is opened anew during the export is met twice
    for each in table.export(selection) if port is None else of_port(table, selection, ports.key_port(port)):
        found[each.original] = each._replace(ports=tuple(ports.of_key_port(at) or NONE for at in each.ports))
        if len(found) > MOST_EXPORTED:
            raise P4vsError(f"over {MOST_EXPORTED:,} connections match, and a file holds no more; export them in parts")
    return Export(list(found.values()), port)


def _text(each: Packed) -> str:
    return connection_text(each.listed())


def _in_zone(each: Packed, zone: int) -> Packed:
    original, reply, parent = (fields._replace(zone=zone) for fields in (each.original, each.reply, each.parent))
    return each._replace(original=original, reply=reply, parent=parent)


def relocated(
    connections: Iterable[Packed], ports: PortMap, new_zones: Mapping[int, int], new_ports: Mapping[int, int]
) -> list[Packed]:
    """With the datapath's ports. A direction whose port is not on this switch takes the other's."""
    result: dict[Tuple, Packed] = {}
    for each in connections:
        numbers = [new_ports.get(number, number) for number in each.ports]
        known = [ports.key_port(at) for at in numbers if ports.of_key_port(ports.key_port(at)) == at]
        if not known:
            raise P4vsError(f"this switch has no port {format_port(numbers[0])}, which {_text(each)} has; give another")
        moved = each._replace(ports=(known[0], known[-1]))
        if each.original.zone in new_zones:
            moved = _in_zone(moved, new_zones[each.original.zone])
        if result.setdefault(moved.original, moved) is not moved:
            raise P4vsError(f"two connections would both be {_text(moved)}; keep their zones apart")
    return list(result.values())


def _refused(each: Packed, refusal: int) -> P4vsError:
    return P4vsError(_REFUSALS.get(refusal, "the datapath does not take {}").format(_text(each)))


def add_all(table: RuntimeTable, connections: Sequence[Packed]) -> None:
    """Or none."""
    uses = Counter(direction for each in connections for direction in (each.original, each.reply))
    packed = [pack(each, uses[each.original] + uses[each.reply] > 2) for each in connections]
    done, refusal = table.take(Step.CHECK, packed)
    if not refusal:
        try:
            done, refusal = table.take(Step.ADD, packed)
        except P4vsError:
            with suppress(P4vsError):
                table.take(Step.REMOVE, packed)
            raise
        if refusal:
            table.take(Step.REMOVE, packed[:done])
    if refusal:
        raise _refused(connections[done], refusal)


def remove_all(table: RuntimeTable, connections: Iterable[Packed]) -> None:
    table.take(Step.REMOVE, list(map(pack, connections)))
