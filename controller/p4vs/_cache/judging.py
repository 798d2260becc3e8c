"""Works out what the rules want of the megaflows that an earlier controller left. It writes nothing.

An entry tells its match, and not the packet that it was learned from. So the match is translated, with its mask's bits
taken as read. If that reads no other bit, the translation holds for every packet that the entry matches.
"""

from collections import defaultdict
from typing import NamedTuple

from finsy.proto import p4r

from p4vs._ahead.cubes import Cube
from p4vs._ahead.explorer import stand_in
from p4vs._ahead.search import LEARNED_PRIORITY, Entry
from p4vs._cache.cache import Cache
from p4vs._cache.messages import StoredMegaflow
from p4vs._flow import slots as s
from p4vs._flow.port_numbers import NONE, UNDERLAY
from p4vs._learning.change import Change
from p4vs._learning.lessons import SeenStation
from p4vs._translation.lasting_ids import LastingIds
from p4vs._translation.translator import Translation
from p4vs._translation.within import translate_within

_RECIRC_ID = s.SLOTS["recirc_id"]
_FOLLOW_FROM_THE_SOURCE = (s.TUNNEL_BITS | s.OPTION_BITS) & ~s.TUNNEL_SOURCE.mask
_NOT_OURS = StoredMegaflow(0, 0, 0, None, None)


class Found(NamedTuple):
    stored: StoredMegaflow
    entity: p4r.Entity

    @property
    def recirc_id(self) -> int:
        return _RECIRC_ID.get(self.stored.value)


class Learned(NamedTuple):
    found: Found
    flow: int  # one that it matches
    translation: Translation  # for all that it matches


class Judgement(NamedTuple):
    compiled: list[Entry]  # the highest first
    learned: list[Learned]  # those that can stay, though perhaps with other actions


def found_in(cache: Cache, entity: p4r.Entity) -> Found:
    try:
        return Found(cache.messages.read_megaflow(entity), entity)
    except KeyError:  # it matches a field that this controller never does
        return Found(_NOT_OURS._replace(priority=entity.table_entry.priority), entity)


def _flow_of(cache: Cache, stored: StoredMegaflow) -> int | None:
    flow, port = stand_in(Cube(stored.value, stored.mask)), s.IN_PORT.get(stored.value)
    if port != UNDERLAY:
        return None if port == NONE else flow
    arrival = cache.tunnels.arrival(s.TUNNEL_SOURCE.get(flow))
    return arrival and flow & ~s.IN_PORT.mask | arrival


def _translated(cache: Cache, found: Found) -> Learned | None:
    """None if the rules tell its packets apart."""
    mask = found.stored.mask
    if (flow := _flow_of(cache, found.stored)) is None:
        return None
    translation = translate_within(cache.translator, flow, mask)
    if not translation.mask or translation.mask & ~(mask | _FOLLOW_FROM_THE_SOURCE):
        return None
    return Learned(found, flow, translation._replace(mask=translation.mask | mask))


def _judge_learned(cache: Cache, entries: list[Found]) -> list[Learned]:
    """A later pass is judged once something has led to its recirculation id."""
    by_id, states = defaultdict[int, list[Found]](list), cache.translator.recirculation.states
    for found in entries:
        by_id[found.recirc_id].append(found)
    judged = list[Learned]()
    while known := [each for each in by_id if not each or each in states]:
        judged += filter(None, (_translated(cache, found) for each in known for found in by_id.pop(each)))
    return judged


def _recall_stations(cache: Cache, judged: list[Learned]) -> bool:
    """An entry went in only while its source address was known on its port. Returns whether that is news."""
    memory = cache.translator.memory
    lessons = (lesson for each in judged for lesson in each.translation.lessons if isinstance(lesson, SeenStation))
    news = [lesson for lesson in lessons if lesson.subject not in memory.of(lesson.bridge).macs.ports]
    memory.learn(news, cache.now, change := Change())
    cache.on_change(change)
    return bool(news)


def judge(cache: Cache, entries: list[Found]) -> Judgement:
    learned = [each for each in entries if each.stored.priority == LEARNED_PRIORITY and each.stored.flow_id is not None]
    ids = cache.translator.recirculation
    while True:
        search = cache.ahead.search()
        for _ in search.run():
            pass
        judged = _judge_learned(cache, learned)
        if _recall_stations(cache, judged):
            judged = _judge_learned(cache, learned)
        if not (isinstance(ids, LastingIds) and ids.contested):
            return Judgement(search.entries, [each for each in judged if cache.translator.can_cache(each.translation)])
        ids = cache.translator.recirculation = LastingIds(ids.contested | ids.shunned)
