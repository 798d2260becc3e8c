"""The real controller in this process, over a target that takes every write and forwards nothing."""

import os
import threading
import time
from contextlib import contextmanager
from copy import deepcopy
from functools import cache

from finsy.proto import p4r

from p4vs._cache.cache import Cache, CacheSettings
from p4vs._cache.datapath import Limits
from p4vs._cache.messages import Messages
from p4vs._openflow.agent import Agent
from p4vs._openflow.endpoints import Listener
from p4vs._openflow.service import OpenFlowOptions, Service
from p4vs._openflow.switch import Switch
from p4vs._p4runtime.program import builtin_program
from p4vs._p4runtime.schema import Schema
from p4vs._rules.load import parse_pipeline
from p4vs._switch.replay import ordinary_ports
from p4vs._tls import Credentials
from p4vs._translation.translator import Translator
from p4vs._wire.ports import PortCounts, PortState

PORTS = (1, 2, 3)
PORTS_TEXT = "".join(f"{port} p{port} dummy\n" for port in PORTS)
_ENTRIES = 256  # in each table, so that a new switch costs little


class _Target:
    def __init__(self):
        self.flushed = []

    def write(self, kind, entities):
        return {}

    def read_request(self, request):
        return (p4r.Entity(counter_entry=each.counter_entry) for each in request.entities)

    def send(self, message):
        pass

    def flush(self, selection):
        self.flushed.append(selection)


class _Ports:
    def __init__(self, cache):
        self._cache = cache

    def states(self):
        configs = self._cache.translator.settings.ports
        return {port: PortState(port, f"p{port}", port, int(configs.get(port, 0)), True) for port in PORTS}

    def counts(self):
        return dict.fromkeys(PORTS, PortCounts())

    def queues(self):
        return {}


@cache
def _messages():
    p4info = deepcopy(builtin_program().p4info)
    for table in p4info.tables:
        table.size = min(table.size, _ENTRIES)
    return Messages(Schema(p4info), ordinary_ports(Translator(parse_pipeline("", PORTS_TEXT))))


def idle_agent(pipeline=None, clock=time.monotonic):
    target, translator = _Target(), Translator(pipeline or parse_pipeline("", PORTS_TEXT))
    cache = Cache(translator, target, _messages(), Limits(multicast_groups=_ENTRIES), CacheSettings())
    cache.set_clock(clock())
    switch = Switch(cache, _Ports(cache), target, clock, lambda: switch.settled(), 1, 1000)
    return Agent(switch)


@contextmanager
def serving(agent, *listen, credentials=None, **options):
    """On a thread of its own."""
    listeners = [Listener(address, credentials or Credentials()) for address in listen]
    bell, stop = os.eventfd(0), threading.Event()

    def serve():
        while not stop.is_set():
            service.serve(0.01 * agent.switch.cache.is_settled)
            agent.switch.cache.work()

    with Service(agent, OpenFlowOptions(listeners, **options), bell) as service:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield
            assert thread.is_alive(), "the switch has stopped"
        finally:
            stop.set()
            thread.join()
            os.close(bell)
