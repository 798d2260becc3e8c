"""Good updates with a few fields spoiled at random. Each is applied or refused, and a refused one changes nothing."""

import random

import pytest
from finsy.proto import p4r

from tests.p4runtime import messages as m
from tests.p4runtime.deviations import ours_only

REFUSALS = {
    *("INVALID_ARGUMENT", "OUT_OF_RANGE", "NOT_FOUND", "ALREADY_EXISTS"),
    *("PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "UNIMPLEMENTED"),
}
NUMBERS = [0, 1, 2, 7, 8, 32, 33, 510, 511, 65535, 65536, 2**31 - 1, 2**32 - 1, 2**63 - 1, -1, -(2**31)]
NUMBERS += [each.preamble.id for each in (*m.INFO.tables, *m.INFO.actions, *m.INFO.counters, *m.INFO.registers)]


def good_entity(rng):
    key, action = rng.randrange(6), m.answer(rng.randrange(4096))
    return rng.choice(
        [
            m.plain(key, metadata=b"note"),
            m.entry("prefixes", m.lpm(key << 24, 8), action=action),
            m.entry("ranked", m.ternary(key, 7), m.optional(1), m.ternary(0, 2**127, 3), priority=2, action=action),
            m.entry("counted", m.exact(key), action=action, counter_data=m.counts(1, 2)),
            m.entry("ageing", m.exact(key), action=action),
            m.entry("fixed", m.ternary(1, 15), priority=1, counter_data=m.counts(key, 2)),
            m.default(rng.choice(m.CHOICES[:7]), action=action),
            m.direct_counter(m.entry("counted", m.exact(key)), data=m.counts(3, 4)),
            m.cell(key, data=m.counts(5, 6)),
            m.register(key, 9),
            m.group(key, (1, 1), (b"\2", 1)),
        ]
    )


def spoil(rng, message):
    present = [field for field, _ in message.ListFields()]
    if not (fields := present if present and rng.random() < 0.7 else message.DESCRIPTOR.fields):
        return
    field = rng.choice(fields)
    value = getattr(message, field.name)
    if rng.random() < 0.1:
        message.ClearField(field.name)
    elif field.message_type and field.is_repeated:
        spoil(rng, rng.choice(value) if value and rng.random() < 0.8 else value.add())
    elif field.message_type:
        value.SetInParent()
        spoil(rng, value)
    elif isinstance(value, bytes):
        setattr(message, field.name, rng.randbytes(rng.choice([0, 1, 1, 2, 4, 16, 17])))
    elif isinstance(value, bool):
        setattr(message, field.name, not value)
    elif isinstance(value, int):
        bits = 64 if field.cpp_type in (field.CPPTYPE_INT64, field.CPPTYPE_UINT64) else 32
        lowest = 0 if field.cpp_type in (field.CPPTYPE_UINT32, field.CPPTYPE_UINT64) else -(2 ** (bits - 1))
        setattr(message, field.name, rng.choice([n for n in NUMBERS if lowest <= n < lowest + 2**bits]))


def everything(client):
    return client.state() + client.read(m.register(), p4r.Entity(direct_counter_entry={}))


@pytest.fixture
def address(own_server):
    """A spoiled entry may have a short idle timeout, and would notify the client of the next test."""
    return own_server


@ours_only
@pytest.mark.parametrize("seed", range(4))
def test_spoiled_requests(primary, seed):
    rng, outcomes, saves = random.Random(seed), set(), seed % 2
    assert primary.configure("VERIFY_AND_SAVE" if saves else "VERIFY") == "OK"
    state = everything(primary)
    for _ in range(500):
        entity, kind = good_entity(rng), rng.choice([m.INSERT, m.MODIFY, m.MODIFY, m.DELETE])
        for _ in range(rng.randrange(3)):
            spoil(rng, entity)
        assert (result := primary.try_read(entity)) == "OK" or result[0] in REFUSALS, entity
        result, before, state = primary.try_write(kind, entity), state, everything(primary)
        assert result == "OK" or (result[0] in REFUSALS and state == before), (kind, entity)
        outcomes.add(result if result == "OK" else result[0])
    assert outcomes >= {"OK", "INVALID_ARGUMENT", "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED"}
    if saves:
        assert primary.configure("COMMIT", config=None) == "OK"
        assert everything(primary) == state
