"""The part of an upgrade that only the parent of both datapaths can do: giving orders, and seeing how they end."""

import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Protocol

from p4vs._errors import P4vsError
from p4vs._targets.launch import Running
from p4vs._upgrades import orders

log = logging.getLogger(__name__)

_NOT_UPGRADED = "the datapath was not upgraded"
_DYING_SECONDS = 0.2


@contextmanager
def upgrading(replacing: threading.Lock) -> Iterator[None]:
    """One at a time, and with the cause of a failure in the log too."""
    if not replacing.acquire(blocking=False):
        raise P4vsError("the datapath is being upgraded or restarted already; try again when that is over")
    try:
        yield
    except P4vsError as error:
        refusal = error if str(error).startswith(_NOT_UPGRADED) else error.within(label=_NOT_UPGRADED)
        log.warning("%s", refusal)
        raise refusal from None
    finally:
        replacing.release()


class Pauses(NamedTuple):
    """In nanoseconds."""

    interfaces: int
    devices: int  # 0 if there is no DPDK port


class HandoverSteps(Protocol):
    def copy(self) -> None: ...

    def move(self) -> Pauses: ...

    def go_back(self) -> None:
        """Afterwards the old datapath has the ports, if it lives, and the new one is dead."""

    def death(self) -> str:
        """Of either datapath, unless `go_back` caused it. It says more than a broken connection does."""


class Handover:
    def __init__(self, old: Running, new: Running, successor: socket.socket) -> None:
        """The new datapath has the other end of `successor`."""
        self._old, self._new, self._successor = old, new, successor
        self._killed_new = False

    def copy(self) -> None:
        orders.order(self._old, orders.COPY, self._successor.fileno())

    def move(self) -> Pauses:
        return Pauses(*orders.order(self._old, orders.MOVE))

    def go_back(self) -> None:
        self._killed_new |= not self._new.process.wait(0)
        self._new.process.kill()
        with suppress(P4vsError):  # if it is lost, whoever watches it finds out
            orders.order(self._old, orders.RESUME)

    def cut_off_old(self) -> None:
        """Were it to stop in good order, it might tell a standby that the primary has left."""
        self._old.process.kill(waits=False)

    def death(self) -> str:
        if self._old.process.wait(0):
            return "the running datapath died meanwhile"
        new = self._new.process
        if new.wait(_DYING_SECONDS) and not (self._killed_new and new.status == -signal.SIGKILL):
            return f"the new datapath {new.ending()}"
        return ""
