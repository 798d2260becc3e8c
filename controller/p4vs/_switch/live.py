"""The live switch: starts or finds its target, serves it, and answers signals."""

import gc
import json
import logging
import signal
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from p4vs._addresses import check_socket_path, when_free
from p4vs._cache.cache import CacheSettings
from p4vs._control_socket import Commands
from p4vs._errors import P4vsError
from p4vs._monitoring import endpoint, snapshot
from p4vs._monitoring.collecting import Collector
from p4vs._monitoring.observer import Observer
from p4vs._openflow.service import OpenFlowOptions
from p4vs._p4runtime.channels import Address
from p4vs._service_manager import say_ready
from p4vs._state.items import given_by
from p4vs._switch.continuity import Continuity
from p4vs._switch.controller import Controller
from p4vs._switch.inbox import Inbox
from p4vs._switch.serving import Serving
from p4vs._switch.session import LoadRules, attached, started
from p4vs._targets.launch import Launch, Target
from p4vs._targets.process import stay_off
from p4vs._translation.translator import Translator
from p4vs._upgrades.commands import upgrade_commands
from p4vs._upgrades.steward import Steward

log = logging.getLogger(__name__)

# Rules and megaflows live long and leave few cycles, and by default the collector walks them over and over.
_COLLECTOR_THRESHOLDS = 10_000, 10, 20

_NewRules = tuple[Translator, dict[str, str]]  # and their items, if there is a state


class Configurer(Protocol):
    """Gives the switch its bridges, in place of rule files."""

    control_socket: Path

    def configuring(self, controller: Controller, serving: Serving) -> AbstractContextManager[Commands]: ...


@dataclass
class LiveSwitch:
    load_rules: LoadRules
    settings: CacheSettings
    openflow: OpenFlowOptions
    can_reload: bool
    control_socket: Path | None = None
    continuity: Continuity = field(default_factory=Continuity)
    metrics: endpoint.Address | None = None
    configurer: Configurer | None = None

    def __post_init__(self) -> None:
        self._inbox = Inbox()
        self._reload_wanted = self._report_wanted = False
        self._reading = ThreadPoolExecutor(1)
        self._new_rules: Future[_NewRules] | None = None
        self._devices: dict[int, str] = {}
        self._reloaded = ""  # what to say once the cache has followed
        signal.signal(signal.SIGHUP, self._note_signal)
        signal.signal(signal.SIGUSR1, self._note_signal)

    def _wake(self, *_: object) -> None:
        self._inbox.put(lambda: None)

    def _note_signal(self, number: int, _frame: object) -> None:
        self._reload_wanted |= number == signal.SIGHUP
        self._report_wanted |= number == signal.SIGUSR1
        self._wake()

    def attach(self, target: Target, address: Address, first_rules: LoadRules) -> None:
        def load(bound: Sequence[int]) -> Translator:
            self._reload_wanted = False  # one from a standby's wait would discard what OpenFlow has changed since
            return first_rules(bound)

        candidacy = self.continuity.candidacy
        with attached(target, address, load, self.settings, self._inbox, candidacy, waits=True) as session:
            self._serve(session.controller, session.attachment)

    def start(self, target: Target, launch: Launch, translator: Translator, restarts: int) -> None:
        self._devices = launch.devices
        with started(target, launch, translator, self.settings, self._inbox, restarts) as session:
            stay_off(launch.cores)
            self._serve(session.controller, session.supervisor)

    def _start_reading(self, controller: Controller) -> None:
        """On another thread, so that upcalls are served while a large file is parsed."""
        self._reload_wanted = False
        if not self.can_reload:
            log.warning("the rules did not come from a file, so they cannot be read again")
            return
        self._new_rules = self._reading.submit(self._read, controller.messages.ports.numbers)
        self._new_rules.add_done_callback(self._wake)

    def _read(self, bound: Sequence[int]) -> _NewRules:
        translator = self.load_rules(bound)
        return translator, given_by(translator.pipeline) if self.continuity.keeper else {}

    def _change_rules(self, controller: Controller, new_rules: Future[_NewRules]) -> None:
        self._new_rules = None
        try:
            translator, given = new_rules.result()
            controller.cache.meters.check(translator.pipeline.meters)
            if self.continuity.keeper:
                self.continuity.keeper.reload(translator, given)
        except P4vsError as error:
            log.error("%s (the old rules stay in force)", error)
            return
        cache = controller.cache
        before, total = cache.counts.revalidated, len(cache.megaflows.by_id)
        cache.start_changing_rules(translator)
        rules, redone = len(translator.pipeline.rules), cache.counts.revalidated - before
        self._reloaded = f"reloaded {rules} rules; revalidated {redone} of {total} megaflows"

    def _check_addresses(self) -> None:
        for listener in self.openflow.listeners:
            listener.check()
        if self.control_socket:
            check_socket_path(self.control_socket)
        if self.metrics:
            endpoint.check_free(self.metrics)

    def _serve(self, controller: Controller, steward: Steward | None) -> None:
        gc.set_threshold(*_COLLECTOR_THRESHOLDS)
        serving = Serving(controller, self._devices, self.openflow)
        when_free(self._check_addresses)
        collector = Collector(
            controller,
            serving.agent,
            serving.service,
            lambda: steward.restarts if steward else 0,
            self.continuity.keeper,
        )
        observer = Observer(collector.snapshot, self._inbox.put)
        more_commands = {**upgrade_commands(steward), snapshot.COMMAND: observer.command}
        own_socket = self.configurer.control_socket if self.configurer else None
        with (
            self.configurer.configuring(controller, serving) if self.configurer else nullcontext({}) as own_commands,
            self.continuity.carrying_on(serving.agent),
            serving.opened(self.control_socket, {**more_commands, **own_commands}, own_socket),
            endpoint.serving_metrics(self.metrics, observer.snapshot) if self.metrics else nullcontext(),
        ):
            ports, rules = len(controller.messages.ports.to_datapath), controller.cache.translator.memory.rule_count
            log.info("forwarding on %d ports by %d rules; P4Runtime at %s", ports, rules, controller.client.address)
            say_ready()
            while True:
                serving.turn()
                self.continuity.tend(serving.agent)
                if self._new_rules and self._new_rules.done():
                    self._change_rules(controller, self._new_rules)
                    serving.agent.tell_ports()
                if self._reloaded and controller.cache.is_settled:
                    log.info("%s", self._reloaded)
                    self._reloaded = ""
                if self._reload_wanted and not self._new_rules:
                    self._start_reading(controller)
                if self._report_wanted:
                    self._report_wanted = False
                    log.info("%s", json.dumps(controller.statistics(serving.agent.drops)))
