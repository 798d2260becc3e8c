"""Any messages get answers or errors. An error changes nothing, and what is accepted dumps and translates."""

import struct
from copy import copy
from dataclasses import replace
from typing import Any

from p4vs._flow.frame import extract
from p4vs._flow.slots import SLOTS
from p4vs._openflow.agent import Agent
from p4vs._openflow.monitors import Monitors
from p4vs._openflow.requests import answer
from p4vs._openflow.session import Session
from p4vs._rules import printing
from p4vs._rules.load import parse_pipeline
from p4vs._wire import flows, groups, meters, oxm, packets
from p4vs._wire.cursor import ALL_32, as_property
from p4vs._wire.matches import oxm_match
from p4vs._wire.messages import ERROR, HEADER, Request, message
from p4vs._wire.versions import NICIRA, ONF, V10, V13, V14, VERSIONS
from tests.openflow.idle_switch import PORTS_TEXT, idle_agent
from tests.openflow.recording import recorded
from tests.support.switch import udp

# It parts the messages, whose lengths are then put right: a wrong one would hide all that lies behind the header.
SEPARATOR = b"\xfe\xed\xfa\xce"
_HEADERS = (
    oxm.header(field, version, masked) for field in oxm.WIRE_FIELDS for version, masked in ((V10, False), (V13, True))
)
WORDS = tuple(word.decode("latin-1") for word in (SEPARATOR, NICIRA.to_bytes(4), *_HEADERS))
_FRAME = udp()
_PIPELINE = parse_pipeline(
    """{class=1,type=1,len=4}->tun_metadata0
    {class=1,type=63,len=124}->tun_metadata63
    meter=1,pktps,band=type=drop,rate=5
    meter=2,kbps,band=type=drop,rate=5
    group_id=3,type=all,bucket=2,bucket=3
    cookie=1,priority=5,ip,send_flow_rem,actions=2,resubmit(,1),resubmit(,3)
    table=1,actions=meter:1,group:3""",
    PORTS_TEXT,
)
_PAUSED = parse_pipeline("ip,actions=dec_ttl,2,write_actions(3)").rules[0].actions


def _beyond_ofctl(version: int) -> list[bytes]:
    """What only a controller, or a command that never ends, would send."""
    continuation = packets.Continuation((packets.Remainder(0, 1, _PAUSED),), (5,), _PAUSED[:1])
    paused = packets.PacketIn(_FRAME, extract(_FRAME, 1), "action", 0, 1, b"data", continuation)
    multipart, everything = struct.pack("!HH" if version == V10 else "!HH4x", 0xFFFF, 0), oxm_match(0, 0, version)
    monitor = {
        V10: multipart + struct.pack("!II4xIHHHB5x", NICIRA, 2, 1, 63, 0xFFFF, 0, 255),
        V13: multipart + struct.pack("!IIIHHIB3x", ONF, 1870, 1, 63, 4, ALL_32, 255) + everything,
    }.get(version, struct.pack("!H6xIIIHBB", 16, 1, ALL_32, ALL_32, 63, 255, 0) + everything)
    extensions = {
        "resume": packets.packet_in(paused, packets.WITH_PROPERTIES, version)[16:],
        "role": struct.pack("!I", 2),
        "set_async": bytes(24),
        "set_async_properties": as_property(1, bytes(4)),
        "set_controller_id": bytes(8),
        "set_packet_in_format": struct.pack("!I", 2),
        "cancel_monitor": struct.pack("!I", 1),
    }
    own = {"multipart": monitor, "echo": b"data"}
    if version != V10:
        own |= {"role": struct.pack("!I4xQ", 2, 7), "get_async": b"", "set_async": bytes(24 * (version < V14))}
    return [
        *(message(version, kind, body) for kind, body in own.items()),
        *(message(version, kind, body, NICIRA) for kind, body in extensions.items()),
    ]


def seeds(rules: int) -> list[list[bytes]]:
    found: list[list[bytes]] = []
    for version in VERSIONS:
        others, commands = _beyond_ofctl(version), recorded(version, rules)
        found += (*commands, *([each] for each in others), *([others[0], *each] for each in commands[15:20]))
    return found


def record_seeds() -> list[bytes]:
    return list(map(SEPARATOR.join, seeds(rules=120)))


class _Peer:
    name, is_behind = "fuzzer", False

    def send(self, data: bytes) -> None:
        """It must be whole messages."""
        while data:
            length = HEADER.unpack_from(data)[2]
            assert HEADER.size <= length <= len(data)
            data = data[length:]


def _state(agent: Agent) -> object:
    translator = agent.switch.cache.translator
    pipeline = translator.pipeline
    rules = {rule: (rule.actions, rule.cookie, rule.flags) for rule in translator.memory.lives}
    tables = pipeline.groups.copy(), pipeline.meters.copy(), pipeline.tlv_map.copy(), agent.table_configs.copy()
    return rules, translator.settings, tables


def _use_what_was_accepted(agent: Agent) -> None:
    cache = agent.switch.cache
    pipeline, flow = cache.translator.pipeline, extract(_FRAME, 1)
    lives = {rule: life for rule, life in cache.translator.memory.lives.items() if rule.file == "OpenFlow"}
    for rule, life in lives.items():
        printing.format_rule(rule)
        for version, vendor in ((V10, NICIRA), *((version, 0) for version in VERSIONS)):
            flows.flow_entry(Request(version, "flows", vendor, 0, b"", b"", b""), rule, life, 0)
    for group in pipeline.groups.values():
        for version in VERSIONS if group.file == "OpenFlow" else ():
            groups.group_description(group, version)
    for meter in pipeline.meters.values():
        meters.meter_description(meter)
    cache.learn([flow, *(flow & ~rule.mask | rule.value for rule in lives)], 0)
    for recirc_id in list(cache.translator.recirculation.states):
        agent.packet_in(_FRAME, flow | recirc_id << SLOTS["recirc_id"].offset)


_unchanged: list[Agent] = []  # making a switch takes longer than most inputs do, so one that is as new is kept


def _new_agent() -> Agent:
    tables: dict[str, Any] = {name: dict(getattr(_PIPELINE, name)) for name in ("groups", "meters", "tlv_map")}
    pipeline, peer = replace(_PIPELINE, rules=list(map(copy, _PIPELINE.rules)), **tables), _Peer()
    agent: Agent = idle_agent(pipeline, lambda: 0)
    agent.join(Session(peer, V10, True, 0, Monitors(peer), packet_in_format=packets.WITH_PROPERTIES))
    return agent


def check(data: bytes) -> None:
    if len(data) < HEADER.size or data[0] not in VERSIONS:
        return
    agent, peer = _unchanged.pop() if _unchanged else _new_agent(), _Peer()
    session = Session(peer, data[0], True, 0, Monitors(peer))
    agent.join(session)
    first = _state(agent)
    for piece in data.split(SEPARATOR):
        raw, before = piece.ljust(HEADER.size, b"\0"), _state(agent)
        work = answer(agent, session, raw[:2] + len(raw).to_bytes(2) + raw[4:])
        for reply in (item for item in work if isinstance(item, bytes)):
            peer.send(reply)
            assert reply[1] != ERROR or _state(agent) == before
    for _ in agent.switch.settled():
        pass
    agent.leave(session)
    if _state(agent) != first:
        _use_what_was_accepted(agent)
    elif agent.generation is None:
        _unchanged.append(agent)
