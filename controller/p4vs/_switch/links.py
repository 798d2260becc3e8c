"""Follows the ports' link state. P4Runtime has no notification for it, so a thread of its own asks the target.

It asks at once when Linux tells of a change to an interface, since a bond or a group is losing packets meanwhile.
Its reads also keep fresh the counts that outlive a target which dies.
"""

import select
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from p4vs._netlink import LINKS, NetworkWatch
from p4vs._switch.controller import Controller

_PERIOD_SECONDS = 0.1
_MOST_OF_THE_TIME = 0.05  # with hundreds of ports it asks less often, and leaves the interpreter to upcalls


@contextmanager
def watching_links(controller: Controller, on_change: Callable[[], None]) -> Iterator[None]:
    """Calls `on_change`, on the controller's thread, when a port's link or address has changed."""
    stop = threading.Event()

    def links() -> list[tuple[int, bool, int]]:
        return [(port.label, port.link_up, port.mac) for port in controller.runtime_statistics().ports]

    def watch() -> None:
        cost, known = 0.0, list[tuple[int, bool, int]]()
        with controller.inbox.forwarding_errors(), NetworkWatch(LINKS) as linux:
            (news := select.poll()).register(linux, select.POLLIN)
            while not stop.wait(rest := cost / _MOST_OF_THE_TIME):
                if news.poll(max(_PERIOD_SECONDS - rest, 0) * 1000):
                    linux.has_news()
                if stop.is_set():
                    return
                start = time.thread_time()
                if known != (known := links()):
                    controller.inbox.put(on_change)
                cost = time.thread_time() - start

    thread = threading.Thread(target=watch, name="links", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
