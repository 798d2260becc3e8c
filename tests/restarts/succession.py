"""Puts a new cache in the place of a replaying switch's, as a controller that attaches would."""

from dataclasses import replace

from p4vs._cache.adoption import adopt
from p4vs._cache.audit import audit
from p4vs._cache.cache import Cache
from p4vs._cache.leftovers import Leftovers
from p4vs._p4runtime.encoding import parsed
from p4vs._targets.launch import find_target
from p4vs._translation.lasting_ids import LastingIds
from p4vs._underlay.service import UnderlayService


class Watched:
    """A client that lists its writes to tables and groups."""

    def __init__(self, client, after_write):
        self._client, self._after_write, self.writes = client, after_write, []
        self.read_request, self.send = client.read_request, client.send

    def write(self, kind, entities):
        failed = self._client.write(kind, entities)
        if changes := [(kind, each) for each in map(parsed, entities) if not each.HasField("counter_entry")]:
            self.writes += changes
            self._after_write()
        return failed


def succeed(switch, translator, after_write=lambda: None, **settings):
    """Returns the outcome, and what the adoption wrote."""
    old, client = switch.player.controller, Watched(switch.client, after_write)
    translator.recirculation = LastingIds()
    leftovers, settings = Leftovers(client, old.messages.schema), replace(old.cache.settings, **settings)
    underlay = settings.underlay and UnderlayService(
        settings.underlay, translator.pipeline, client, old.messages, leftovers
    )
    cache = Cache(translator, client, old.messages, find_target("dpdk").LIMITS, settings, underlay, leftovers)
    cache.set_clock(old.cache.now)
    outcome = adopt(cache, leftovers)
    switch.player.controller = replace(old, cache=cache)
    return outcome, list(client.writes)


def faults(cache):
    found = []
    list(audit(cache, found))
    return found
