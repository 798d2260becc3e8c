"""Seeds for both fuzzers, from sessions of the real controller."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from random import Random

from finsy.proto import p4r
from google.protobuf.message import Message

from fuzz.native import traffic
from fuzz.native.recording import recorded_requests
from fuzz.native.steps import JOINS_NEXT_FRAME, MEND_CHECKSUMS, Kind, frame_steps, request_step
from p4vs._conntrack.table import Selection
from tests.p4runtime.test_fuzz import good_entity
from tests.support.switch import switch_with, translator_for

_COMPILE_BUDGET = 2000
_Config = p4r.SetForwardingPipelineConfigRequest


def _switch(budget: int = 0):  # type: ignore[no-untyped-def]
    translator = translator_for(traffic.RULES, traffic.PORTS_TEXT)
    return switch_with(translator, underlay=traffic.UNDERLAY_SETTINGS, compile_budget=budget)


def _steps(requests: Iterable[Message]) -> bytes:
    return b"".join(map(request_step, requests))


def parser_setup() -> bytes:
    """The writes that fill the tables, so that nearly any frame finds an entry."""
    with recorded_requests() as requests, _switch(_COMPILE_BUDGET) as switch:
        for conversation in traffic.conversations():
            switch.forward(conversation)
        return _steps(request for request in requests if isinstance(request, p4r.WriteRequest))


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


def server_seeds() -> Iterator[bytes]:
    """Each conversation with what it made the controller say, and then again, now that it hits."""
    entities: list[p4r.Entity] = []
    with recorded_requests() as requests, _switch() as switch:
        opening = [request for request in requests if isinstance(request, p4r.WriteRequest)]
        for number, conversation in enumerate(traffic.conversations()[:40]):
            requests.clear()
            second = 30 * number  # by then the earlier megaflows have gone, so that each seed writes all it needs
            switch.forward(conversation[:0], second)
            switch.forward(conversation, second)
            written = [request for request in requests if isinstance(request, p4r.WriteRequest)]
            entities += (update.entity for request in written for update in request.updates)
            frames = frame_steps(conversation)
            yield _steps(opening if number % 2 else ()) + frames + _steps(requests[-12:]) + frames
        requests.clear()
        connections = switch.player.controller.connections
        switch.statistics(), connections.usage(), list(connections.connections(Selection()))
        connections.flush(Selection())
        yield from (frame_steps(traffic.conversations()[0]) + request_step(request) for request in requests)
    kinds = {
        (each.WhichOneof("entity"), each.table_entry.table_id, each.table_entry.action.action.action_id): each
        for each in entities
    }
    yield from (_life_of([entity]) for entity in kinds.values())
    yield from _for_any_program(entities[-1])


def feature_seeds() -> Iterator[bytes]:
    """For the program of tests/p4runtime, which has the kinds of table that ours lacks."""
    rng = Random(1)
    for _ in range(100):
        yield _life_of([good_entity(rng) for _ in range(2)]) + frame_steps([(1, rng.randbytes(32))])
    yield from _for_any_program(good_entity(rng))
