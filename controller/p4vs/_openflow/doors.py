"""One bridge's listeners and controllers, and the connections that came by them."""

import errno
import logging
import selectors
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from p4vs._errors import P4vsError
from p4vs._openflow.agent import Agent
from p4vs._openflow.connection import Connection
from p4vs._openflow.endpoints import Dialer, Listener
from p4vs._wire.versions import VERSIONS

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
_STANDALONE_AFTER_PROBES = 3
_STEADY_SECONDS = 2.0  # a connection that lasted this long starts the back-off anew
_SHORTEST_PROBE_SECONDS = 5.0  # for the fail mode


@dataclass(frozen=True)
class OpenFlowOptions:
    listeners: Sequence[Listener] = ()
    controllers: Sequence[Dialer] = ()
    standalone: bool = False  # the fail mode
    datapath_id: int = 1
    packet_in_limit: int = 1
    versions: Sequence[int] = VERSIONS


class Origin(NamedTuple):
    endpoint: Listener | Dialer
    since: float


class Doors:
    def __init__(self, agent: Agent, selector: selectors.BaseSelector) -> None:
        self._agent, self._selector = agent, selector
        self.options = OpenFlowOptions()
        self._servers: dict[Listener, socket.socket] = {}
        self.connections: dict[Connection, Origin] = {}
        self._last_controlled = agent.switch.clock()

    def configure(self, options: OpenFlowOptions) -> dict[Listener, P4vsError]:
        """An endpoint that it has already keeps its connections. Returns those that it could not open."""
        kept, now = {*options.listeners, *options.controllers}, self._agent.switch.clock()
        for connection, origin in list(self.connections.items()):
            session, connection.probe_seconds = connection.session, origin.endpoint.probe_seconds
            if origin.endpoint not in kept or (session and session.version not in options.versions):
                connection.close("the configuration changed")
                self._drop(connection, now)
        for listener in self._servers.keys() - kept:
            self._selector.unregister(self._servers[listener])
            self._stop_listening(listener)
        for dialer in set(self.options.controllers) - kept:
            if dialer.attempt:
                self._watch(dialer.attempt, 0)
                dialer.attempt.close()
        if not self.options.controllers:
            self._last_controlled = now
        self.options, failures = options, {}
        for listener in (each for each in options.listeners if each not in self._servers):
            try:
                self._servers[listener] = listener.open()
                self._selector.register(self._servers[listener], selectors.EVENT_READ)
            except P4vsError as error:
                failures[listener] = error
        return failures

    def _stop_listening(self, listener: Listener) -> None:
        listener.remove()  # first, since the next controller may take the path once nothing answers there
        self._servers.pop(listener).close()

    def shut(self) -> None:
        """For the end of the process: it tells the switch nothing."""
        for listener in list(self._servers):
            self._stop_listening(listener)
        for connection in self.connections:
            connection.stream.close()

    def prepare(self, now: float) -> float:
        """Returns how long it can wait for its sockets."""
        for connection in self.connections:
            self._watch(connection.stream, connection.events)
        if any(connection.can_work for connection in self.connections):
            return 0
        return min((dialer.due - now for dialer in self.options.controllers), default=float("inf"))

    def take_turns(self, ready: Mapping[Any, int], now: float) -> None:
        for listener, server in self._servers.items():
            if server in ready and (stream := listener.accept(server)):
                if len(self.connections) < MAX_CONNECTIONS:
                    self._admit(stream, listener, now)
                else:
                    stream.close()
        for dialer in self.options.controllers:
            self._dial(dialer, dialer.attempt in ready, now)
        for connection in list(self.connections):
            connection.take_turn(now, bool(ready.get(connection.stream, 0) & selectors.EVENT_READ))
            if not connection.is_open:
                self._drop(connection, now)
        if self.options.standalone or self._agent.switch.bridge.settings.standalone:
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

    def _admit(self, stream: socket.socket, endpoint: Listener | Dialer, now: float) -> None:
        is_ours, probe = isinstance(endpoint, Dialer), endpoint.probe_seconds
        connection = Connection(self._agent, stream, endpoint.text, is_ours, probe, self.options.versions)
        self.connections[connection] = Origin(endpoint, now)

    def _dial(self, dialer: Dialer, is_ready: bool, now: float) -> None:
        if dialer.attempt and (is_ready or now >= dialer.due):
            self._watch(dialer.attempt, 0)
            if not is_ready:
                dialer.fail(now, errno.ETIMEDOUT)
            elif stream := dialer.finish(now):
                log.info("%s: connected", dialer.text)
                self._admit(stream, dialer, now)
        elif now >= dialer.due:
            dialer.start(now)
            if dialer.attempt:
                self._watch(dialer.attempt, selectors.EVENT_WRITE)

    def _drop(self, connection: Connection, now: float) -> None:
        endpoint, since = self.connections.pop(connection)
        self._watch(connection.stream, 0)
        connection.stream.close()
        if isinstance(endpoint, Dialer):
            endpoint.retry(now, after_success=now - since >= _STEADY_SECONDS)

    def _follow_fail_mode(self, now: float) -> None:
        options, settings = self.options, self._agent.switch.bridge.settings
        is_controlled = any(session.is_controller for session in self._agent.sessions)
        if is_controlled or not (options.standalone and options.controllers):
            self._last_controlled = now
        probe = max([_SHORTEST_PROBE_SECONDS, *(dialer.probe_seconds for dialer in options.controllers)])
        is_alone = now - self._last_controlled >= _STANDALONE_AFTER_PROBES * probe
        if is_alone != settings.standalone:
            log.warning(
                "no controller answers, so this is a learning switch" if is_alone else "the rules are in force again"
            )
            self._agent.configure(replace(settings, standalone=is_alone))
