"""Turns one packet's flow into a megaflow.

The invariant: every packet that agrees with the flow in the bits of the mask goes through the
same rules, the same replicas are right for it, and it teaches the same lessons. Translating changes
no table: the caller decides whether the lessons are learned.
"""

from typing import NamedTuple

from p4vs._classifier.refinements import Refinements
from p4vs._flow.slots import PACKET_SLOTS, SLOTS, TYPED_BITS
from p4vs._learning import lessons
from p4vs._learning.change import Change
from p4vs._learning.lessons import Lesson, Subject
from p4vs._rules.pipeline import Pipeline
from p4vs._translation.bridge import Bridge
from p4vs._translation.dead_ends import drop_of
from p4vs._translation.drops import Dropped, Why
from p4vs._translation.frozen import Frozen
from p4vs._translation.handlers import run
from p4vs._translation.masks import with_prerequisites
from p4vs._translation.replicas import Replica
from p4vs._translation.traversal import Step, Traversal

__all__ = ["Step", "Translation", "Translator", "conclude"]

_ALL_REFINEMENTS = Refinements()
_SLOT_MASKS = tuple(slot.mask for slot in PACKET_SLOTS)
_RECIRC_ID = SLOTS["recirc_id"]
UNKNOWN_ID = "an unknown recirculation id"


class Translation(NamedTuple):
    mask: int
    replicas: tuple[Replica, ...]
    steps: tuple[Step, ...]
    error: str | None  # why the packet is dropped, if translation had to give up
    subjects: tuple[Subject, ...] = ()
    lessons: tuple[Lesson, ...] = ()
    buckets: tuple[Subject, ...] = ()  # the groups and buckets that the packet counts for, as often as it does
    acted_on: int = 0  # the bits of the mask that the replicas rest on, once the rules are given
    proofs: int = 0  # those of them for which another translation might choose others
    drop: Dropped | None = None


class Translator(Bridge):
    def __init__(self, pipeline: Pipeline, refinements: Refinements = _ALL_REFINEMENTS) -> None:
        super().__init__(pipeline, refinements)

    def translate(self, flow: int) -> Translation:
        frozen = None
        if flow & _RECIRC_ID.mask and (frozen := self.frozen_state(flow)) is None:
            return Translation(0, (), (), UNKNOWN_ID, drop=Dropped(Why.STALE_PASS))
        return self.translate_from(flow, frozen)

    def translate_from(self, flow: int, frozen: Frozen | None) -> Translation:
        """Also for a packet that an OpenFlow controller sends, whose state has no id."""
        state = Traversal(self, flow, frozen)
        run(state, frozen)
        return conclude(state)

    def frozen_state(self, flow: int) -> Frozen | None:
        return self.recirculation.states.get(_RECIRC_ID.get(flow))

    def can_cache(self, translation: Translation) -> bool:
        """A packet that hits teaches nothing, so only a megaflow with nothing new to teach may be installed."""
        taught = translation.lessons
        return translation.mask != 0 and (not taught or all(map(self.memory.knows, taught)))

    def translate_again(self, flow: int, mask: int) -> Translation | None:
        """For the megaflow of this packet and mask, after a change. None if that must go."""
        translation = self.translate(flow)
        return translation if self.can_cache(translation) and not translation.mask & ~mask else None

    def note_packet(self, steps: tuple[Step, ...], taught: tuple[Lesson, ...], now: float, change: Change) -> None:
        """A packet has gone this way: learns what it teaches, and restarts the timers that it keeps alive."""
        self.memory.credit(steps, 0, 0, now)
        self.memory.learn(taught, now, change)


def conclude(state: Traversal) -> Translation:
    mask = state.megaflow_mask()
    if state.lessons and not state.rests_on_type:
        mask &= ~TYPED_BITS  # each megaflow that learns is made anew whenever an address moves, so keep them few
    replicas = () if state.error else state.root.finish()
    written = 0
    for replica in replicas:
        written |= replica.rewrite.mask
    if written & mask:
        lean = tuple(_without_idle_writes(replica, state.view, mask) for replica in replicas)
        for before, after in zip(replicas, lean, strict=True):
            idle = before.rewrite.mask ^ after.rewrite.mask
            state.proofs |= idle & ~state.acted_on  # a wider megaflow would do the write instead
            state.acted_on |= idle
        replicas = lean
    if recirc_id := _RECIRC_ID.get(state.view):
        state.subjects.append(lessons.recirculation(recirc_id))
    subjects = tuple(dict.fromkeys(state.subjects)) if state.subjects else ()
    taught = tuple(state.lessons.values()) if state.lessons else ()
    acted_on = with_prerequisites(state.acted_on, state.view) & mask
    drop = None if replicas and replicas[0].end is None and not state.mirror_copies else drop_of(state, replicas)
    steps, buckets = tuple(state.steps), tuple(state.buckets)
    return Translation(mask, replicas, steps, state.error, subjects, taught, buckets, acted_on, state.proofs, drop)


def _without_idle_writes(replica: Replica, flow: int, mask: int) -> Replica:
    """Drops the write to a slot when the mask shows that every packet has that value already."""
    rewrite = replica.rewrite
    idle = rewrite.mask & mask & ~(rewrite.value ^ flow)
    if not idle:
        return replica
    needed = rewrite.mask ^ idle
    kept = rewrite.mask & sum(slot for slot in _SLOT_MASKS if slot & needed)
    return replica._replace(rewrite=rewrite._replace(value=rewrite.value & kept, mask=kept))
