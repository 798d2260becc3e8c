"""A controller with a state folder, in this process and over a target that forwards nothing."""

import time
from contextlib import contextmanager

from p4vs._flow.frame import extract
from p4vs._openflow.monitors import Monitors
from p4vs._openflow.requests import answer
from p4vs._openflow.session import Session
from p4vs._rules.load import parse_pipeline
from p4vs._rules.printing import format_rules
from p4vs._state.items import given_by
from p4vs._state.keeper import Keeper
from p4vs._translation.translator import Translator
from p4vs._wire.messages import ERROR
from p4vs._wire.versions import V15
from tests.openflow.idle_switch import PORTS_TEXT, idle_agent


class Kept:
    name, is_behind = "test", False

    def __init__(self, keeper, translator):
        self.keeper, self._agent = keeper, idle_agent()
        self.cache, self._session = self._agent.switch.cache, Session(self, V15, False, 0, Monitors(self))
        self.cache.translator = translator
        keeper.begin(awaits_rules=False)
        self._agent.saver, self.cache.on_change = keeper, keeper.note

    def errors(self, *requests):
        replies = [item for raw in requests for item in answer(self._agent, self._session, raw) if item]
        return [reply[8:12].hex() for reply in replies if reply[1] == ERROR]

    def receive(self, port, frame):
        self.cache.learn([extract(frame, port)], time.monotonic())

    def reload(self, rules):
        translator = Translator(parse_pipeline(rules, PORTS_TEXT))
        self.keeper.reload(translator, given_by(translator.pipeline))
        self.cache.change_rules(translator)

    @property
    def rules(self):
        return sorted(format_rules(self.cache.translator.memory.lives))

    @property
    def everything(self):
        translator, pipeline = self.cache.translator, self.cache.translator.pipeline
        learned = sorted(rule.identity for rule, life in translator.memory.lives.items() if life.is_learned)
        tables = pipeline.groups, pipeline.meters, pipeline.tlv_map, pipeline.ports, translator.memory.macs.ports
        return self.rules, learned, translator.settings, *map(dict, tables)


@contextmanager
def kept(folder, rules=None, ports=PORTS_TEXT):
    """`rules` is text or a pipeline. Leaving is like a kill: nothing more is written."""
    pipeline = parse_pipeline(rules or "", ports) if isinstance(rules, str | None) else rules
    with Keeper(folder) as keeper:
        keeper.take()
        yield Kept(keeper, keeper.restored(Translator(pipeline), has_rules=rules is not None))
