"""Gives snapshots to other threads, so that however many ask, and however often, the controller spends little."""

import json
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from p4vs._errors import P4vsError
from p4vs._monitoring.snapshot import COMMAND, WITH_FLOWS, Snapshot

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 8  # under Prometheus's timeout
MOST_OF_THE_TIME = 0.05
_FRESH_SECONDS = 0.1


class Observer:
    def __init__(self, collect: Callable[[bool], Snapshot], submit: Callable[[Callable[[], None]], None]) -> None:
        """`submit` runs a task on the controller's thread."""
        self._collect, self._submit = collect, submit
        self._lock = threading.Lock()
        self._latest: dict[bool, Future[Snapshot]] = {}  # without flows, and with
        self._fresh_until: dict[bool, float] = {}

    def _gather(self, with_flows: bool, answer: Future[Snapshot]) -> None:
        start = time.thread_time()
        try:
            snapshot = self._collect(with_flows)
        except P4vsError as error:
            answer.set_exception(error)
        except Exception:
            log.exception("a snapshot met a fault in p4vs; please report it")
            answer.set_exception(P4vsError("the snapshot met a fault in p4vs; the switch's log has the details"))
        else:
            rest = max(_FRESH_SECONDS, (time.thread_time() - start) / MOST_OF_THE_TIME)
            self._fresh_until[with_flows] = time.monotonic() + rest
            answer.set_result(snapshot)

    def snapshot(self, with_flows: bool = False) -> Snapshot:
        """The one under way, or the last while it is fresh, or else a new one."""
        with self._lock:
            latest = self._latest.get(with_flows)
            if not latest or (latest.done() and time.monotonic() >= self._fresh_until.get(with_flows, 0)):
                latest = self._latest[with_flows] = new = Future[Snapshot]()
                self._submit(lambda: self._gather(with_flows, new))
        try:
            return latest.result(PATIENCE_SECONDS)
        except TimeoutError:
            raise P4vsError(
                f"the controller has not got to this request in {PATIENCE_SECONDS} s; "
                "it waits for its target, or is far behind, so see that both processes run"
            ) from None

    def command(self, arguments: Sequence[str]) -> str:
        if list(arguments) not in ([], [WITH_FLOWS]):
            raise P4vsError(f"write {COMMAND} [{WITH_FLOWS}]")
        return json.dumps(self.snapshot(bool(arguments))) + "\n"
