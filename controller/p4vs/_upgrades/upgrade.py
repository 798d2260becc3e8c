"""One upgrade. All that takes long is done while the controller and the old datapath go on serving."""

import time
from collections import deque
from collections.abc import Callable, Iterable

from finsy.proto import p4i

from p4vs._cache.datapath import MODIFY
from p4vs._errors import P4vsError
from p4vs._p4runtime.client import Client
from p4vs._switch.devices import Bound
from p4vs._upgrades import orders
from p4vs._upgrades.handover import HandoverSteps, Pauses
from p4vs._upgrades.lasting_client import Journal
from p4vs._upgrades.steward import Steward
from p4vs._upgrades.tables import Filling

_FEW_ENTRIES, _CATCH_UP_SECONDS = 500, 20


class Upgrade:
    def __init__(
        self, steward: Steward, handover: HandoverSteps, new: Client, p4info: p4i.P4Info, ports: Iterable[Bound]
    ) -> None:
        """The last three are the new datapath's."""
        self._steward, self._handover, self._messages = steward, handover, steward.messages
        self._old, self._new, self._ports = steward.client.current, new, tuple(ports)
        self._filling = Filling(new, p4info)
        self._journal: Journal = deque()
        self._settings_given: dict[tuple[int, int], int] = {}

    def run(self, old_p4info: p4i.P4Info, use_new: Callable[[], None]) -> Pauses:
        """If it raises before `use_new`, the old datapath has the ports, and the new one is dead."""
        steward = self._steward
        try:
            self._copy(old_p4info)
            return steward.on_controller(lambda: self._change_over(use_new))
        except P4vsError as error:
            raise P4vsError(death) if (death := self._handover.death()) else error from None
        finally:
            steward.client.journal = None
            if steward.client.current is not self._new:
                self._handover.go_back()

    def _check_new(self) -> None:
        if not orders.passes_a_fence(self._new, self._messages):
            raise P4vsError("the new datapath does not send the controller's fence back; keep p4src/fence.p4 in use")

    def _leave_old(self) -> None:
        """With its last packet-ins. It may have died by now, but not have gone to another controller."""
        client = self._steward.client
        if client.is_deposed or (not orders.passes_a_fence(self._old, self._messages) and client.is_deposed):
            raise P4vsError("another controller took the running datapath meanwhile; try again with its --unixctl")

    def _give_ports(self) -> None:
        self._ports = self._steward.devices.catch_up(self._new, self._ports)

    def _catch_up(self) -> None:
        end = time.monotonic() + _CATCH_UP_SECONDS
        while self._filling.catch_up(self._journal) > _FEW_ENTRIES and time.monotonic() < end:
            pass

    def _copy(self, old_p4info: p4i.P4Info) -> None:
        steward = self._steward
        self._check_new()
        self._give_ports()
        steward.on_controller(lambda: setattr(steward.client, "journal", self._journal))
        self._filling.from_target(self._old, old_p4info)
        # The datapaths hand over what they have counted themselves, which leaves out what a restart began with.
        self._filling.write(MODIFY, steward.restored_counters + steward.client.mirror.defaults())
        steward.connections.give_settings(self._new, self._settings_given)
        self._catch_up()
        self._handover.copy()
        self._catch_up()

    def _change_over(self, use_new: Callable[[], None]) -> Pauses:
        """On the controller's thread, so nothing is written and no upcall is answered meanwhile."""
        steward = self._steward
        with steward.client.readers.excluded():
            self._give_ports()
            self._filling.catch_up(self._journal)
            steward.connections.give_settings(self._new, self._settings_given)
            if steward.client.is_down or not orders.passes_a_fence(self._old, self._messages):
                raise P4vsError("the running datapath does not answer")
            try:
                pauses = self._handover.move()
                self._check_new()
                self._leave_old()
            except P4vsError:
                self._handover.go_back()
                raise
            use_new()
        return pauses
