"""Meter mods, and what can be asked about meters."""

from collections import Counter
from functools import partial

from p4vs._learning import lessons
from p4vs._openflow.agent import Agent
from p4vs._openflow.requests.configuration import forward
from p4vs._openflow.requests.registry import answers, changes
from p4vs._openflow.selection import references
from p4vs._openflow.session import Session, Step
from p4vs._openflow.switch import Work
from p4vs._openflow.transactions import Transaction
from p4vs._rules import actions as a
from p4vs._rules.meters import LAST_METER, Meter
from p4vs._wire import meters as wire
from p4vs._wire.cursor import ALL_32
from p4vs._wire.errors import Error, require
from p4vs._wire.messages import Request, parts


def _apply(agent: Agent, request: Request, command: str, meter: Meter, transaction: Transaction) -> None:
    meters, chosen = transaction.bridge.pipeline.meters, {meter.meter_id}
    if command == "delete":
        chosen = set(meters) if meter.meter_id == ALL_32 else chosen & meters.keys()
        used = references(transaction.bridge.memory) if chosen else ()
        users = [rule for each, rule in used if isinstance(each, a.Meter) and each.meter_id in chosen]
        transaction.remove_rules(list(dict.fromkeys(users)), "meter_delete")
    else:
        exists, limits = meter.meter_id in meters, agent.switch.cache.meters
        require(exists == (command == "modify"), Error.METER_EXISTS if exists else Error.UNKNOWN_METER)
        require(exists or len(meters) + transaction.bridge.meters_elsewhere() < limits.most_meters, Error.OUT_OF_METERS)
        require(len(meter.bands) <= limits.most_bands, Error.OUT_OF_BANDS)
    for meter_id in chosen:
        transaction.set_meter(meter_id, None if command == "delete" else meter)
        transaction.afterwards.append(partial(agent.note_age, lessons.meter(meter_id), exists=command != "delete"))
    transaction.afterwards.append(partial(forward, agent, transaction.session, request))


@changes("meter_mod")
def _meter_mod(agent: Agent, session: Session, request: Request) -> Step:
    command, meter = wire.read_meter_mod(request)
    require(0 < meter.meter_id <= LAST_METER or (command, meter.meter_id) == ("delete", ALL_32), Error.INVALID_METER)
    return partial(_apply, agent, request, command, meter)


def _asked_for(agent: Agent, request: Request) -> list[Meter]:
    (wanted,), meters = request.cursor().read_all("!I4x"), agent.switch.bridge.pipeline.meters
    require(wanted == ALL_32 or wanted in meters, Error.UNKNOWN_METER)
    return [meter for meter_id, meter in sorted(meters.items()) if wanted in (meter_id, ALL_32)]


@answers("meters")
def _describe(agent: Agent, session: Session, request: Request) -> Work:
    return parts(request, map(wire.meter_description, _asked_for(agent, request)))


@answers("meter_statistics")
def _statistics(agent: Agent, session: Session, request: Request) -> Work:
    bridge, ids = agent.switch.bridge, [meter.meter_id for meter in _asked_for(agent, request)]
    users, by_key = Counter(each for each, _ in references(bridge.memory)), agent.switch.cache.meters.counts()
    counts = {each: by_key[bridge.meter_key(each)] for each in ids}
    entries = (
        wire.meter_statistics(each, users[a.Meter(each)], counts[each], agent.age(lessons.meter(each))) for each in ids
    )
    return parts(request, entries)


@answers("meter_features")
def _features(agent: Agent, session: Session, request: Request) -> Work:
    meters = agent.switch.cache.meters
    return parts(request, [wire.meter_features(meters.most_meters, meters.most_bands)])
