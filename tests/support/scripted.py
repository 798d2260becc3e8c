"""Switches whose megaflows' replicas a test gives outright, on each target."""

from contextlib import contextmanager

import pytest

from p4vs._cache.cache import CacheSettings
from p4vs._flow import slots as s
from p4vs._flow.frame import TOO_DEEP
from p4vs._flow.port_numbers import CONTROLLER, NONE
from p4vs._p4runtime.program import builtin_program
from p4vs._switch.replay import playing
from p4vs._targets.launch import TARGETS, find_target
from p4vs._translation.replicas import (
    NO_REWRITE,
    Punt,
    Recirculate,
    Replica,
    Rewrite,
    Through,
)
from p4vs._translation.translator import Translator
from tests.support.switch import Switch, translator_for

RECIRC_ID, DP_HASH = s.SLOTS["recirc_id"], s.SLOTS["dp_hash"]
KIND = s.bits_of("in_port", "recirc_id", "eth_type", "inner_eth_type", "nw_proto") | s.INNER_VLAN_PRESENT | TOO_DEEP
PUNT = Replica(CONTROLLER, NO_REWRITE, Punt("action", 0, 0xFFFF, b"", 0, 0))
TOO_MANY_TAGS = Rewrite(push_vlans=((0x8100, 1),) * 3)


def output(port, rewrite=NO_REWRITE):
    return Replica(port, rewrite)


def look_up(recirc_id, rewrite=NO_REWRITE):
    return Replica(NONE, rewrite, Recirculate(recirc_id))


def through(stage, *then, rewrite=NO_REWRITE):
    return Replica(NONE, rewrite, Through(stage, then))


class Scripted(Translator):
    """Its replicas come from a function of the flow, which may read only the bits of `mask`."""

    def __init__(self, script, mask=KIND, meters=()):
        pipeline = translator_for("actions=drop").pipeline
        pipeline.meters = {meter.meter_id: meter for meter in meters}
        super().__init__(pipeline)
        self.script, self._mask = script, mask

    def translate(self, flow):
        plain = super().translate(flow & s.IN_PORT.mask)
        return plain._replace(mask=self._mask, replicas=tuple(self.script(flow & self._mask)))


def by_pass(*passes, **more):
    return Scripted(lambda flow: passes[RECIRC_ID.get(flow)], **more)


on_each_target = pytest.mark.parametrize("target", TARGETS)


@contextmanager
def running(name, translator):
    target, switch = find_target(name), Switch()
    if missing := target.missing():
        pytest.skip(f"NOT TESTED ON {name}: {missing[0]}")

    def sink(_, port, frame):
        switch.sent[port].append(frame)

    with playing(target, builtin_program(name), translator, CacheSettings(), sink) as switch.player:
        yield switch
