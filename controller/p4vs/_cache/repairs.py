"""Revalidation: makes the megaflows that a change has touched right again, a piece at a time."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from itertools import islice
from typing import NamedTuple

from p4vs._cache.action_lists import ActionList
from p4vs._cache.counters import COUNTERS_A_READ, Counters
from p4vs._cache.megaflows import Compiled, Megaflow
from p4vs._cache.plans import Plan
from p4vs._cache.store import Store, counts_for_others
from p4vs._flow.slots import SLOTS
from p4vs._learning.change import Change
from p4vs._megaflows.cohorts import likeness, spoken_for
from p4vs._megaflows.dormant import Dormant
from p4vs._translation.translator import Translation

_TRANSLATIONS_A_PIECE = 256
_SORTED_A_PIECE = 4096
_RECIRC_ID = SLOTS["recirc_id"]

# Waits until no packet is on its way to these recirculation ids, and drops those that missed there.
Drain = Callable[[Collection[int]], None]


class _Verdict(NamedTuple):
    megaflow: Megaflow
    translation: Translation
    plan: Plan | None  # None: the megaflow must go


def _next_ids(megaflow: Megaflow) -> Iterator[int]:
    own = _RECIRC_ID.get(megaflow.flow)
    return (int(subject[1]) for subject in megaflow.subjects if subject[0] == "recirculation" and subject[1] != own)


class Repairs:
    def __init__(self, store: Store, counters: Counters) -> None:
        self._store, self._counters = store, counters
        self.dormant = Dormant(store.settings.idle_seconds)
        self.drain: Drain = lambda _: None
        self._suspects: set[Megaflow] = set()
        self._same_lookups: set[Megaflow] = set()  # suspects too, but each lookup finds the rule that it found
        self._by_cohorts: Iterator[None] = iter(())

    @property
    def are_done(self) -> bool:
        return not (self._suspects or self._same_lookups)

    def start(self, change: Change, atomic: bool = False) -> None:
        """With `atomic`, no packet makes one pass by the old rules and another by the new."""
        touched = self._touched_by(change)
        if atomic and any(each.flow & _RECIRC_ID.mask or not each.actions.key.is_one_step for each in touched):
            touched |= self._suspects | self._same_lookups
            self._repair_atomically(self._judge(touched))
        elif change.keeps_lookups:
            self._same_lookups |= touched - self._suspects
            self._by_cohorts = self._repair_cohorts()  # anew, since the change may have told members apart
        else:
            self._suspects |= touched
            self._same_lookups -= touched

    def repair_now(self, change: Change) -> None:
        if touched := self._touched_by(change):
            self._carry_out(self._judge(touched))

    def work(self) -> None:
        if self._same_lookups:
            next(self._by_cohorts, None)
        elif self._suspects:
            count = min(len(self._suspects), _TRANSLATIONS_A_PIECE)
            self._carry_out(self._judge([self._suspects.pop() for _ in range(count)]))

    def _touched_by(self, change: Change) -> set[Megaflow]:
        touched = self._store.megaflows.touched_by(change)
        self._store.counts.revalidated += len(touched)
        return touched

    def _judge(self, megaflows: Collection[Megaflow]) -> list[_Verdict]:
        store, verdicts = self._store, []
        for megaflow in filter(store.megaflows.is_live, megaflows):
            translation = store.translate_again(megaflow)
            stays = store.translator.can_cache(translation) and not translation.mask & ~megaflow.mask
            verdicts.append(_Verdict(megaflow, translation, store.plan(megaflow.flow, translation) if stays else None))
        self._suspects.difference_update(megaflows)
        self._same_lookups.difference_update(megaflows)
        return verdicts

    def _carry_out(self, verdicts: list[_Verdict]) -> None:
        store = self._store
        while store.megaflows.retired and store.megaflows.free_ids < len(verdicts):
            self._counters.read_retired()
        going = [verdict for verdict in verdicts if verdict.plan is None]
        wrong: defaultdict[tuple[ActionList, Plan], list[Megaflow]] = defaultdict(list)
        for megaflow, translation, plan in verdicts:
            if plan and plan != megaflow.actions.key and not counts_for_others(megaflow, translation):
                wrong[megaflow.actions, plan].append(megaflow)
        self._repoint(wrong)
        to_write = []
        for verdict in verdicts:
            megaflow, translation, plan = verdict
            if plan == megaflow.actions.key and not counts_for_others(megaflow, translation):
                store.megaflows.move(megaflow, translation)
            elif plan:
                to_write.append(verdict)
        lists = store.action_lists.provide([verdict.plan for verdict in to_write if verdict.plan])
        fitting = [(each, translation, lists[plan]) for each, translation, plan in to_write if plan and plan in lists]
        fitting = fitting[: store.megaflows.free_ids]
        store.rewire(fitting)
        rewired = {megaflow for megaflow, _, _ in fitting}
        self._replace(going + [verdict for verdict in to_write if verdict.megaflow not in rewired])

    def _replace(self, verdicts: list[_Verdict]) -> None:
        """A narrower megaflow goes in before the old one goes, so that the flow that it was made for never misses."""
        store = self._store
        narrower = [(each.flow, translation) for each, translation, _ in verdicts if translation.mask & ~each.mask]
        store.install([pair for pair in narrower if store.translator.can_cache(pair[1])])
        store.remove([each for each, _, _ in verdicts if store.megaflows.is_live(each)])  # some may be displaced
        for verdict in verdicts:
            self.dormant.add(verdict.megaflow, store.now)

    def _repoint(self, wrong: dict[tuple[ActionList, Plan], list[Megaflow]]) -> None:
        """A list changes in place only if every packet that may still carry its id is to get the new actions."""
        lent = self._store.lent
        whole = {old: plan for (old, plan), group in wrong.items() if len(group) == old.users and old not in lent}
        blamed = [group for (old, plan), group in wrong.items() if old in whole and old.key.drop != plan.drop]
        if 0 < sum(map(len, blamed)) <= COUNTERS_A_READ:  # more would hold the change up
            self._counters.read([megaflow for group in blamed for megaflow in group])  # under the cause that they had
        self._store.action_lists.repoint(whole)

    def _repair_cohorts(self) -> Iterator[None]:
        store, waiting = self._store, iter(list(self._same_lookups))
        cohorts: defaultdict[Hashable, list[Megaflow]] = defaultdict(list)
        while some := list(islice(waiting, _SORTED_A_PIECE)):
            for megaflow in some:
                grounds = megaflow.grounds if isinstance(megaflow, Compiled) else None
                cohorts[megaflow.actions, grounds, likeness(megaflow)].append(megaflow)
            if len(some) == _SORTED_A_PIECE:
                yield
        right: list[Megaflow] = []
        wrong: defaultdict[tuple[ActionList, Plan], list[Megaflow]] = defaultdict(list)
        for cohort in sorted(cohorts.values(), key=len, reverse=True)[:_TRANSLATIONS_A_PIECE]:
            members = [each for each in cohort if each in self._same_lookups and each in each.path.megaflows]
            if len(members) > 1:
                speaker = members[0]
                translation = store.translate_again(speaker)
                if store.translator.can_cache(translation) and (plan := store.plan(speaker.flow, translation)):
                    group = right if plan == speaker.actions.key else wrong[speaker.actions, plan]
                    group += spoken_for(speaker, translation, members)
        self._repoint(wrong)
        repaired = (group for (actions, plan), group in wrong.items() if actions.key == plan)
        self._suspects |= self._same_lookups.difference(right, *repaired)
        self._same_lookups = set()

    def _repair_atomically(self, verdicts: list[_Verdict]) -> None:
        """Megaflows that lead to other passes, and are to change, are out of the way while the rest are repaired."""
        store, parents, others = self._store, list[_Verdict](), list[_Verdict]()
        for verdict in verdicts:
            megaflow, _, plan = verdict
            leads_on = not megaflow.actions.key.is_one_step or (plan and not plan.is_one_step)
            (parents if leads_on and plan != megaflow.actions.key else others).append(verdict)
        if parents:
            store.remove([verdict.megaflow for verdict in parents])
            self.drain({number for verdict in parents for number in _next_ids(verdict.megaflow)})
        self._carry_out(others)
        learned = [(each.flow, new) for each, new, _ in parents if not isinstance(each, Compiled)]
        store.install([pair for pair in learned if store.translator.can_cache(pair[1])])
