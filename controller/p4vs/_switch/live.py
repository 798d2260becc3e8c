"""The live switch: serves upcalls, sweeps the cache, and answers signals."""

import json
import logging
import os
import signal
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from p4vs._cache.cache import CacheSettings
from p4vs._errors import P4vsError
from p4vs._openflow.listener import Listener
from p4vs._openflow.messages import PortState
from p4vs._switch.controller import Controller, Inbox
from p4vs._switch.session import LoadRules, attached, started
from p4vs._targets.launch import Launch, Target
from p4vs._translation.translator import Translator

log = logging.getLogger(__name__)


def _stay_off(core: int | None) -> None:
    """Moves this process's threads off the forwarding core, if there is another."""
    if others := os.sched_getaffinity(0) - {core}:
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), others)


@dataclass
class LiveSwitch:
    load_rules: LoadRules
    settings: CacheSettings
    listeners: Sequence[Listener]
    can_reload: bool

    def __post_init__(self) -> None:
        self._inbox = Inbox()
        self._reload_wanted = False
        self._started = time.monotonic()
        signal.signal(signal.SIGHUP, self._want_reload)

    def _want_reload(self, *_: object) -> None:
        self._reload_wanted = True
        self._inbox.put(lambda: None)  # only to wake the loop

    def attach(self, target: Target, address: str) -> None:
        with attached(target, address, self.load_rules, self.settings, self._inbox) as controller:
            self._serve(controller)

    def start(self, target: Target, launch: Launch, translator: Translator) -> None:
        with started(target, launch, translator, self.settings, self._inbox) as session:
            _stay_off(launch.core)
            self._serve(session.controller)

    def _port_states(self, controller: Controller) -> list[PortState]:
        known, age = controller.cache.translator.pipeline.ports, time.monotonic() - self._started
        return [
            PortState(known[port.label].name if port.label in known else str(port.label), age, port)
            for port in controller.runtime_statistics().ports
        ]

    def _reload(self, controller: Controller) -> None:
        self._reload_wanted = False
        if not self.can_reload:
            log.warning("there is no rule file to read again")
            return
        try:
            translator = self.load_rules(list(controller.messages.ports.to_datapath))
        except P4vsError as error:
            log.error("%s (the old rules stay in force)", error)
            return
        cache = controller.cache
        before, total = cache.counts.revalidated, len(cache.megaflows)
        cache.change_rules(translator)
        rules, redone = len(translator.pipeline.rules), cache.counts.revalidated - before
        log.info("reloaded %d rules; revalidated %d of %d megaflows", rules, redone, total)

    def _serve(self, controller: Controller) -> None:
        cache = controller.cache
        with ExitStack() as stack:
            for listener in self.listeners:
                stack.enter_context(listener.serving(lambda: self._port_states(controller)))
            ports, rules = len(controller.messages.ports.to_datapath), len(cache.translator.pipeline.rules)
            log.info("forwarding on %d ports by %d rules; P4Runtime at %s", ports, rules, controller.client.address)
            signal.signal(
                signal.SIGUSR1, lambda *_: self._inbox.put(lambda: log.info("%s", json.dumps(controller.statistics())))
            )
            while True:
                controller.serve(max(cache.next_sweep() - time.monotonic(), 0), time.monotonic)
                if self._reload_wanted:
                    self._reload(controller)
                cache.sweep(time.monotonic())
