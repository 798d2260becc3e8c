"""What a connection can say about itself and the switch: formats, roles, events and ports."""

import struct
from dataclasses import replace
from functools import partial

from p4vs._openflow.agent import Agent
from p4vs._openflow.requests.registry import answers, changes
from p4vs._openflow.session import DEFAULT_MISS_LENGTH, EVENTS, Role, Session, Step
from p4vs._openflow.switch import Work
from p4vs._openflow.transactions import Transaction
from p4vs._rules.rule import LAST_TABLE
from p4vs._translation.settings import Fragments, PortConfig
from p4vs._wire import packets, ports
from p4vs._wire.actions import type_bitmap
from p4vs._wire.cursor import ALL_64, as_property, chosen, properties, property_number
from p4vs._wire.errors import Error, RefusedError, require
from p4vs._wire.messages import Request, message, reply
from p4vs._wire.versions import NICIRA, ONF, V10, V13, V14

_FRAGMENTS: tuple[Fragments | None, ...] = ("normal", "drop", None, "nx-match")  # the gap is reassembly
_ROLES: tuple[Role | None, ...] = (None, "equal", "primary", "secondary")  # Nicira's start at the second
_FRAGMENT_BITS, _SEND_SPENT_TTL, _SPENT_TTL = 3, 4, 1 << 2
_NXM = 2
_FLOW_TABLE_PORT_AND_QUEUE_STATISTICS, _GROUP_STATISTICS = 0x47, 0x08
_ARP_ADDRESSES, _BUNDLES_AND_MONITORS = 0x80, 0x600
_PRIMARY_REQUESTED = 0
_REASONS_IN_V13 = (0b111, 0b111, 0b1111)  # of its three events
_ALL_PORT_CONFIG = sum(PortConfig)

answers("hello", "error", "echo_reply", "flow_age")(lambda *_: None)
answers("echo")(lambda _, __, request: reply(request, request.body))


@answers("barrier")
def _barrier(agent: Agent, session: Session, request: Request) -> Work:
    yield from agent.barrier()
    yield reply(request)


@answers("features")
def _features(agent: Agent, session: Session, request: Request) -> bytes:
    head = struct.pack("!QIB3x", agent.switch.datapath_id, 0, LAST_TABLE + 1)
    capabilities = _FLOW_TABLE_PORT_AND_QUEUE_STATISTICS
    if session.version == V10:
        described = b"".join(ports.port_description(port, V10) for port in agent.switch.ports.states().values())
        return reply(request, head + struct.pack("!II", capabilities | _ARP_ADDRESSES, type_bitmap(V10)) + described)
    capabilities |= _GROUP_STATISTICS | _BUNDLES_AND_MONITORS * (session.version > V14)
    return reply(request, head + struct.pack("!I4x", capabilities))


@answers("get_config")
def _get_config(agent: Agent, session: Session, request: Request) -> bytes:
    flags = _FRAGMENTS.index(agent.switch.bridge.settings.fragments)
    flags |= _SEND_SPENT_TTL * (session.version == V10 and bool(session.masks["packet_in"][0] & _SPENT_TTL))
    return reply(request, struct.pack("!HH", flags, session.miss_length))


@answers("set_config")
def _set_config(agent: Agent, session: Session, request: Request) -> None:
    flags, length = request.cursor().read_all("!HH")
    fragments = _FRAGMENTS[flags & _FRAGMENT_BITS]
    if not fragments or flags & ~(_FRAGMENT_BITS | _SEND_SPENT_TTL):
        raise RefusedError(Error.BAD_CONFIG_FLAGS)
    if session.role != "secondary":
        settings = replace(agent.switch.bridge.settings, fragments=fragments)
        agent.commit(session, [(request, lambda transaction: transaction.configure(settings))])
    if session.version == V10 or flags & _SEND_SPENT_TTL:
        primary, secondary = session.masks["packet_in"]
        session.masks["packet_in"] = primary & ~_SPENT_TTL | _SPENT_TTL * bool(flags & _SEND_SPENT_TTL), secondary
    session.miss_length = length
    agent.follow_sessions()


@answers("set_flow_format")
def _set_flow_format(agent: Agent, session: Session, request: Request) -> None:
    (form,) = request.cursor().read_all("!I")
    require(form in (0, _NXM), Error.NOT_PERMITTED)
    session.uses_nxm = form == _NXM


@answers("flow_mod_table_id")
def _flow_mod_table_id(agent: Agent, session: Session, request: Request) -> None:
    (session.table_in_command,) = request.cursor().read_all("!?7x")


@answers("set_packet_in_format")
def _set_packet_in_format(agent: Agent, session: Session, request: Request) -> None:
    session.packet_in_format = chosen(packets.FORMATS, request.cursor().read_all("!I")[0], Error.NOT_PERMITTED)


@answers("set_controller_id")
def _set_controller_id(agent: Agent, session: Session, request: Request) -> None:
    (session.controller_id,) = request.cursor().read_all("!6xH")
    agent.follow_sessions()


@answers("set_async", "set_async_properties")
def _set_async(agent: Agent, session: Session, request: Request) -> None:
    masks = {event: list(pair) for event, pair in session.masks.items()}
    if request.kind == "set_async" and (request.vendor or request.version < V14):
        words = request.cursor().read_all("!6I")
        masks |= {event: list(words[at * 2 : at * 2 + 2]) for at, event in enumerate(EVENTS[:3])}
    else:
        for kind, body in properties(request.body):
            masks[chosen(EVENTS, kind // 2, Error.BAD_PROPERTY)][1 - kind % 2] = property_number(body, "!I")
    session.masks = {event: (primary, secondary) for event, (primary, secondary) in masks.items()}
    session.miss_length = session.miss_length or DEFAULT_MISS_LENGTH
    agent.follow_sessions()


@answers("get_async")
def _get_async(agent: Agent, session: Session, request: Request) -> bytes:
    pairs = [session.masks[event] for event in EVENTS]
    if request.version == V13:
        words = (mask & reasons for pair, reasons in zip(pairs, _REASONS_IN_V13, strict=False) for mask in pair)
        return reply(request, struct.pack("!6I", *words))
    masks = (mask for pair in pairs for mask in reversed(pair))
    return reply(request, b"".join(as_property(kind, mask.to_bytes(4)) for kind, mask in enumerate(masks)))


def _demote_primary(agent: Agent) -> None:
    for other in (each for each in agent.sessions if each.role == "primary"):
        other.role = "secondary"
        if other.version != V10:  # whatever events it has asked for, as in Open vSwitch
            body = struct.pack("!IB3xQ", _ROLES.index(other.role), _PRIMARY_REQUESTED, _generation(agent))
            other.peer.send(message(other.version, "role_status", body, ONF * (other.version == V13)))


def _generation(agent: Agent) -> int:
    return ALL_64 if agent.generation is None else agent.generation


@answers("role")
def _role(agent: Agent, session: Session, request: Request) -> bytes:
    is_nicira = request.vendor == NICIRA
    number, *generation = request.cursor().read_all("!I" if is_nicira else "!I4xQ")
    role = chosen(_ROLES, number + is_nicira, Error.BAD_ROLE) or session.role
    if generation and number > 1:
        # Generations wrap round, so one that is less than half the range behind is the older.
        require(agent.generation is None or not (generation[0] - agent.generation) >> 63 & 1, Error.STALE_ROLE)
        agent.generation = generation[0]
    if role == "primary" != session.role:
        _demote_primary(agent)
    session.role = role
    agent.follow_sessions()
    number = _ROLES.index(role)
    return reply(
        request, struct.pack("!I", number - 1) if is_nicira else struct.pack("!I4xQ", number, _generation(agent))
    )


def forward(agent: Agent, sender: Session, request: Request) -> None:
    """Passes a group mod or a meter mod on to the others of its version that asked for that."""
    for other in agent.wanting("request_forward", request.kind == "meter_mod"):
        if other is not sender and other.version == sender.version != V10:
            other.peer.send(message(other.version, "request_forward", request.raw, ONF * (other.version == V13)))


def _modify_port(agent: Agent, mod: ports.PortMod, transaction: Transaction) -> None:
    port, settings = agent.switch.ports.states().get(mod.number), transaction.bridge.settings
    require(port, Error.BAD_PORT_TO_MODIFY)
    require(port and port.mac == mod.mac, Error.BAD_PORT_ADDRESS)
    config = PortConfig((int(settings.ports.get(mod.number, 0)) & ~mod.mask | mod.config & mod.mask) & _ALL_PORT_CONFIG)
    transaction.configure(replace(settings, ports={**settings.ports, mod.number: config}))
    if mod.mask & PortConfig.DOWN:
        transaction.afterwards.append(partial(agent.on_port_switched, mod.number, PortConfig.DOWN not in config))
    transaction.afterwards.append(agent.tell_ports)


@changes("port_mod")
def _port_mod(agent: Agent, session: Session, request: Request) -> Step:
    return partial(_modify_port, agent, ports.read_port_mod(request))
