"""A switch whose controller runs in the test's process, so that the test can change its ports."""

import threading
import time
from contextlib import contextmanager
from dataclasses import replace

from p4vs._cache.cache import CacheSettings
from p4vs._cache.port_map import PortMap
from p4vs._p4runtime.program import builtin_program
from p4vs._rules.load import parse_pipeline
from p4vs._switch.inbox import Inbox
from p4vs._switch.session import started
from p4vs._targets.launch import Launch, find_target
from p4vs._translation.translator import Translator
from p4vs_dpdk.target import binary_for

NUMBERS = range(1, 10)


def eventually(condition, seconds=60):
    give_up, rest = time.monotonic() + seconds, 0.0001
    while not (outcome := condition()):
        assert time.monotonic() < give_up, "it never came true"
        time.sleep(rest := min(2 * rest, 0.02))
    return outcome


class Switch:
    def __init__(self, session):
        self.controller, self.supervisor = session.controller, session.supervisor

    def add(self, number, device):
        self.supervisor.on_controller(lambda: self.controller.devices.add(number, number, device))

    def remove(self, number):
        self.supervisor.on_controller(lambda: self.controller.devices.remove(number))

    def ports(self):
        return {port.number: port for port in self.controller.runtime_statistics().ports}

    def statistics(self):
        return self.supervisor.on_controller(self.controller.statistics)

    def balances(self):
        return eventually(lambda: self.statistics()["balance"]["unaccounted"] == 0)

    def restart(self):
        restarts = self.supervisor.restarts
        self.supervisor.instance.kill()
        eventually(lambda: self.supervisor.restarts > restarts)

    def upgrade(self):
        launch = self.supervisor.launch
        self.supervisor.upgrade(launch.binary, launch.program, None)


@contextmanager
def switch_in(namespace, folder, rules, **options):
    """It starts with no ports, and its rules may name ports 1 to 9."""
    program, target = builtin_program("dpdk"), find_target("dpdk")
    binary = binary_for(program, None)
    if namespace:
        wrapper = folder / "datapath"
        wrapper.write_text(f'#!/bin/sh\nexec {" ".join(namespace.prefix)} {binary} "$@"\n')
        wrapper.chmod(0o755)
        binary = wrapper

    class WithoutPorts:
        LIMITS, missing, export, binary_for = target.LIMITS, target.missing, target.export, target.binary_for

        @staticmethod
        def start(each):
            return target.start(each if each.is_again else replace(each, ports=PortMap({})))

    launch = Launch(program, PortMap.of(NUMBERS), buffers=8191, binary=binary, **options)
    translator, stop = Translator(parse_pipeline(rules, None, NUMBERS)), threading.Event()
    with started(WithoutPorts, launch, translator, CacheSettings(), Inbox(), restarts=5) as session:

        def serve():
            while not stop.is_set():
                session.controller.serve(0.05, time.monotonic)

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield Switch(session)
        finally:
            stop.set()
            thread.join()
