"""A traversal that takes known stretches whole. Its results are those of the plain one, bit for bit."""

from functools import partial

from p4vs._flow.slots import FRAG_ANY
from p4vs._translation.stretches import Lookup, Stretch
from p4vs._translation.traversal import MAX_DEPTH, MAX_RESUBMITS, Step, Traversal

_FAR_FROM_THE_LIMIT = MAX_RESUBMITS - 256  # a stretch visits no table twice
_new_step = partial(tuple.__new__, Step)  # three times as fast as the constructor


class HurriedTraversal(Traversal):
    recalls = True

    def enter(self, table: int, depth: int, in_port: int | None = None, exchange: int = 0) -> None:
        may_hurry = 0 < len(self.steps) < _FAR_FROM_THE_LIMIT and depth < MAX_DEPTH and self.rests_on_type
        if may_hurry and not (in_port is not None or exchange or self.needs_parsing or self.flow & FRAG_ANY):
            unknown = self.unread & self.own | self.undecided() if self.derived else self.unread & self.own
            stretch = self.bridge.stretches.find(table, self.flow, unknown)
            if stretch and stretch.actions <= self.actions_left:
                self._take(stretch, depth)
                return
        Traversal.enter(self, table, depth, in_port, exchange)

    def _take(self, stretch: Stretch, depth: int) -> None:
        steps = self.steps
        for lookups, value, bits in stretch.legs:
            flow, own, derived = self.flow, self.own, self.derived
            constants = flow ^ flow & (own | derived if derived else own)
            if derived and (decided := derived & ~self.undecided()):
                self._note_with_copies(lookups, constants, decided)
            else:
                for table, rule, _ in lookups:
                    steps.append(_new_step((table, rule, own, constants, 0, derived)))
            if bits:
                self.write(value, bits)
        self.actions_left -= stretch.actions
        table, rule, _ = lookups[-1]
        if rule is not None:
            self.frames.append((iter(rule.actions), table, rule, depth))

    def _note_with_copies(self, lookups: list[Lookup], constants: int, decided: int) -> None:
        """A copy of bits that have been read is a constant to each table that matches it."""
        flow, own, derived, seen = self.flow, self.own, self.derived, 0
        for table, rule, matched in lookups:
            if here := decided & matched:
                self.steps.append(_new_step((table, rule, own, constants | flow & here, 0, derived ^ here)))
                seen |= here
            else:
                self.steps.append(_new_step((table, rule, own, constants, 0, derived)))
        if seen:
            self.pin_proof(self.sources_of(seen))
