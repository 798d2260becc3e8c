"""The datapath of `p4vs datapath`, whose controller is another process."""

import logging
import socket
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from p4vs._control_socket import run_command
from p4vs._errors import P4vsError
from p4vs._targets.launch import Launch, Running, Target
from p4vs._upgrades import orders
from p4vs._upgrades.handover import Handover, upgrading
from p4vs._upgrades.offer import FOLLOW, Offer, address_in
from p4vs_compiler.p4c import P4Program

log = logging.getLogger(__name__)

_CONTROLLER_SECONDS = 600


def _user_of(controller: Path) -> int:
    run_command(controller, "list-commands", [], _CONTROLLER_SECONDS)  # before a datapath is started in vain
    return controller.stat().st_uid


class LoneDatapath:
    def __init__(self, target: Target, launch: Launch, on_listening: Callable[[], None]) -> None:
        self._target, self.launch, self._on_listening = target, launch, on_listening
        self.upgrades = 0
        self._replacing, self._stack = threading.Lock(), ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.running = stack.enter_context(self._target.start(self.launch))
            self._on_listening()
            self._stack = stack.pop_all()
        self.address = self.running.address
        self.launch = replace(self.launch, address=self.address, binary=self.running.binary, is_again=True)
        return self

    def __exit__(self, *details: object) -> None:
        self._stack.__exit__(*details)  # type: ignore[arg-type]

    def death(self) -> P4vsError:
        """Waits for that of a datapath which nothing has replaced."""
        while True:
            watched = self.running
            watched.process.wait(None)
            with self._replacing:
                if watched is self.running:
                    return watched.process.death()

    def upgrade(self, controller: Path, binary: Path, program: P4Program, source: Path | None) -> str:
        """Returns the controller's answer."""
        with upgrading(self._replacing):
            if self.launch.credentials:
                self.launch.credentials.context(self.address, is_server=True)
            answer = self._hand_over(controller, replace(self.launch, binary=binary, program=program, source=source))
            fault = self._listen()
        if fault:
            log.error("%s", fault)
            raise P4vsError(fault)
        log.info("upgraded the datapath; P4Runtime at %s", self.address)
        return answer

    def _hand_over(self, controller: Path, launch: Launch) -> str:
        user, (for_old, for_new), old = _user_of(controller), socket.socketpair(), self.running
        with for_old, for_new, ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="p4vs-")))
            successor = replace(launch, predecessor=for_new, interim=address_in(folder))
            new = stack.enter_context(self._target.start(successor))
            for_new.close()
            offer, answer = Offer(Handover(old, new, for_old), folder), "upgraded\n"
            try:
                with offer.open_to(user):
                    answer = run_command(controller, FOLLOW, [str(folder), str(old.process.pid)], _CONTROLLER_SECONDS)
            except P4vsError:
                if not offer.is_accepted:  # else the controller died only afterwards
                    raise
            if not offer.is_accepted:
                raise P4vsError(f"{controller} is not the control socket of a controller; check --unixctl")
            self._replace(new, launch, stack.pop_all())
        return answer

    def _replace(self, new: Running, launch: Launch, stack: ExitStack) -> None:
        old, old_stack = self.running, self._stack
        self.running, self.launch, self._stack = new, launch, stack
        self.upgrades += 1
        old.process.kill()
        with suppress(P4vsError):  # which says that it was killed
            old_stack.close()

    def _listen(self) -> str:
        try:
            orders.order(self.running, orders.OPEN)
            self._on_listening()
        except P4vsError as error:
            return f"the datapath was upgraded, but no other controller can reach it until the next upgrade: {error}"
        return ""
