"""One upgrade. All that takes long is done while the controller and the old datapath go on serving."""

import signal
import socket
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from p4vs._cache.datapath import MODIFY
from p4vs._errors import P4vsError
from p4vs._targets.launch import Launch
from p4vs._upgrades import orders
from p4vs._upgrades.lasting_client import Journal
from p4vs._upgrades.tables import Filling

if TYPE_CHECKING:
    from p4vs._upgrades.supervisor import Supervisor

_FEW_ENTRIES, _CATCH_UP_SECONDS = 500, 20
_DYING_SECONDS = 0.2


class Pauses(NamedTuple):
    """In nanoseconds."""

    interfaces: int
    devices: int  # 0 if there is no DPDK port


class Upgrade:
    def __init__(self, supervisor: "Supervisor") -> None:
        self._supervisor, self._old, self._messages = supervisor, supervisor.instance, supervisor.messages
        self._journal: Journal = deque()
        self._killed_new = False
        self._settings_given: dict[tuple[int, int], int] = {}

    def _order(self, what: bytes, *fds: int) -> list[int]:
        assert self._old.running.orders
        return orders.order(self._old.running.orders, what, *fds)

    def run(self, launch: Launch) -> Pauses:
        """If it raises, the old datapath has the ports, and the new one is gone."""
        supervisor, (for_old, for_new) = self._supervisor, socket.socketpair()
        with for_old, for_new:
            self._new = supervisor.start(replace(launch, predecessor=for_new), returns_tickets=True)
            self._filling = Filling(self._new.client, launch.program.p4info)
            for_new.close()
            try:
                self._copy(for_old)
                pauses = supervisor.on_controller(self._change_over)
            except P4vsError as error:
                raise self._explained(error) from None
            finally:
                supervisor.client.journal = None
                if supervisor.instance is not self._new:
                    self._go_back()
                    supervisor.discard(self._new)
        supervisor.discard(self._old)
        return pauses

    def _explained(self, error: P4vsError) -> P4vsError:
        """How a process ended says more than a broken connection does."""
        if self._old.running.process.wait(0):
            return P4vsError("the running datapath died meanwhile")
        new = self._new.running.process
        if new.wait(_DYING_SECONDS) and not (self._killed_new and new.status == -signal.SIGKILL):
            return P4vsError(f"the new datapath {new.ending()}")
        return error

    def _go_back(self) -> None:
        self._killed_new |= not self._new.running.process.wait(0)
        self._new.kill()
        with suppress(P4vsError):  # if it is lost, it is restarted
            self._order(orders.RESUME)

    def _check_new(self) -> None:
        if not orders.passes_a_fence(self._new.client, self._messages):
            raise P4vsError("the new datapath does not send the controller's fence back; keep p4src/fence.p4 in use")

    def _catch_up(self) -> None:
        end = time.monotonic() + _CATCH_UP_SECONDS
        while self._filling.catch_up(self._journal) > _FEW_ENTRIES and time.monotonic() < end:
            pass

    def _copy(self, successor: socket.socket) -> None:
        supervisor = self._supervisor
        self._check_new()
        supervisor.on_controller(lambda: setattr(supervisor.client, "journal", self._journal))
        self._filling.from_target(self._old.client, self._old.launch.program.p4info)
        # The datapaths hand over what they have counted themselves, which leaves out what a restart began with.
        self._filling.write(MODIFY, supervisor.restored_counters + supervisor.client.mirror.defaults())
        supervisor.give_settings(self._new.client, self._settings_given)
        self._catch_up()
        self._order(orders.COPY, successor.fileno())
        self._catch_up()

    def _change_over(self) -> Pauses:
        """On the controller's thread, so nothing is written and no upcall is answered meanwhile."""
        supervisor = self._supervisor
        with supervisor.client.readers.excluded():
            supervisor.devices.catch_up(self._new.client, self._new.launch)
            self._filling.catch_up(self._journal)
            supervisor.give_settings(self._new.client, self._settings_given)
            if supervisor.client.is_down or not orders.passes_a_fence(self._old.client, self._messages):
                raise P4vsError("the running datapath does not answer")
            try:
                pauses = Pauses(*self._order(orders.MOVE))
                self._check_new()
            except P4vsError:
                self._go_back()
                raise
            orders.passes_a_fence(self._old.client, self._messages)
            supervisor.use(self._new)
        return pauses
