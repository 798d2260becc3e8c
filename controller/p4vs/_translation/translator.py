"""Turns one packet's flow into a megaflow.

The invariant: every packet that agrees with the flow in the bits of the mask goes through the
same rules, and the same replicas are right for it.
"""

from typing import NamedTuple

from p4vs._classifier.classifier import Classifier
from p4vs._classifier.refinements import Refinements
from p4vs._flow.slots import PACKET_SLOTS
from p4vs._rules.pipeline import Pipeline
from p4vs._translation.handlers import HANDLERS, run
from p4vs._translation.replicas import NO_REWRITE, Replica
from p4vs._translation.traversal import Step, Traversal

__all__ = ["Step", "Translation", "Translator", "conclude"]

_ALL_REFINEMENTS = Refinements()
_SLOT_MASKS = tuple(slot.mask for slot in PACKET_SLOTS)


class Translation(NamedTuple):
    mask: int  # packet slots only
    replicas: tuple[Replica, ...]
    steps: tuple[Step, ...]
    error: str | None  # why the packet is dropped, if translation had to give up


class Translator:
    def __init__(self, pipeline: Pipeline, refinements: Refinements = _ALL_REFINEMENTS) -> None:
        self.pipeline = pipeline
        self.refinements = refinements
        self.ports = {number: Replica(number, NO_REWRITE) for number in sorted(pipeline.ports)}
        self.tables: dict[int, Classifier] = {}
        for rule in pipeline.rules:
            if rule.table not in self.tables:
                self.tables[rule.table] = Classifier(refinements)
            self.tables[rule.table].insert(rule)

    def translate(self, flow: int) -> Translation:
        state = Traversal(self.tables, self.ports, flow)
        run(state, HANDLERS)
        return conclude(state)


def conclude(state: Traversal) -> Translation:
    mask = state.megaflow_mask()
    replicas = [] if state.error else state.replicas
    if state.fixed & mask:
        replicas = [_without_idle_writes(replica, state.original, mask) for replica in replicas]
    return Translation(mask, tuple(replicas), tuple(state.steps), state.error)


def _without_idle_writes(replica: Replica, flow: int, mask: int) -> Replica:
    """Drops the write to a slot when the mask shows that every packet has that value already."""
    rewrite = replica.rewrite
    idle = rewrite.mask & mask & ~(rewrite.value ^ flow)
    if not idle:
        return replica
    needed = rewrite.mask ^ idle
    kept = rewrite.mask & sum(slot for slot in _SLOT_MASKS if slot & needed)
    return Replica(replica.port, rewrite._replace(value=rewrite.value & kept, mask=kept))
