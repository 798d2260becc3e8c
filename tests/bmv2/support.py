"""What the bmv2 tests share."""

import shutil
import struct
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import pytest
from finsy.proto import p4r

from p4vs._cache.cache import CacheSettings
from p4vs._captures.reading import SECOND
from p4vs._p4runtime.program import builtin_program
from p4vs._rules.load import parse_pipeline
from p4vs._switch.replay import playing
from p4vs._targets.launch import find_target
from p4vs._translation.translator import Translator
from tests.support.random_pipelines import PORTS_TEXT

SWITCH = shutil.which("simple_switch_grpc")
needs_bmv2 = pytest.mark.skipif(not SWITCH, reason="NOT TESTED ON BMV2: simple_switch_grpc is not on PATH")
BMV2 = ("--target", "bmv2")


def udp(source_port, destination_port=53):
    ip = struct.pack("!BBHHHBBH4B4B", 0x45, 0, 46, 0, 0, 64, 17, 0, 10, 0, 0, 1, 10, 0, 0, 2)
    ethernet = bytes.fromhex("020000000002 020000000001 0800")
    return ethernet + ip + struct.pack("!4H", source_port, destination_port, 26, 0) + bytes(18)


def translator(rules, ports=PORTS_TEXT):
    return Translator(parse_pipeline(rules, ports))


class Bench:
    """A switch that is being replayed into, a few frames at a time."""

    def __init__(self, player, left):
        self.player, self._left = player, left
        self.controller, self.cache = player.controller, player.controller.cache

    def send(self, traffic, second=0):
        """From (port, frame) pairs. Returns what leaves each port, with the index of the frame that caused it."""
        self._left.clear()
        self.player.play((second * SECOND + index, *each) for index, each in enumerate(traffic))
        by_port = defaultdict(list)
        for when, port, frame in self._left:
            by_port[port].append((when % SECOND, frame))
        return dict(by_port)

    def ports_of(self, frame, second=0):
        return sorted(self.send([(1, frame)], second))

    def entries(self, table):
        request = p4r.Entity(table_entry=p4r.TableEntry(table_id=table.id))
        return [entity.table_entry for entity in self.controller.client.read([request])]


@contextmanager
def bench(rules, ports=PORTS_TEXT, *, target="bmv2", program=None, settings=None):
    left = []
    chosen, loaded = find_target(target), program or builtin_program(target)
    with playing(
        chosen, loaded, translator(rules, ports), settings or CacheSettings(), lambda *x: left.append(x)
    ) as on:
        yield Bench(on, left)


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def is_gone(pid):
    """A zombie counts: an orphan's burial is up to init."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def switch_pid(running):
    """Of the one process that a `daemon` started."""
    pid = running.process.pid
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path
