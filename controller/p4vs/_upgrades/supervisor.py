"""Keeps a datapath running under the controller: starts another when it dies, or when the user asks."""

import logging
import signal
import socket
import threading
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from p4vs._cache.datapath import MODIFY
from p4vs._cache.messages import Messages
from p4vs._errors import P4vsError
from p4vs._switch.controller import Controller
from p4vs._switch.devices import bound_by
from p4vs._switch.inbox import Inbox
from p4vs._targets.launch import Launch, Target
from p4vs._upgrades.handover import Handover, Pauses
from p4vs._upgrades.held_taps import HeldTaps
from p4vs._upgrades.instance import Instance
from p4vs._upgrades.lasting_client import LastingClient
from p4vs._upgrades.steward import Steward
from p4vs._upgrades.tables import Filling
from p4vs._upgrades.upgrade import Upgrade
from p4vs_compiler.p4c import P4Program

log = logging.getLogger(__name__)

FIRST_DELAY_SECONDS, LONGEST_DELAY_SECONDS = 0.1, 5
STEADY_SECONDS = 10  # a datapath that lived this long did not fail to start
TRIAL_SECONDS = 60  # after an upgrade, a crash within this time brings back the build before
_DYING_SECONDS = 2
_NO_CRASH = (0, -signal.SIGKILL, -signal.SIGTERM)


class Supervisor(Steward):
    """The first instance is the caller's to close."""

    def __init__(self, target: Target, first: Instance, messages: Messages, inbox: Inbox, most_restarts: int) -> None:
        super().__init__(LastingClient(first.client, fills_mirror=True), first.launch.program, messages, inbox)
        self.instance, self._target = first, target
        self.launch = replace(first.launch, binary=first.running.binary, is_again=True)
        self._instances, self._stopping, self._taps = {first}, threading.Event(), HeldTaps()
        self._most_restarts, self._failures, self._started_at = most_restarts, 0, time.monotonic()
        self._on_trial: tuple[Launch, float] | None = None  # what ran before, and until when it may come back

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._stopping.set()
        self._taps.close()
        if self.client.on_down:
            for each in list(self._instances):
                self._discard(each)

    def watch(self, controller: Controller) -> None:
        """Until this is called, the datapath's death is an error."""
        super().watch(controller)
        self._controller = controller
        controller.connections.usage()  # so that there is an answer to fall back on
        controller.statistics()
        self.devices.on_change = self._hold_taps
        self._hold_taps()
        self.client.on_down = lambda: threading.Thread(target=self._recover, name="restart", daemon=True).start()

    def _hold_taps(self) -> None:
        self._taps.follow(self.instance.running.process.pid, self.devices.bound)

    def start(self, launch: Launch, returns_tickets: bool) -> Instance:
        instance = Instance(self._target, self.devices.in_launch(launch), self._take_packets, returns_tickets)
        self._instances.add(instance)
        return instance

    def _discard(self, instance: Instance) -> None:
        instance.discard()
        self._instances.discard(instance)

    def _use(self, instance: Instance) -> None:
        self._use_client(instance.client)
        self.instance, self._started_at = instance, time.monotonic()

    def upgrade(self, binary: Path, program: P4Program, source: Path | None) -> Pauses:
        with self._upgrading():
            self._fit.check(program)
            launch = replace(self.launch, binary=binary, program=program, source=source)
            pauses = self._hand_over(replace(launch, await_controller=False))
            self._on_trial, self.launch = (self.launch, time.monotonic() + TRIAL_SECONDS), launch
            return pauses

    def _hand_over(self, launch: Launch) -> Pauses:
        old, (for_old, for_new) = self.instance, socket.socketpair()
        with for_old, for_new:
            new = self.start(replace(launch, predecessor=for_new), returns_tickets=True)
            for_new.close()
            handover = Handover(old.running, new.running, for_old)
            try:
                upgrade = Upgrade(self, handover, new.client, launch.program.p4info, bound_by(new.launch))
                return upgrade.run(old.launch.program.p4info, partial(self._use, new))
            finally:
                self._discard(old if self.instance is new else new)

    def _recover(self) -> None:
        with self._replacing, self._inbox.forwarding_errors():
            if not self.client.is_down or self._stopping.is_set():  # an upgrade has just put another in its place
                return
            cause = self._bury()
            while self._failures < self._most_restarts:
                delay = self._failures and min(
                    FIRST_DELAY_SECONDS * 2 ** min(self._failures - 1, 16), LONGEST_DELAY_SECONDS
                )
                self._failures += 1
                log.warning("starting the target again in %g s, since %s", delay, cause)
                if self._stopping.wait(delay):
                    return
                try:
                    self._restart()
                    return
                except P4vsError as error:
                    cause = f"it did not start: {error}"
            tries = (
                f"gave up after {self._failures} restart{'s' * (self._failures > 1)} in a row: "
                if self._failures
                else ""
            )
            raise P4vsError(tries + cause)

    def _bury(self) -> str:
        """Returns the cause."""
        process, now = self.instance.running.process, time.monotonic()
        ended = process.wait(_DYING_SECONDS)
        self.instance.kill()
        cause = f"the {process.name} target {process.ending() if ended else 'stopped answering'}"
        self._discard(self.instance)
        if now - self._started_at >= STEADY_SECONDS:
            self._failures = 0
        if self._on_trial and now < self._on_trial[1] and not (ended and process.status in _NO_CRASH):
            log.warning("the upgraded datapath has failed, so the build before it comes back")
            self.launch, self._on_trial = self._on_trial[0], None
        return cause

    def _restart(self) -> None:
        if self.launch.binary and not self.launch.binary.exists():  # the cache of builds was emptied
            self.launch = replace(self.launch, binary=None)
        with self._taps.lent() as taps:
            instance = self.start(replace(self.launch, taps=taps), returns_tickets=False)
        try:
            megaflows = self.on_controller(partial(self._refill, instance))
        except P4vsError:
            instance.kill()
            self._discard(instance)
            raise
        log.info("restarted the target with %d megaflows; P4Runtime at %s", megaflows, self.client.address)

    def _refill(self, instance: Instance) -> int:
        """Returns its megaflows. It reads no port until its client returns tickets."""
        cache, filling = self._controller.cache, Filling(instance.client, instance.launch.program.p4info)
        while not cache.repairs.are_done:
            cache.work()
        self.devices.catch_up(instance.client, bound_by(instance.launch))
        filling.from_records(cache, self.client.mirror)
        with self.client.readers.excluded():
            self.restored_counters = self.client.mirror.counters()
            filling.write(MODIFY, self.restored_counters)
            self.connections.give_settings(instance.client, {})
            instance.client.start_returning_tickets()
            cache.counters.start_afresh()
            self._use(instance)
        self._hold_taps()
        self.restarts += 1
        for port in self.statistics().ports:
            if port.fault:
                log.warning("port %d is down until it can be opened: %s", port.label, port.fault)
        return cache.megaflows.entry_count
