"""The real datapath and controller inside the test's process, and what the rules alone say should happen."""

import struct
from collections import defaultdict
from contextlib import contextmanager

from p4vs._cache.cache import CacheSettings
from p4vs._flow.frame import extract
from p4vs._p4runtime.program import builtin_program
from p4vs._rules.load import parse_pipeline
from p4vs._switch.replay import playing
from p4vs._targets.launch import find_target
from p4vs._translation.execute import sent_frame
from p4vs._translation.replicas import Truncate
from p4vs._translation.translator import Translator
from tests.support.random_pipelines import PORTS_TEXT


def translator_for(rules, ports=PORTS_TEXT):
    return Translator(parse_pipeline(rules, ports))


def udp(destination=1, source_port=1000, payload=b""):
    """To 10.0.0.0 plus `destination`, with no checksums."""
    ip = struct.pack("!BxH4xBB2xII", 0x45, 28 + len(payload), 64, 17, 0x0A000063, 0x0A000000 + destination)
    return (
        bytes.fromhex("020000000002 020000000001 0800")
        + ip
        + struct.pack("!HHH2x", source_port, 53, 8 + len(payload))
        + payload
    )


def uncached(translator, traffic):
    """What leaves each port when every frame is translated afresh."""
    sent = defaultdict(list)
    for port, frame in traffic:
        for replica in translator.translate(extract(frame, port)).replicas:
            if replica.end is None or isinstance(replica.end, Truncate):
                sent[replica.port].append(sent_frame(frame, replica))
    return sent


class Switch:
    def __init__(self):
        self.sent = defaultdict(list)
        self.player = None

    @property
    def cache(self):
        return self.player.controller.cache

    @property
    def client(self):
        return self.player.controller.client

    def statistics(self):
        return self.player.controller.statistics()

    def forward(self, traffic, second=0):
        self.sent = defaultdict(list)
        self.player.play((round(second * 10**9), port, frame) for port, frame in traffic)
        return self.sent


@contextmanager
def switch_with(translator, target="dpdk", **settings):
    switch = Switch()

    def sink(_, port, frame):
        switch.sent[port].append(frame)

    with playing(
        find_target(target), builtin_program(target), translator, CacheSettings(**settings), sink
    ) as switch.player:
        yield switch
