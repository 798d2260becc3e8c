"""One run of a target's process, and our session with it."""

from contextlib import ExitStack, suppress
from typing import Self

from p4vs._errors import P4vsError
from p4vs._p4runtime.client import Client, Listener
from p4vs._targets.launch import Launch, Target


class Instance(ExitStack):
    def __init__(self, target: Target, launch: Launch, listener: Listener, returns_tickets: bool) -> None:
        super().__init__()
        self.launch = launch
        with ExitStack() as starting:
            self.running = starting.enter_context(target.start(launch))
            client = Client(self.running.address, listener, returns_tickets=returns_tickets)
            self.client = starting.enter_context(client)
            self.push(starting.pop_all())

    def __enter__(self) -> Self:
        return self

    def kill(self) -> None:
        self.running.process.kill()

    def discard(self) -> None:
        """However it ends."""
        with suppress(P4vsError):
            self.close()
