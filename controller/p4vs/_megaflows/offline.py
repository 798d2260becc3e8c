"""The megaflows that packets would leave in an empty cache. It learns as a switch does, but nothing ages."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from p4vs._kernel.loading import load_kernel
from p4vs._learning.change import Change
from p4vs._megaflows.records import Record, Records
from p4vs._translation.passes import MAX_PASSES_IN_ALL, Pass, next_passes
from p4vs._translation.translator import Translation, Translator


@dataclass(slots=True, eq=False)
class Needed(Record):
    translation: Translation
    packets: int = 0


class OfflineCache:
    def __init__(self, translator: Translator, ct_next: Iterable[int] = ()) -> None:
        """`ct_next` has the `ct_state` that each `ct` of a packet gives in turn."""
        self.translator, self._ct_next = translator, tuple(ct_next)
        self.records: Records[Needed] = Records()
        self.hits = self.misses = 0  # of passes
        self._in_order: dict[Needed, None] = {}
        translator.memory.start(0)
        load_kernel()

    def __iter__(self) -> Iterator[Needed]:
        """The oldest first."""
        return iter(self._in_order)

    def receive(self, flow: int, frame: bytes | None = None) -> list[Needed]:
        """Takes a packet through all its passes. Returns the megaflows that it added."""
        waiting, states, added = deque([Pass(flow, frame)]), iter(self._ct_next), list[Needed]()
        for _ in range(MAX_PASSES_IN_ALL):
            if not waiting:
                break
            packet = waiting.popleft()
            if megaflow := self.records.lookup(packet.flow):
                self.hits += 1
                megaflow.packets += 1
                translation = megaflow.translation
            else:
                self.misses += 1
                translation = self.translator.translate(packet.flow)
                added += self._install(packet.flow, translation)
            waiting += next_passes(packet, translation.replicas, states)
        return added

    def _install(self, flow: int, translation: Translation) -> list[Needed]:
        if not self.translator.can_cache(translation):
            self._learn(translation)
            translation = self.translator.translate(flow)
            if not self.translator.can_cache(translation):
                return []
        megaflow = self.records.insert(Needed(flow, translation.mask, translation, packets=1), translation)
        self._in_order[megaflow] = None
        return [megaflow]

    def _learn(self, taught: Translation) -> None:
        change = Change()
        self.translator.note_packet(taught.steps, taught.lessons, 0, change)
        for megaflow in self.records.touched_by(change):
            if translation := self.translator.translate_again(megaflow.flow, megaflow.mask):
                megaflow.translation = translation._replace(mask=megaflow.mask)
                self.records.move(megaflow, translation)
            else:
                self.records.remove(megaflow)
                del self._in_order[megaflow]
