"""Translates a compiled entry again after a change, for the packets on which it wins.

Those packets stay the same, so what its lookups showed still holds: no rule that they passed over matches.
"""

from collections.abc import Iterable

from p4vs._ahead.cubes import HOLE, Cube
from p4vs._ahead.explorer import Derivation, Explorer, Grounds, Undecided
from p4vs._ahead.lookups import Filter, Lookups
from p4vs._classifier.flow_table import FlowTable
from p4vs._learning.change import Change
from p4vs._rules.rule import Rule
from p4vs._translation.bridge import Bridge
from p4vs._translation.translator import Translation
from p4vs._translation.traversal import Step

NO_LONGER_COMPILES = Translation(0, (), (), None)


class History:
    """What has changed since the oldest entry was compiled, by the number of the change."""

    def __init__(self) -> None:
        self.now = 0
        self.added: dict[Rule, int] = {}
        self.changed: dict[int, int] = {}  # tables where a lookup may find another rule
        self.reordered: dict[int, int] = {}
        self.conjunctive: dict[int, int] = {}
        self.lookups = Lookups()

    def note(self, change: Change) -> None:
        self.now += 1
        for kind, rule, *_ in change.events:
            if kind == "added":
                self.added[rule] = self.now
            elif kind == "removed":
                self.added.pop(rule, None)
            if rule.table in change.conjunctive:
                self.conjunctive[rule.table] = self.now
            if kind != "modified" or rule.table in change.conjunctive:
                self.changed[rule.table] = self.now
        for table in change.reordered:
            self.changed[table] = self.reordered[table] = self.now
        self.lookups = Lookups()

    def forget(self) -> None:
        """For when every entry has been compiled anew."""
        self.added.clear()


def _ways_to(step: Step, grounds: Grounds) -> set[Derivation]:
    """How its undecided bits may have been made. A step that came since compiling has any that make those bits."""
    alike = [each for each in grounds.derivations if each.undecided == step.undecided]
    return {each._replace(step=None) for each in [each for each in alike if each.step == step] or alike}


class _Recheck(Explorer):
    def __init__(
        self, bridge: Bridge, cube: Cube, steps: Iterable[Step], grounds: Grounds, history: History, since: int
    ) -> None:
        super().__init__(bridge, cube)
        self._found = {step._replace(rule=None): step.rule for step in steps}
        self._grounds, self._history, self._since = grounds, history, since

    def is_refuted(self, value: int, mask: int) -> bool:
        return any(Cube(value, mask).is_within(*part) for part in self._grounds.refuted)

    def winner(self, step: Step, flow: int, unknown: int, table: FlowTable) -> Rule | None:
        history, is_possible = self._history, None
        if step in self._found and self._is_derived_alike(step) and not self._since_then(history.conjunctive, step):
            if not self._since_then(history.changed, step):
                return self._found[step]
            is_possible = self._not_passed_over(self._found[step], self._since_then(history.reordered, step))
        first = next(self.as_arrived(history.lookups.branches(table, flow, unknown, is_possible)))
        if first.mask or first.is_hole:
            raise Undecided(HOLE)
        return first.rules[0]

    def _is_derived_alike(self, step: Step) -> bool:
        if not step.undecided:
            return True
        return _ways_to(step, self._grounds) == {Derivation(step.undecided, self.copies, self.hops)}

    def _since_then(self, changes: dict[int, int], step: Step) -> bool:
        return changes.get(step.table, 0) > self._since

    def _not_passed_over(self, found: Rule | None, is_reordered: bool) -> Filter:
        added, since = self._history.added, self._since
        if found and (is_reordered or found not in self.bridge.memory.lives):
            return lambda rule: rule.priority <= found.priority or added.get(rule, 0) > since
        return lambda rule: rule is found or added.get(rule, 0) > since


def recheck(
    bridge: Bridge, cube: Cube, steps: Iterable[Step], grounds: Grounds, history: History, since: int
) -> Translation:
    state = _Recheck(bridge, cube, steps, grounds, history, since)
    try:
        translation = state.translation()
    except Undecided:
        return NO_LONGER_COMPILES
    # The grounds stay as they were compiled, so they must speak for the new steps too.
    new = state.derivations.keys() - grounds.derivations
    is_known = all(each.step and each._replace(step=None) in _ways_to(each.step, grounds) for each in new)
    return translation if is_known else NO_LONGER_COMPILES
