"""Serves the OpenFlow connections of every bridge from one loop."""

import selectors
from typing import Self

from p4vs._openflow.agent import Agent
from p4vs._openflow.doors import Doors, OpenFlowOptions

__all__ = ["OpenFlowOptions", "Service"]

_LONGEST_SLEEP_SECONDS = 0.5


class Service:
    def __init__(self, agent: Agent, options: OpenFlowOptions, wake_up: int) -> None:
        """Waiting ends when the descriptor `wake_up` can be read."""
        self._clock, self._options = agent.switch.clock, options
        self._selector = selectors.PollSelector()
        self._selector.register(wake_up, selectors.EVENT_READ)
        self._all_doors: list[Doors] = []
        self._first = self.add(agent)
        self.seconds_waited = 0.0

    def __enter__(self) -> Self:
        try:
            for error in self._first.configure(self._options).values():
                raise error
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for doors in self._all_doors:
            doors.shut()

    @property
    def dialer_count(self) -> int:
        return sum(len(doors.options.controllers) for doors in self._all_doors)

    def add(self, agent: Agent) -> Doors:
        self._all_doors.append(doors := Doors(agent, self._selector))
        return doors

    def remove(self, doors: Doors) -> None:
        doors.configure(OpenFlowOptions())
        self._all_doors.remove(doors)

    def serve(self, timeout: float) -> None:
        """Waits that long at most, and gives each connection one turn."""
        before = self._clock()
        timeout = min(timeout, _LONGEST_SLEEP_SECONDS, *(doors.prepare(before) for doors in self._all_doors))
        ready = {key.fileobj: events for key, events in self._selector.select(max(timeout, 0))}
        now = self._clock()
        self.seconds_waited += (now - before) * (timeout > 0)
        for doors in self._all_doors:
            doors.take_turns(ready, now)
