"""What can be asked about the switch, its rules, its ports and its queues."""

import struct
from importlib.metadata import version

from p4vs._flow import port_numbers
from p4vs._openflow.agent import Agent
from p4vs._openflow.requests.registry import answers
from p4vs._openflow.selection import selected
from p4vs._openflow.session import Session
from p4vs._openflow.switch import Work
from p4vs._rules.rule import ALL_TABLES, LAST_TABLE
from p4vs._wire import flows, ports
from p4vs._wire.cursor import ALL_32
from p4vs._wire.errors import Error, RefusedError, require
from p4vs._wire.messages import Request, parts, reply
from p4vs._wire.versions import V15


@answers("description")
def _description(agent: Agent, session: Session, request: Request) -> Work:
    words = "p4vs", "p4vs", version("p4vs"), agent.switch.serial_number, agent.switch.description
    return parts(request, [struct.pack("!255sx255sx255sx31sx255sx", *(word.encode() for word in words))])


@answers("flows", "flow_statistics", "aggregate")
def _flows(agent: Agent, session: Session, request: Request) -> Work:
    selection = flows.read_selection(request)
    require(selection.table <= LAST_TABLE or selection.table == ALL_TABLES, Error.BAD_TABLE)
    yield from agent.switch.counted()
    memory, now = agent.switch.bridge.memory, agent.switch.clock()
    lives = {rule: memory.lives[rule] for rule in selected(memory, selection)}
    if request.kind == "aggregate":
        sums = sum(life.packets for life in lives.values()), sum(life.bytes for life in lives.values())
        yield from parts(request, [flows.aggregate(request.version, *sums, len(lives))])
    else:
        yield from parts(request, (flows.flow_entry(request, rule, life, now) for rule, life in lives.items()))


@answers("monitor")
def _monitor(agent: Agent, session: Session, request: Request) -> Work:
    yield from agent.switch.settled()  # so that no change is both in the reply and told after it
    yield from session.monitors.set_up(request, agent.switch.bridge.memory)


@answers("cancel_monitor")
def _cancel_monitor(agent: Agent, session: Session, request: Request) -> None:
    session.monitors.cancel(*request.cursor().read_all("!I"))


@answers("ports")
def _ports(agent: Agent, session: Session, request: Request) -> Work:
    wanted, _ = ports.read_port(request, 8) if request.version >= V15 else (port_numbers.NONE, b"")
    states = (port for number, port in agent.switch.ports.states().items() if wanted in (number, port_numbers.NONE))
    return parts(request, (ports.port_description(port, request.version) for port in states))


@answers("port_statistics")
def _port_statistics(agent: Agent, session: Session, request: Request) -> Work:
    wanted, _ = ports.read_port(request, 8)
    virtual = {number for number, port in agent.switch.bridge.ports.items() if port.tunnel or port.peer is not None}
    if wanted in virtual or (virtual and wanted == port_numbers.NONE):  # their packets are counted by megaflow
        yield from agent.switch.counted()
    counts, age = agent.switch.ports.counts(), agent.switch.clock() - agent.started
    numbers = (number for number in counts if wanted in (number, port_numbers.NONE))
    yield from parts(request, (ports.port_statistics(each, counts[each], age, request.version) for each in numbers))


@answers("queue_statistics", "queues", "queue_config")
def _queues(agent: Agent, session: Session, request: Request) -> Work:
    size = 4 if request.kind == "queue_config" and len(request.body) == 4 else 8
    port, rest = ports.read_port(request, size, Error.BAD_QUEUE_PORT)
    is_any = port in (port_numbers.NONE, port_numbers.ALL)
    require(is_any or port in agent.switch.ports.states(), Error.BAD_QUEUE_PORT)
    if request.kind == "queue_config":  # as in Open vSwitch, OpenFlow does not describe them
        return iter([reply(request, request.body.ljust(8, b"\0"))])
    wanted, age = int.from_bytes(rest[-4:]), agent.switch.clock() - agent.started
    found = [
        ports.queue_statistics(number, queue, counts, age, request.version)
        for (number, queue), counts in agent.switch.ports.queues().items()
        if (is_any or number == port) and wanted in (queue, ALL_32)
    ]
    require(found or wanted == ALL_32, Error.BAD_QUEUE)
    return parts(request, found if request.kind == "queue_statistics" else ())


@answers("ipfix")
def _ipfix(agent: Agent, session: Session, request: Request) -> None:
    raise RefusedError(Error.NO_COLLECTOR)
