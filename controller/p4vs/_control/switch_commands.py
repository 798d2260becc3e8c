"""Commands that look into the switch. Each is a generator that runs on the controller's thread, a piece at a time."""

from collections.abc import Callable, Generator, Sequence
from importlib.metadata import version

from p4vs._answers.ct_states import parse_ct_state
from p4vs._answers.packets import Packet, framed, parse_hex
from p4vs._cache.audit import audit
from p4vs._cache.events import Event, read_events
from p4vs._cache.megaflows import Compiled, Megaflow, Place
from p4vs._control.drop_commands import show_drops, show_flow_logs
from p4vs._errors import P4vsError
from p4vs._flow.forms import MAC
from p4vs._flow.port_numbers import format_port
from p4vs._openflow.switch import Switch
from p4vs._rules.load import parse_packet
from p4vs._translation.editing import Edit
from p4vs._translation.odp import format_actions, format_megaflow
from p4vs._translation.trace import trace
from p4vs._translation.trace_text import format_trace

Answer = Generator[object, None, str]
Command = Callable[[Switch, Sequence[str]], Answer]

_LINES_A_PIECE = 256
_IGNORED_TRACE_OPTIONS = ("--generate", "-generate", "--consistent", "--names", "--no-names")


def as_lines(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _trace(switch: Switch, arguments: Sequence[str]) -> Answer:
    words, states, given = [], [], iter(arguments)
    for word in given:
        if word.startswith("--ct-next"):
            states.append(parse_ct_state(word.partition("=")[2] or next(given, "")))
        elif word not in _IGNORED_TRACE_OPTIONS:
            words.append(word)
    if len(words) == 3 or (len(words) == 2 and not set("=,(") & set(words[0])):
        del words[0]  # a bridge's name; there is only one
    if len(words) not in (1, 2):
        raise P4vsError("write ofproto/trace [BRIDGE] FLOW [HEX] [--ct-next STATE]...")
    yield None
    translator, pipeline = switch.cache.translator, switch.bridge.pipeline
    flow = parse_packet(words[0], pipeline) | switch.bridge.in_flow
    packet = framed(parse_hex(words[1]), flow) if words[1:] else Packet(flow)
    return format_trace(trace(translator, packet.flow, packet.frame, states), pipeline) + "\n"


def _described(switch: Switch, megaflow: Megaflow) -> str:
    translator = switch.cache.translator
    options, replicas = translator.pipeline.tlv_map, switch.cache.translate_again(megaflow).replicas
    used = f"{switch.cache.now - megaflow.last_active:.3f}s" if megaflow.packets else "never"
    match, actions = (
        format_megaflow(megaflow.flow & megaflow.mask, megaflow.mask, options),
        format_actions(megaflow.flow, replicas, options),
    )
    match += f", priority:{megaflow.place.priority}" if isinstance(megaflow, Compiled) else ""
    return f"{match}, packets:{megaflow.packets}, bytes:{megaflow.bytes}, used:{used}, actions:{actions}"


def _described_hole(switch: Switch, place: Place) -> str:
    match = format_megaflow(place.value, place.mask, switch.cache.translator.pipeline.tlv_map)
    return f"{match}, priority:{place.priority}, packets:0, bytes:0, used:never, actions:miss"


def _dump_flows(switch: Switch, _: Sequence[str]) -> Answer:
    yield from switch.settled()
    yield from switch.counted()
    megaflows, lines = switch.cache.megaflows, []
    entries: list[Megaflow | Place] = [*megaflows, *(each or place for place, each in megaflows.compiled.items())]
    for entry in entries:
        if isinstance(entry, Place):
            lines.append(_described_hole(switch, entry))
        elif megaflows.is_live(entry):
            lines.append(_described(switch, entry))
        if not len(lines) % _LINES_A_PIECE:
            yield None
    return as_lines(lines)


def _show_datapath(switch: Switch, arguments: Sequence[str]) -> Answer:
    yield None
    cache = switch.cache
    events = read_events(cache.datapath, cache.messages.events)
    hits, misses = events[Event.MICROFLOW_HIT] + events[Event.MEGAFLOW_HIT], events[Event.MISS]
    lines = [
        "p4vs@p4vs:",
        f"  lookups: hit:{hits} missed:{cache.counts.upcalls} lost:{max(misses - cache.counts.upcalls, 0)}",
    ]
    lines += f"  flows: {cache.megaflows.entry_count}", f"  masks: total:{cache.megaflows.mask_count}"
    counts = switch.ports.counts() if {"-s", "--statistics"} & set(arguments) else {}
    for number, port in switch.ports.states().items():
        lines.append(f"  port {format_port(number)}: {port.name}")
        if each := counts.get(number):
            lines.append(f"    RX packets:{each.rx_packets} errors:{each.rx_errors} dropped:{each.rx_dropped}")
            lines.append(f"    TX packets:{each.tx_packets} dropped:{each.tx_dropped}")
            lines.append(f"    RX bytes:{each.rx_bytes}  TX bytes:{each.tx_bytes}")
    return as_lines(lines)


def _show_upcalls(switch: Switch, _: Sequence[str]) -> Answer:
    yield None
    cache, counts = switch.cache, switch.cache.counts
    flows = len(cache.megaflows)
    lines = [
        "p4vs@p4vs:",
        f"  flows         : (current {flows}) (max {counts.most_megaflows}) (limit {cache.flow_limit})",
    ]
    lines.append(f"  compiled      : {len(cache.megaflows.compiled)}")
    lines.append(f"  dump duration : {cache.sweeper.seconds_a_megaflow * flows * 1000:.0f}ms")
    names = ("upcalls", "installed", "evicted", "revalidated")
    return as_lines(lines + [f"  {name:14}: {getattr(counts, name)}" for name in names])


def _show_addresses(switch: Switch, _: Sequence[str]) -> Answer:
    yield from switch.counted()
    lines = [" port  VLAN  MAC                Age"]
    for port, (_kind, vlan, mac), seen in sorted(switch.bridge.memory.macs.stations(), key=lambda each: each[2]):
        lines.append(
            f"{format_port(port):>5}  {vlan:4}  {MAC.format_value(int(mac))}  {int(switch.cache.now - seen):3}"
        )
    return as_lines(lines)


def _flush_addresses(switch: Switch, _: Sequence[str]) -> Answer:
    edit = Edit(switch.bridge, switch.clock())
    edit.forget_addresses(switch.bridge.ports)
    switch.cache.commit(edit)
    yield from switch.settled()
    return "table successfully flushed\n"


def _purge(switch: Switch, _: Sequence[str]) -> Answer:
    megaflows = switch.cache.megaflows
    switch.cache.ahead.withdraw()
    waiting = list(megaflows)
    for start in range(0, len(waiting), _LINES_A_PIECE):
        switch.cache.remove(list(filter(megaflows.is_live, waiting[start : start + _LINES_A_PIECE])))
        yield None
    yield from switch.counted()
    return ""


def _wait(switch: Switch, _: Sequence[str]) -> Answer:
    yield from switch.settled()
    yield from switch.counted()
    return ""


def _audit(switch: Switch, _: Sequence[str]) -> Answer:
    """It fails if anything is wrong, so that a script can go by the exit status."""
    if switch.cache.is_waiting:
        raise P4vsError("the megaflows wait for their rules; say `flow-restore-wait false` first")
    yield from switch.settled()
    faults, count = list[str](), len(switch.cache.megaflows.by_id)
    yield from audit(switch.cache, faults)
    summary = f"checked {count} megaflows: {len(faults)} wrong or too wide"
    if faults:
        raise P4vsError("\n".join((*faults, summary)))
    return f"{summary}\n"


def _flow_restore_wait(switch: Switch, arguments: Sequence[str]) -> Answer:
    if list(arguments) not in ([], ["false"]):
        raise P4vsError("write `flow-restore-wait` to ask, or `flow-restore-wait false` once the rules are back")
    yield None
    if arguments:
        switch.cache.end_wait()
    return "true\n" if switch.cache.is_waiting else "false\n"


def _version(_: Switch, __: Sequence[str]) -> Answer:
    yield None
    return f"p4vs {version('p4vs')}\n"


COMMANDS: dict[str, Command] = {
    "audit": _audit,
    "dpctl/dump-flows": _dump_flows,
    "dpctl/show": _show_datapath,
    "drops/show": show_drops,
    "fdb/flush": _flush_addresses,
    "fdb/show": _show_addresses,
    "flow-restore-wait": _flow_restore_wait,
    "ipfix/show": show_flow_logs,
    "ofproto/trace": _trace,
    "revalidator/purge": _purge,
    "revalidator/wait": _wait,
    "upcall/show": _show_upcalls,
    "version": _version,
}
