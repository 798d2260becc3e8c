"""Seeds for both fuzzers, from sessions of the real controller."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

from finsy.proto import p4r
from google.protobuf.message import Message

from fuzz.native import traffic
from fuzz.native.recording import recorded_requests
from fuzz.native.steps import JOINS_NEXT_FRAME, MEND_CHECKSUMS, Kind, frame_steps, request_step
from p4vs._captures.filters import INSTRUCTION_BYTES, compile_filter
from p4vs._conntrack import moving
from p4vs._conntrack.table import ConnectionLimits, Selection
from p4vs._p4runtime.program import builtin_program
from tests.p4runtime.test_fuzz import good_entity
from tests.support.switch import switch_with, translator_for

_COMPILE_BUDGET = 2000
_CAPTURE_EXTERN, _CAPTURE_CHOICES = 0x88, 512 + 192  # ports and drop reasons
_Config = p4r.SetForwardingPipelineConfigRequest


def _switch(budget: int = 0) -> Any:
    translator = translator_for(traffic.RULES, traffic.PORTS_TEXT)
    return switch_with(translator, underlay=traffic.UNDERLAY_SETTINGS, compile_budget=budget)


def _steps(requests: Iterable[Message]) -> bytes:
    return b"".join(map(request_step, requests))


def _writes(requests: Iterable[Message]) -> list[p4r.WriteRequest]:
    return [request for request in requests if isinstance(request, p4r.WriteRequest)]


def parser_setup() -> bytes:
    """The writes that fill the tables, so that nearly any frame finds an entry."""
    with recorded_requests() as requests, _switch(_COMPILE_BUDGET) as switch:
        for conversation in traffic.conversations():
            switch.forward(conversation)
        return _steps(_writes(requests))


def parser_seeds(captures: list[Path]) -> Iterator[bytes]:
    for conversation in traffic.conversations():
        yield from (frame_steps(conversation, flags) for flags in (JOINS_NEXT_FRAME, MEND_CHECKSUMS))
    yield from map(frame_steps, traffic.captured(captures))


def _write(kind: p4r.Update.Type.ValueType, entities: Sequence[p4r.Entity]) -> p4r.WriteRequest:
    return p4r.WriteRequest(device_id=1, updates=[p4r.Update(type=kind, entity=entity) for entity in entities])


def _life_of(entities: Sequence[p4r.Entity]) -> bytes:
    insert, modify, delete = (
        _write(kind, entities) for kind in (p4r.Update.INSERT, p4r.Update.MODIFY, p4r.Update.DELETE)
    )
    return _steps([insert, modify, p4r.ReadRequest(device_id=1, entities=entities), delete])


def _for_any_program(entity: p4r.Entity) -> Iterator[bytes]:
    """What our controller never says."""
    for field in p4r.Entity.DESCRIPTOR.fields:
        if field.name not in ("register_entry", "counter_entry", "meter_entry"):  # all cells would take long
            read = p4r.ReadRequest(device_id=1, entities=[p4r.Entity(**{field.name: {}})])  # type: ignore[arg-type]
            yield _steps([_write(p4r.Update.INSERT, [entity]), read])
    config = p4r.ForwardingPipelineConfig(cookie=p4r.ForwardingPipelineConfig.Cookie(cookie=1))
    for action in (_Config.VERIFY, _Config.RECONCILE_AND_COMMIT, _Config.VERIFY_AND_SAVE):
        calls = [_Config(device_id=1, action=action, config=config), _write(p4r.Update.INSERT, [entity])]
        yield _steps([*calls, _Config(device_id=1, action=_Config.COMMIT)])
    yield request_step(p4r.GetForwardingPipelineConfigRequest(device_id=1))
    for high, role in ((1, ""), (3, ""), (1, "named")):
        claim = p4r.MasterArbitrationUpdate(device_id=1, election_id=p4r.Uint128(high=high), role=p4r.Role(name=role))
        yield request_step(p4r.StreamMessageRequest(arbitration=claim), Kind.OTHER_STREAM) + _life_of([entity])
    yield request_step(p4r.StreamMessageRequest(digest_ack=p4r.DigestListAck(digest_id=1)))


def _captures() -> Iterator[bytes]:
    def command(name: str, argument: bytes = b"") -> bytes:
        entry = p4r.ExternEntry(extern_type_id=_CAPTURE_EXTERN)
        entry.entry.type_url, entry.entry.value = name, argument
        return request_step(p4r.ReadRequest(device_id=1, entities=[p4r.Entity(extern_entry=entry)]))

    frames = frame_steps([*traffic.conversations()[0][:2], (1, b"runt")])
    for text in ("", "tcp port 21", "ip[2:2] / (ip[8] & 7) % 5 > len << ip[9]", "ip6 protochain 6"):
        code = compile_filter(text)
        request = struct.pack("<3I", 7, 40, len(code) // INSTRUCTION_BYTES) + b"\1" * _CAPTURE_CHOICES + code
        yield command("start", request) + frames + command("read") + command("close") + command("stop")
    yield command("reasons")


def _spoiled_cells() -> Iterator[bytes]:
    """Ones in the first cells of each register, which the first connections and meters use."""
    for register in builtin_program().p4info.registers:
        for first in range(0, 32, 8):
            ones = {"bitstring": b"\xff" * (register.type_spec.bitstring.bit.bitwidth // 8)}
            cells = ({"register_id": register.preamble.id, "index": {"index": first + at}} for at in range(8))
            entities = [p4r.Entity(register_entry=cell | {"data": ones}) for cell in cells]  # type: ignore[arg-type]
            yield request_step(_write(p4r.Update.MODIFY, entities))


def _sessions() -> Iterator[tuple[list[Message], bytes]]:
    """What each conversation makes the controller say, and inputs that replay that around the frames."""
    with recorded_requests() as requests, _switch() as switch:
        opening, connections = _steps(_writes(requests)), switch.player.controller.connections
        for number, conversation in enumerate(traffic.conversations()[:40]):
            # Once the earlier megaflows have gone, a seed writes all that it needs.
            second, frames = 30 * number, frame_steps(conversation)
            switch.forward([(1, b"runt")], second)
            requests.clear()
            switch.forward(conversation, second)
            said, tables = requests.copy(), opening + _steps(_writes(requests))
            yield said, opening + frames + _steps(said) + frames
            if number in (0, 5):
                yield from (([], tables + frames + cells + frames) for cells in _spoiled_cells())
            exported = list(connections.export(Selection()))
            requests.clear()
            connections.flush(Selection())
            if exported and number < 20:
                moving.add_all(connections, exported)
                yield [], tables + _steps(requests) + frames
                connections.flush(Selection())
        switch.forward(conversation := traffic.conversations()[0], second + 30)
        tables = _steps(_writes(requests))
        requests.clear()
        switch.statistics(), connections.usage(), list(connections.connections(Selection()))
        list(connections.export(Selection())), list(switch.cache.counters.read_all())
        connections.set_limits(ConnectionLimits(table=1000, default_zone=9, zones={1: 1}))
        yield from (([], tables + frame_steps(conversation) + request_step(request)) for request in requests.copy())


def server_seeds() -> Iterator[bytes]:
    kinds: dict[tuple[str | None, int, int], p4r.Entity] = {}
    for said, seed in _sessions():
        yield seed
        for entity in (update.entity for request in _writes(said) for update in request.updates):
            entry = entity.table_entry
            kinds[entity.WhichOneof("entity"), entry.table_id, entry.action.action.action_id] = entity
    yield from (_life_of([entity]) for entity in kinds.values())
    yield from _for_any_program(next(iter(kinds.values())))
    yield from _captures()


def feature_seeds() -> Iterator[bytes]:
    """For the program of tests/p4runtime, which has the kinds of table that ours lacks."""
    rng = Random(1)
    for _ in range(100):
        yield _life_of([good_entity(rng) for _ in range(2)]) + frame_steps([(1, rng.randbytes(32))])
    yield from _for_any_program(good_entity(rng))
