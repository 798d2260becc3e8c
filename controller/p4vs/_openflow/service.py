"""Serves every OpenFlow connection from one loop, each in its turn."""

import errno
import logging
import selectors
import socket
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from p4vs._openflow.agent import Agent
from p4vs._openflow.connection import Connection
from p4vs._openflow.endpoints import Dialer, Listener

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
_PROBE_SECONDS = 5.0
_CLIENT_PROBE_SECONDS = 60.0
_STANDALONE_AFTER_SECONDS = 3 * _PROBE_SECONDS
_STEADY_SECONDS = 2.0  # a connection that lasted this long starts the back-off anew
_LONGEST_SLEEP_SECONDS = 0.5


@dataclass(frozen=True)
class OpenFlowOptions:
    listeners: Sequence[Listener] = ()
    controllers: Sequence[Dialer] = ()
    standalone: bool = False  # the fail mode
    datapath_id: int = 1
    packet_in_limit: int = 1


class Service:
    def __init__(self, agent: Agent, options: OpenFlowOptions, wake_up: int) -> None:
        """Waiting ends when the descriptor `wake_up` can be read."""
        self._agent, self._options = agent, options
        self._selector = selectors.PollSelector()
        self._selector.register(wake_up, selectors.EVENT_READ)
        self._servers: dict[socket.socket, Listener] = {}
        self._connections: dict[Connection, tuple[Dialer | None, float]] = {}  # with who made it, and when
        self._last_controlled = agent.switch.clock()
        self.dialer_count, self.seconds_waited = len(options.controllers), 0.0

    def __enter__(self) -> Self:
        try:
            for listener in self._options.listeners:
                server = listener.open()
                self._servers[server] = listener
                self._selector.register(server, selectors.EVENT_READ)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for server, listener in self._servers.items():
            listener.remove()  # first, since the next controller may take the path once nothing answers there
            server.close()
        for connection in self._connections:
            connection.stream.close()

    def serve(self, timeout: float) -> None:
        """Waits that long at most, and gives each connection one turn."""
        now = self._agent.switch.clock()
        if any(connection.can_work for connection in self._connections):
            timeout = 0
        timeout = min(timeout, _LONGEST_SLEEP_SECONDS, *(dialer.due - now for dialer in self._options.controllers))
        for connection in self._connections:
            self._watch(connection.stream, connection.events)
        ready = {key.fileobj: events for key, events in self._selector.select(max(timeout, 0))}
        before, now = now, self._agent.switch.clock()
        self.seconds_waited += (now - before) * (timeout > 0)
        for server, listener in self._servers.items():
            if server in ready and (stream := listener.accept(server)):
                self._admit(stream, listener, now)
        for dialer in self._options.controllers:
            self._dial(dialer, dialer.attempt in ready, now)
        for connection in list(self._connections):
            connection.take_turn(now, bool(ready.get(connection.stream, 0) & selectors.EVENT_READ))
            if not connection.is_open:
                self._drop(connection, now)
        if self._options.standalone:
            self._follow_fail_mode(now)

    def _watch(self, stream: socket.socket, events: int) -> None:
        key = self._selector.get_map().get(stream)
        if not events:
            if key:
                self._selector.unregister(stream)
        elif not key:
            self._selector.register(stream, events)
        elif key.events != events:
            self._selector.modify(stream, events)

    def _admit(self, stream: socket.socket, listener: Listener, now: float) -> None:
        if len(self._connections) >= MAX_CONNECTIONS:
            stream.close()
        else:
            probe = 0 if listener.is_local else _CLIENT_PROBE_SECONDS
            self._connections[Connection(self._agent, stream, listener.text, False, probe)] = None, now

    def _dial(self, dialer: Dialer, is_ready: bool, now: float) -> None:
        if dialer.attempt and (is_ready or now >= dialer.due):
            self._watch(dialer.attempt, 0)
            if not is_ready:
                dialer.fail(now, errno.ETIMEDOUT)
            elif stream := dialer.finish(now):
                log.info("%s: connected", dialer.text)
                self._connections[Connection(self._agent, stream, dialer.text, True, _PROBE_SECONDS)] = dialer, now
        elif now >= dialer.due:
            dialer.start(now)
            if dialer.attempt:
                self._watch(dialer.attempt, selectors.EVENT_WRITE)

    def _drop(self, connection: Connection, now: float) -> None:
        dialer, since = self._connections.pop(connection)
        self._watch(connection.stream, 0)
        connection.stream.close()
        if dialer:
            dialer.retry(now, after_success=now - since >= _STEADY_SECONDS)

    def _follow_fail_mode(self, now: float) -> None:
        if not self._options.controllers or any(session.is_controller for session in self._agent.sessions):
            self._last_controlled = now
        is_alone, settings = (
            now - self._last_controlled >= _STANDALONE_AFTER_SECONDS,
            self._agent.switch.cache.translator.settings,
        )
        if is_alone != settings.standalone:
            log.warning(
                "no controller answers, so this is a learning switch" if is_alone else "the rules are in force again"
            )
            self._agent.configure(replace(settings, standalone=is_alone))
