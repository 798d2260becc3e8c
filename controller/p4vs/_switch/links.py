"""Follows the ports' link state. P4Runtime has no notification for it, so a thread of its own asks the target."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from p4vs._p4runtime.runtime_statistics import PortStatistics
from p4vs._switch.controller import Controller

_PERIOD_SECONDS = 0.1
_MOST_OF_THE_TIME = 0.05  # with hundreds of ports it asks less often, and leaves the interpreter to upcalls


@contextmanager
def watching_links(controller: Controller, on_change: Callable[[PortStatistics], None]) -> Iterator[None]:
    """Calls `on_change`, on the controller's thread, for each port whose link or address has changed."""
    stop = threading.Event()
    known = {port.label: (port.link_up, port.mac) for port in controller.runtime_statistics().ports}

    def watch() -> None:
        cost = 0.0
        with controller.inbox.forwarding_errors():
            while not stop.wait(max(_PERIOD_SECONDS, cost / _MOST_OF_THE_TIME)):
                start = time.thread_time()
                for port in controller.runtime_statistics().ports:
                    if known.get(port.label) != (port.link_up, port.mac):
                        known[port.label] = port.link_up, port.mac
                        controller.inbox.put(partial(on_change, port))
                cost = time.thread_time() - start

    thread = threading.Thread(target=watch, name="links", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
