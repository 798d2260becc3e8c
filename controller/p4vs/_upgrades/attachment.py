"""A controller's part in the upgrade of a datapath that `p4vs datapath` runs."""

from functools import partial
from pathlib import Path
from typing import Self

from p4vs._cache.messages import Messages
from p4vs._errors import P4vsError
from p4vs._p4runtime.client import Client
from p4vs._p4runtime.runtime_statistics import read_runtime_statistics
from p4vs._switch.devices import bound_in
from p4vs._switch.inbox import Inbox
from p4vs._upgrades.handover import Pauses
from p4vs._upgrades.lasting_client import LastingClient
from p4vs._upgrades.offer import OfferedHandover, address_in
from p4vs._upgrades.steward import Steward
from p4vs._upgrades.upgrade import Upgrade
from p4vs_compiler.p4c import P4Program


class Attachment(Steward):
    def __init__(self, first: Client, program: P4Program, messages: Messages, inbox: Inbox) -> None:
        super().__init__(LastingClient(first, fills_mirror=False), program, messages, inbox)
        self._p4info = program.p4info

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.current.close()

    def follow(self, folder: Path, old_pid: int) -> Pauses:
        with self._upgrading():
            if self.statistics().process.get("pid") != old_pid:
                raise P4vsError(f"this controller has another datapath, at {self.client.address}; check --datapath")
            handover, old = OfferedHandover(folder), self.client.current
            new = Client(address_in(folder), self._take_packets, election_id=old.election_id)
            new.address = old.address  # in messages, since it will serve there too
            try:
                return self._hand_over(handover, new.__enter__())
            finally:
                (old if self.client.current is new else new).close()

    def _hand_over(self, handover: OfferedHandover, new: Client) -> Pauses:
        program = new.loaded_program()
        assert program
        self._fit.check(program)
        self.on_controller(self.connections.recall_settings)
        upgrade = Upgrade(self, handover, new, program.p4info, bound_in(read_runtime_statistics(new).ports))
        return upgrade.run(self._p4info, partial(self._use, handover, new, program))

    def _use(self, handover: OfferedHandover, new: Client, program: P4Program) -> None:
        self._use_client(new)
        self._p4info = program.p4info
        handover.accept()  # before anything is written that the old one would lack
