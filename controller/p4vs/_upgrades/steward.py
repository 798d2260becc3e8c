"""What a controller keeps so that it can go on with another datapath, whoever starts that."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

from finsy.proto import p4r

from p4vs._cache.messages import Messages
from p4vs._conntrack.runtime_table import RuntimeTable
from p4vs._errors import P4vsError
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.packet_in import PacketIn
from p4vs._switch.controller import Controller
from p4vs._switch.inbox import Inbox
from p4vs._upgrades.carried_statistics import CarriedStatistics
from p4vs._upgrades.fit import Fit
from p4vs._upgrades.handover import upgrading
from p4vs._upgrades.lasting_client import LastingClient
from p4vs_compiler.p4c import P4Program

log = logging.getLogger(__name__)

Result = TypeVar("Result")


class Steward:
    def __init__(self, client: LastingClient, program: P4Program, messages: Messages, inbox: Inbox) -> None:
        self.client, self.messages, self._inbox = client, messages, inbox
        self.statistics = CarriedStatistics(self.client)
        self.restored_counters: list[p4r.Entity] = []
        self.restarts = self.upgrades = 0
        self._fit, self._replacing = Fit(program, messages), threading.Lock()

    def watch(self, controller: Controller) -> None:
        assert isinstance(controller.connections, RuntimeTable)
        self.connections, self.devices = controller.connections, controller.devices
        self.devices.on_removal = self.statistics.note_removal

    def on_controller(self, task: Callable[[], Result]) -> Result:
        """From another thread, which waits for it."""
        outcome = Future[Result]()

        def run() -> None:
            try:
                outcome.set_result(task())
            except Exception as error:
                outcome.set_exception(error)

        self._inbox.put(run)
        return outcome.result()

    def _take_packets(self, item: PacketIn | P4vsError) -> None:
        """The end of a datapath that is not in use yet is for whoever started it to find."""
        if not isinstance(item, P4vsError):
            self.client.listener(item)

    def _use_client(self, client: Client) -> None:
        """On the controller's thread, with the client's readers excluded."""
        self.statistics.carry()
        self.client.use(client)

    @contextmanager
    def _upgrading(self) -> Iterator[None]:
        with upgrading(self._replacing):
            yield
            self.upgrades += 1
            log.info("upgraded the datapath; P4Runtime at %s", self.client.address)
