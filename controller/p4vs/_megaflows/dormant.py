"""Megaflows that went because what they teach stopped being true.

When an address moves back, its first packet brings back all its megaflows, and the rest need no upcall.
"""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, TypeVar

from p4vs._learning.lessons import Subject
from p4vs._megaflows.records import Record
from p4vs._translation.translator import Translation, Translator

_MOST_A_SUBJECT = 32  # it bounds the work that a flapping address causes
_MOST_SUBJECTS = 8192

Key = TypeVar("Key")


class Dormant:
    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._flows = OrderedDict[Subject, dict[int, float]]()  # each with the time that it went; the latest last

    def __len__(self) -> int:
        return sum(map(len, self._flows.values()))

    def add(self, megaflow: Record, now: float) -> None:
        for lesson in megaflow.lessons:
            _make_room(self._flows, lesson.subject, _MOST_SUBJECTS)
            flows = self._flows.setdefault(lesson.subject, {})
            _make_room(flows, megaflow.flow, _MOST_A_SUBJECT)
            flows[megaflow.flow] = now
            self._flows.move_to_end(lesson.subject)

    def expire(self, now: float) -> None:
        """Most subjects never change again, so `wake` would never come to their flows."""
        while self._flows and all(now - since > self._patience for since in next(iter(self._flows.values())).values()):
            self._flows.popitem(last=False)

    def wake(self, subjects: Iterable[Subject], translator: Translator, now: float) -> list[tuple[int, Translation]]:
        """Those that can be installed again, now that these have changed."""
        woken = []
        for flows in filter(None, map(self._flows.get, subjects)):
            for flow, since in list(flows.items()):
                if now - since > self._patience:
                    del flows[flow]
                elif translator.can_cache(translation := translator.translate(flow)):
                    del flows[flow]
                    woken.append((flow, translation))
        return woken


def _make_room(entries: dict[Key, Any], key: Key, most: int) -> None:
    if key not in entries and len(entries) >= most:
        del entries[next(iter(entries))]
