"""What carries a live switch from one controller to the next: the saved state, and the wait for its rules."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from p4vs._cache.by_port import set_budgets
from p4vs._openflow.agent import Agent
from p4vs._p4runtime.arbitration import Candidacy
from p4vs._state.keeper import Keeper
from p4vs._switch.restore_wait import RestoreWait
from p4vs._switch.watchdog import Watchdog


@dataclass
class Continuity:
    keeper: Keeper | None = None
    candidacy: Candidacy = field(default_factory=Candidacy)
    waits: bool | None = None  # for the rules. None: if they can only come over OpenFlow.
    expects_rules: bool = False  # over OpenFlow, and has no RULES
    watchdog: Watchdog | None = None

    def __post_init__(self) -> None:
        self._wait: RestoreWait | None = None

    @contextmanager
    def carrying_on(self, agent: Agent) -> Iterator[None]:
        """Adopts what the target has, unless the rules must come first."""
        cache, keeper, now = agent.switch.cache, self.keeper, time.monotonic()
        lacks_rules = self.expects_rules and not (keeper and keeper.has_rules)
        waits = self.waits if self.waits is not None else lacks_rules and cache.leftover_megaflows > 0
        if keeper:
            keeper.begin(awaits_rules=waits)
            agent.saver, cache.on_change = keeper, keeper.note
            set_budgets(cache, agent.switch.connections, keeper.restored_budgets(cache.admission.budgets))
            cache.admission.save_budgets = keeper.save_budgets
            cache.tunnels.recall(keeper.neighbours, now)
        if waits:
            self._wait = RestoreWait(agent, now, ends_by_itself=self.waits is None)
        else:
            cache.end_wait()
        try:
            yield
        except KeyboardInterrupt:
            if keeper:
                keeper.finish()
            raise

    def tend(self, agent: Agent) -> None:
        cache, now = agent.switch.cache, time.monotonic()
        if self.watchdog:
            self.watchdog.feed(now)
        if self._wait and cache.is_waiting:
            self._wait.tend(now, cache.end_wait)
        if self._wait and not cache.is_waiting:
            self._wait = None
            if self.keeper:
                self.keeper.note_waiting(False)
        if self.keeper:
            self.keeper.tend(now, cache.tunnels.neighbours)
