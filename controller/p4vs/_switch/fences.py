"""Tells when the datapath has finished all that was under way."""

import time
from collections.abc import Collection

from p4vs._cache.context import context_field
from p4vs._cache.messages import Reason, Upcall
from p4vs._errors import P4vsError
from p4vs._openflow.switch import Work
from p4vs._p4runtime.packet_in import PacketIn
from p4vs._switch.controller import Controller
from p4vs._switch.inbox import Task

_RESEND_SECONDS = 0.05  # a full queue can lose a fence
_PATIENCE_SECONDS = 60


class Fences:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._placed = self._passed = time.time_ns()  # so that no fence of an earlier controller's passes for ours
        self._sent_at = 0.0
        self._activity: tuple[int, ...] = (0, 0, 0)  # the cache's, when the last fence was placed

    def note(self, upcall: Upcall) -> None:
        token = self._controller.messages.fence_of(upcall)
        if token and self._passed < token <= self._placed:
            self._passed = token

    def tend(self, now: float) -> float:
        """Returns how soon it must be called again."""
        if self._passed >= self._placed:
            return float("inf")
        if self._controller.client.is_down:  # so nothing is under way
            self._passed = self._placed
            return 0
        if now - self._sent_at >= _RESEND_SECONDS:
            self._send()
        return _RESEND_SECONDS

    def _send(self) -> None:
        self._sent_at = time.monotonic()
        self._controller.cache.upcalls.ledger.made["fences"] += 1
        self._controller.client.send(self._controller.messages.fence(self._placed))

    def _place(self) -> int:
        self._placed += 1
        self._send()
        return self._placed

    def wait(self) -> Work:
        """With no packet answered and no megaflow touched since the last fence, that one will do."""
        counts = self._controller.cache.counts
        activity = counts.upcalls, counts.revalidated, counts.injected
        if activity != self._activity:
            self._activity = activity
            self._place()
        token = self._placed
        if self._passed < token:
            yield lambda: self._passed >= token

    def drain(self, recirc_ids: Collection[int]) -> None:
        """Blocks. Drops the packets that missed with these ids, and leaves all else in the inbox, in order."""
        controller, token, start = self._controller, self._place(), time.monotonic()
        inbox, cache, kept = controller.inbox, controller.cache, list[PacketIn | Task]()
        while self._passed < token:
            if time.monotonic() - start > _PATIENCE_SECONDS:
                raise P4vsError(f"the target has not answered for {_PATIENCE_SECONDS} s; check that it still runs")
            packets, task = inbox.take(self.tend(time.monotonic()), fresh_only=True)
            kept += [*packets, task] if task else packets
            for upcall in map(controller.messages.upcall, packets):
                if upcall.reason == Reason.FENCE:
                    self.note(upcall)
                    for message in cache.upcalls.finish(upcall):
                        controller.client.send(message)
        inbox.put_back(
            item for item in kept if callable(item) or self._keeps(controller.messages.upcall(item), recirc_ids)
        )

    def _keeps(self, upcall: Upcall, recirc_ids: Collection[int]) -> bool:
        if upcall.reason == Reason.MISS and upcall.context and context_field(upcall.context, "recirc_id") in recirc_ids:
            self._controller.client.send(self._controller.cache.upcalls.resume(upcall, None))
            self._controller.cache.counts.between_rules += 1
            self._controller.cache.upcalls.ledger.drop(upcall.datapath_port, "between_rules")
            return False
        return upcall.reason != Reason.FENCE
