"""When the rules count as back, so that the megaflows of an earlier controller can be judged by them."""

import logging
from collections.abc import Callable

from p4vs._openflow.agent import Agent

log = logging.getLogger(__name__)

QUIET_SECONDS = 3  # after the last change
FIRST_RULE_SECONDS = 10  # after a controller has connected, since it may have no rules to send
LONGEST_SECONDS = 60


class RestoreWait:
    def __init__(self, agent: Agent, now: float, ends_by_itself: bool) -> None:
        self._agent, self._ends_by_itself = agent, ends_by_itself
        self._latest_end = self._end = now + LONGEST_SECONDS
        self._changes = agent.changes
        until = "`flow-restore-wait false` on the control socket"
        until = f"the rules have come and been still for {QUIET_SECONDS} s, or {until}" if ends_by_itself else until
        log.info("the target forwards by its caches alone, and new flows are dropped, until %s", until)

    def tend(self, now: float, finish: Callable[[], None]) -> None:
        if self._agent.changes != self._changes:
            self._changes, self._end = self._agent.changes, now + QUIET_SECONDS
        elif any(session.is_controller for session in self._agent.all_sessions()):
            self._end = min(self._end, now + FIRST_RULE_SECONDS)
        if self._ends_by_itself and now >= min(self._end, self._latest_end):
            finish()
