"""A new datapath that `p4vs datapath` has started, as it is offered to the controller.

The controller may lack root, so it never names a program to run. It gets a folder with two sockets: the new datapath's
P4Runtime, and one that takes the steps of the handover.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from p4vs._control_socket import run_command, serving_commands
from p4vs._errors import P4vsError
from p4vs._upgrades.handover import Handover, Pauses

FOLLOW = "datapath/follow"  # the controller's command: FOLDER, and the process id of the old datapath
_STEPS, _P4RUNTIME = "steps", "p4runtime"


def address_in(folder: Path) -> str:
    return f"unix:{folder / _P4RUNTIME}"


class Offer:
    """The side of `p4vs datapath`. Unless the controller accepts it before it ends, the old datapath carries on."""

    def __init__(self, handover: Handover, folder: Path) -> None:
        self._handover, self._folder = handover, folder
        self._one_step, self._has_moved, self._is_over = threading.Lock(), False, False
        self.is_accepted = False

    @contextmanager
    def open_to(self, user: int) -> Iterator[None]:
        steps = {
            "copy": self._handover.copy,
            "move": self._move,
            "go-back": self._go_back,
            "death": self._handover.death,
            "accept": self._accept,
        }
        try:
            with serving_commands(self._folder / _STEPS, {name: partial(self._take, steps[name]) for name in steps}):
                self._give_to(user)
                yield
        finally:
            with self._one_step:
                self._is_over = True
                (self._folder / _P4RUNTIME).unlink(missing_ok=True)
                if not self.is_accepted:
                    self._handover.go_back()

    def _give_to(self, user: int) -> None:
        try:
            for name in (_STEPS, _P4RUNTIME):
                os.chown(self._folder / name, user, -1)
            self._folder.chmod(0o711)
        except OSError as error:
            raise P4vsError(f"cannot offer it to user {user}, whose controller that is ({error.strerror})") from None

    def _take(self, step: Callable[[], str | None], _: Sequence[str]) -> str:
        with self._one_step:
            if self._is_over or self.is_accepted:
                raise P4vsError("the upgrade is over")
            return step() or ""

    def _move(self) -> str:
        pauses, self._has_moved = self._handover.move(), True
        return " ".join(map(str, pauses))

    def _go_back(self) -> None:
        self._has_moved = False
        self._handover.go_back()

    def _accept(self) -> None:
        if not self._has_moved:
            raise P4vsError("the new datapath does not have the ports")
        self.is_accepted = True
        self._handover.cut_off_old()


class OfferedHandover:
    """The controller's side."""

    def __init__(self, folder: Path) -> None:
        if not os.access(folder / _STEPS, os.W_OK):
            raise P4vsError(f"the controller cannot reach {folder}; run it on the datapath's host, with the same /tmp")
        self._take = partial(run_command, folder / _STEPS, arguments=())

    def copy(self) -> None:
        self._take("copy")

    def move(self) -> Pauses:
        return Pauses(*map(int, self._take("move").split()))

    def go_back(self) -> None:
        with suppress(P4vsError):  # then the offer is over, and has gone back itself
            self._take("go-back")

    def death(self) -> str:
        with suppress(P4vsError):
            return self._take("death")
        return ""

    def accept(self) -> None:
        self._take("accept")
