"""The thread that hands each new configuration to the switch, and writes back how it stands."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Protocol

from p4vs._errors import P4vsError
from p4vs._netlink import ADDRESSES_AND_ROUTES, LINKS, NetworkWatch
from p4vs._ovsdb.database import Database
from p4vs._ovsdb.host_network import HostNetwork, read_host_network
from p4vs._ovsdb.rows import Configuration, Status

log = logging.getLogger(__name__)

RETRY_SECONDS = 2  # for what could not be opened
_STATISTICS_MS = 5000
_BETWEEN_WRITES_SECONDS = 0.05  # so that a flapping link cannot keep the server busy


class Wish(NamedTuple):
    configuration: Configuration
    network: HostNetwork


class Configurable(Protocol):
    """Both run on the follower's thread."""

    def apply(self, wish: Wish) -> bool:
        """When it returns, packets go by the configuration. False if trying again may achieve more."""

    def status(self, with_statistics: bool) -> Status: ...


def _statistics_seconds(configuration: Configuration) -> float:
    text = configuration.other_config.get("stats-update-interval", "")
    return max(int(text) if text.isascii() and text.isdecimal() and len(text) < 10 else 0, _STATISTICS_MS) / 1000


class Follower:
    def __init__(self, database: Database, network: HostNetwork) -> None:
        self._network = network
        self._database, self._bell = database, os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._stopping = self._is_lost = False
        self._has_status = True  # that the database lacks
        self._applied: Wish | None = None
        self._retry_at, self._statistics_at = float("inf"), 0.0

    def note_status(self) -> None:
        """From any thread, when there is something to write."""
        self._has_status = True
        os.eventfd_write(self._bell, 1)

    @contextmanager
    def following(self, switch: Configurable, on_fault: Callable[[BaseException], None]) -> Iterator[None]:
        def follow() -> None:
            try:
                with NetworkWatch(LINKS | ADDRESSES_AND_ROUTES) as watch:
                    self._follow(switch, watch)
            except Exception as error:
                on_fault(error)

        threading.Thread(target=follow, name="ovsdb", daemon=True).start()
        try:
            yield
        finally:
            self._stopping = True
            os.eventfd_write(self._bell, 1)

    def _follow(self, switch: Configurable, watch: NetworkWatch) -> None:
        is_stale = not self._read_network(failed_before=False)  # again, now that the watch misses nothing
        while not self._stopping:
            with suppress(BlockingIOError):
                os.eventfd_read(self._bell)
            configuration = self._database.configuration()
            self._note_connection(self._database.is_ours)
            if watch.has_news() or is_stale:  # after the database, which may name an interface made just before
                is_stale = not self._read_network(is_stale)
            if known := configuration or (self._applied and self._applied.configuration):
                self._apply(switch, Wish(known, self._network))
            if configuration and self._write(switch, configuration):
                time.sleep(0 if self._database.configuration() != configuration else _BETWEEN_WRITES_SECONDS)
                continue
            due = min(self._retry_at, self._statistics_at if configuration else float("inf"))
            self._database.wait(min(due - time.monotonic(), RETRY_SECONDS), (self._bell, watch.fileno()))

    def _read_network(self, failed_before: bool) -> bool:
        """The host may be out of memory or processes for a while, which is no reason to stop forwarding."""
        try:
            self._network = read_host_network()
        except (P4vsError, OSError, ValueError) as error:
            if not failed_before:
                log.warning("cannot read the host's interfaces and routes (%s); still trying", error)
            return False
        return True

    def _note_connection(self, is_ours: bool) -> None:
        if is_ours == self._is_lost:
            self._is_lost, self._has_status, self._statistics_at = not is_ours, True, 0
            if is_ours:
                log.info("%s: connected again", self._database.address)
            else:
                log.warning("%s: lost; the bridges stay as they are until it is back", self._database.address)

    def _apply(self, switch: Configurable, wish: Wish) -> None:
        if wish == self._applied and time.monotonic() < self._retry_at:
            return
        self._applied, self._has_status = wish, True
        try:
            is_whole = switch.apply(wish)
        except P4vsError as error:
            log.warning("the configuration is not in force yet: %s", error)
            is_whole = False
        self._retry_at = float("inf") if is_whole else time.monotonic() + RETRY_SECONDS

    def _write(self, switch: Configurable, configuration: Configuration) -> bool:
        """Whether it tried to."""
        with_statistics = time.monotonic() >= self._statistics_at
        if not (self._has_status or with_statistics):
            return False
        if with_statistics:
            self._statistics_at = time.monotonic() + _statistics_seconds(configuration)
        self._has_status = False
        try:
            status = switch.status(with_statistics)
        except P4vsError as error:
            log.warning("the status cannot be written yet: %s", error)
            self._statistics_at = time.monotonic() + RETRY_SECONDS
            return False
        if not self._database.write(status):
            self._has_status = True
        return True
